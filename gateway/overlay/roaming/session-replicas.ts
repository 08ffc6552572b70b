import type { Cancel } from '../../base/clock.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { copyOf, owedPastOf } from '../../sessions/handover/handover.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { SessionCopy } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'
import { clientKey, type Directory } from './directory.ts'
import { epochOf, isWiped } from './ownership.ts'
import { SessionReplica, type WholeCopy } from './session-replica.ts'

const MIN_INTERVAL_MS = 500
const REVIEW_MS = 10_000
/** An idle session's frontier moves too, and a copy that is far behind makes for a long catch-up. */
const REFRESH_EVERY_REVIEWS = 60
const MAX_REPLICAS = 50_000

interface Outgoing {
  /** With whether it is only being refreshed, which is worth no write to disk. */
  due: Map<Session, boolean>
  /** The revision of each session's subscriptions that the peer has, and the epoch at which it was sent them. */
  sent: WeakMap<Session, string>
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'retention' | 'clock'>

/** Sends each session's record to the other members of the mesh, and keeps theirs. */
export class SessionReplicas implements LinkWatcher {
  private readonly replicas: Map<string, SessionReplica>
  private readonly outgoing = new Map<Peer, Outgoing>()
  private readonly moved = new Set<Session>()
  private readonly urgent = new WeakMap<Session, string>()
  private cancelPause: Cancel | undefined
  private reviews = 0

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly sessions: Sessions,
    records: StoredRecords,
  ) {
    this.replicas = SessionReplica.restoreAll(ports, network, records)
    network.on('copy', ({ copy, idle }) => this.receive(copy, idle))
    network.on('copy-request', ({ client, from }) =>
      network.send(from, { type: 'copy-answer', client, copy: this.of(client) }),
    )
    this.scheduleReview()
  }

  replicaOf(client: Identity): SessionReplica | undefined {
    return this.replicas.get(clientKey(client))
  }

  /** The copy that is here, unless its session has expired or been wiped. */
  of(client: Identity): WholeCopy | undefined {
    const replica = this.replicaOf(client)
    if (!replica || isWiped(replica.copy, this.directory.of(client))) return undefined
    const { copy, receivedMs } = replica
    const heldMs = this.ports.clock.monotonicMs() - receivedMs
    const connectedAgoMs = copy.connectedAgoMs === undefined ? undefined : copy.connectedAgoMs + heldMs
    return copy.leftMs > heldMs ? { ...copy, leftMs: copy.leftMs - heldMs, connectedAgoMs } : undefined
  }

  /** The clients whose copies that holder has made since then, by its own clock. */
  takenAfter(holder: string, afterMs: number): Identity[] {
    const copies = [...this.replicas.values()].map(({ copy }) => copy)
    return copies.filter((copy) => copy.holder === holder && copy.takenMs > afterMs)
  }

  /** Keeps a copy of a session that this gateway has lost. */
  keep(copy: WholeCopy): void {
    this.receive(copy, false)
  }

  /** A session is copied as it is saved, so what has waited behind a hung commit has not been. */
  diskFailed(): void {
    this.enqueue([...this.sessions.values()])
  }

  /** New subscriptions and new connections go at once; a frontier that moves, twice a second at most. */
  sessionChanged(session: Session): void {
    if (this.outgoing.size === 0) return
    const state = stateOf(session)
    if (this.urgent.get(session) === state && this.cancelPause) {
      this.moved.add(session)
      return
    }
    this.urgent.set(session, state)
    this.enqueue([session])
    this.pause()
  }

  /** A takeover from an old copy repeats all that came since, and an owner outside the mesh will send no newer one. */
  sessionLeaving(session: Session, owner: string): void {
    const copy = this.copyOf(session)
    if (this.replicaOf(session)) this.receive(copy, false)
    if (this.network.isInSite(owner)) return
    for (const peer of this.outgoing.keys())
      if (peer.writable && !peer.owesRecovery) peer.send({ type: 'copy', idle: false, copy })
  }

  ownerChanged(client: Identity): void {
    const replica = this.replicaOf(client)
    if (replica && isWiped(replica.copy, this.directory.of(client))) this.drop(replica)
  }

