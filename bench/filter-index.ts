import { parseCondition } from '../gateway/filters/conditions/condition-parser.ts'
import type { Filter } from '../gateway/filters/filter.ts'
import { FilterIndex } from '../gateway/filters/matching/filter-index.ts'
import type { Message } from '../gateway/filters/message.ts'
import { median } from './median.ts'
import { printTable } from './table.ts'

const filterCounts = [100, 10_000]
const messagesPerRound = 10_000
const rounds = 7

const where = (text: string): Filter => ({ topic: 'reading/#', condition: parseCondition(text) })

/** In each family, filter `n` is the only one that matches message `n`. */
const families: Record<string, (n: number) => Filter> = {
  topic: (n) => ({ topic: `reading/d${n}` }),
  equality: (n) => where(`device = 'd${n}'`),
  between: (n) => where(`level between ${n} and ${n}.5`),
  like: (n) => where(`serial like 's${n}-%'`),
  'and, or': (n) => where(`kind = 'probe' and (device = 'd${n}' or level < -${n})`),
  place: (n) => ({ topic: 'reading/#', area: { type: 'places', places: [`home.room${n}`] } }),
}

/** What it costs to find the one matching subscription among few and among many, parsing the payload included. */
export function benchmarkFilterIndex(): void {
  printTable([
    ['µs a message, among', ...filterCounts.map((count) => `${count} filters`)],
    ...Object.entries(families).map(([name, filterOf]) => [
      name,
      ...filterCounts.map((count) => microsPerMessage(filterOf, count).toFixed(2)),
    ]),
  ])
}

function microsPerMessage(filterOf: (n: number) => Filter, filterCount: number): number {
  const index = new FilterIndex<number>()
  for (let n = 0; n < filterCount; n++) index.add(filterOf(n), n)
  const samples = Array.from({ length: rounds }, () => {
    // Stepping by a prime visits the filters out of order, as real traffic would.
    const messages = Array.from({ length: messagesPerRound }, (_, at) => messageOf((at * 7919) % filterCount))
    const startMs = performance.now()
    for (const message of messages) {
      if (index.match(message).length !== 1) throw new Error(`${message.topic} did not match exactly one filter`)
    }
    return ((performance.now() - startMs) * 1000) / messagesPerRound
  })
  return median(samples)
}

function messageOf(n: number): Message {
  const payload = Buffer.from(JSON.stringify({ device: `d${n}`, kind: 'probe', level: n, serial: `s${n}-1` }))
  return { topic: `reading/d${n}`, payload, publisher: 'bench', time: 0, location: { place: `home.room${n}` } }
}
