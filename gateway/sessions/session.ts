import assert from 'node:assert'
import type { Clock } from '../base/clock.ts'
import { LazyMap } from '../base/lazy-collections.ts'
import type { Logger } from '../base/logger.ts'
import { StateMachine } from '../base/state-machine.ts'
import type { Chunk } from '../feeds/backlog.ts'
import type { Feed, Reader } from '../feeds/feed.ts'
import type { Feeds } from '../feeds/feeds.ts'
import { type Gap, gapFor } from '../feeds/gap.ts'
import { type FeedRecord, SavedFeed } from '../feeds/saved-feed.ts'
import type { Source } from '../feeds/upstream.ts'
import { isStub } from '../filters/message.ts'
import type { SubscriptionFilter } from '../filters/subscription-filter.ts'
import { type Entry, remainingLifeMs } from '../log/entry.ts'
import type { Frontier } from '../log/frontier.ts'
import type { Journal } from '../log/journal.ts'
import type { Log } from '../log/log.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { recordKind } from '../log/stored-records.ts'
import type { Connection } from './connection.ts'
import { ACL_PREFIX, ACL_TOPIC, type Conversation } from './delivery/conversation.ts'
import { type Delivery, deliveriesOf } from './delivery/delivery.ts'
import type { HoldTerms } from './delivery/holds.ts'
import type { Insertion } from './delivery/insertion.ts'
import { type Notice, Notices } from './delivery/notices.ts'
import { Outbox, type OutboxOwner } from './delivery/outbox.ts'
import { blockFor } from './delivery/packet-ids.ts'
import { Pump } from './delivery/pump.ts'
import { restoredDelivery, type SavedDelivery, savedDelivery } from './delivery/saved-deliveries.ts'
import { StateMessages } from './delivery/state-messages.ts'
import { UnsavedPublishes } from './delivery/unsaved-publishes.ts'
import { VERSION_TRANSITIONS, type VersionState } from './handover/handover-states.ts'
import type { Departure, Exchange, VersionVectors } from './handover/session-version.ts'
import { TransferBacklog, type TransferBacklogRecord } from './handover/transfer-backlog.ts'
import type { Identity } from './identity.ts'
import { LocationUpdates } from './my-loc/location-updates.ts'
import { MyLocSubscriptions } from './my-loc/my-loc-subscriptions.ts'
import { OWN_SESSION_PREFIX } from './own-sessions.ts'
import { isForUserOf, isPrivate } from './private-topic.ts'
import { PastReplays } from './replay/past-replays.ts'
import type { PastSource } from './replay/past-source.ts'
import { RetainedReplays } from './replay/retained-replays.ts'
import type { Retained } from './retained.ts'
import { chargesFor, NOTE_BYTES, type SessionCharges, type SessionQuotas, sessionBytes } from './session-costs.ts'
import type { SessionEnvironment } from './session-environment.ts'
import type { GroupStart, ShareGroup, ShareGroups } from './share-groups.ts'
import {
  type Subscription,
  type SubscriptionOptions,
  type SubscriptionRecord,
  subscriptionRecord,
} from './subscription.ts'
import { Subscriptions } from './subscriptions.ts'

export const SESSIONS = recordKind<SessionRecord>('session')
const BACKLOGS = recordKind<Chunk>('backlog')

/** Told of what other gateways have to know. */
export interface SessionWatcher {
  connected(session: Session, cleanStart: boolean): void
  changed(session: Session): void
  ended(session: Session): void
}

/** What sessions have to do with transactions. */
export interface SessionTransactions extends Pick<HoldTerms, 'claimOn' | 'revokeClaim'> {
  noteReceipt(client: Identity, transaction: string): void
  arriveFromSite(session: Session, abortedIds: readonly string[]): void
}

