import { greatCircleDistanceM } from '../../places/globe.ts'
import type { Location } from '../../places/location.ts'

const ASSUMED_DWELL_MS = 10_000
const MIN_DWELL_MS = 50
const MIN_STEP_M = 10
/** In the open, a step is as far as the object goes in this time. */
const STEP_MS = 10_000

/** How fast one object moves: how long it stays in a place, and in the open, how long a step is. */
export class MovementPace {
  dwellMs = ASSUMED_DWELL_MS
  stepM = MIN_STEP_M
  private last: { location: Location; atMs: number } | undefined
  private measured = false

  /** Returns whether the object has gone far enough to look ahead anew: to another place, or half a step. */
  stepped(location: Location, nowMs: number): boolean {
    const { last } = this
    const newPlace = last?.location.place !== location.place
    const movedM = last ? distanceM(last.location, location) : 0
    if (last && !newPlace && movedM < this.stepM / 2) return false
    this.last = { location, atMs: nowMs }
    if (!last) return true

    const tookMs = Math.max(MIN_DWELL_MS, nowMs - last.atMs)
    this.stepM = Math.max(MIN_STEP_M, (movedM / tookMs) * STEP_MS)
    if (!newPlace) return true
    // A rest counts for little, so that a walk after it is allowed for from its first steps.
    this.dwellMs = this.measured
      ? (this.dwellMs + Math.min(tookMs, 2 * this.dwellMs)) / 2
      : Math.min(tookMs, this.dwellMs)
    this.measured = true
    return true
  }
}

function distanceM(a: Location, b: Location): number {
  if (a.lat !== undefined && a.lon !== undefined && b.lat !== undefined && b.lon !== undefined) {
    return greatCircleDistanceM({ lat: a.lat, lon: a.lon }, { lat: b.lat, lon: b.lon })
  }
  return Math.hypot((a.x ?? 0) - (b.x ?? a.x ?? 0), (a.y ?? 0) - (b.y ?? a.y ?? 0))
}
