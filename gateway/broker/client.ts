import { createHash } from 'node:crypto'
import type { ClientAddress } from '../auth/client-address.ts'
import type { Login, Logins } from '../auth/logins.ts'
import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { OpeningBurst } from '../base/opening-burst.ts'
import { quote, Reason, Refusal } from '../base/refusal.ts'
import type { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { FilterError, parseSubscriptionFilter } from '../filters/subscription-filter.ts'
import { topicProblem } from '../filters/topic.ts'
import type { Journal } from '../log/journal.ts'
import type { Log } from '../log/log.ts'
import type { Qos } from '../log/publication.ts'
import type { Overlay } from '../overlay/overlay.ts'
import { byName, followed } from '../places/area-spec.ts'
import { checkArea } from '../places/check-area.ts'
import { PlaceError } from '../places/place-error.ts'
import type { Connection } from '../sessions/connection.ts'
import { ACL_TOPIC, withoutAclPrefix } from '../sessions/delivery/conversation.ts'
import { OWN_SESSION_PREFIX } from '../sessions/own-sessions.ts'
import { isPrivate } from '../sessions/private-topic.ts'
import type { Session } from '../sessions/session.ts'
import {
  NOTE_BYTES,
  newSubscriptionBytes,
  quotaForSession,
  type SessionQuotas,
  sessionBytes,
  willBytes,
} from '../sessions/session-costs.ts'
import type { Sessions } from '../sessions/sessions.ts'
import type { SubscriptionOptions } from '../sessions/subscription.ts'
import type { Posting, Will } from '../sessions/wills.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Access } from '../site/users/access.ts'
import { isInOtherRole } from '../site/users/admitted-users.ts'
import { isTransactionTopic } from '../transactions/topics.ts'
import type { Transactions } from '../transactions/transactions.ts'
import { AgentRequests, type ServeAgent } from './agent-requests.ts'
import type { IdNotices } from './id-notices.ts'
import type { Intake } from './intake.ts'
import { describeLimit, type Limits } from './limits.ts'

export const MAX_CLIENT_ID_LENGTH = 1024
/** CONNACK is due within a second, whatever the disk does. By then the other gateways have heard of the connection. */
const CONNACK_MS = 950
/** A slow login, or a session from another site, leaves a healthy disk its turn all the same. */
const MIN_SYNC_WAIT_MS = 100
/** What a session may have even if its user has no room left, so that a full gateway still carries calls. */
const ASSURED = { filters: ['$me/alerts', '$me/duty', '$me/notices'], willBytes: 1500, unreleased: 32 }

/** MQTT 5 has no bit for a bridge, but Mosquitto's leaves its will here. */
const BRIDGE_WILL = '$SYS/broker/connection/'

export interface Broker {
  clock: Clock
  log: Log
  journal: Journal
  sessions: Sessions
  overlay: Overlay
  intake: Intake
  transactions: Transactions
  registry: Registry
  access: Access
  logins: Logins
  idNotices: IdNotices
  limits: Limits
  quotas: SessionQuotas
  logger: Logger
  warnings: ThrottledWarnings
  serveAgent: ServeAgent
}

export interface Hello {
  clientId: string
  cleanStart: boolean
  expiryMs: number
  username?: string | undefined
  password?: Uint8Array | undefined
  will?: Will | undefined
  /** Whether an acknowledgement can tell the client that its message was refused. */
  hearsRefusals: boolean
  /** It has set the bit by which a Mosquitto bridge says what it is. */
  isBridge?: boolean | undefined
  /** A plugin has found out who it is. */
  admitted?: { user: string | undefined }
}

export interface SubscribeRequest extends SubscriptionOptions {
  text: string
  /** When retained messages are sent. */
  retained: 'always' | 'if-new' | 'never'
}

/** What a connected client can ask of the gateway, whatever its MQTT version. */
export class Client {
  private held: Session | undefined
  private gone = false
  private helloMs = 0
  private hearsRefusals = false
  /** Publishes that await the disk or their second copy. Later answers must not overtake theirs. */
  private awaited = 0
  private burst: OpeningBurst | undefined
  /** Absent until it speaks ACL. */
  private agentRequests: AgentRequests | undefined

  constructor(
    private readonly broker: Broker,
    private readonly connection: Connection,
    private readonly peer: ClientAddress,
  ) {}

  /** The session, for as long as this connection has it. */
  get session(): Session | undefined {
    return this.held?.connection === this.connection ? this.held : undefined
  }

  get name(): string {
    return this.held ? `Client ${quote(this.held.id)} at ${this.peer.address}` : `A client at ${this.peer.address}`
  }

  connect(hello: Hello, done: (outcome: Refusal | { present: boolean }) => void): void {
    this.helloMs = this.broker.clock.monotonicMs()
    const login = hello.admitted ? hello.admitted.user : this.broker.logins.identify(this.peer, hello, () => this.gone)
    if (!(login instanceof Promise)) {
      this.admit(login, hello, done)
      return
    }
    login
      .then((user) => this.admit(user, hello, done))
      .catch((error: Error) => {
        this.broker.logger.error(`${this.name} met a fault in the gateway: ${error.stack}`)
        done(new Refusal(Reason.implementationSpecific, 'the gateway met a fault'))
      })
  }

  /** `work` publishes what has arrived together. */
  inOneRead(work: () => void): void {
    this.broker.intake.inOneRead(work)
  }

  /** `done` is called in the order of the publishes, for QoS 1 and 2. */
  publish(posting: Posting, packetId: number, done: (refusal?: Refusal) => void): void {
    if (posting.topic === ACL_TOPIC)
      this.agentRequests ??= new AgentRequests(this.broker, this, this.publishNow.bind(this))
    if (this.agentRequests) this.agentRequests.take(posting, packetId, done)
    else this.publishNow(posting, packetId, done)
  }

  private publishNow(posting: Posting, packetId: number, done: (refusal?: Refusal) => void): void {
    const { session } = this
    if (!session) return
    const onDurable = (refusal?: Refusal): void => {
      if (posting.qos === 2) session.unsaved.delete(packetId)
      const { second } = this.broker.overlay.secondCopies
      if (second.isAwaiting) second.whenCopied(() => this.answer(done, refusal))
      else this.answer(done, refusal)
    }
    // The id alone is not enough: across a partition, the client may have released it to another version of the session.
    const digest = posting.qos === 2 ? digestOf(posting) : 0
    const isKnown = posting.qos === 2 && session.inbound.get(packetId) === digest
    // A transaction knows its own repeats, and cannot wait to hear whether another gateway has saved the first try.
    const repeat = isKnown && !(isTransactionTopic(posting.topic) && session.unsaved.doubtOf(packetId))
    const outcome = repeat ? 'done' : this.take(session, posting, packetId, onDurable)
    if (posting.qos === 2 && !(outcome instanceof Refusal)) {
      const doubt = session.unsaved.doubtOf(packetId)
      if (!repeat) session.unsaved.add(packetId, onDurable)
      else if (doubt) this.broker.overlay.qos2Retries.keep(session, posting, doubt)
      session.inbound.set(packetId, digest)
      session.checkpoint()
    }
    if (outcome === 'awaited') {
      this.awaited++
      return
    }
    const refusal = outcome instanceof Refusal ? outcome : undefined
    if (posting.qos === 0 || (this.awaited === 0 && posting.qos === 1)) {
      done(refusal)
      return
    }
    this.awaited++
    this.broker.log.whenDurable(() => onDurable(refusal))
  }

  private answer(done: (refusal?: Refusal) => void, refusal: Refusal | undefined): void {
    this.awaited--
    done(refusal)
  }

  /** Why the connection must close instead of taking this QoS 2 message, if it must. */
  refuseUnreleased(packetId: number): Refusal | undefined {
    const { session } = this
    if (!session || session.inbound.size < ASSURED.unreleased || session.inbound.has(packetId)) return undefined
    const full = session.charges.session.quota.refusal(session.user, NOTE_BYTES)
    return full
      ? new Refusal(Reason.quotaExceeded, `it has left too many QoS 2 messages unreleased: ${full}`)
      : undefined
  }

  /** PUBREL. The packet id is forgotten on disk first, or a restart could take its next use for a repeat. */
  release(packetId: number, done: (known: boolean) => void): void {
    const { session } = this
    if (!session) return
    const known = session.inbound.delete(packetId)
    session.unsaved.delete(packetId)
    session.secure(() => done(known))
  }

  subscribe(requests: readonly SubscribeRequest[], done: (outcomes: (Qos | Refusal)[]) => void): void {
    const { session } = this
    if (!session) return
    const held = new Set(requests.map(({ text }) => session.subscriptions.get(text)))
    const outcomes = requests.map((request) => {
      const refusal = this.subscribeOne(session, request)
      if (!refusal) return session.subscriptions.get(request.text)?.options.qos ?? request.qos
      const written = request.conversation ? withoutAclPrefix(request.text) : request.text
      session.notify({ type: 'bad-subscription', message: refusal.message, filter: written.slice(0, 1024) })
      this.warn('subscribe', `cannot subscribe to ${quote(written)}: ${refusal.message}`)
      return refusal
    })
    const made = requests.flatMap(({ text }) => session.subscriptions.get(text) ?? [])
    const fresh = made.filter((subscription) => !held.has(subscription))
    this.broker.sessions.subscriptionsChanged(session)
    this.broker.overlay.install(session, made, fresh, () => this.whenSaved(session, () => done(outcomes)))
  }

  unsubscribe(texts: readonly string[], done: (existed: boolean[]) => void): void {
    const { session } = this
    if (!session) return
    const existed = texts.map((text) => session.unsubscribe(text))
    this.broker.sessions.subscriptionsChanged(session)
    const answer = afterAll(2, () => done(existed))
    this.whenSaved(session, () => this.whenKept(this.broker.clock.monotonicMs(), answer))
    if (session.persistent && !this.peer.isOwn) this.broker.overlay.copies.whenCopied(answer)
    else answer()
  }

  close(withWill: boolean): void {
    this.gone = true
    const { session } = this
    if (session) this.broker.sessions.disconnect(session, withWill)
  }

  warn(kind: string, what: string): void {
    this.broker.warnings.warn(`${kind} ${this.held?.id ?? this.peer.address}`, `${this.name} ${what}`)
  }

  private admit(user: Login, hello: Hello, done: (outcome: Refusal | { present: boolean }) => void): void {
    const refusal = user instanceof Refusal ? user : this.refuse(hello, user)
    if (refusal) done(refusal)
    if (refusal || user instanceof Refusal || this.gone) return
    const { overlay, sessions, clock } = this.broker
    overlay.requestHandover({ id: hello.clientId, user }, hello, (won) => {
      // A clean start that the client has given up on must not wipe what it has done elsewhere since.
      const rivalAgoMs = sessions.get(hello.clientId)?.connectedAgoMs ?? Number.POSITIVE_INFINITY
      const overtaken = hello.cleanStart && rivalAgoMs < clock.monotonicMs() - this.helloMs
      // Much may have happened while the session was fetched.
      const late =
        won && !overtaken
          ? this.refuse(hello, user)
          : new Refusal(Reason.serverBusy, 'it has since connected to another gateway')
      if (late) done(late)
      else if (!this.gone) this.takeSession(user, hello, done)
    })
  }

  private takeSession(user: string | undefined, hello: Hello, done: (outcome: { present: boolean }) => void): void {
    const { sessions, journal, overlay } = this.broker
    const { clientId: id, expiryMs, will } = hello
    // Whoever held the id had less right to it, and this client inherits nothing from that session.
    const displaces = sessions.get(id) !== undefined && sessions.get(id)?.user !== user
    const cleanStart = hello.cleanStart || displaces
    const wasListed = overlay.directory.withId(id).length > 0
    const agoMs = this.broker.clock.monotonicMs() - this.helloMs
    const { session, present } = sessions.connect({ id, user, cleanStart, expiryMs, will, agoMs }, this.connection)
    this.held = session
    this.hearsRefusals = hello.hearsRefusals
    for (const other of overlay.directory.withId(id)) if (this.outranks(id, user, other.user)) overlay.wipe(other)
    if (displaces) this.warn('displace', `is now user ${quote(user ?? '')}, so the session that had this id has ended`)
    this.broker.idNotices.review(session)
    // Once it has its CONNACK, the client may resume or end the session at any gateway.
    const announces = !present && session.persistent && !this.peer.isOwn
    const answer = afterAll(3, () => {
      this.burst = burstOf(hello, this.broker.clock)
      done({ present })
    })
    const leftMs = this.helloMs + CONNACK_MS - this.broker.clock.monotonicMs()
    journal.whenRecordsSettled(Math.max(leftMs, MIN_SYNC_WAIT_MS), () => this.whenKept(this.helloMs, answer))
    if (announces) overlay.announce(this.helloMs, answer)
    else answer()
    // The session has a new expiry or will, or has ended. An announcement vouches only for a copy that has gone ahead of it.
    const isUnconfirmed = announces
      ? !overlay.copies.isSent(session)
      : (wasListed || will !== undefined) && !this.peer.isOwn
    if (isUnconfirmed) overlay.copies.whenCopied(answer, leftMs)
    else answer()
  }

  private refuse(hello: Hello, user: string | undefined): Refusal | undefined {
    const { clientId, will } = hello
    const { sessions, limits, overlay, registry } = this.broker
    const elsewhere = overlay.directory.withId(clientId).map((ownership) => ownership.user)
    const rivals = elsewhere.includes(user) ? [] : elsewhere.filter((name) => name && registry.get('users', name))
    const owners = [sessions.get(clientId)?.user, ...rivals]
    if (owners.some((owner) => owner !== undefined && owner !== user && !this.outranks(clientId, user, owner))) {
      return new Refusal(Reason.notAuthorized, `the session ${quote(clientId)} belongs to another user`)
    }
    if (user !== undefined && !registry.get('users', user))
      return new Refusal(Reason.notAuthorized, 'its user has been removed')
    if (clientId === '' || clientId.length > MAX_CLIENT_ID_LENGTH || clientId.includes('\0')) {
      return new Refusal(Reason.invalidClientId, `a client id is 1 to ${MAX_CLIENT_ID_LENGTH} characters, with no NUL`)
    }
    if (clientId.startsWith(OWN_SESSION_PREFIX) && !this.peer.isOwn) {
      return new Refusal(
        Reason.invalidClientId,
        `client ids that start with ${OWN_SESSION_PREFIX} are the gateway's own`,
      )
    }
    const willProblem = will && topicProblem(will.posting.topic)
    if (willProblem) return new Refusal(Reason.invalidTopic, `its will cannot be published: ${willProblem}`)
    // The gateway's own are few, and it could not start if abandoned sessions had taken their room.
    if (sessions.size >= limits.sessions && !sessions.get(clientId) && !this.peer.isOwn) {
      return new Refusal(Reason.quotaExceeded, `there are too many sessions: ${describeLimit(limits, 'sessions')}`)
    }
    const full = this.peer.isOwn ? undefined : this.lackOfRoom(hello, user)
    return full ? new Refusal(Reason.quotaExceeded, `there is no room for its session: ${full}`) : undefined
  }

  private lackOfRoom({ clientId: id, expiryMs, will }: Hello, user: string | undefined): string | undefined {
    const { sessions, overlay, quotas } = this.broker
    const held = sessions.get(id)
    const forWill = will && willBytes(will) > ASSURED.willBytes ? willBytes(will) - sessions.wills.bytesOf(id) : 0
    const willRefusal = quotas.sessionsSize.refusal(user, forWill)
    if (willRefusal || (held && held.user === user && (held.persistent || expiryMs === 0))) return willRefusal
    // The site has accepted a session that comes from another gateway.
    const isKnown = overlay.directory.withId(id).some((ownership) => ownership.user === user)
    if (isKnown && quotas.sessionsSize.holdsCopy(sessionBytes(id))) return undefined
    return quotaForSession({ id, user }, expiryMs > 0, quotas).refusal(user, sessionBytes(id))
  }

  /** Whether `user` may take an id from `holder`. Else anybody could shut a carer out by connecting first with her id. */
  private outranks(id: string, user: string | undefined, holder: string | undefined): boolean {
    const { names } = this.broker.access
    if (user === undefined) return false
    if (holder === undefined || isInOtherRole(user, holder)) return true
    return names.goesById({ id, user }) && !names.goesById({ id, user: holder })
  }

  private take(
    session: Session,
    posting: Posting,
    packetId: number,
    onDurable: () => void,
  ): Refusal | 'awaited' | 'done' {
    if (this.broker.intake.takeAlike(session, posting, onDurable)) return posting.qos === 0 ? 'done' : 'awaited'
    if (isTransactionTopic(posting.topic)) {
      const outcome = this.broker.transactions.take(session, posting, packetId, onDurable)
      if (outcome instanceof Refusal) this.reportRefused(posting, outcome)
      return outcome
    }
    this.burst = this.burst?.extend()
    const outcome = this.broker.intake.take(session, posting, onDurable, this.burst)
    if (!(outcome instanceof Refusal)) return outcome
    this.reportRefused(posting, outcome)
    // A publisher that cannot be told believes the message sent, so it goes on without being retained.
    const unretainable =
      posting.retain && outcome.reason === Reason.quotaExceeded && (posting.qos === 0 || !this.hearsRefusals)
    return unretainable ? this.broker.intake.take(session, { ...posting, retain: false }, onDurable) : outcome
  }

  private subscribeOne(session: Session, { text, retained, ...options }: SubscribeRequest): Refusal | undefined {
    const { limits, registry, access } = this.broker
    const held = session.subscriptions.get(text)
    if (!held && session.subscriptions.size >= limits.subscriptions) {
      return new Refusal(Reason.quotaExceeded, `too many subscriptions: ${describeLimit(limits, 'subscriptions')}`)
    }
    try {
      const filter = parseSubscriptionFilter(text, limits)
      if (filter.conversation !== undefined && filter.conversation !== options.conversation?.key)
        return new Refusal(Reason.invalidFilter, `$acl is the gateway's own: agents subscribe through ${ACL_TOPIC}`)
      if (filter.past && (filter.share || isPrivate(filter.topic))) {
        return new Refusal(Reason.invalidFilter, '$past cannot be used with $share, nor on a $me topic')
      }
      if (filter.share && (isPrivate(filter.topic) || (filter.area && followed(filter.area)))) {
        return new Refusal(Reason.invalidFilter, 'a $share group is no one client, so it has no $me and no myLoc')
      }
      if ((filter.visible || filter.holdMs) && isPrivate(filter.topic))
        return new Refusal(Reason.invalidFilter, '$visible and $hold cannot be used on a $me topic')
      if (filter.holdMs && options.qos === 0) return new Refusal(Reason.invalidFilter, '$hold needs QoS 1')
      if (filter.holdMs) options.qos = 1
      const object = filter.area && followed(filter.area)?.object
      if (object !== undefined && !access.mayFollow(session, object)) {
        return new Refusal(Reason.notAuthorized, `myLoc needs the right to read the location of ${quote(object)}`)
      }
      if (filter.area) checkArea(byName(filter.area, registry.places), registry.places)
      const isAssured = held || this.peer.isOwn || ASSURED.filters.includes(text)
      const full = !isAssured && session.charges.subscriptions.quota.refusal(session.user, newSubscriptionBytes(filter))
      if (full) return new Refusal(Reason.quotaExceeded, `there is no room for it: ${full}`)
      session.subscribe(filter, options, retained === 'always' || (retained === 'if-new' && !held))
      return undefined
    } catch (error) {
      if (error instanceof FilterError || error instanceof PlaceError) {
        return new Refusal(Reason.invalidFilter, error.message)
      }
      throw error
    }
  }

  private whenSaved(session: Session, done: () => void): void {
    if (session.persistent) this.broker.journal.whenSettled(done)
    else done()
  }

  /** What a failing disk cannot keep, the other gateways must have heard of before the client does. */
  private whenKept(askedMs: number, done: () => void): void {
    if (this.broker.journal.problem === undefined || this.peer.isOwn) done()
    else this.broker.overlay.announce(askedMs, done)
  }

  private reportRefused({ topic }: Posting, { message }: Refusal): void {
    this.session?.notify({ type: 'bad-publish', message, topic: topic.slice(0, 1024) })
    this.warn('publish', `cannot publish on ${quote(topic)}: ${message}`)
  }
}

/** Gives a function whose `count`th call runs `done`. */
function afterAll(count: number, done: () => void): () => void {
  let left = count
  return () => {
    if (--left === 0) done()
  }
}

function digestOf({ topic, payload }: Posting): number {
  return createHash('sha256').update(`${topic}\0`).update(payload).digest().readUInt32LE()
}

function burstOf({ isBridge, will }: Hello, clock: Clock): OpeningBurst {
  if (!isBridge && !will?.posting.topic.startsWith(BRIDGE_WILL)) return new OpeningBurst(clock, 'client')
  // Mosquitto queues what it has retained when it dials, and again when it is accepted.
  return new OpeningBurst(clock, 'broker', 2)
}
