import type { Clock } from '../base/clock.ts'
import type { Fix } from '../devices/observation.ts'
import { escapeLevel } from '../filters/topic.ts'
import type { Publish } from '../log/publication.ts'
import { greatCircleDistanceM } from '../places/globe.ts'
import type { Location } from '../places/location.ts'

export const DEFAULT_TRACK_MS = 30_000
/** A parked vehicle's fixes wander by less than this, and are worth a write only now and then. */
const STANDING_WITHIN_M = 10
const STANDING_INTERVALS = 20

/** Publishes a gateway's route on `waypost/track/<name>`, at its own slow pace. */
export class RouteRecorder {
  private last: { fix: Fix; atMs: number } | undefined

  constructor(
    private readonly object: string,
    private readonly everyMs: number,
    private readonly ports: { clock: Clock; publish: Publish; complete(location: Location): Location },
  ) {}

  take(fix: Fix): void {
    const { object, last } = this
    const { clock, publish, complete } = this.ports
    const isStanding = last && greatCircleDistanceM(last.fix, fix) < STANDING_WITHIN_M
    const atMs = clock.monotonicMs()
    // A little early is on time, or fixes a second apart would make a second's interval two.
    if (last && atMs - last.atMs < 0.95 * this.everyMs * (isStanding ? STANDING_INTERVALS : 1)) return
    this.last = { fix, atMs }
    const { lat, lon, speed, accuracy } = fix
    const body = { object, time: new Date(clock.wallMs()).toISOString(), lat, lon, speed }
    const location = complete({ lat, lon, ...(accuracy !== undefined && { accuracy }) })
    publish({ topic: `waypost/track/${escapeLevel(object)}`, body, qos: 1, publisher: object, location })
  }
}
