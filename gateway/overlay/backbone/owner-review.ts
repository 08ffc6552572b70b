import { gatewayOf } from '../../log/origin.ts'
import type { SessionTransfer } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Calls, HandoverRequest, OwnerRecord } from './cluster.ts'
import { type ConnectionRevision, type ConnectionRevisions, isWipedBy, spare } from './connection-revisions.ts'
import { editionOf, type SessionTransfers, type TransferParts } from './session-transfers.ts'

export const MAX_TRANSFERS = 8
/** Two sites that a client connects to at once must not outbid each other for ever. */
const MAX_LOOKS = 8
/** An owner record lapses after some weeks, so one that is in use is written again. */
const RENEW_MS = 7 * 86_400_000
const IN_SITE_WAIT_MS = 850
/** A connection that has stood for longer may have been in use long after a clean start that was not heard of. */
const TAKEOVER_MS = 5000

/** A connection here that the other sites do not know of yet. */
interface Unlisted {
  /** When the clean start came, if it or an unlisted one before it has made one. */
  wipeMs: number | undefined
  /** The connection's session is persistent. */
  lasting: boolean
  /** The backbone was out of reach at the time, so the client may have been elsewhere since. */
  overdue: boolean
}

/** What one client's reviews share. */
export interface Case {
  readonly client: Identity
  unlisted: Unlisted | undefined
  /** Connections whose CONNACK waits. */
  readonly waiters: Set<(won: boolean) => void>
  /** When the latest of them came. */
  arrivedMs: number
  /** Where the latest connection stands among the owner record's revisions. */
  connection: ConnectionRevision
  /** The running review waits for the member that the owner record names. */
  awaitsTurn: boolean
  /** The revision that the running review had read, while it waits for that member or for the answer to its handover request. */
  waitsAt: number | undefined
  /** Told when either wait begins: one for each queued handover request that has had no answer. */
  readonly onWait: Set<() => void>
  /** Another site has a session that the client wants back. */
  isFound: boolean
  /** The owner before a claim that may have been listed, though no answer has said so. */
  unrequested: string | undefined
}

export interface ReviewHost extends TransferParts {
  post: SessionTransfers
  revisions: ConnectionRevisions
  /** Ends a session that another site has now. */
  discard(session: Session): void
  /** The handover request has had no answer. */
  requestLater(origin: string, handoverRequest: HandoverRequest): void
  reviewAfterPause(client: Identity): void
  /** `done` gets false if the client has come to that member since. */
  askForTurn(origin: string, subject: Case, done: (given: boolean) => void): void
  /** `done` gets true if the member that has the session took a connection after the latest one here. */
  askIfOvertaken(subject: Case, done: (overtaken: boolean) => void): void
  /** Has a member look at the client's owner record: by default the one that holds its session. */
  pass(handoverRequest: HandoverRequest, member?: string): void
}

/** The client has been elsewhere since. If it is here after all, it connects again. */
export function turnAway(subject: Case): void {
  if (!subject.unlisted?.overdue) subject.unlisted = undefined
  for (const waiter of [...subject.waiters]) waiter(false)
}

type Found = Calls['lookUp'][1]

/**
 * Brings one owner record and this gateway into agreement. The site that a client connects to names itself owner; a site
 * that has a version and is not the owner hands it in as a transfer; the owner unpacks what has been handed in.
 */
export class OwnerReview {
  private looks = 0
  private hasSought = false
  private waitedFor: string | undefined
  private wipes = false

  /** `done` gets false if it has to be done again. */
  constructor(
    private readonly host: ReviewHost,
    private readonly subject: Case,
    private readonly handoverRequest: HandoverRequest | undefined,
    private readonly done: (settled: boolean) => void,
  ) {}

