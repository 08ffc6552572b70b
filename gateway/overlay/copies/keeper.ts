import { sizeOf } from '../../log/entry.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { Mesh } from '../mesh/mesh.ts'
import type { OverlayPorts } from '../ports.ts'
import { ENTRY_OVERHEAD_BYTES, WINDOW_BYTES } from '../routing/link-sender.ts'
import type { CopyFetcher } from './copy-fetcher.ts'
import type { CopyHolders } from './copy-holders.ts'
import type { CopyPins } from './copy-pins.ts'
import type { KeptCopies } from './kept-copies.ts'
import { LOST_AFTER_MS, ringFrom } from './ring.ts'
import { firstHole, type SeqRange } from './seq-ranges.ts'

/** What a linked member has asked this gateway to keep. */
interface Order {
  origin: string
  keptAfter: number
  through: number
}

type Ports = Pick<OverlayPorts, 'journal' | 'feeds' | 'clock'>

interface Parts {
  network: Network
  mesh: Mesh
  kept: KeptCopies
  holders: CopyHolders
  pins: CopyPins
  fetcher: CopyFetcher
}

/** Takes the second copies that members send, fetches those that it has missed, and copies a lost member's again. */
export class Keeper implements LinkWatcher {
  private readonly orders = new Map<Peer, Order>()
  private readonly absentSinceMs = new Map<string, number>()
  private unsavedBytes = 0
  private uncommittedBytes = 0

  constructor(
    private readonly ports: Ports,
    private readonly parts: Parts,
  ) {
    parts.network.on('second-copy', (copy, peer) => this.take(copy, peer))
    parts.network.on('second-copy-release', ({ origin }, peer) => {
      this.orders.delete(peer)
      parts.kept.drop(origin, 'unneeded')
      parts.pins.askAgainLater()
    })
  }

  down(peer: Peer): void {
    this.orders.delete(peer)
  }

  /** Call whenever the holders have changed, and every few seconds. */
  review(): void {
    if (this.ports.journal.problem !== undefined) return
    for (const [peer, order] of this.orders) this.fetchOrdered(peer, order)
    for (const origin of this.parts.holders.origins()) {
      this.age(origin)
      if (this.mustHold(origin)) this.fetchFromHolders(origin)
    }
  }

  /** The absent members of which some entries are on one gateway only. */
  singlyHeld(): string[] {
    const { holders } = this.parts
    const isSingle = (origin: string): boolean => {
      const all = holders.of(origin).map(({ final }) => final?.ranges ?? [])
      return all.some((ranges, index) =>
        ranges.some((range) => all.every((others, at) => at === index || firstHole(others, range))),
      )
    }
    return [...new Set([...holders.origins()].filter((id) => holders.isAbsent(id) && isSingle(id)).map(gatewayOf))]
  }

  private take({ origin, keptAfter, after, through, entries }: MessageOf<'second-copy'>, peer: Peer): void {
    const { journal } = this.ports
    // Unanswered, the member passes this one over.
    if (journal.problem !== undefined || this.unsavedBytes > 2 * WINDOW_BYTES) return
    const order = { origin, keptAfter, through }
    const { link } = peer
    this.orders.set(peer, order)
    this.parts.kept.keep(origin, [after, through], entries)
    this.noteUnsaved(entries.reduce((sum, entry) => sum + sizeOf(entry) + ENTRY_OVERHEAD_BYTES, 0))
    if (this.unsavedBytes > WINDOW_BYTES) journal.whenDurable(() => peer.link === link && this.confirm(peer, order))
    else this.confirm(peer, order)
    this.fetchOrdered(peer, order)
  }

