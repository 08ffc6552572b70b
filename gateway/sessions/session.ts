import type { SubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Clock } from '../log/clock.ts'
import { type Entry, remainingLifeMs } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log } from '../log/log.ts'
import type { Location } from '../places/location.ts'
import type { Connection } from './connection.ts'
import { type Delivery, deliveriesOf } from './delivery.ts'
import type { Feed, Reader } from './feed.ts'
import type { Feeds } from './feeds.ts'
import type { Gap } from './gap.ts'
import { type Notice, Notices, type NoticesRecord } from './notices.ts'
import { Outbox, type OutboxOwner } from './outbox.ts'
import type { OwnedRecords } from './owned-records.ts'
import { isPrivate } from './private-topic.ts'
import type { Retained } from './retained.ts'
import { type RetainedDebt, RetainedDebts } from './retained-debts.ts'
import { type FeedRecord, SavedFeed } from './saved-feed.ts'
import type { ShareGroup, ShareGroups } from './share-groups.ts'
import type { Subscription, SubscriptionOptions, SubscriptionSpan } from './subscription.ts'
import { Subscriptions } from './subscriptions.ts'
import type { Identity, Surroundings } from './surroundings.ts'
import { Whereabouts } from './whereabouts.ts'

export const SESSION_KIND = 'session'
const ENTRIES_PER_TURN = 8192

export interface SessionContext {
  log: Log
  journal: Journal
  feeds: Feeds
  retained: Retained
  shares: ShareGroups
  clock: Clock
  surroundings: Surroundings
  onGap(client: Identity, gap: Gap): void
  onEnd(client: Identity): void
}

export interface SessionRecord {
  id: string
  user?: string | undefined
  expiryMs: number
  awaySinceMs?: number | undefined
  feed: FeedRecord
  deliveries: Delivery[]
  inbound: number[]
  debts: RetainedDebt[]
  notices: NoticesRecord
  told?: Location | undefined
}

/** One client's subscriptions and how far it has got. Live delivery is simply a session that has caught up. */
export class Session implements Identity, Reader, OutboxOwner {
  readonly feed: Feed
  readonly outbox: Outbox
  readonly subscriptions: Subscriptions
  /** The packet ids of QoS 2 messages from the client that are logged and not yet released. */
  readonly inbound = new Set<number>()
  connection: Connection | undefined
  awaySinceMs: number | undefined
  private lifeMs = 0
  private readonly savedFeed: SavedFeed
  private readonly debts: RetainedDebts
  private readonly whereabouts: Whereabouts
  private readonly notices: Notices
  private readonly groups = new Map<string, ShareGroup>()
  private pumpDue = false
  private saveDue = false
  private driftDue = false

  constructor(
    readonly id: string,
    readonly user: string | undefined,
    private readonly context: SessionContext,
  ) {
    const { feeds, journal, log, retained } = context
    this.feed = feeds.open(this)
    this.savedFeed = new SavedFeed('backlog', id, this.feed, feeds, journal)
    this.outbox = new Outbox(log, this)
    this.subscriptions = new Subscriptions(id, this.feed, feeds)
    this.notices = new Notices(id, context.clock, () => this.wake())
    this.debts = new RetainedDebts(retained, this.subscriptions)
    this.whereabouts = new Whereabouts(this, this.subscriptions, this.debts, context)
  }

  static restore(record: SessionRecord, records: OwnedRecords, context: SessionContext): Session {
    const session = new Session(record.id, record.user, context)
    session.lifeMs = record.expiryMs
    session.awaySinceMs = record.awaySinceMs
    session.subscriptions.restore(records, context.journal)
    for (const subscription of session.subscriptions.values()) session.enrol(subscription, records)
    session.savedFeed.restore(record.feed, records)
    session.outbox.restore(record.deliveries)
    session.debts.restore(record.debts)
    session.notices.record = record.notices
    session.whereabouts.told = record.told
    for (const packetId of record.inbound) session.inbound.add(packetId)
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
    journal.remove(SESSION_KIND, this.id)
    this.savedFeed.erase()
  }

  get persistent(): boolean {
    return this.lifeMs > 0
  }

  get following(): boolean {
    return this.whereabouts.following
  }

  attach(connection: Connection): void {
    this.connection = connection
    this.feed.attended = true
    this.feed.dropExpired(this.context.clock.monotonicMs())
    this.outbox.attach(connection)
    this.markAway(undefined)
    this.wake()
  }

  detach(): void {
    this.connection = undefined
    this.feed.attended = false
    for (const lane of this.feed.lanes) lane.rest()
    this.outbox.detach()
    this.markAway(this.context.clock.monotonicMs())
  }

  end(): void {
    for (const group of this.groups.values()) {
      this.context.shares.leave(this, group)
      group.takeBack(this.outbox.unfinished())
    }
    this.groups.clear()
    this.expiryMs = 0
    this.context.feeds.close(this.feed)
  }