  start(): void {
    const { subject, handoverRequest } = this
    const session = this.session()
    // Neither site knows whether a connection made during an outage came before the other's clean start.
    this.wipes = handoverRequest?.wipe === true && !subject.unlisted?.overdue
    // A connection that is known to be later, or that still stands, decides over one made during an outage.
    if (subject.unlisted?.overdue && handoverRequest && (handoverRequest.connected || !session?.connection))
      subject.unlisted = undefined
    if (handoverRequest?.connected === false && session?.connection)
      subject.unlisted ??= { wipeMs: undefined, lasting: true, overdue: true }
    this.look()
  }

  private session(): Session | undefined {
    return this.host.post.sessionOf(this.subject.client)
  }

  private look(): void {
    if (++this.looks > MAX_LOOKS) this.done(false)
    else
      this.host.carrier.call('lookUp', { client: this.subject.client }, (found) =>
        found ? this.judge(found) : this.done(false),
      )
  }

  private judge(found: Found): void {
    const { subject, host } = this
    const { ownerRecord } = found
    const session = this.session()
    // One that has moved on within the site is that member's to list.
    if (!session && subject.waiters.size === 0 && subject.unlisted?.wipeMs === undefined) subject.unlisted = undefined
    const isOurs = ownerRecord !== undefined && host.network.isInTree(ownerRecord.owner)
    // The client has been at another site since this one's claim. A session made for it now would be a second one.
    if (ownerRecord && !isOurs && !subject.unlisted) turnAway(subject)
    // A clean start must not end what the client may have done at another site after it.
    const isContested = !isOurs && this.isWrittenSince(found, subject.arrivedMs)
    if (!isOurs && subject.unlisted?.wipeMs !== undefined && this.isWrittenSince(found, subject.unlisted.wipeMs)) {
      subject.unlisted.wipeMs = undefined
      if (isContested && subject.waiters.size > 0) turnAway(subject)
    }
    // Nor must a connection that has ended outbid one that may be its successor.
    if (isContested && subject.waiters.size === 0 && !session?.connection) subject.unlisted = undefined
    if (!subject.unlisted) this.requestFromFormer()
    // Here the session may have been used since a clean start, or be about to take in what has.
    if (ownerRecord && (isOurs || (session?.connection && (session.connectedAgoMs ?? 0) > TAKEOVER_MS)))
      for (const connection of [subject.connection, host.revisions.of(session)]) spare(connection, ownerRecord)
    const isRetired = host.roaming.retiredSessions.of(subject.client).length > 0
    // With no owner left in the tree, nobody else will ask for a retired version.
    const isToFetch = host.post.isInTree(subject.client) ? this.handoverRequest !== undefined : isRetired
    const isAwaited = !session && subject.waiters.size > 0
    if (isAwaited && !this.hasSought && host.post.isInTree(subject.client)) this.seekUnlessOvertaken()
    else if (isAwaited && isOurs && !host.network.isOwn(ownerRecord.owner)) this.takeTurn(found, ownerRecord)
    else if (subject.unlisted) this.claim(found, subject.unlisted)
    else if (!ownerRecord) session ? this.list(found, [], () => this.done(true)) : this.done(true)
    else if (isOurs) this.keep(found, ownerRecord)
    else if (session) this.handIn(found, ownerRecord, session)
    else if (isToFetch && !this.hasSought) this.seek()
    else this.done(true)
  }

  private isWrittenSince({ ownerRecord, ageMs }: Found, atMs: number): boolean {
    return ownerRecord !== undefined && ageMs < this.host.clock.monotonicMs() - atMs
  }

  /** A connection that has waited long must not take the session from its successor at another member. */
  private seekUnlessOvertaken(): void {
    this.host.askIfOvertaken(this.subject, (overtaken) => {
      if (!overtaken) return this.seek()
      turnAway(this.subject)
      this.look()
    })
  }

  /** Brings the session from another gateway of this tree. */
  private seek(): void {
    const { subject, host } = this
    this.hasSought = true
    // The client may have connected since at the member that has the session, so its revision is unknown.
    subject.connection = {}
    host.roaming.requestHandover(subject.client, IN_SITE_WAIT_MS, (won) => {
      if (!won) turnAway(subject)
      this.look()
    })
  }

