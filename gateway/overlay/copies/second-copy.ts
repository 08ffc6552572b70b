import type { Cancel } from '../../base/clock.ts'
import { Queue } from '../../base/queue.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import type { LogWatcher } from '../../log/log.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { Mesh } from '../mesh/mesh.ts'
import type { OverlayPorts } from '../ports.ts'
import { BATCH_BYTES, ENTRY_OVERHEAD_BYTES } from '../routing/link-sender.ts'
import type { Routing } from '../routing/routing.ts'
import { LOST_AFTER_MS, ringFrom } from './ring.ts'

const ANSWER_MS = 250
/** Publishers wait for this many silent members at most. */
const MAX_PASSES = 2
const TRY_AGAIN_MS = 5000

export interface SecondCopyFigures {
  /** The member that takes the copies of new messages. */
  at: string | null
  /** Whether it has all the earlier ones too. */
  complete: boolean
}

type Ports = Pick<OverlayPorts, 'log' | 'clock'> & { onChange(): void }

/**
 * Sends what enters here at QoS 1 and 2 to one other member, its keeper, and holds acknowledgements back until that
 * has it. The usual keeper is the next member by name. While it is away, the next that answers stands in.
 */
export class SecondCopy implements LogWatcher, LinkWatcher {
  private keeper: Peer | undefined
  /** The keeper is to hold everything past this `seq`, and fetches what it has not been sent. */
  private keptAfter = 0
  private isComplete = false
  private greetingDue = false
  /** The keeper has answered since it was chosen, so its log will not let go of what its own filters bring it. */
  private hasAnswered = false
  private readonly unconfirmed = new Queue<Entry>()
  private sentCount = 0
  /** What lies up to here has been confirmed, or acknowledged without a copy. */
  private settled: number
  /** Some member has had everything up to here. */
  private covered: number
  private readonly waiters = new Queue<{ seq: number; action(): void }>()
  private readonly passedOver = new Map<Peer, Cancel>()
  private passes = 0
  private cancelWait: Cancel | undefined
  private cancelGrace: Cancel | undefined
  private isUsualLost = false

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly mesh: Mesh,
    private readonly routing: Routing,
  ) {
    this.settled = ports.log.head(network.origin)
    this.covered = this.settled
    ports.log.watch(this)
    network.on('second-copy-receipt', (receipt, peer) => this.takeReceipt(receipt, peer))
    mesh.onOwnersChange(() => this.choose())
  }

  figures(): SecondCopyFigures {
    return { at: this.keeper?.name ?? null, complete: this.isComplete && this.keptAfter === 0 }
  }

  get isAwaiting(): boolean {
    return this.unconfirmed.length + this.waiters.length > 0
  }

  /** Calls back, in turn, once all that has been revealed has its second copy, or no member takes one. */
  whenCopied(action: () => void): void {
    const last = this.unconfirmed.at(this.unconfirmed.length - 1)
    if (this.isAwaiting) this.waiters.push({ seq: last?.seq ?? 0, action })
    else action()
  }

  revealed(entry: Entry): void {
    if (entry.qos === 0 || entry.origin !== this.network.origin) return
    if (!this.keeper) {
      this.settled = entry.seq
      return
    }
    this.unconfirmed.push(entry)
    this.keeper.wake()
    if (!this.cancelWait) this.awaitAnswer()
  }

  /** Must come after the link's own stream has had its turn. */
  pump(peer: Peer): void {
    if (peer !== this.keeper) return
    const streamed = this.hasAnswered ? this.routing.of(peer).sender.takeLastBatch() : []
    while (peer.writable && (this.greetingDue || this.sentCount < this.unconfirmed.length)) {
      const after = this.unconfirmed.at(this.sentCount - 1)?.seq ?? this.settled
      const entries = this.nextEntries(streamed)
      const through = this.unconfirmed.at(this.sentCount - 1)?.seq ?? after
      this.greetingDue = false
      peer.send({
        type: 'second-copy',
        origin: this.network.origin,
        keptAfter: this.keptAfter,
        after,
        through,
        entries,
      })
    }
  }

  up(): void {
    this.choose()
  }

  down(peer: Peer): void {
    this.forgive(peer)
    this.choose()
  }

  falteringChanged(): void {
    this.choose()
  }

  routesChanged(): void {
    this.choose()
  }

  /** Leaves out those that the link's stream has just brought, which are in the same order. */
  private nextEntries(streamed: readonly Entry[]): Entry[] {
    const own = streamed.filter(({ origin }) => origin === this.network.origin)
    const entries: Entry[] = []
    for (let bytes = 0, index = 0; bytes < BATCH_BYTES && this.sentCount < this.unconfirmed.length; ) {
      const entry = this.unconfirmed.at(this.sentCount++) as Entry
      while (index < own.length && (own[index] as Entry).seq < entry.seq) index++
      if (own[index]?.seq === entry.seq) continue
      entries.push(entry)
      bytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    }
    return entries
  }

  private takeReceipt({ through, keptAfter, complete }: MessageOf<'second-copy-receipt'>, peer: Peer): void {
    // A member that was passed over may be the first to answer after all.
    if (through > this.settled) this.settle(through)
    if (this.forgive(peer)) this.choose()
    if (peer !== this.keeper || keptAfter !== this.keptAfter) return
    this.hasAnswered = true
    this.passes = 0
    if (complete) this.covered = Math.max(this.covered, through)
    if (complete === this.isComplete) return
    this.isComplete = complete
    this.ports.onChange()
  }

  private settle(through: number): void {
    const { unconfirmed, waiters } = this
    while (unconfirmed.length > 0 && (unconfirmed.at(0) as Entry).seq <= through) {
      this.settled = (unconfirmed.shift() as Entry).seq
      this.sentCount = Math.max(0, this.sentCount - 1)
    }
    this.awaitAnswer()
    for (let next = waiters.at(0); next && next.seq <= this.settled; next = waiters.at(0)) {
      waiters.shift()
      next.action()
    }
  }

  private awaitAnswer(): void {
    const { clock } = this.ports
    this.cancelWait?.()
    this.cancelWait = undefined
    if (this.unconfirmed.length === 0) return
    // In two halves, so that an answer which waits behind a stall of this process is read in between.
    this.cancelWait = clock.after(ANSWER_MS / 2, () => {
      this.cancelWait = clock.after(ANSWER_MS / 2, () => this.passOver(this.keeper as Peer))
    })
  }

  private passOver(peer: Peer): void {
    const tryAgain = (): unknown => this.forgive(peer) && this.choose()
    this.passedOver.set(peer, this.ports.clock.after(TRY_AGAIN_MS, tryAgain))
    if (++this.passes >= MAX_PASSES) this.settle(Number.POSITIVE_INFINITY)
    this.choose()
  }

  private forgive(peer: Peer): boolean {
    this.passedOver.get(peer)?.()
    return this.passedOver.delete(peer)
  }

  private choose(): void {
    const members = [...this.network.peers.values()].filter(({ kind }) => kind === 'mesh')
    const byName = new Map(members.map((peer) => [peer.name, peer]))
    const ring = ringFrom([...byName.keys()], this.mesh.self).map((name) => byName.get(name) as Peer)
    const failing = this.mesh.failingMembers()
    const keeper = ring.find(
      (peer) => peer.up && !peer.faltering && !failing.includes(peer.name) && !this.passedOver.has(peer),
    )
    this.watchUsual(keeper === ring[0])
    const keepsAll = keeper === ring[0] || this.isUsualLost
    if (keeper === this.keeper && (!keepsAll || this.keptAfter === 0)) return
    this.keeper = keeper
    this.keptAfter = keepsAll ? 0 : this.covered
    this.isComplete = false
    this.hasAnswered = false
    this.sentCount = 0
    this.greetingDue = keepsAll || this.covered < this.settled
    this.ports.onChange()
    keeper?.wake()
    if (keeper) this.awaitAnswer()
    else this.settle(Number.POSITIVE_INFINITY)
  }

  private watchUsual(isKeeper: boolean): void {
    if (isKeeper) {
      this.cancelGrace?.()
      this.cancelGrace = undefined
      this.isUsualLost = false
      return
    }
    this.cancelGrace ??= this.ports.clock.after(LOST_AFTER_MS, () => {
      this.isUsualLost = true
      this.choose()
    })
  }
}