export interface SessionContext {
  log: Log
  journal: Journal
  feeds: Feeds
  retained: Retained
  shares: ShareGroups
  quotas: SessionQuotas
  clock: Clock
  logger: Logger
  environment: SessionEnvironment
  past: PastSource
  onGap(client: Identity, gap: Gap): void
  onEnd(client: Identity): void
  watcher: SessionWatcher
  transactions(): SessionTransactions
}

export interface SessionRecord extends Exchange, VersionVectors {
  id: string
  key: string
  user?: string | undefined
  incarnation?: string | undefined
  expiryMs: number
  awaySinceMs?: number | undefined
  retired: boolean
  qos2Block: number
  deliveries: SavedDelivery[]
  feed: FeedRecord
  unsubscribed: string[]
  sources: Source[]
  holds: Record<string, number>
  arrears?: TransferBacklogRecord | undefined
}

/** One client's subscriptions and how far it has got. Live delivery is simply a session that has caught up. */
export class Session implements Identity, Reader, OutboxOwner {
  readonly feed: Feed
  readonly outbox: Outbox
  readonly subscriptions: Subscriptions
  /** The packet ids of QoS 2 messages from the client that are logged and not yet released, with a digest of each. */
  readonly inbound = new LazyMap<number, number>()
  readonly unsaved: UnsavedPublishes
  readonly charges: SessionCharges
  connection: Connection | undefined
  /** Tells its user from an earlier or later one of the same name. */
  incarnation: string | undefined
  awaySinceMs: number | undefined
  /** When the CONNECT of its latest connection came, here or at another gateway. It is not saved. */
  private connectedMs: number | undefined
  vectors: VersionVectors = { visits: {}, absorbed: {} }
  readonly stage: StateMachine<VersionState>
  private lifeMs = 0
  private readonly savedFeed: SavedFeed
  readonly past: PastReplays
  readonly transferBacklog: TransferBacklog
  readonly retainedReplays: RetainedReplays
  private readonly news: LocationUpdates
  private readonly pump: Pump
  /** New subscriptions whose past waits for their beginning. */
  private readonly unsettled = new WeakMap<Subscription, () => void>()
  private readonly myLoc: MyLocSubscriptions
  private readonly notices: Notices
  private readonly states: StateMessages
  private readonly groups = new LazyMap<string, ShareGroup>()
  private departures: Departure[] = []
  private saveDue = false
  private driftDue = false

  constructor(
    readonly id: string,
    readonly user: string | undefined,
    /** Its name among the records. A retired version and the session itself may be here together. */
    readonly key: string,
    private readonly context: SessionContext,
    isStored = true,
  ) {
    const { feeds, journal, log, retained } = context
    this.stage = new StateMachine(VERSION_TRANSITIONS, 'active', (transition) => {
      if (this.persistent)
        context.logger.debug(`Session of client ${JSON.stringify(id)}, version ${key}: ${transition}.`)
    })
    const charges = chargesFor(this, isStored, context.quotas)
    this.charges = charges
    const client = id.startsWith(OWN_SESSION_PREFIX) ? undefined : { user, spans: charges.subscriptions }
    this.feed = feeds.open(this, { client, takesStubs: true })
    this.savedFeed = new SavedFeed(BACKLOGS, key, this.feed, feeds, journal)
    this.outbox = new Outbox(log, this, blockFor(key), charges.inFlight)
    this.unsaved = new UnsavedPublishes(this.inbound, log)
    this.subscriptions = new Subscriptions(id, key, this.feed, feeds)
    this.notices = new Notices(id, context.clock, () => this.wake(), charges.notices)
    this.retainedReplays = new RetainedReplays(retained, this.subscriptions)
    this.past = new PastReplays(this, this.subscriptions, context)
    this.transferBacklog = new TransferBacklog(this, this.subscriptions, context)
    this.news = new LocationUpdates(this, context.environment)
    const insertions = [this.news, this.past, this.retainedReplays]
    this.states = new StateMessages(id, this.subscriptions, this.outbox)
    const { states, notices, groups } = this
    this.pump = new Pump(this, { states, notices, insertions, groups, retained, log }, context.clock)
    this.myLoc = new MyLocSubscriptions(
      this,
      { news: this.news, past: this.past, retained: this.retainedReplays },
      context,
    )
  }