  /** Copies ride along with the next commit, unless they pile up. */
  private noteUnsaved(bytes: number): void {
    if (bytes === 0) return
    const { journal } = this.ports
    this.unsavedBytes += bytes
    this.uncommittedBytes += bytes
    journal.whenFlushed(() => {
      this.unsavedBytes -= bytes
      this.uncommittedBytes = Math.min(this.uncommittedBytes, this.unsavedBytes)
    })
    if (this.uncommittedBytes <= WINDOW_BYTES / 8) return
    this.uncommittedBytes = 0
    journal.flush()
  }

  private confirm(peer: Peer, order: Order): void {
    const { keptAfter, through } = order
    peer.send({ type: 'second-copy-receipt', keptAfter, through, complete: !this.holeIn(order) })
  }

  private holeIn({ origin, keptAfter, through }: Order): SeqRange | undefined {
    return firstHole(this.parts.kept.of(origin)?.ranges ?? [], [keptAfter, through])
  }

  private fetchOrdered(peer: Peer, order: Order): void {
    const hole = this.holeIn(order)
    if (!hole) return
    this.fetch(order.origin, order.origin, hole, () => {
      const latest = this.orders.get(peer)
      if (latest && this.holeIn(latest)) this.fetchOrdered(peer, latest)
      else if (latest) this.confirm(peer, latest)
    })
  }

  /** The first two members from its name on hold the entries of one that is lost. Its replacement is the first. */
  private mustHold(origin: string): boolean {
    const { mesh, kept } = this.parts
    if (!this.isLost(origin) || kept.hasExpired(origin) || !mesh.settled) return false
    const fit = [mesh.self, ...mesh.linked()].filter((name) => !mesh.failingMembers().includes(name))
    return ringFrom(fit, gatewayOf(origin)).slice(0, 2).includes(mesh.self)
  }

  private isLost(origin: string): boolean {
    const { network, holders } = this.parts
    const absentMs = this.ports.clock.monotonicMs() - (this.absentSinceMs.get(origin) ?? Number.POSITIVE_INFINITY)
    const isSaidLost = holders.of(origin).some(({ final }) => final?.lost)
    return holders.isAbsent(origin) && (network.routes.get(origin)?.gone || isSaidLost || absentMs >= LOST_AFTER_MS)
  }

  private fetchFromHolders(origin: string): void {
    const { kept, holders } = this.parts
    for (const { holder, final } of holders.of(origin)) {
      for (const range of final?.ranges ?? []) {
        const hole = firstHole(kept.of(origin)?.ranges ?? [], range)
        if (hole) this.fetch(holder, origin, hole, () => this.fetchFromHolders(origin))
      }
    }
  }

  private fetch(holder: string, origin: string, hole: SeqRange, then: () => void): void {
    const { kept, holders, pins, fetcher } = this.parts
    fetcher.fetch(holder, origin, hole, ({ entries, through, pruning }) => {
      if (this.ports.journal.problem !== undefined) return
      kept.keep(origin, [hole[0], through], entries, holders.endOf(origin))
      if (pruning) kept.notePruning(origin, pruning)
      if (entries.length > 0) pins.askAgainLater()
      then()
    })
  }

  /** No session is owed anything older than the buffers' age. */
  private age(origin: string): void {
    const { kept, holders, pins } = this.parts
    const nowMs = this.ports.clock.monotonicMs()
    const copy = kept.of(origin)
    if (!holders.isAbsent(origin)) {
      this.absentSinceMs.delete(origin)
      if (copy?.absentSinceMs !== undefined) kept.noteAbsence(origin, undefined)
      if (kept.hasExpired(origin)) kept.drop(origin, 'unneeded')
      return
    }
    const sinceMs = this.absentSinceMs.get(origin) ?? copy?.absentSinceMs ?? nowMs
    this.absentSinceMs.set(origin, sinceMs)
    if (!copy || !this.isLost(origin)) return
    if (copy.absentSinceMs === undefined) kept.noteAbsence(origin, sinceMs)
    if (nowMs - sinceMs <= this.ports.feeds.limits.ageMs) return
    kept.drop(origin, 'expired')
    pins.askAgainLater()
  }
}