  /** Only the member that the owner record names makes a session, or two could each make one of the same transfer. */
  private takeTurn(found: Found, { owner, parcels }: OwnerRecord): void {
    const { subject, host } = this
    if (this.waitedFor === owner) {
      this.list(found, parcels, () => this.look())
      return
    }
    this.waitedFor = owner
    const { arrivedMs, isFound } = subject
    subject.isFound ||= subject.unlisted?.wipeMs === undefined
    subject.awaitsTurn = true
    subject.waitsAt = found.revision
    for (const listener of subject.onWait) listener()
    host.askForTurn(owner, subject, (given) => {
      subject.awaitsTurn = false
      subject.waitsAt = undefined
      subject.isFound = isFound
      if (!given && subject.arrivedMs === arrivedMs) turnAway(subject)
      this.look()
    })
  }

  private requestFromFormer(): void {
    const { subject, host } = this
    const { client, unrequested: origin } = subject
    if (origin === undefined) return
    subject.unrequested = undefined
    const handoverRequest = { client, connected: this.session()?.connection !== undefined, wipe: false }
    host.carrier.call(
      'requestHandover',
      { origin, handoverRequest },
      (answer) => answer || host.requestLater(origin, handoverRequest),
    )
  }

  private claim(found: Found, unlisted: Unlisted): void {
    const { subject, host } = this
    const { ownerRecord } = found
    const { wipeMs, lasting } = unlisted
    const { connection } = subject
    const wipe = wipeMs !== undefined
    const wiped = wipe && !this.isWrittenSince(found, wipeMs) ? found.revision : ownerRecord?.wiped
    const former = ownerRecord && !host.network.isInTree(ownerRecord.owner) ? ownerRecord.owner : subject.unrequested
    subject.isFound = !wipe && (former !== undefined || (ownerRecord?.parcels.length ?? 0) > 0)
    const claimed = (): void => {
      if (subject.unlisted === unlisted) subject.unlisted = undefined
    }
    if (ownerRecord ? former === undefined && !(wipe && ownerRecord.parcels.length > 0) : !lasting) {
      if (ownerRecord && lasting) {
        // Written again, so that an earlier clean start that is still under way at another site sees this connection.
        this.write(found, { ...ownerRecord, wiped }, () => {
          connection.after = found.revision
          claimed()
          if (ownerRecord.parcels.length > 0) this.look()
          else this.done(true)
        })
        return
      }
      claimed()
      if (ownerRecord) this.keep(found, ownerRecord)
      else this.done(true)
      return
    }
    const connected = !unlisted.overdue || this.session()?.connection !== undefined
    const handoverRequest = { client: subject.client, connected, wipe }
    subject.unrequested = former
    // Once it is replaced, only this gateway knows the former owner, and it may die. So that one is forewarned.
    if (former !== undefined && !wipe && connected)
      host.carrier.call('requestHandover', { origin: former, handoverRequest }, () => {})
    const parcels = wipe ? [] : (ownerRecord?.parcels ?? [])
    this.write(found, { owner: host.network.origin, parcels, wiped }, () => {
      connection.after = found.revision
      claimed()
      subject.unrequested = undefined
      if (former === undefined) return this.done(true)
      subject.waitsAt = found.revision
      for (const listener of subject.onWait) listener()
      host.carrier.call(
        'requestHandover',
        { origin: former, handoverRequest: { ...handoverRequest, replaced: found.revision } },
        (answer) => {
          subject.waitsAt = undefined
          if (!answer) host.requestLater(former, handoverRequest)
          this.look()
        },
      )
    })
  }