  up(peer: Peer): void {
    const due = new Map([...this.sessions.values()].map((session) => [session, false]))
    if (peer.kind === 'mesh') this.outgoing.set(peer, { due, sent: new WeakMap() })
  }

  down(peer: Peer): void {
    this.outgoing.delete(peer)
  }

  pump(peer: Peer): void {
    const outgoing = this.outgoing.get(peer)
    if (!outgoing || peer.owesRecovery) return
    const { due, sent } = outgoing
    for (const [session, idle] of due) {
      if (!peer.writable) return
      due.delete(session)
      if (!session.persistent || this.sessions.get(session.id) !== session) continue
      const { subscriptions, ...copy } = this.copyOf(session)
      const known = sent.get(session) === stateOf(session)
      sent.set(session, stateOf(session))
      peer.send({ type: 'copy', idle, copy: { ...copy, ...(!known && { subscriptions }) } })
    }
  }

  private copyOf(session: Session): WholeCopy {
    const { log, clock, journal } = this.ports
    const takenMs = clock.monotonicMs()
    const leftMs = session.connection
      ? Number.POSITIVE_INFINITY
      : session.expiryMs - (takenMs - (session.awaySinceMs ?? takenMs))
    const past = owedPastOf(session, journal.problem !== undefined)
    return { ...copyOf(session, log.origin), ...past, takenMs, leftMs }
  }

  private pause(): void {
    this.cancelPause ??= this.ports.clock.after(MIN_INTERVAL_MS, () => {
      this.cancelPause = undefined
      if (this.moved.size === 0) return
      this.enqueue(this.moved)
      this.moved.clear()
      this.pause()
    })
  }

  private enqueue(sessions: Iterable<Session>, idle = false): void {
    for (const [peer, { due }] of this.outgoing) {
      for (const session of sessions) due.set(session, idle && due.get(session) !== false)
      peer.wake()
    }
  }

  private receive(copy: SessionCopy, idle: boolean): void {
    const key = clientKey(copy)
    const ownership = this.directory.of(copy)
    let replica = this.replicas.get(key)
    const superseded = replica && epochOf(copy) < epochOf(replica.copy) && !isWiped(replica.copy, ownership)
    const tied = replica && epochOf(copy) === epochOf(replica.copy) && copy.holder < replica.copy.holder
    // A copy omits subscriptions that its sender has sent before. They are lost if another holder's copy came in between.
    const partial = !copy.subscriptions && replica?.copy.holder !== copy.holder
    if (isWiped(copy, ownership) || superseded || tied || partial) return
    if (!replica) {
      if (this.replicas.size >= MAX_REPLICAS) return
      replica = new SessionReplica(this.ports, key, copy as WholeCopy, this.network)
      this.replicas.set(key, replica)
    }
    if (!replica.update(copy) && !idle) replica.drifted()
  }

  private scheduleReview(): void {
    this.ports.clock.after(REVIEW_MS, () => {
      for (const replica of this.replicas.values()) if (this.isObsolete(replica)) this.drop(replica)
      if (++this.reviews % REFRESH_EVERY_REVIEWS === 0) this.enqueue([...this.sessions.values()], true)
      this.scheduleReview()
    })
  }

  /** The session is here and has caught up with this origin, or has left the site with all that it had. */
  private isObsolete({ copy, receivedMs }: SessionReplica): boolean {
    const { network } = this
    const owner = this.directory.of(copy)?.owner
    if (owner === undefined || this.ports.clock.monotonicMs() - receivedMs < REVIEW_MS) return false
    if (network.isOwn(owner)) {
      const lanes = this.sessions.get(copy.id)?.feed.lanes
      return lanes?.every((lane) => lane.behindAt === undefined || !network.isOwn(lane.origin)) === true
    }
    return (
      !network.isInSite(owner) &&
      network.reaches(owner) &&
      network.reaches(copy.holder) &&
      receivedMs < this.ports.clock.monotonicMs() - 6 * REVIEW_MS
    )
  }

  private drop(replica: SessionReplica): void {
    replica.drop()
    this.replicas.delete(clientKey(replica.copy))
  }
}

function stateOf(session: Session): string {
  return `${session.subscriptions.revision} ${epochOf(session.vectors)}`
}
