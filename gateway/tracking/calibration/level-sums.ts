import { amplitudeOf, dbmOf } from '../locator/signals.ts'

/** A badge is heard by no more, unless a feed is misbehaving. */
const MAX_RECEIVERS = 64

export interface MeanLevel {
  receiver: string
  dbm: number
  sightings: number
}

/** How each receiver has heard one device over some time. */
export class LevelSums {
  readonly #sums = new Map<string, { amplitude: number; sightings: number }>()

  add(receiver: string, dbm: number, sightings = 1): void {
    const amplitude = sightings * amplitudeOf(dbm)
    const sum = this.#sums.get(receiver)
    if (sum) {
      sum.amplitude += amplitude
      sum.sightings += sightings
    } else if (this.#sums.size < MAX_RECEIVERS) {
      this.#sums.set(receiver, { amplitude, sightings })
    }
  }

  /** Loudest first. */
  means(): MeanLevel[] {
    return [...this.#sums]
      .map(([receiver, { amplitude, sightings }]) => ({ receiver, dbm: dbmOf(amplitude / sightings), sightings }))
      .sort((a, b) => b.dbm - a.dbm)
  }

  mostSightings(): number {
    let most = 0
    for (const { sightings } of this.#sums.values()) most = Math.max(most, sightings)
    return most
  }
}
