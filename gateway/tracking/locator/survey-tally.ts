import { MAX_RECEIVERS_A_POINT, type SurveyPoint } from '../../site/survey-point.ts'

const MAX_RECEIVERS = 1000

/** Sums up the sightings at one point of a survey. It averages decibels, so that brushing past a radio counts little. */
export class SurveyTally {
  readonly #sums = new Map<string, { dbm: number; count: number }>()
  #count = 0

  get count(): number {
    return this.#count
  }

  add(receiver: string, rssi: number): void {
    if (!this.#sums.has(receiver) && this.#sums.size >= MAX_RECEIVERS) return
    const sum = this.#sums.get(receiver) ?? { dbm: 0, count: 0 }
    this.#sums.set(receiver, { dbm: sum.dbm + rssi, count: sum.count + 1 })
    this.#count += 1
  }

  levels(): SurveyPoint['levels'] {
    return [...this.#sums]
      .map(([receiver, sum]): [string, number] => [receiver, Math.round((10 * sum.dbm) / sum.count) / 10])
      .sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))
      .slice(0, MAX_RECEIVERS_A_POINT)
  }
}
