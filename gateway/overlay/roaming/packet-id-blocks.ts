import { hashText } from '../../base/text-hash.ts'
import { QOS2_BLOCKS } from '../../sessions/delivery/packet-ids.ts'
import type { Routes } from '../links/routes.ts'

/** In a large tree the shares overlap rather than shrink below this, since a small one would soon come round again. */
const MIN_SHARE = 16

/**
 * Gives each connection its own block of QoS 2 packet ids. A client takes a message for a repeat if it still holds the
 * id, so two versions of its session must never give out the same one, even if neither knows of the other. The gateways
 * share the blocks out by rendezvous hashing, which needs no word between them, and each takes its own in turn.
 */
export class PacketIdBlocks {
  private share: number[] = []
  private sharedAmong = 0

  constructor(
    private readonly origin: string,
    private readonly routes: Pick<Routes, 'entries'>,
  ) {}

  /** `visit` counts the client's connections at this gateway. */
  blockFor(clientId: string, visit: number): number {
    const rivals = [...this.routes.entries()].map(([origin]) => origin)
    // Origins are only ever added.
    if (this.sharedAmong !== rivals.length + 1) this.share = shareOf(this.origin, rivals)
    this.sharedAmong = rivals.length + 1
    // Gateways that have never heard of each other may have the same share, so they must not start at the same place.
    return this.share[(hashText(clientId, hashText(this.origin)) + visit) % this.share.length] as number
  }
}

function shareOf(origin: string, rivals: readonly string[]): number[] {
  const own = hashText(origin)
  const others = rivals.map((rival) => hashText(rival))
  const leads = Array.from({ length: QOS2_BLOCKS }, (_, block) => {
    const name = String(block)
    return { block, lead: hashText(name, own) - Math.max(-1, ...others.map((seed) => hashText(name, seed))) }
  })
  return leads
    .sort((a, b) => b.lead - a.lead)
    .filter(({ lead }, rank) => lead > 0 || rank < MIN_SHARE)
    .map(({ block }) => block)
}
