import type { Journal } from '../../log/journal.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { WillChange, Wills } from '../../sessions/wills.ts'
import type { Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'

/** By holder. They are kept in memory while it is linked, and saved when it goes. */
const WILLS = recordKind<WillChange[]>('will-replicas')
const MAX_BYTES = 4 << 20
const OVERHEAD_BYTES = 512

/** Tells the other members of each will, in case this gateway's disk fails or is destroyed, and holds theirs. */
export class WillReplicas {
  /** The oldest first. */
  private readonly held = new Map<string, { holder: string; change: WillChange }>()
  private readonly saved = new Set<string>()
  private bytes = 0

  /** The keys of those that were withdrawn. They matter only for a moment, so they are the first to go. */
  private readonly withdrawn = new Set<string>()

  constructor(
    private readonly network: Network,
    private readonly wills: Wills,
    private readonly journal: Journal,
    records: StoredRecords,
  ) {
    for (const [holder, changes] of records.all(WILLS)) {
      this.saved.add(holder)
      for (const change of changes) this.hold(holder, change)
    }
    wills.events.on('changed', (change) => {
      for (const peer of network.upPeers()) this.tell(peer, change)
    })
    network.on('will', ({ holder, change }) => (change ? this.hold(holder, change) : this.takeOut(holder)))
  }

  /** Replaces what the member holds of this gateway's, once it has given back what was lost here. */
  tellAll(peer: Peer): void {
    peer.send({ type: 'will', holder: this.network.origin })
    for (const change of this.wills.all()) this.tell(peer, change)
  }

  down(peer: Peer): void {
    for (const holder of this.holders()) {
      const theirs = [...this.held.values()].filter((each) => each.holder === holder).map(({ change }) => change)
      if (this.network.peerFor(holder) !== peer || theirs.every(({ will }) => !will)) continue
      this.saved.add(holder)
      this.journal.save(WILLS, holder, () => theirs)
    }
  }

  holders(): Set<string> {
    return new Set([...this.held.values()].map(({ holder }) => holder))
  }

  takeOut(holder: string): WillChange[] {
    const theirs = [...this.held].filter(([, each]) => each.holder === holder)
    for (const [key] of theirs) this.drop(key)
    if (this.saved.delete(holder)) this.journal.remove(WILLS, holder)
    return theirs.map(([, { change }]) => change)
  }

  private tell(peer: Peer, change: WillChange): void {
    if (peer.kind === 'mesh') peer.send({ type: 'will', holder: this.network.origin, change })
  }

  private hold(holder: string, change: WillChange): void {
    const key = `${holder} ${change.client.id}`
    this.drop(key)
    this.held.set(key, { holder, change })
    this.bytes += sizeOf(change)
    if (!change.will) this.withdrawn.add(key)
    for (const keys of [this.withdrawn, this.held.keys()]) {
      for (const oldest of keys) {
        if (this.bytes <= MAX_BYTES) return
        this.drop(oldest)
      }
    }
  }

  private drop(key: string): void {
    const held = this.held.get(key)
    if (held) this.bytes -= sizeOf(held.change)
    this.held.delete(key)
    this.withdrawn.delete(key)
  }
}

function sizeOf({ client, will }: WillChange): number {
  return OVERHEAD_BYTES + client.id.length + (will ? will.posting.topic.length + will.posting.payload.length : 0)
}
