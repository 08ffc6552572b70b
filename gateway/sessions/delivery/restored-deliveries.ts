import type { Entry } from '../../log/entry.ts'
import type { Delivery } from './delivery.ts'

/** Two versions differ by what they had in flight, or by a short while apart. Past this, the oldest is forgotten. */
const MAX_KEYS = 4096

type Named = Pick<Delivery, 'origin' | 'seq' | 'prefix'>

/** Deliveries that came with a version of the session. A later merge may bring their entries again. */
export class RestoredDeliveries {
  private keys: Set<string> | undefined
  private lastSeqs: Map<string, number> | undefined

  /** Another site knows an entry by its place in the backbone's stream, so it goes by the name that it had at home. */
  add(delivery: Named, entry: Entry | undefined): void {
    const { origin, seq } = entry?.extras?.relayed ?? delivery
    this.keys ??= new Set()
    this.lastSeqs ??= new Map()
    this.lastSeqs.set(origin, Math.max(seq, this.lastSeqs.get(origin) ?? 0))
    this.keys.add(`${origin} ${seq} ${delivery.prefix}`)
    if (this.keys.size > MAX_KEYS) this.keys.delete(this.keys.keys().next().value as string)
  }

  has(delivery: Named, entry: Entry | undefined): boolean {
    if (!this.keys) return false
    const source = entry?.extras?.relayed
    return this.holds(delivery, delivery.prefix) || (source !== undefined && this.holds(source, delivery.prefix))
  }

  private holds({ origin, seq }: Pick<Entry, 'origin' | 'seq'>, prefix: string): boolean {
    return seq <= (this.lastSeqs?.get(origin) ?? 0) && this.keys?.has(`${origin} ${seq} ${prefix}`) === true
  }
}
