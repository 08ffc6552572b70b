import { EventEmitter } from 'node:events'
import { gatewayOf } from '../../log/origin.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import { LatestValues } from '../mesh/latest-values.ts'
import type { Mesh } from '../mesh/mesh.ts'
import type { OverlayPorts } from '../ports.ts'
import type { KeptCopies } from './kept-copies.ts'
import { LOST_AFTER_MS } from './ring.ts'
import { firstHole, rangePast, type SeqRange } from './seq-ranges.ts'

/** A member's copy of one origin. While that origin is within the member's reach, the copy grows and is not described. */
export interface Holding {
  /** The holder's own origin. */
  holder: string
  final?: { ranges: SeqRange[]; through: number; gone: boolean; lost: boolean }
}

type Ports = Pick<OverlayPorts, 'clock'>

/** Which member holds which part of each origin's second copy. */
export class CopyHolders implements LinkWatcher {
  readonly events = new EventEmitter<{ changed: [] }>()
  private readonly byMember = new Map<string, Map<string, Holding>>()
  private readonly table: LatestValues<Holding | null>
  private readonly told = new Map<string, string>()
  private readonly downSinceMs = new WeakMap<Peer, number>()
  private readonly learnedMs = new Map<string, number>()
  private readonly startedMs: number

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    mesh: Mesh,
    private readonly kept: KeptCopies,
  ) {
    this.startedMs = ports.clock.monotonicMs()
    this.table = new LatestValues(mesh, ports.clock, {
      channel: 'copy-holders',
      keys: () => kept.origins(),
      read: (origin) => this.own(origin) ?? null,
      onItem: (origin, holding, member) => {
        const held = this.byMember.get(member) ?? new Map<string, Holding>()
        this.byMember.set(member, held)
        if (holding) held.set(origin, holding)
        else held.delete(origin)
        this.events.emit('changed')
      },
    })
    kept.events.on('changed', (origin) => this.tell(origin))
  }

  /** A member of this site that is out of reach, or gone for good. */
  isAbsent(origin: string): boolean {
    return this.network.isInSite(origin) && !this.network.reaches(origin)
  }

  origins(): Set<string> {
    return new Set([...this.kept.origins(), ...[...this.byMember.values()].flatMap((held) => [...held.keys()])])
  }

  /** This gateway's comes first. */
  of(origin: string): Holding[] {
    const others = [...this.byMember.values()].map((held) => held.get(origin))
    return [this.own(origin), ...others].filter((holding) => holding !== undefined)
  }

  /** Who holds the entries next after that `seq`, and how far. */
  holderPast(origin: string, seq: number): { holder: string; through: number } | undefined {
    for (const { holder, final } of this.of(origin)) {
      const range = final && rangePast(final.ranges, seq)
      if (range) return { holder, through: range[1] }
    }
    return undefined
  }

  /** Who holds all that there is of the range. */
  holderOf(origin: string, [after, through]: SeqRange): string | undefined {
    const wanted: SeqRange = [after, Math.min(through, this.endOf(origin) ?? through)]
    return this.of(origin).find(({ final }) => final && !firstHole(final.ranges, wanted))?.holder
  }

  /** How far the copies say that the origin got. Nothing if there are none. */
  endOf(origin: string): number | undefined {
    const ends = this.of(origin).flatMap(({ final }) => final?.through ?? [])
    return ends.length > 0 ? Math.max(...ends) : undefined
  }

  /** For a `seq` past which nobody holds a copy: where that stretch ends, and whether it may have had entries. */
  holePast(origin: string, seq: number): { through: number; isLoss: boolean } {
    const end = this.endOf(origin)
    if (end === undefined || seq >= end) return { through: Number.POSITIVE_INFINITY, isLoss: end === undefined }
    const starts = this.of(origin).flatMap(({ final }) => final?.ranges.map(([after]) => after) ?? [])
    return { through: Math.min(end, ...starts.filter((after) => after > seq)), isLoss: true }
  }

  /** A gateway that came after the origin had left may not know every member that has a copy. */
  noteLearned(origin: string): void {
    this.learnedMs.set(origin, this.ports.clock.monotonicMs())
  }

  /** Whether the origin is gone for good, and no further copy of what follows that `seq` is to be expected. */
  isClosed(origin: string, seq: number): boolean {
    const nowMs = this.ports.clock.monotonicMs()
    const isNew = nowMs - (this.learnedMs.get(origin) ?? Number.NEGATIVE_INFINITY) < LOST_AFTER_MS
    const isAwaited = (peer: Peer): boolean =>
      peer.kind === 'mesh' &&
      peer.name !== gatewayOf(origin) &&
      !peer.synced &&
      nowMs - (this.downSinceMs.get(peer) ?? this.startedMs) < LOST_AFTER_MS
    return (
      this.network.routes.get(origin)?.gone === true &&
      this.of(origin).every(({ final }) => final) &&
      !(isNew && this.holePast(origin, seq).isLoss) &&
      ![...this.network.peers.values()].some(isAwaited)
    )
  }

  /** Whom to ask for an absent origin's entries: a holder, or once it is closed, this gateway's own log. */
  sourcePast(origin: string, seq: number): string | undefined {
    return this.holderPast(origin, seq)?.holder ?? (this.isClosed(origin, seq) ? this.network.origin : undefined)
  }

  up(peer: Peer): void {
    this.downSinceMs.set(peer, this.ports.clock.monotonicMs())
  }

  down(peer: Peer): void {
    this.downSinceMs.set(peer, this.ports.clock.monotonicMs())
    if (peer.kind === 'mesh') this.byMember.delete(peer.name)
  }

  routesChanged(): void {
    for (const origin of this.kept.origins()) this.tell(origin)
    this.events.emit('changed')
  }

  private own(origin: string): Holding | undefined {
    const { network } = this
    const copy = this.kept.of(origin)
    if (!copy || network.reaches(origin)) return copy && { holder: network.origin }
    const gone = network.routes.get(origin)?.gone === true
    const lost = copy.absentSinceMs !== undefined
    return { holder: network.origin, final: { ranges: copy.ranges, through: copy.through, gone, lost } }
  }

  private tell(origin: string): void {
    const holding = JSON.stringify(this.own(origin) ?? null)
    if (this.told.get(origin) === holding) return
    this.told.set(origin, holding)
    this.table.sendNow(origin)
    this.events.emit('changed')
  }
}