  static restore(record: SessionRecord, records: StoredRecords, context: SessionContext): Session {
    const session = new Session(record.id, record.user, record.key, context)
    session.incarnation = record.incarnation
    session.lifeMs = record.expiryMs
    session.awaySinceMs = record.awaySinceMs
    if (record.retired) session.stage.moveTo('retired', 'it was so before the restart')
    session.departures = (record.departures ?? []).map(({ text, at }) => ({ text, at }))
    session.outbox.qos2Block = record.qos2Block
    session.vectors = { visits: record.visits, absorbed: record.absorbed }
    session.feed.sources = record.sources
    session.feed.holds = record.holds
    for (const token of record.unsubscribed) session.subscriptions.noteEnded(token)
    session.subscriptions.restore(records, context.journal)
    if (!record.retired)
      for (const subscription of session.subscriptions.values()) session.enrol(subscription, { records })
    session.savedFeed.restore(record.feed, records)
    const deliveries = record.deliveries.map((saved) => restoredDelivery(saved, context.retained))
    session.resumeExchange({ ...record, deliveries }, false)
    session.transferBacklog.absorb(record.arrears)
    return session
  }

  /** How long the session outlives its connection. At 0 it is not kept on disk. */
  get expiryMs(): number {
    return this.lifeMs
  }

  set expiryMs(expiryMs: number) {
    if (expiryMs === this.lifeMs) return
    const { journal } = this.context
    this.lifeMs = expiryMs
    this.saveDue = false
    this.driftDue = false
    this.subscriptions.keepIn(expiryMs > 0 ? journal : undefined)
    this.checkpoint()
    this.tellGroups()
    if (expiryMs > 0) return
    this.context.watcher.changed(this)
    journal.remove(SESSIONS, this.key)
    this.savedFeed.erase()
  }

  get connectedAgoMs(): number | undefined {
    return this.connectedMs === undefined ? undefined : this.context.clock.monotonicMs() - this.connectedMs
  }

  set connectedAgoMs(agoMs: number | undefined) {
    this.connectedMs = agoMs === undefined ? undefined : this.context.clock.monotonicMs() - agoMs
  }

  /** Whether another gateway has taken the session over from this version. */
  get retired(): boolean {
    const { state } = this.stage
    return state === 'retired' || state === 'offered' || state === 'released'
  }

  get persistent(): boolean {
    return this.lifeMs > 0
  }

  /** Whether it was made by another user of the same name. One from another site, or an older release, cannot tell. */
  isNamesakeOf(incarnation: string | undefined): boolean {
    return this.incarnation !== undefined && incarnation !== undefined && this.incarnation !== incarnation
  }

  /** The objects whose moves matter to it. `undefined` is the client itself. */
  followed(): Set<string | undefined> {
    return this.myLoc.followed()
  }

  attach(connection: Connection): void {
    assert(!this.retired, 'a retired version cannot take a connection')
    this.connection = connection
    this.feed.attend(true)
    this.feed.dropExpired(this.context.clock.monotonicMs())
    this.outbox.attach(connection)
    this.markAway(undefined)
    this.wake()
  }

  detach(): void {
    this.connection = undefined
    this.feed.attend(false)
    for (const lane of this.feed.lanes) lane.rest()
    this.outbox.detach()
    this.states.clear()
    this.markAway(this.context.clock.monotonicMs())
  }

