import type { WillChange, Wills } from '../../sessions/wills.ts'
import type { Network } from '../links/network.ts'

const MAX_BYTES = 4 << 20
const OVERHEAD_BYTES = 512

/** Tells the other members of the wills that this gateway's disk has not taken, and holds theirs in memory. */
export class UnsavedWills {
  /** The oldest first. */
  private readonly held = new Map<string, { holder: string; change: WillChange }>()
  private bytes = 0

  constructor(network: Network, wills: Wills) {
    wills.events.on('unsaved', (change) => {
      const holder = network.origin
      for (const peer of network.upPeers())
        if (peer.kind === 'mesh') peer.send({ type: 'unsaved-will', holder, change })
    })
    network.on('unsaved-will', ({ holder, change }) => this.hold(holder, change))
  }

  takeOut(holder: string): WillChange[] {
    const theirs = [...this.held].filter(([, each]) => each.holder === holder)
    for (const [key] of theirs) this.drop(key)
    return theirs.map(([, { change }]) => change)
  }

  private hold(holder: string, change: WillChange): void {
    const key = `${holder} ${change.client.id}`
    this.drop(key)
    this.held.set(key, { holder, change })
    this.bytes += sizeOf(change)
    for (const oldest of this.held.keys()) {
      if (this.bytes <= MAX_BYTES) break
      this.drop(oldest)
    }
  }

  private drop(key: string): void {
    const held = this.held.get(key)
    if (held) this.bytes -= sizeOf(held.change)
    this.held.delete(key)
  }
}

function sizeOf({ client, will }: WillChange): number {
  return OVERHEAD_BYTES + client.id.length + (will ? will.posting.topic.length + will.posting.payload.length : 0)
}
