import type { Cancel } from '../../base/clock.ts'
import type { Feed } from '../../feeds/feed.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { copyOf, owedPastOf } from '../../sessions/handover/handover.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import { REPLICA_BYTES } from '../../sessions/session-costs.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { MessageOf, SessionCopy } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { Mesh } from '../mesh/mesh.ts'
import { MeshRpc } from '../mesh/mesh-rpc.ts'
import type { OverlayPorts } from '../ports.ts'
import { CopySender, type CopySource, type Snapshot } from './copy-sender.ts'
import { clientKey, type Directory } from './directory.ts'
import { FrontierDeltas } from './frontier-deltas.ts'
import { epochOf, isWiped } from './ownership.ts'
import { aged, fingerprintOf, withFrontiers } from './packed-copy.ts'
import { SessionReplica, textsBytes, type WholeCopy } from './session-replica.ts'

const MIN_INTERVAL_MS = 500
const REVIEW_MS = 10_000
/** An idle session's frontier moves too, and a copy that is far behind makes for a long catch-up. */
const REFRESH_EVERY_REVIEWS = 60
/** A subscription with its span takes about this many times what its record does. */
const SPAN_FACTOR = 5
/** A client's answer waits this long at most for another member to have its session. */
const CONFIRM_WAIT_MS = 250
/** More than one, so that a link that has just stalled delays no client. */
const MEMBERS_ASKED = 2

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'retention' | 'clock' | 'quotas' | 'onUncopied'> & {
  mesh: Mesh
}

/**
 * Sends each session's record to the other members of the mesh, and keeps theirs. Every member has one: each pins what
 * enters there, and may be the only gateway that the client can reach.
 */
