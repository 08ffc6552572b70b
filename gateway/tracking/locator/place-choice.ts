/** A lead no greater than this is within what turning round does to a signal, and is no evidence. */
const MARGIN_DB = 3
/** A greater lead is no surer, so that one freak sighting cannot move a device. */
const MAX_LEAD_DB = 15
/** A clear lead moves a device in about a second, and one of 6 dB in four. */
const EVIDENCE_DB_S = 12
/** Doors may be listed wrongly and a room may be crossed unheard, so a move through a wall is slow, not impossible. */
const NO_DOOR_FACTOR = 3

/** Two places that score within this of each other are level. */
const LEVEL_DB = 8
const RIVALRY_MEMORY_S = 30
/** How many times more evidence a place needs if it has always been level with the present one. */
const RIVALRY_FACTOR = 10

interface Challenger {
  evidenceDbS: number
  /** The share of recent time for which it has been level with the present place. */
  rivalry: number
  /** The same, without what is assumed of a place that has only just been heard. */
  provenRivalry: number
}

/**
 * Decides when a device has changed place, by a cumulative sum of each other place's lead. A badge that lies between
 * two rooms shows itself by their staying level, and then needs far more evidence than one that walks through a door.
 */
export class PlaceChoice {
  #challengers = new Map<string, Challenger>()
  #place: string | undefined

  constructor(lastKnownPlace?: string) {
    this.#place = lastKnownPlace
  }

  /** `scores` are in dB, and stand for `seconds` of listening. */
  update(
    scores: ReadonlyMap<string, number>,
    seconds: number,
    canWalk: (from: string, to: string) => boolean,
  ): string | undefined {
    this.#place ??= best(scores)
    const here = this.#place
    if (here === undefined) return undefined
    const hereDb = scores.get(here) ?? Number.NEGATIVE_INFINITY
    let winner: { place: string; db: number; rivalry: number } | undefined
    for (const place of this.#challengers.keys()) if (!scores.has(place)) this.#challengers.delete(place)
    for (const [place, db] of scores) {
      if (place === here) continue
      const { evidenceDbS, rivalry } = this.#weigh(place, db - hereDb, seconds)
      const needed = EVIDENCE_DB_S * reluctanceAt(rivalry) * (canWalk(here, place) ? 1 : NO_DOOR_FACTOR)
      if (evidenceDbS > needed && (!winner || db > winner.db)) winner = { place, db, rivalry }
    }
    if (winner) {
      this.#place = winner.place
      this.#challengers.delete(winner.place)
      for (const challenger of this.#challengers.values()) challenger.evidenceDbS = 0
      this.#challengers.set(here, { evidenceDbS: 0, rivalry: winner.rivalry, provenRivalry: winner.rivalry })
    }
    return this.#place
  }

  /** How many times more evidence `place` needs for having long been level with the present one. */
  reluctance(place: string): number {
    return reluctanceAt(this.#challengers.get(place)?.provenRivalry ?? 0)
  }

  #weigh(place: string, leadDb: number, seconds: number): Challenger {
    const level = Math.abs(leadDb) < LEVEL_DB ? 1 : 0
    const challenger = this.#challengers.get(place) ?? { evidenceDbS: 0, rivalry: level / 2, provenRivalry: 0 }
    this.#challengers.set(place, challenger)
    challenger.evidenceDbS = Math.max(0, challenger.evidenceDbS + gainDbOf(leadDb) * seconds)
    challenger.rivalry += ((level - challenger.rivalry) * seconds) / RIVALRY_MEMORY_S
    challenger.provenRivalry += ((level - challenger.provenRivalry) * seconds) / RIVALRY_MEMORY_S
    return challenger
  }
}

function reluctanceAt(rivalry: number): number {
  return 1 + RIVALRY_FACTOR * rivalry ** 2
}

/** The evidence that a second of such a lead gives. */
export function gainDbOf(leadDb: number): number {
  return Math.max(-MAX_LEAD_DB, Math.min(MAX_LEAD_DB, leadDb)) - MARGIN_DB
}

export function best(scores: ReadonlyMap<string, number>): string | undefined {
  const top = Math.max(...scores.values())
  return [...scores].find(([, db]) => db === top)?.[0]
}
