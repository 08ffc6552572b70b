import type { Cancel, Clock } from '../base/clock.ts'
import { SPREAD_MS } from '../devices/observation-relay.ts'
import { MIN_PATIENCE_MS, UsualSilence } from '../devices/readings/usual-silence.ts'
import type { Location } from '../places/location.ts'
import { advertisingAmong } from './locator/advertising.ts'
import { Locator } from './locator/locator.ts'
import { placeAtLast, placeOfSilent } from './locator/press-place.ts'
import { type Heard, RecentSightings } from './locator/recent-sightings.ts'
import type { SiteModel } from './locator/site-model.ts'
import { groupByMoment, SNAPSHOT_MS, type Snapshot, snapshotsOf } from './locator/snapshots.ts'

/** Long enough for every receiver's report of one advertisement to arrive, from any gateway of the site. */
const GATHER_MS = 300

interface TrackedDeviceOptions {
  clock: Clock
  /** Asked each time, as the registry may change. */
  site(): SiteModel
  /** Replaces the learned rhythm. Asked each time too. */
  silentAfterMs(): number | undefined
  /** `location` has changed other than within a call: the device has moved, or is lost. */
  onChange(): void
}

/** Where radios put one device, until it has been silent for too long. */
export class TrackedDevice {
  readonly #ports: TrackedDeviceOptions
  readonly #rhythm = new UsualSilence()
  #locator = new Locator()
  #recent = new RecentSightings()
  #heardAtMs = Number.NEGATIVE_INFINITY
  #cancelWatch: Cancel | undefined
  #cancelStep: Cancel | undefined

  constructor(options: TrackedDeviceOptions) {
    this.#ports = options
  }

  /** The same object for as long as it is unchanged. */
  get location(): Location | undefined {
    return this.#locator.location
  }

  /** It has a place, on a floor that gives coordinates, and its sightings have not been weighed yet. */
  get awaitsCoordinates(): boolean {
    const place = this.location?.place
    return !this.#locator.hasStepped && place !== undefined && !!this.#ports.site().gridOf(place)
  }

  /** `dbm` includes the receiver's offset, and `atMs` is on the monotonic clock. */
  sight(receiver: string, place: string, dbm: number, atMs: number, press?: string): void {
    this.#heardAtMs = Math.max(this.#heardAtMs, atMs)
    this.#rhythm.hear(this.#heardAtMs)
    this.#locator.sight(receiver, place, dbm, atMs)
    this.#recent.add({ receiver, dbm, atMs, press })
    this.#cancelStep ??= this.#ports.clock.after(GATHER_MS, () => this.#step())
    if (!this.#cancelWatch) this.#watch()
  }

  /** Starts from where the device was before a restart, as if it had just been heard there. */
  assume(location: Location): void {
    this.#heardAtMs = this.#ports.clock.monotonicMs()
    this.#locator = new Locator(location)
    if (!this.#cancelWatch) this.#watch()
  }

  /** Gives the place of a press that radios heard as `copies`, and goes on from there if it `mayMove` the device. */
  press(copies: readonly Heard[], mayMove: boolean): string | undefined {
    const site = this.#ports.site()
    const atMs = Math.min(...copies.map((copy) => copy.atMs))
    const recent = this.#recent.all()
    const isDuring = (heard: Heard): boolean => heard.atMs >= atMs - SPREAD_MS && heard.atMs < atMs + SNAPSHOT_MS
    const sighted = recent.filter(isDuring)
    // A radio's copy is among its sightings too, unless those are late or lost.
    const unsighted = copies.filter(({ receiver }) => !sighted.some((heard) => heard.receiver === receiver))
    const during = [...sighted, ...unsighted]
    const after = recent.filter((heard) => heard.atMs >= atMs + SNAPSHOT_MS)
    const before = groupByMoment(recent.filter((heard) => heard.atMs < atMs - SPREAD_MS))
    const snapshots = snapshotsOf([...advertisingAmong(before, atMs), during])
    const here = this.location?.place
    const place =
      here !== undefined && before.length > 0 && snapshots.length === 1
        ? placeOfSilent(snapshots[0] as Snapshot, here, site)
        : placeAtLast(snapshots, here, site, (other) => this.#locator.reluctance(other))

    const isNews = place !== here || snapshots.at(-1)?.followsSilence
    if (place === undefined || !mayMove || !isNews) return place
    // A press may be placed seconds late, as after a takeover, when its wearer has walked on.
    const hasLeft =
      after.length > 0 && placeAtLast(snapshotsOf([during, ...groupByMoment(after)]), place, site) !== place
    if (!hasLeft) this.#beginAt(place, [...during, ...after])
    return place
  }

  forgetReceiver(receiver: string): void {
    this.#recent.forget(receiver)
    this.#locator.forget(receiver)
  }

  stop(): void {
    this.#cancelWatch?.()
    this.#cancelStep?.()
    this.#cancelWatch = undefined
    this.#cancelStep = undefined
  }

  /** What the radios heard earlier would draw the device back to where it was then. */
  #beginAt(place: string, sightings: readonly Heard[]): void {
    const { clock, site } = this.#ports
    this.#locator = new Locator({ place })
    this.#recent = new RecentSightings()
    for (const heard of sightings) {
      this.#heardAtMs = Math.max(this.#heardAtMs, heard.atMs)
      this.#locator.sight(heard.receiver, place, heard.dbm, heard.atMs)
      this.#recent.add(heard)
    }
    this.#locator.step(site(), clock.monotonicMs())
    this.#cancelStep?.()
    this.#cancelStep = undefined
    this.#cancelWatch ??= clock.after(0, () => this.#watch())
  }

  #step(): void {
    const { clock, site, onChange } = this.#ports
    const before = this.location
    const wasAwaiting = this.awaitsCoordinates
    this.#cancelStep = undefined
    this.#locator.step(site(), clock.monotonicMs())
    if (this.location !== before || wasAwaiting) onChange()
  }

  /** One timer that looks again when it fires costs far less than a new one for each sighting. */
  #watch(): void {
    const { clock, silentAfterMs, onChange } = this.#ports
    const remainingMs = this.#heardAtMs + (silentAfterMs() ?? this.#rhythm.patienceMs) - clock.monotonicMs()
    if (remainingMs > 0) {
      // Patience may shrink as the rhythm is learned, but never below its minimum.
      this.#cancelWatch = clock.after(Math.min(remainingMs, MIN_PATIENCE_MS), () => this.#watch())
      return
    }
    this.stop()
    this.#locator = new Locator()
    this.#recent = new RecentSightings()
    onChange()
  }
}