  exchange(): Exchange {
    return {
      deliveries: this.outbox.unfinished(),
      inbound: [...this.inbound],
      ...this.unsaved.part(),
      debts: this.retainedReplays.record(),
      past: this.past.record(),
      // A retired version goes on counting what it drops, and its successor may be at this gateway.
      notices: structuredClone(this.notices.record),
      tidings: this.news.record(),
      told: this.myLoc.told,
      ...(this.departures.length > 0 && { departures: this.departures }),
    }
  }

  resumeExchange(
    { deliveries, inbound, unsaved, debts, past, notices, tidings, told }: Exchange,
    isHandover: boolean,
  ): void {
    this.outbox.restore(deliveries)
    this.retainedReplays.restore(debts)
    this.past.restore(past, isHandover)
    this.news.restore(tidings)
    this.notices.restore(notices)
    this.myLoc.told = told
    for (const [packetId, digest] of inbound) this.inbound.set(packetId, digest)
    this.unsaved.restore(unsaved)
    this.weigh()
  }

  retire(why: string): void {
    this.stage.moveTo('retired', why)
    this.outbox.holds?.stop()
    this.myLoc.stopLookingAhead()
    for (const { entry, subscriptions, source } of this.past.takeInHand()) this.deliver(entry, subscriptions, source)
    for (const group of this.groups.values()) {
      this.departures.push(group.depart(this))
      this.context.shares.leave(this, group)
    }
    this.groups.clear()
    this.checkpoint()
  }

  end(why: string): void {
    this.stage.moveTo(this.retired ? 'released' : 'ended', why)
    this.outbox.holds?.stop()
    for (const group of this.groups.values()) {
      this.context.shares.leave(this, group)
      group.takeBack(this.outbox.unfinished())
    }
    this.groups.clear()
    this.myLoc.stopLookingAhead()
    this.expiryMs = 0
    this.context.feeds.close(this.feed)
    for (const charge of Object.values(this.charges)) charge.close()
  }

  subscribe(filter: SubscriptionFilter, options: SubscriptionOptions, sendRetained: boolean): void {
    const isNew = !this.subscriptions.get(filter.text)
    const subscription = this.subscriptions.put(filter, options, filter.area && this.myLoc.resolve(filter.area))
    if (this.enrol(subscription)) this.myLoc.tell(1, false, this.feed.present())
    this.myLoc.lookAhead(subscription)
    // The past has the retained messages in it.
    const owesRetained = sendRetained && !filter.past && !filter.share && !isPrivate(filter.topic)
    if (owesRetained) this.retainedReplays.add(filter.text, this.feed.present())
    if (filter.past && isNew) this.unsettled.set(subscription, this.past.add(subscription))
    this.wake()
  }

  /** A new subscription begins where the other gateways say that they have installed it. */
  beginAt(subscription: Subscription, frontier: Frontier): void {
    this.subscriptions.beginAt(subscription, frontier)
    if (Object.keys(frontier).length > 0) this.groups.get(subscription.filter.text)?.beginAt(frontier, subscription)
    this.unsettled.get(subscription)?.()
  }

  oweRetained(text: string, at: Frontier): void {
    this.retainedReplays.add(text, at)
  }

  putRecord(record: SubscriptionRecord, start?: GroupStart): void {
    const subscription = this.subscriptions.putRecord(record)
    if (!this.retired) this.enrol(subscription, { start })
  }

  /** Whether its client has yet to be told of a gap. Those in QoS 0 are counted as `slow` or `missing`, and left out. */
  get hasGap(): boolean {
    return this.notices.record.gaps.some(({ cause, count }) => cause !== 'slow' && (cause !== 'missing' || count === 0))
  }

  groupPositions(): Departure[] {
    return [...this.groups.values()].map((group) => group.positionFor(this))
  }

  /** What came before the `former` groups' positions, or else before those of the groups here, is left to a merge. */
  beginWithGroups(former: readonly Departure[]): void {
    for (const { text, begins } of this.groups.values()) {
      this.subscriptions.putRecord({
        ...subscriptionRecord(this.subscriptions.get(text) as Subscription),
        began: former.find((each) => each.text === text)?.at ?? begins,
      })
    }
  }

