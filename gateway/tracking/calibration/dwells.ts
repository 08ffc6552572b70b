import { SILENCE_DBM } from '../locator/radio-map.ts'
import { LevelSums, type MeanLevel } from './level-sums.ts'

/** The mean of this many is within about 2 dB, whatever the fading. */
const SIGHTINGS_A_WINDOW = 8
/** One radio has lost and another gained at least this much each, and this much together. Fading does neither. */
const MOVE_DB = { each: 4, together: 15 }
/** A device that was only passing says little of a room. */
const MIN_WINDOWS = 2

interface Move {
  /** How it was heard where it has left, unless it was only passing. */
  dwell: MeanLevel[] | undefined
}

/**
 * Cuts what is heard of one device into dwells, each by one radio. It goes by the signals and not by the locator, whose
 * mistakes it is there to find. A badge that lies still, for however long, ends none.
 */
export class Dwells {
  #window = new LevelSums()
  #dwell = new LevelSums()
  #windows = 0

  /** The loudest radio is judged after taking off each one's `handicapDb`, and comes first in a dwell. */
  add(levels: readonly MeanLevel[], handicapDb: (receiver: string) => number): Move | undefined {
    addAll(this.#window, levels)
    if (this.#window.mostSightings() < SIGHTINGS_A_WINDOW) return undefined
    const ranked = (sums: LevelSums): MeanLevel[] =>
      sums.means().sort((a, b) => b.dbm - handicapDb(b.receiver) - (a.dbm - handicapDb(a.receiver)))
    const [before, now] = [ranked(this.#dwell), ranked(this.#window)]
    this.#window = new LevelSums()
    const move = hasMoved(before, now) ? { dwell: this.#windows < MIN_WINDOWS ? undefined : before } : undefined
    if (move) {
      this.#dwell = new LevelSums()
      this.#windows = 0
    }
    addAll(this.#dwell, now)
    this.#windows += 1
    return move
  }
}

function addAll(sums: LevelSums, levels: readonly MeanLevel[]): void {
  for (const { receiver, dbm, sightings } of levels) sums.add(receiver, dbm, sightings)
}

function hasMoved(before: readonly MeanLevel[], now: readonly MeanLevel[]): boolean {
  const [left, reached] = [before[0], now[0]]
  if (!left || !reached) return false
  const dbmIn = (levels: readonly MeanLevel[], { receiver }: MeanLevel): number =>
    levels.find((level) => level.receiver === receiver)?.dbm ?? SILENCE_DBM
  const [fallDb, riseDb] = [left.dbm - dbmIn(now, left), reached.dbm - dbmIn(before, reached)]
  return Math.min(fallDb, riseDb) >= MOVE_DB.each && fallDb + riseDb >= MOVE_DB.together
}
