import type { Cancel } from '../../base/clock.ts'
import { type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import { mergeCopy, versionOf } from '../../sessions/handover/handover.ts'
import type { Identity } from '../../sessions/identity.ts'
import { OWN_SESSION_PREFIX } from '../../sessions/own-sessions.ts'
import type { Session, SessionWatcher } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { StartupWait } from '../links/startup-wait.ts'
import type { OverlayPorts } from '../ports.ts'
import type { SubscribeBarrier } from '../routing/subscribe-barrier.ts'
import { Adoption } from './adoption.ts'
import { Claim } from './claim.ts'
import { ClaimHints } from './claim-hints.ts'
import { clientKey, type Directory } from './directory.ts'
import type { OwnerLookups } from './owner-lookups.ts'
import { epochOf, isWiped, type Ownership, turnOf, withVisit } from './ownership.ts'
import { PacketIdBlocks } from './packet-id-blocks.ts'
import { RetiredSessions } from './retired-sessions.ts'
import type { WholeCopy } from './session-replica.ts'
import type { SessionReplicas } from './session-replicas.ts'

const REVIEW_MS = 500
/** Before going on from a replica, wait this long for a former holder's offer, which has more. */
const OFFER_WAIT_MS = 1000

/**
 * `won` is false if the client has moved on. `silent` are the gateways that were asked for the session in vain.
 * Those whose connection is known to be the earlier are left out.
 * `isSuperseded`: a later CONNECT of the client has waited here too.
 */
type HandoverDone = (won: boolean, silent: readonly string[], isSuperseded?: boolean) => void

type Ports = Pick<OverlayPorts, 'log' | 'retention' | 'clock' | 'logger'>

/**
 * Moves sessions to where their clients are. The gateway that a client connects to names itself owner in the
 * directory; any gateway that has a version and is not the owner retires it and offers it to the one that is.
 */
export class Roaming implements SessionWatcher, LinkWatcher {
  readonly retiredSessions: RetiredSessions
  private readonly adoption: Adoption
  private readonly idBlocks: PacketIdBlocks
  private readonly claims = new Map<string, { claim: Claim; waiters: HandoverDone[] }>()
  private readonly hints: ClaimHints
  /** When each session was made by a clean start, if in this run. No replica from before may be merged into it. */
  private readonly startedClean = new WeakMap<Session, number>()
  private cancelReview: Cancel | undefined

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly copies: SessionReplicas,
    private readonly sessions: Sessions,
    private readonly barrier: SubscribeBarrier,
    startup: StartupWait,
    lookups: OwnerLookups,
  ) {
    this.hints = new ClaimHints(ports.clock)
    this.retiredSessions = new RetiredSessions(ports, network, directory, sessions, barrier, startup, lookups)
    this.adoption = new Adoption(ports, network, directory, sessions)
    this.idBlocks = new PacketIdBlocks(network.origin, network.routes)
    directory.events.on('heard', (heard, before) => this.heard(heard, before))
    network.on('claim', (claim) => this.answerClaim(claim))
    network.on('offer', (offer) => (offer.version.arrears ? this.takeFromAbroad(offer) : this.takeOffer(offer)))
    network.on('transfer', (transfer) => this.takeFromAbroad(transfer))
    network.on('release', (release) => this.takeRelease(release))
    network.on('undelivered', ({ client, from }) => this.claimFor(client)?.undelivered(from))
    network.on('pass', (pass) => this.takePass(pass))
    network.on('copy-answer', (answer) => this.takeCopy(answer))
    network.on('connected', ({ client }) => this.dropTransient(client))
  }

  /** Call once the sessions are restored. */
  restore(): void {
    for (const session of [...this.sessions.values()]) {
      if (!this.directory.of(session)) this.takeOwnership(session)
      this.adoption.watch(session)
      this.followDirectory(session)
    }
    this.reviewLater()
  }

  /** Brings the client's session here, if it has one elsewhere. Its CONNECT has been held up for `heldMs`. */
  requestHandover({ id, user }: Identity, waitMs: number, done: HandoverDone, heldMs = 0): void {
    const client = { id, user }
    const key = clientKey(client)
    const known = this.directory.of(client)
    const running = this.claims.get(key)
    running?.claim.connected(heldMs)
    if (running?.waiters.push(done)) return
    const here = this.sessions.get(id)
    if (here?.persistent) {
      if (known) this.directory.write({ ...known, turn: turnOf(known) + 1, agedMs: heldMs })
      this.barrier.whenBegun(here, () => done(!here.retired, []))
      return
    }
    if (!known || (known.ended && this.retiredSessions.of(client).length === 0)) {
      done(true, [])
      return
    }
    const waiters = [done]
    const claim = new Claim(this.ports, client, known, this.network, this.directory, (won) => {
      this.claims.delete(key)
      const silent = [...claim.asked].filter(
        (holder) => !claim.answered.has(holder) && !this.cameEarlier(client, holder, claim.connectedAgoMs),
      )
      if (won) this.adopt(client, claim)
      else this.hints.add(client, { leads: [...claim.asked] })
      for (const waiter of waiters) waiter(won, silent, waiter !== waiters.at(-1))
    })
    this.claims.set(key, { claim, waiters })
    claim.takeCopy(undefined, this.copies.of(client))
    const { rival, leads } = this.hints.of(client)
    claim.start(waitMs, heldMs, rival, leads)
  }

  connected(session: Session, cleanStart: boolean): void {
    const client = { id: session.id, user: session.user }
    const known = this.directory.of(client)
    if (!session.persistent) {
      if (known && !known.ended) this.writeTombstone(known, withVisit(known.visits, this.network.origin))
      this.network.broadcast({ type: 'connected', client })
      return
    }
    if (cleanStart) this.startedClean.set(session, this.ports.clock.monotonicMs() - (session.connectedAgoMs ?? 0))
    this.takeOwnership(session, cleanStart ? known?.visits : undefined)
  }

  changed(session: Session): void {
    if (this.sessions.get(session.id) !== session) return
    if (session.persistent) this.copies.sessionChanged(session)
    else this.ended(session)
  }

  routesChanged(origins: ReadonlySet<string>): void {
    for (const { claim } of [...this.claims.values()]) claim.routesChanged()
    this.retiredSessions.offerOverdue(origins)
    this.adoption.routesChanged()
  }

  ended(session: Session): void {
    const known = this.directory.of(session)
    const mine = known && this.network.isOwn(known.owner) && isWithin(known.visits, session.vectors.visits)
    if (mine && !known.ended) this.writeTombstone(known, known.visits)
  }

  /** Removes a session wherever it is, as a clean start does. */
  wipe(client: Identity): void {
    const known = this.directory.of(client)
    if (known && !known.ended) this.writeTombstone(known, withVisit(known.visits, this.network.origin))
  }

  /** Takes back a copy that this gateway made before it last started. */
  recover(copy: WholeCopy): void {
    const client = { id: copy.id, user: copy.user }
    const isOwed = (): boolean => {
      const ownership = this.directory.of(client)
      return ownership?.ended === false && this.network.isOwn(ownership.owner) && !isWiped(copy, ownership)
    }
    for (const retired of this.retiredSessions.of(client)) {
      const isSameLine = isWithin(retired.vectors.visits, copy.visits)
      if (isSameLine) mergeCopy(retired, copy, this.ports.retention.expired)
      retired.checkpoint()
    }
    if (!isOwed()) return
    const session = this.local(client)
    if (session) {
      if (session.persistent && !this.startedClean.has(session)) this.adoption.recover(session, copy)
      return
    }
    this.copies.keep(copy)
    const leads = Object.keys(copy.absorbed).filter((holder) => !this.network.isOwn(holder))
    const ownership = this.directory.of(client) as Ownership
    this.hints.add(client, { leads })
    for (const holder of leads) this.network.send(holder, { type: 'claim', client, ownership })
    this.claimFor(client)?.takeCopy(undefined, copy)
    this.ports.clock.after(OFFER_WAIT_MS, () => {
      // There was no session here to be surrendered, which would have withdrawn it.
      if (!this.network.isOwn(this.directory.of(client)?.owner ?? '')) this.sessions.withdrawOrphanedWill(client)
      if (!isOwed() || this.claimFor(client) || this.sessions.get(client.id)) return
      this.adoption.adopt(client, [], this.copies.of(client), new Set())
      this.reviewLater()
    })
  }

  /** Every connection of the client that this gateway has heard of, those that lost included. */
  visitsHeardOf(client: Identity): Frontier {
    return joined(this.directory.visitsOf(client), this.hints.of(client).rival?.visits ?? {})
  }

  /** Whether the last that is known of the client at that gateway is a connection that lost, over `agoMs` ago. */
  private cameEarlier(client: Identity, holder: string, agoMs: number): boolean {
    const { rival } = this.hints.of(client)
    if (rival?.owner !== holder || (rival.agedMs ?? 0) <= agoMs) return false
    return seqAt(this.visitsHeardOf(client), holder) <= seqAt(rival.visits, holder)
  }

  /** The age of the client's connection here, if it has one that is open. */
  private connectedAgoMs(client: Identity): number | undefined {
    const session = this.local(client)
    return this.claimFor(client)?.connectedAgoMs ?? (session?.connection && session.connectedAgoMs)
  }

  private claimFor(client: Identity): Claim | undefined {
    return this.claims.get(clientKey(client))?.claim
  }

  /** Names this gateway the session's owner, at a new epoch. */
  private takeOwnership(session: Session, wipe: Ownership['wiped'] = {}): void {
    const { origin } = this.network
    const { id, user, vectors } = session
    const known = this.directory.of(session)
    const visits = withVisit(joined(vectors.visits, this.directory.visitsOf(session)), origin)
    session.vectors = { ...vectors, visits }
    session.outbox.qos2Block = this.idBlocks.blockFor(id, seqAt(visits, origin))
    this.directory.write({
      id,
      user,
      owner: origin,
      visits,
      turn: turnOf(known) + (known?.owner === origin ? 0 : 1),
      wiped: joined(known?.wiped ?? {}, wipe),
      ended: false,
      from: [],
      agedMs: session.connectedAgoMs,
    })
    session.checkpoint()
    this.clearWiped(session)
  }

  private writeTombstone(known: Ownership, visits: Ownership['visits']): void {
    const owner = this.network.origin
    const turn = turnOf(known) + (isWithin(visits, known.visits) && known.owner === owner ? 0 : 1)
    const { id, user } = known
    this.directory.write({ id, user, owner, visits, turn, wiped: joined(known.wiped, visits), ended: true, from: [] })
    this.clearWiped(known)
  }

  private clearWiped(client: Identity): void {
    this.retiredSessions.dropWiped(client)
    this.copies.ownerChanged(client)
  }

  private heard(heard: Ownership, before: Ownership | undefined): void {
    this.extendCleanStart(heard)
    const current = this.directory.of(heard) as Ownership
    for (const loser of [heard, before])
      if (loser && !isWithin(loser.visits, current.visits)) this.hints.add(heard, { rival: loser })
    const lostMidClaim =
      before && this.network.isOwn(before.owner) && !this.network.isOwn(current.owner) && !this.local(heard)
    if (lostMidClaim) this.hints.add(heard, { leads: before.from })
    this.claimFor(heard)?.heard(heard)
    const isNewOwner = current !== before && current.owner !== before?.owner && !current.ended
    if (isNewOwner && !isOutdated(current, this.local(heard))) this.dropTransient(heard)
    this.followDirectory(heard)
  }

  /** A clean start at a site that was cut off could not name the other sites' versions. Those that are older end now. */
  private extendCleanStart(heard: Ownership): void {
    const session = this.local(heard)
    const cleanMs = session && this.startedClean.get(session)
    const current = this.directory.of(heard)
    if (!session?.persistent || cleanMs === undefined || !heard.isAbroad || isWiped(heard, current)) return
    if ((heard.agedMs ?? 0) <= this.ports.clock.monotonicMs() - cleanMs || isWiped(session.vectors, current)) return
    session.vectors = { ...session.vectors, visits: joined(session.vectors.visits, heard.visits) }
    this.takeOwnership(session, heard.visits)
  }

  /** Acts on what the directory says of the versions that are here. */
  private followDirectory(client: Identity): void {
    const ownership = this.directory.of(client)
    const session = this.local(client)
    if (!ownership) return
    if (session?.persistent) {
      const wiped = isWiped(session.vectors, ownership)
      // A tombstone that did not know of this version's last connection does not end it.
      const isOutbid = !this.network.isOwn(ownership.owner) && isOutdated(ownership, session)
      if (!wiped && (ownership.ended || isOutbid || this.isOfPredecessor(ownership))) this.takeOwnership(session)
      else if (wiped || !this.network.isOwn(ownership.owner)) {
        if (!wiped) this.copies.sessionLeaving(session, ownership.owner)
        this.sessions.surrender(session.id, wiped ? 'a clean start has ended it' : `${ownership.owner} owns it`)
      }
    }
    this.clearWiped(client)
    this.reviewLater()
  }

  /** A gateway's own sessions never move, so another owner of one is the data folder that this one has replaced. */
  private isOfPredecessor({ id, owner }: Ownership): boolean {
    return id.startsWith(OWN_SESSION_PREFIX) && !this.network.reaches(owner)
  }

  private local({ id, user }: Identity): Session | undefined {
    const session = this.sessions.get(id)
    return session?.user === user ? session : undefined
  }

  /** A session that ends with its connection is in no directory, but its client id is still one connection's only. */
  private dropTransient(client: Identity): void {
    if (this.local(client)?.persistent === false)
      this.sessions.surrender(client.id, 'its client has connected elsewhere')
  }

  private answerClaim({ client, ownership, from }: MessageOf<'claim'>): void {
    if (!isFor(client, ownership)) return
    this.directory.hear(ownership)
    const pass = (): void => {
      const { rival, leads } = this.hints.of(client)
      const known = [this.directory.aged(client), rival].filter((each) => each !== undefined)
      this.network.send(from, {
        type: 'pass',
        client,
        epoch: epochOf(ownership),
        known,
        leads,
        connectedAgoMs: this.connectedAgoMs(client),
      })
    }
    if (this.directory.of(client)?.owner === from) this.retiredSessions.offerAll(client, from, pass)
    else pass()
  }

  private takeRelease({ client, key, from }: MessageOf<'release'>): void {
    const session = this.retiredSessions.get(client, key)
    if (!session) return
    if (!this.network.isInTree(from)) this.copies.sessionLeftSite(session)
    this.sessions.release(session, `${from} has its backlog`)
  }

  private takeCopy({ client, from, copy }: MessageOf<'copy-answer'>): void {
    const whole = copy?.subscriptions && isFor(client, copy) ? (copy as WholeCopy) : undefined
    const inherit = (): void => {
      const session = this.local(client)
      if (whole && session?.persistent) this.adoption.inherit(session, whole)
      this.reviewLater()
    }
    const running = this.claims.get(clientKey(client))
    // Before the others, one of which may start the session clean.
    running?.waiters.unshift(inherit)
    if (running) running.claim.takeCopy(from, whole)
    else inherit()
  }

  private takePass({ client, epoch, known, leads, connectedAgoMs, from }: MessageOf<'pass'>): void {
    const current = known[0]
    const outbid = current !== undefined && !this.network.isOwn(current.owner)
    for (const ownership of known) if (isFor(client, ownership)) this.directory.hear(ownership)
    // One that names another owner has kept what it has, and is asked again if this gateway bids again.
    if (outbid) {
      this.claimFor(client)?.refused(from, epoch, connectedAgoMs)
      return
    }
    this.claimFor(client)?.passed(from, epoch, leads)
    const session = this.local(client)
    if (!session || !(from in session.feed.holds)) return
    session.feed.unhold(from)
    session.checkpoint()
  }

  /** A backlog in the backbone's stream is cut once, to what the session lacks, so that must know where it begins. */
  private takeFromAbroad(offer: MessageOf<'offer' | 'transfer'>): void {
    const session = this.local(offer.client)
    if (session) this.barrier.whenBegun(session, () => this.takeOffer(offer))
    else this.takeOffer(offer)
  }

  private takeOffer(offer: MessageOf<'offer' | 'transfer'>): void {
    const { client, ownership: theirs, version } = offer
    // A gateway that has just come back may still have a version that the sender knows to have been ended.
    if (theirs && isFor(client, theirs) && !isWithin(theirs.wiped, this.directory.of(client)?.wiped ?? {}))
      this.directory.hear(theirs)
    const ownership = this.directory.of(client)
    const claim = this.claimFor(client)
    const session = this.local(client)
    const mine = ownership && !ownership.ended && this.network.isOwn(ownership.owner)
    if (!mine || (offer.type === 'offer' && !isFor(client, offer.version)) || isWiped(version, ownership)) return
    if (claim) claim.takeOffer(offer)
    else if (session?.persistent) this.adoption.merge(session, offer)
    else {
      // This gateway died, or gave up waiting, between its claim and the answer.
      this.adoption.adopt(client, [offer], this.copies.of(client), new Set([version.holder]))
    }
    this.reviewLater()
  }

  private adopt(client: Identity, claim: Claim): void {
    const { log } = this.ports
    const { origin } = log
    this.retiredSessions.settleNow(client)
    const own = this.retiredSessions.of(client).map((session) => ({
      version: versionOf(session, origin),
      entries: session.outbox.unfinished().flatMap((each) => log.recent(each.origin, each.seq) ?? []),
    }))
    // Any old replica repeats what came since. With none, a new session is made, which repeats nothing.
    if (claim.copy) claim.takeCopy(undefined, this.copies.partingOf(client))
    this.hints.delete(client)
    this.dropTransient(client)
    this.adoption.adopt(client, [...claim.offers.values(), ...own], claim.copy, claim.answered)
    this.reviewLater()
  }

  private reviewLater(): void {
    if (!this.adoption.busy && this.sessions.retired.size === 0) return
    this.cancelReview ??= this.ports.clock.after(REVIEW_MS, () => {
      this.cancelReview = undefined
      this.adoption.review()
      this.retiredSessions.offerOverdue()
      this.reviewLater()
    })
  }
}

/** Whether the record is of a CONNECT that came before the connection which is open here, and so was given up. */
function isOutdated({ agedMs = 0 }: Ownership, session: Session | undefined): boolean {
  return session?.connection !== undefined && (session.connectedAgoMs ?? agedMs) < agedMs
}

function isFor(client: Identity, record: Identity): boolean {
  return record.id === client.id && record.user === client.user
}