export class SessionReplicas implements LinkWatcher {
  private readonly replicas: Map<string, SessionReplica>
  private readonly outgoing = new Map<Peer, CopySender>()
  private readonly incoming = new Map<Peer, FrontierDeltas>()
  /** So that all links share one string for each session. */
  private readonly fingerprints = new WeakMap<Session, string>()
  /** A link is in order, so an answer says that all sent before the question has arrived. */
  private readonly receipts: MeshRpc<null, true>
  private readonly moved = new Set<Session>()
  private readonly urgent = new WeakMap<Session, string>()
  /** To whom each replica was last offered. */
  private readonly offers = new WeakMap<SessionReplica, string>()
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
    this.receipts = new MeshRpc('copy-receipt', ports.mesh, ports.clock, (_, reply) => reply(true))
    network.on('copy', ({ copy, idle }, peer) => {
      const deltas = this.incoming.get(peer) as FrontierDeltas
      const unpacked = withFrontiers(copy, (delta) => deltas.decode(delta))
      if (network.peerFor(copy.holder) === peer && network.reaches(copy.holder)) this.receive(unpacked, idle)
      else this.receiveOrphan(unpacked)
    })
    network.on('copy-progress', (progress, peer) => this.advance(progress, this.incoming.get(peer) as FrontierDeltas))
    network.on('copy-request', ({ client, from }) =>
      network.send(from, { type: 'copy-answer', client, copy: this.of(client) }),
    )
    this.scheduleReview()
  }

  replicaOf(client: Identity): SessionReplica | undefined {
    return this.replicas.get(clientKey(client))
  }

  feeds(): [key: string, feed: Feed][] {
    return [...this.replicas].map(([key, { feed }]) => [key, feed])
  }

  /** The copy that is here, unless its session has expired or been wiped. */
  of(client: Identity): WholeCopy | undefined {
    const copy = this.unexpired(client)
    return copy?.isParting ? undefined : copy
  }

  /** The session as it was when it left this gateway, if that has no members to keep it. */
  partingOf(client: Identity): WholeCopy | undefined {
    const copy = this.unexpired(client)
    return copy?.isParting ? copy : undefined
  }

  /** The clients whose copies that holder has made since then, by its own clock. */
  takenAfter(holder: string, afterMs: number): Identity[] {
    const copies = [...this.replicas.values()].map(({ copy }) => copy)
    return copies.filter((copy) => copy.holder === holder && copy.takenMs > afterMs)
  }

  /** Keeps a copy of a session that this gateway has lost or given up. */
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
    const held = this.replicaOf(session)?.copy
    if (held && !held.isParting) this.receive(copy, false)
    else if (this.needsParting(session)) this.keep({ ...copy, isParting: true })
    if (this.network.isInSite(owner)) return
    for (const [peer, sender] of this.outgoing) if (peer.writable && !peer.owesRecovery) sender.send(copy, false)
  }

  /** Another site has it on disk, and will send no newer copy. Resumed from this one, it would repeat all that came since. */
  sessionLeftSite(retired: Session): void {
    if (this.sessions.get(retired.id)) return
    const copy = { ...this.copyOf(retired), leftMs: 0 }
    if (this.replicaOf(retired)) this.receive(copy, false)
    for (const [peer, sender] of this.outgoing) if (!peer.owesRecovery) sender.send(copy, false)
  }

  /** Whether the session as it is now has left for some member. */
  isSent(session: Session): boolean {
    return [...this.outgoing.values()].some(({ due }) => !due.has(session))
  }

  /** Calls back once another member has the sessions and the directory as they are now, or none has said so in time. */
  whenCopied(done: () => void, maxWaitMs: number = CONFIRM_WAIT_MS): void {
    const { clock, mesh } = this.ports
    const waitMs = Math.min(maxWaitMs, CONFIRM_WAIT_MS)
    const burden = ({ peer, due }: CopySender): number =>
      (mesh.isFit(peer.name) ? 0 : 2) + (peer.writable && !peer.owesRecovery ? 0 : 1) + due.size / (due.size + 1)
    const senders = [...this.outgoing.values()].filter(({ peer }) => !peer.faltering)
    const asked = senders.sort((a, b) => burden(a) - burden(b)).slice(0, MEMBERS_ASKED)
    if (asked.length === 0 || waitMs <= 0) {
      done()
      return
    }
    let isOver = false
    const finish = (): void => {
      if (isOver) return
      isOver = true
      cancel()
      for (const { sender, ask } of questions) sender.afterwards.delete(ask)
      done()
    }
    const cancel = clock.after(waitMs, finish)
    const questions = asked.map((sender) => ({
      sender,
      ask: (): void => this.receipts.ask(sender.peer.name, null, waitMs, (has) => has && finish()),
    }))
    for (const { sender, ask } of questions) {
      sender.afterwards.add(ask)
      sender.peer.wake()
    }
  }

  ownerChanged(client: Identity): void {
    const replica = this.replicaOf(client)
    if (replica && isWiped(replica.copy, this.directory.of(client))) this.drop(replica)
    else if (replica) this.offerIfAbandoned(replica)
  }

  up(peer: Peer): void {
    if (peer.kind !== 'mesh') return
    const sender = new CopySender(peer, this.source)
    for (const session of this.sessions.values()) sender.due.set(session, false)
    this.outgoing.set(peer, sender)
    this.incoming.set(peer, new FrontierDeltas())
    this.passOnOrphans([sender])
  }

  down(peer: Peer): void {
    this.outgoing.delete(peer)
    this.incoming.delete(peer)
  }

  routesChanged(origins: ReadonlySet<string>): void {
    if (origins.size > 0) for (const replica of this.replicas.values()) this.offerIfAbandoned(replica)
    if ([...origins].some((origin) => this.network.routes.get(origin)?.gone))
      this.passOnOrphans([...this.outgoing.values()])
  }

  pump(peer: Peer): void {
    if (!peer.owesRecovery) this.outgoing.get(peer)?.pump()
  }

  private readonly source: CopySource = {
    replicaOf: (client) => this.of(client),
    snapshotOf: (session): Snapshot | undefined => {
      if (!session.persistent || this.sessions.get(session.id) !== session) return undefined
      const copy = this.copyOf(session)
      if (copy.owedPast) return { copy, state: stateOf(session), fingerprint: undefined }
      const fingerprint = fingerprintOf(copy)
      if (this.fingerprints.get(session) !== fingerprint) this.fingerprints.set(session, fingerprint)
      return { copy, state: stateOf(session), fingerprint: this.fingerprints.get(session) }
    },
  }

  /** No owner is left to copy these sessions to a new member, so they would end with the last of the old ones. */
  dropErased(): void {
    for (const replica of this.replicas.values()) replica.dropErased()
  }

  private unexpired(client: Identity): WholeCopy | undefined {
    const replica = this.replicaOf(client)
    if (!replica || isWiped(replica.copy, this.directory.of(client))) return undefined
    const { copy, receivedMs } = replica
    const heldMs = this.ports.clock.monotonicMs() - receivedMs
    return copy.leftMs > heldMs ? aged(copy, heldMs) : undefined
  }

  /** Another site may still have a replica from before the session came, and no member here has a newer one. */
  private needsParting({ vectors }: Session): boolean {
    const { network } = this
    const isAlone = ![...network.peers.values()].some(({ kind }) => kind === 'mesh')
    return isAlone && Object.keys(vectors.visits).some((origin) => !network.isOwn(origin))
  }

  private passOnOrphans(senders: readonly CopySender[]): void {
    const { network } = this
    for (const [key, { copy }] of this.replicas) {
      const owner = this.directory.of(copy)?.owner ?? copy.holder
      const isOrphan = this.isGone(copy.holder) && !network.reaches(owner)
      if (isOrphan) for (const { orphans } of senders) orphans.set(key, copy)
    }
    for (const { orphans, peer } of senders) if (orphans.size > 0) peer.wake()
  }

  /** A new member has never heard of the origins that went before it came. */
  private isGone(origin: string): boolean {
    const route = this.network.routes.get(origin)
    return !this.network.isOwn(origin) && (route?.via === undefined || route.gone)
  }

  /** Every member that has it passes it on, and some may have missed its holder's last copies. */
  private receiveOrphan(copy: SessionCopy): void {
    const held = this.replicaOf(copy)?.copy
    if (held?.holder !== copy.holder || (epochOf(copy) - epochOf(held) || copy.takenMs - held.takenMs) > 0)
      this.receive(copy, false)
  }

  private advance({ holder, takenMs, idle, sessions }: MessageOf<'copy-progress'>, deltas: FrontierDeltas): void {
    for (const [id, user, epoch, delta] of sessions) {
      const acknowledged = deltas.decode(delta)
      const held = this.replicaOf({ id, user: user ?? undefined })?.copy
      if (held?.holder !== holder || epochOf(held) !== epoch) continue
      const { subscriptions: _, ...copy } = aged(held, takenMs - held.takenMs)
      this.receive({ ...copy, acknowledged, takenMs }, idle)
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
    if (replica && replica.copy.holder !== copy.holder) this.offerIfAbandoned(replica)
    const superseded = replica && epochOf(copy) < epochOf(replica.copy) && !isWiped(replica.copy, ownership)
    const tied = replica && epochOf(copy) === epochOf(replica.copy) && copy.holder < replica.copy.holder
    // A copy omits subscriptions that its sender has sent before. They are lost if another holder's copy came in between.
    const partial = !copy.subscriptions && replica?.copy.holder !== copy.holder
    if (isWiped(copy, ownership) || superseded || tied || partial) return
    if (!this.hasRoomFor(copy, replica)) {
      // Its later copies would be taken to have the old subscriptions.
      if (replica) this.drop(replica)
      return
    }
    if (!replica) {
      replica = new SessionReplica(this.ports, key, copy as WholeCopy, this.network)
      this.replicas.set(key, replica)
    }
    if (!replica.update(copy) && !idle) replica.drifted()
  }

  private hasRoomFor({ subscriptions }: SessionCopy, replica: SessionReplica | undefined): boolean {
    const { sessionsSize, subscriptionsSize } = this.ports.quotas
    const growth = subscriptions ? textsBytes(subscriptions) - textsBytes(replica?.copy.subscriptions) : 0
    const full =
      (!replica && !sessionsSize.holdsCopy(REPLICA_BYTES) && sessionsSize) ||
      (growth > 0 && !subscriptionsSize.holdsCopy(growth * SPAN_FACTOR) && subscriptionsSize)
    if (full) this.ports.onUncopied(full)
    return !full
  }

  /** Its holder may never be back to offer the session, and its present owner may have gone on without it. */
  private offerIfAbandoned(replica: SessionReplica): void {
    const { network } = this
    const { holder, id, user } = replica.copy
    const ownership = this.directory.of(replica.copy)
    if (!ownership || ownership.ended || network.reaches(holder) || !network.reachesHolder(ownership.owner)) return
    // A session that is leaving has gone on from this replica, and its own offer knows more.
    if (!network.isOwn(ownership.owner) && this.sessions.get(id)) return
    const offer = `${holder} ${ownership.owner} ${epochOf(ownership)}`
    const copy = this.offers.get(replica) !== offer && this.of(replica.copy)
    if (!copy) return
    this.offers.set(replica, offer)
    network.send(ownership.owner, { type: 'copy-answer', client: { id, user }, copy })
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
    const heldMs = this.ports.clock.monotonicMs() - receivedMs
    // Its holder would have ended it by now.
    if (this.isGone(copy.holder) && owner === copy.holder && copy.leftMs <= heldMs) return true
    if (owner === undefined || heldMs < REVIEW_MS) return false
    if (network.isOwn(owner)) {
      const lanes = this.sessions.get(copy.id)?.feed.lanes
      return lanes?.every((lane) => lane.behindAt === undefined || !network.isOwn(lane.origin)) === true
    }
    return (
      !network.isInSite(owner) &&
      network.reachesHolder(owner) &&
      (network.reaches(copy.holder) || this.isGone(copy.holder)) &&
      heldMs > 6 * REVIEW_MS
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
