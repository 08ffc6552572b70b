import type { Entry } from '../../log/entry.ts'
import type { Delivery } from './delivery.ts'

type Name = Pick<Entry, 'origin' | 'seq'>

/** Deliveries that came with a version of the session. A later merge may make its spans find their entries again. */
export class RestoredDeliveries {
  private byOrigin: Map<string, { lastSeq: number; keys: Set<string> }> | undefined

  add(delivery: Delivery): void {
    const { share, retain, inline, prefix } = delivery
    // Another site knows an entry by its place in the backbone's stream, so it goes by the name that it had at home.
    const { origin, seq } = inline?.extras?.relayed ?? delivery
    // A group may rightly give a member again what it has taken back from it.
    if (share || origin === '' || (inline && retain)) return
    this.byOrigin ??= new Map()
    const { lastSeq = 0, keys = new Set<string>() } = this.byOrigin.get(origin) ?? {}
    this.byOrigin.set(origin, { lastSeq: Math.max(lastSeq, seq), keys: keys.add(`${seq} ${prefix}`) })
  }

  has(delivery: Delivery, entry: Entry): boolean {
    if (!this.byOrigin || delivery.share) return false
    const source = entry.extras?.relayed
    return this.holds(delivery, delivery.prefix) || (source !== undefined && this.holds(source, delivery.prefix))
  }

  private holds({ origin, seq }: Name, prefix: string): boolean {
    const held = this.byOrigin?.get(origin)
    return held !== undefined && seq <= held.lastSeq && held.keys.has(`${seq} ${prefix}`)
  }
}
