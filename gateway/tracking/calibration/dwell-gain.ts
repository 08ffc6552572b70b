import { SILENCE_DBM } from '../locator/radio-map.ts'
import type { Learned } from './calibrations.ts'
import { median } from './median.ts'

const NEIGHBOURS = 4

/** How `hearer` hears the badges that dwell by the radio of which this was `learned`. */
export function dbmAt({ levels }: Pick<Learned, 'levels'>, hearer: string): number {
  return levels.find(([receiver]) => receiver === hearer)?.[1] ?? SILENCE_DBM
}

/**
 * A rough gain that needs no coordinates. A large room makes a radio faint at home, and so does a badge that stays
 * outside its door. But a signal loses as much from one room to the next as back, so only the radio's own gain shows
 * both at home and next door. `learnedOf` gives nothing for a radio that is no yardstick.
 */
export function gainByDwellsDb(receiver: string, learnedOf: (receiver: string) => Learned | undefined): number {
  const own = learnedOf(receiver)
  const againstEach = (own?.levels ?? []).flatMap(([name, dbm]) => {
    const other = name === receiver ? undefined : learnedOf(name)
    if (!own || !other) return []
    return median([0, dbmAt(own, receiver) - dbmAt(other, name), dbmAt(other, receiver) - dbm])
  })
  const sorted = againstEach.slice(0, NEIGHBOURS).sort((a, b) => a - b)
  // Of two radios either may be the odd one, so its neighbours must agree. Among four, one may dissent.
  if (sorted.length < 2) return 0
  const dissenters = sorted.length === NEIGHBOURS ? 1 : 0
  return median([0, sorted.at(dissenters) as number, sorted.at(-1 - dissenters) as number])
}