  /** The owner record is this site's. */
  private keep(found: Found, { owner, parcels }: OwnerRecord): void {
    const { subject, host } = this
    const { client, waiters } = subject
    const session = this.session()
    const finish = (): void => this.done(true)
    // The handover request may have overtaken its claim.
    if (this.handoverRequest?.connected && host.post.isInTree(client)) host.reviewAfterPause(client)
    if (!session && host.post.isInTree(client)) {
      if (parcels.length > 0) host.pass({ client, wipe: false })
      finish()
    } else if (parcels.length === 0) {
      if (!session && waiters.size === 0) this.unlist(found, owner)
      else if (found.ageMs > RENEW_MS) this.list(found, [], finish)
      else finish()
    } else if (!session && waiters.size === 0) finish()
    else this.takeIn(found, parcels)
  }

  /** Another member that the owner record names may be about to make a session, so removing it is left to that one. */
  private unlist(found: Found, owner: string): void {
    const { network, pass } = this.host
    if (!network.isOwn(owner) && network.isInSite(owner) && network.reaches(owner)) {
      pass({ client: this.subject.client, wipe: false }, gatewayOf(owner))
      this.done(true)
    } else this.write(found, undefined, () => this.done(true))
  }

  /** The transfers stay listed until what was made of them is on this gateway's disk. */
  private takeIn({ revision, ownerRecord: held }: Found, parcels: readonly SessionTransfer[]): void {
    const { subject, host } = this
    const { client } = subject
    const clear = (ok: boolean): void => {
      const ownerRecord = { owner: host.network.origin, parcels: [], wiped: held?.wiped }
      if (ok) this.session()?.secure(() => host.carrier.call('list', { client, revision, ownerRecord }, () => {}))
      this.done(ok)
    }
    if (parcels.every(({ id }) => this.session()?.transferBacklog.hasTaken(id))) clear(true)
    else host.post.unpack(client, parcels, () => subject.waiters.size > 0, clear)
  }

  private handIn(found: Found, ownerRecord: OwnerRecord, session: Session): void {
    const { subject, host } = this
    const { owner, parcels } = ownerRecord
    if (this.wipes || isWipedBy(ownerRecord, host.revisions.of(session))) {
      host.discard(session)
      this.done(true)
      return
    }
    if (parcels.filter(({ id }) => !session.transferBacklog.hasTaken(id)).length >= MAX_TRANSFERS) {
      // The owner record is full, so the session stays here until the owner has taken some transfers in.
      this.done(false)
      return
    }
    const edition = editionOf(session)
    const isUnchanged = (): boolean => this.session() === session && editionOf(session) === edition
    host.post.pack(session, (transfer) => {
      if (!transfer) return this.done(false)
      if (!isUnchanged()) {
        host.reviewAfterPause(subject.client)
        return this.done(true)
      }
      const others = parcels.filter(({ id }) => !session.transferBacklog.hasTaken(id))
      this.write(found, { ...ownerRecord, parcels: [...others, transfer] }, () => {
        if (!isUnchanged() || host.post.spareAwaited(session)) host.reviewAfterPause(subject.client)
        if (isUnchanged()) host.discard(session)
        // The owner may have stopped waiting.
        const handoverRequest = { client: subject.client, wipe: false }
        host.carrier.call(
          'requestHandover',
          { origin: owner, handoverRequest },
          (answer) => answer || host.requestLater(owner, handoverRequest),
        )
        this.done(true)
      })
    })
  }

  private list(found: Found, parcels: SessionTransfer[], then: () => void): void {
    this.write(found, { owner: this.host.network.origin, parcels, wiped: found.ownerRecord?.wiped }, then)
  }

  private write({ revision }: Found, ownerRecord: OwnerRecord | undefined, then: () => void): void {
    const { client } = this.subject
    const { carrier } = this.host
    carrier.call('list', { client, revision, ownerRecord }, (listed) => {
      if (!listed) this.done(false)
      else if (listed === 'listed') then()
      else if (listed === 'outdated') this.look()
      else {
        const what = `The session of client ${JSON.stringify(client.id)} revisions at this site`
        this.host.logger.warn(`${what}: it is larger than the backbone's max_payload.`)
        this.done(true)
      }
    })
  }
}