  unsubscribe(text: string): boolean {
    const subscription = this.subscriptions.get(text)
    if (!subscription) return false
    const group = this.groups.get(text)
    if (group) this.context.shares.leave(this, group)
    this.groups.delete(text)
    this.notices.unsubscribed(subscription)
    this.news.unsubscribed(subscription)
    this.myLoc.stopLookingAhead([subscription])
    this.past.cancel(text)
    this.transferBacklog.cancel(text)
    this.retainedReplays.cancel(text)
    return this.subscriptions.delete(text)
  }

  /** If another version told the client of another place, either may have been the last, so the client is told again. */
  noteTold({ told, tidings, deliveries }: Exchange): void {
    // Until its latest word has arrived, the client goes by an earlier one.
    const isUnderWay = tidings.length > 0 || deliveries.some(({ inline, origin }) => inline && origin === '')
    if (told && (isUnderWay || told.place !== this.myLoc.told?.place)) this.myLoc.told = undefined
  }

  /** Returns whether any subscription has moved. */
  refreshLocation(): boolean {
    const moved = this.myLoc.refresh()
    if (moved) this.wake()
    return moved
  }

  /** Tells the present connection how something stands. See `StateMessages`. */
  restate(key: string, entry: Entry, onAcknowledged: () => void): void {
    this.states.add(key, entry, onAcknowledged)
    this.wake()
  }

  /** Puts a message on `$me/acl` ahead of all that has not left the feed. It is saved and handed over like any in flight. */
  deliverNow(entry: Entry): void {
    const wanting = [ACL_TOPIC, '$me/#', '$me/+', `${ACL_TOPIC}/#`].flatMap(
      (text) => this.subscriptions.get(text) ?? [],
    )
    this.deliver(entry, wanting, 'notice')
    this.checkpoint()
    this.wake()
  }

  conversationOf({ prefix, share }: Delivery): Conversation | 'ended' | undefined {
    if (share) return this.subscriptions.get(share)?.options.conversation
    if (prefix === '' || !prefix.startsWith(ACL_PREFIX)) return undefined
    const held = this.subscriptions.ofConversation(prefix.split('/', 2)[1] as string)
    return held?.options.conversation ?? 'ended'
  }

  notify(notice: Notice): void {
    this.notices.add(notice)
    this.drifted()
    this.wake()
  }

  gap(gap: Gap): void {
    this.context.onGap(this, gap)
    this.tellOf(gap)
  }

  tellOf(gap: Gap): void {
    this.notices.addGap(gap)
    this.drifted()
    this.wake()
  }

  wake(): void {
    this.pump.wake()
  }

  checkpoint(): void {
    this.weigh()
    if (!this.persistent) return
    this.context.watcher.changed(this)
    if (this.saveDue) return
    this.saveDue = true
    this.context.journal.save(SESSIONS, this.key, this.record, this.beforeSave)
  }

  drifted(): void {
    if (!this.persistent) return
    // While the disk fails, the other members' copies are all that would outlive this gateway.
    if (this.context.journal.problem !== undefined) this.context.watcher.changed(this)
    if (this.driftDue || this.saveDue) return
    this.driftDue = true
    this.context.journal.saveEachSecond(SESSIONS, this.key, this.record, this.beforeSave)
  }

  secure(then: () => void): void {
    this.checkpoint()
    if (this.persistent) this.context.journal.whenDurable(then)
    else then()
  }

  dropErased(): void {
    if (this.outbox.dropErased()) this.checkpoint()
    this.wake()
  }

  mayRead(entry: Entry): boolean {
    if (this.context.log.isErased(entry)) return false
    return isPrivate(entry.topic) ? isForUserOf(this, entry) : this.context.environment.mayRead(this, entry.topic)
  }