  subscribe(filter: SubscriptionFilter, options: SubscriptionOptions, sendRetained: boolean): void {
    const subscription = this.subscriptions.put(filter, options, filter.area && this.whereabouts.resolve(filter.area))
    if (this.enrol(subscription)) this.whereabouts.tell(1)
    if (sendRetained && !filter.share && !isPrivate(filter.topic))
      this.debts.add(filter.text, this.context.log.frontier())
    this.wake()
  }

  unsubscribe(text: string): boolean {
    const subscription = this.subscriptions.get(text)
    if (!subscription) return false
    const group = this.groups.get(text)
    if (group) this.context.shares.leave(this, group)
    this.groups.delete(text)
    this.notices.unsubscribed(subscription)
    this.whereabouts.unsubscribed(text)
    this.debts.cancel(text)
    return this.subscriptions.delete(text)
  }

  refreshLocation(): void {
    if (!this.whereabouts.refresh()) return
    this.checkpoint()
    this.wake()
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
    if (this.pumpDue || !this.connection) return
    this.pumpDue = true
    this.context.clock.soon(this.pump)
  }

  checkpoint(): void {
    if (!this.persistent || this.saveDue) return
    this.saveDue = true
    this.context.journal.save(SESSION_KIND, this.id, this.record)
  }

  drifted(): void {
    if (!this.persistent || this.driftDue || this.saveDue) return
    this.driftDue = true
    this.context.journal.saveEachSecond(SESSION_KIND, this.id, this.record)
  }

  secure(then: () => void): void {
    this.checkpoint()
    if (this.persistent) this.context.journal.whenDurable(then)
    else then()
  }

  mayRead(entry: Entry): boolean {
    return isPrivate(entry.topic) || this.context.surroundings.mayRead(this, entry.topic)
  }

  inFlight(origin: string): number[] {
    const pinning = this.outbox.unfinished().filter((each) => each.origin === origin && each.state !== 'released')
    return pinning.map((delivery) => delivery.seq)
  }

  finished({ origin, seq }: Delivery): void {
    this.context.feeds.noteReleased(origin, seq)
  }

  private markAway(sinceMs: number | undefined): void {
    this.awaySinceMs = sinceMs
    this.tellGroups()
    if (Number.isFinite(this.lifeMs)) this.checkpoint()
  }

  private tellGroups(): void {
    for (const group of this.groups.values()) group.membersChanged()
  }

  /** Returns whether the subscription is one to `$me/location`. */
  private enrol(subscription: Subscription, records?: OwnedRecords): boolean {
    const { text, topic, share, area } = subscription.filter
    if (share) {
      this.groups.set(
        text,
        this.context.shares.join(this, subscription, area && this.whereabouts.resolve(area), records),
      )
    }
    this.notices.subscribed(subscription)
    return this.whereabouts.subscribed(text, topic)
  }

  private readonly record = (): SessionRecord => {
    this.saveDue = false
    this.driftDue = false
    return {
      id: this.id,
      user: this.user,
      expiryMs: this.lifeMs,
      awaySinceMs: this.awaySinceMs,
      feed: this.savedFeed.record(),
      deliveries: this.outbox.unfinished(),
      inbound: [...this.inbound],
      debts: this.debts.record(),
      notices: this.notices.record,
      told: this.whereabouts.told,
    }
  }

  private readonly pump = (): void => {
    this.pumpDue = false
    let budget = ENTRIES_PER_TURN
    while (budget > 0 && this.outbox.flush() && this.produce()) budget--
    if (this.feed.releaseTaken()) {
      this.subscriptions.tidy()
      // What went at QoS 0 is not worth a write: at worst a restart finds it gone or sends it again.
      if (this.outbox.busy) this.drifted()
    }
    if (budget === 0) this.wake()
    for (const group of this.groups.values()) group.wake()
  }

  /** Moves one message to the outbox. Returns false if none is ready. */
  private produce(): boolean {
    const notice = this.notices.next()
    if (notice) {
      this.deliver(notice.entry, notice.subscriptions, 'notice')
      this.drifted()
      return true
    }
    const debt = this.debts.first
    const entry = this.feed.peek(debt?.at)
    if (entry) {
      this.feed.take(entry)
      const spans = this.feed.matching(entry) as SubscriptionSpan[]
      this.deliver(entry, spans.map(subscriptionOf), 'log')
      return true
    }
    if (!debt || this.feed.holdsThrough(debt.at)) return false
    const owed = this.debts.next(debt)
    if (owed) this.deliver(owed.entry, [owed.subscription], 'retained')
    this.drifted()
    return true
  }

  deliver(entry: Entry, subscriptions: Subscription[], source: 'log' | 'retained' | 'notice'): void {
    if (entry.extras && remainingLifeMs(entry, this.context.clock.monotonicMs()) <= 0) return
    if (!this.mayRead(entry)) return
    for (const delivery of deliveriesOf(entry, subscriptions, this.id, source)) this.outbox.add(delivery, entry)
  }
}

function subscriptionOf(span: SubscriptionSpan): Subscription {
  return span.subscription
}
