import type { Delivery } from './delivery.ts'

/** Deliveries that came with a version of the session. A later merge may make its spans find their entries again. */
export class RestoredDeliveries {
  private byOrigin: Map<string, { lastSeq: number; keys: Set<string> }> | undefined

  add(delivery: Delivery): void {
    const { origin, seq, share } = delivery
    // A group may rightly give a member again what it has taken back from it.
    if (share) return
    this.byOrigin ??= new Map()
    const { lastSeq = 0, keys = new Set<string>() } = this.byOrigin.get(origin) ?? {}
    this.byOrigin.set(origin, { lastSeq: Math.max(lastSeq, seq), keys: keys.add(keyOf(delivery)) })
  }

  has(delivery: Delivery): boolean {
    const held = this.byOrigin?.get(delivery.origin)
    return held !== undefined && delivery.seq <= held.lastSeq && !delivery.share && held.keys.has(keyOf(delivery))
  }
}

function keyOf({ seq, prefix }: Delivery): string {
  return `${seq} ${prefix}`
}
