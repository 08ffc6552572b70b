import type { Location } from '../../places/location.ts'
import { UNNAMED } from './floor-grid.ts'
import { PlaceChoice } from './place-choice.ts'
import { scorePlaces } from './place-scores.ts'
import { type Estimate, PositionFilter } from './position-filter.ts'
import { Signals } from './signals.ts'
import type { SiteModel } from './site-model.ts'

/** However long the silence before it, one advertisement is no more evidence than this. */
const MAX_STEP_S = 3
/** With no earlier levels to compare, a receiver that has lost a packet looks like one that is out of range. */
const FIRST_STEP_S = 1
/** The filter's odds have gathered a few seconds of evidence already, so they count for less than fresh ones. */
const DB_A_FILTERED_LOG_ODDS = 2
/** Smaller changes are noise, and not worth a message to every follower. */
const MIN_MOVE_M = 0.5

/** Turns one device's sightings into its location. It has no clock, and gives the same answers to the same calls. */
export class Locator {
  readonly #signals = new Signals()
  /** By the receivers' own places and the survey. It also decides the floor. */
  readonly #heardPlace: PlaceChoice
  /** By the outlines that the position falls in. */
  #outlinedPlace = new PlaceChoice()
  /** Unlike `location`, never a guess from the first sighting. */
  #decidedPlace: string | undefined
  #filter: PositionFilter | undefined
  #location: Location | undefined
  #steppedAtMs = Number.NEGATIVE_INFINITY

  constructor(lastKnown?: Location) {
    this.#heardPlace = new PlaceChoice(lastKnown?.place)
    this.#decidedPlace = lastKnown?.place
    this.#location = lastKnown
  }

  /** Until then, `location` is the last known one or a guess. */
  get hasStepped(): boolean {
    return this.#steppedAtMs > Number.NEGATIVE_INFINITY
  }

  /** The same object for as long as it is unchanged. */
  get location(): Location | undefined {
    return this.#location
  }

  /** `dbm` includes the receiver's offset. Until the first `step`, the device is where it was first heard. */
  sight(receiver: string, place: string, dbm: number, atMs: number): void {
    this.#signals.hear(receiver, dbm, atMs)
    this.#location ??= { place }
  }

  /** As `PlaceChoice.reluctance`. */
  reluctance(place: string): number {
    return Math.max(this.#heardPlace.reluctance(place), this.#outlinedPlace.reluctance(place))
  }

  forget(receiver: string): void {
    this.#signals.forget(receiver)
  }

  /** Weighs the sightings so far. Call it once every receiver has had time to report an advertisement. */
  step(site: SiteModel, nowMs: number): void {
    const elapsedS = Math.min(3600, (nowMs - this.#steppedAtMs) / 1000)
    const seconds = this.hasStepped ? Math.min(MAX_STEP_S, elapsedS) : FIRST_STEP_S
    this.#steppedAtMs = nowMs
    const levels = this.#signals.levels(nowMs, elapsedS)
    const heardPlace = this.#heardPlace.update(scorePlaces(levels, site), seconds, site.canWalk)
    if (heardPlace === undefined || levels.length === 0) return

    const grid = site.gridOf(heardPlace)
    if (grid !== this.#filter?.grid) {
      const staysOnFloor = this.#decidedPlace !== undefined && site.gridOf(this.#decidedPlace) === grid
      this.#outlinedPlace = new PlaceChoice(staysOnFloor ? this.#decidedPlace : undefined)
      this.#filter = grid && new PositionFilter(grid)
    }
    const filter = this.#filter
    if (!filter?.update(levels, elapsedS)) {
      this.#report(heardPlace, undefined)
      return
    }
    const byOutline = filter.grid.ownerFor(heardPlace) !== UNNAMED && !site.isSurveyedWhole(heardPlace)
    if (!byOutline) this.#outlinedPlace = new PlaceChoice(heardPlace)
    const place =
      (byOutline && this.#outlinedPlace.update(asScores(filter.chances()), seconds, site.canWalk)) || heardPlace
    this.#report(place, site.gridOf(place) === grid ? filter.estimate(filter.grid.ownerFor(place)) : undefined)
  }

  #report(place: string, estimate: Estimate | undefined): void {
    this.#decidedPlace = place
    const { place: before, x, y = 0, accuracy = 0 } = this.#location ?? {}
    if (!estimate) {
      if (place !== before || x !== undefined) this.#location = { place }
      return
    }
    const changeM =
      x === undefined ? MIN_MOVE_M : Math.hypot(estimate.x - x, estimate.y - y, estimate.accuracy - accuracy)
    if (place === before && changeM < MIN_MOVE_M) return
    this.#location = { place, x: tenths(estimate.x), y: tenths(estimate.y), accuracy: tenths(estimate.accuracy) }
  }
}

function asScores(chances: Map<string, number>): Map<string, number> {
  for (const [place, chance] of chances) chances.set(place, DB_A_FILTERED_LOG_ODDS * Math.log(chance + Number.EPSILON))
  return chances
}

function tenths(metres: number): number {
  return Math.round(metres * 10) / 10 + 0
}