  inFlight(origin: string): number[] {
    const pinning = this.outbox.unfinished().filter((each) => each.origin === origin && each.state !== 'released')
    return pinning.map((delivery) => delivery.seq)
  }

  finished({ origin, seq }: Delivery): void {
    this.context.feeds.noteReleased(origin, seq)
  }

  get transactions(): SessionTransactions {
    return this.context.transactions()
  }

  receipted(transaction: string): void {
    this.transactions.noteReceipt(this, transaction)
  }

  holdTerms(): HoldTerms {
    return {
      clock: this.context.clock,
      isActive: () => !this.retired,
      isSubscribed: ({ prefix }) => [...this.subscriptions.values()].some(({ filter }) => filter.prefix === prefix),
      claimOn: (name) => this.transactions.claimOn(name),
      revokeClaim: (name) => this.transactions.revokeClaim(name),
      passOn: (delivery) => this.groups.get(delivery.share ?? '')?.passOn(this, delivery) === true,
    }
  }

  markAway(sinceMs: number | undefined): void {
    this.awaySinceMs = sinceMs
    this.tellGroups()
    if (Number.isFinite(this.lifeMs)) this.checkpoint()
    // A departure that a crash loses only puts off the end of an abandoned session.
    else if (sinceMs !== undefined) this.context.journal.saveSometime(SESSIONS, this.key, this.record, this.beforeSave)
  }

  private weigh(): void {
    this.charges.session.set(sessionBytes(this.id) + (this.inbound.size + this.subscriptions.ended.size) * NOTE_BYTES)
  }

  private tellGroups(): void {
    for (const group of this.groups.values()) group.membersChanged()
  }

  /** Returns whether the subscription is one to `$me/location`. */
  private enrol(
    subscription: Subscription,
    from: { records?: StoredRecords; start?: GroupStart | undefined } = {},
  ): boolean {
    const { text, share, area } = subscription.filter
    if (share) {
      this.groups.set(text, this.context.shares.join(this, subscription, area && this.myLoc.resolve(area), from))
    }
    this.notices.subscribed(subscription)
    return this.news.subscribed(subscription)
  }

  /** The replicas are refreshed at the pace of the disk, so that a member is as up to date as a restart would be. */
  private readonly beforeSave = (): void => {
    this.saveDue = false
    this.driftDue = false
    this.context.watcher.changed(this)
    this.savedFeed.saveChunks()
  }

  private readonly record = (): SessionRecord => {
    const exchange = this.exchange()
    return {
      id: this.id,
      user: this.user,
      incarnation: this.incarnation,
      expiryMs: this.lifeMs,
      awaySinceMs: this.awaySinceMs,
      key: this.key,
      retired: this.retired,
      qos2Block: this.outbox.qos2Block,
      feed: this.savedFeed.record(),
      unsubscribed: [...this.subscriptions.ended],
      sources: this.feed.sources,
      holds: this.feed.holds,
      ...this.transferBacklog.part(),
      ...this.vectors,
      ...exchange,
      deliveries: exchange.deliveries.map((delivery) => savedDelivery(delivery, this.context.log.origin)),
    }
  }

  deliver(entry: Entry, subscriptions: Subscription[], source: 'log' | Insertion['source']): void {
    if (entry.extras && remainingLifeMs(entry, this.context.clock.monotonicMs()) <= 0) return
    if (!this.mayRead(entry)) return
    if (isStub(entry)) {
      if (subscriptions.length === 0) return
      const filters = subscriptions.map(({ filter }) => filter)
      this.gap(gapFor(entry, filters))
      this.connection?.missed?.(entry)
      return
    }
    if (entry.extras?.relayed?.afterLoss && subscriptions.length > 0) this.gap({ cause: 'backbone', count: 0 })
    for (const delivery of deliveriesOf(entry, subscriptions, this.id, source)) this.outbox.add(delivery, entry)
  }
}
