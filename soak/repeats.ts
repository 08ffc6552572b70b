import type { Happening } from '../simulator/history.ts'

/** Two kinds of repeat that are worth telling from the rest. They may overlap. */
export function countRepeats(history: readonly Happening[]): { resent: number; atQos2: number } {
  const sendings = new Map<string, number>()
  const arrived = new Set<string>()
  const counts = { resent: 0, atQos2: 0 }
  for (const each of history) {
    if (each.type === 'publish') sendings.set(each.payload, (sendings.get(each.payload) ?? 0) + 1)
    if (each.type !== 'deliver' || !sendings.has(each.payload)) continue
    const key = `${each.client} ${each.topic} ${each.payload}`
    if (arrived.has(key) && sendings.get(each.payload) !== 1) counts.resent++
    if (arrived.has(key) && each.qos === 2) counts.atQos2++
    arrived.add(key)
  }
  return counts
}
