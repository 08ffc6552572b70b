import type { Charge } from '../base/quota.ts'
import type { Chunk } from '../feeds/backlog.ts'
import type { Feed, Reader } from '../feeds/feed.ts'
import type { Gap } from '../feeds/gap.ts'
import { type FeedRecord, SavedFeed } from '../feeds/saved-feed.ts'
import type { Span } from '../feeds/span.ts'
import type { SubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Entry } from '../log/entry.ts'
import { type Frontier, joined, seqAt } from '../log/frontier.ts'
import type { Qos } from '../log/publication.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { recordKind } from '../log/stored-records.ts'
import type { Area } from '../places/area.ts'
import type { Delivery } from './delivery/delivery.ts'
import type { Departure } from './handover/session-version.ts'
import { pastAcknowledged } from './handover/subscription-merge.ts'
import type { Session, SessionContext } from './session.ts'
import { GROUP_BYTES } from './session-costs.ts'
import { type Subscription, subscriptionRecord } from './subscription.ts'

const GROUPS = recordKind<GroupRecord>('share')
const BACKLOGS = recordKind<Chunk>('share-backlog')
const ENTRIES_PER_TURN = 8192

interface GroupRecord {
  area?: Area | undefined
  begins: Frontier
  unpinned?: Frontier | undefined
  feed: FeedRecord
  /** In flight to members whose sessions are not saved, and so end with a restart. */
  lent?: Delivery[] | undefined
}

/** Where a group begins that a member makes on arriving from another gateway. */
export type GroupStart = Pick<Span, 'begins' | 'unpinned'>

/** The `$share` groups at this gateway, by their whole filter. */
export class ShareGroups {
  private readonly groups = new Map<string, ShareGroup>()

  constructor(private readonly context: Omit<SessionContext, 'shares'>) {}

  /** `records` are given when the member is being restored, and `start` when it has come from another gateway. */
  join(
    session: Session,
    subscription: Subscription,
    area: Area | undefined,
    { records, start }: { records?: StoredRecords | undefined; start?: GroupStart | undefined },
  ): ShareGroup {
    const { filter, began } = subscription
    // This gateway may have heard less of an origin than the one where the member subscribed.
    start ??= { begins: joined(this.context.log.frontier(), began) }
    const group =
      this.groups.get(filter.text) ?? new ShareGroup(filter, area, start, this.context, records, session.user)
    this.groups.set(filter.text, group)
    group.add(session, subscription)
    return group
  }

  leave(session: Session, group: ShareGroup): void {
    if (group.remove(session)) return
    this.groups.delete(group.text)
    group.charge.close()
  }
}

/** One feed that several sessions take from in turn. What waits belongs to the group, so no absent member holds it up. */
export class ShareGroup implements Reader {
  readonly text: string
  readonly feed: Feed
  readonly charge: Charge
  private readonly span: Span
  private readonly savedFeed: SavedFeed
  /** Whose turn it is comes first. */
  private readonly members = new Map<Session, Subscription>()
  private founder: Subscription | undefined
  /** The deliveries that members have in flight, as the record on disk has them. */
  private lent: Delivery[] = []
  private persistent = false
  private pumpDue = false

  constructor(
    { text, topic, condition, visible }: SubscriptionFilter,
    area: Area | undefined,
    start: GroupStart,
    private readonly context: Omit<SessionContext, 'shares'>,
    records: StoredRecords | undefined,
    /** Its first member's, who answers for its memory. */
    user: string | undefined,
  ) {
    const { feeds, journal } = context
    const saved = records?.get(GROUPS, text)
    this.text = text
    this.charge = context.quotas.subscriptionsSize.charge(user)
    this.charge.set(GROUP_BYTES)
    this.feed = feeds.open(this, { client: { user, spans: this.charge }, takesStubs: true })
    this.savedFeed = new SavedFeed(BACKLOGS, text, this.feed, feeds, journal)
    const filter = { topic, condition, area: saved?.area ?? area, ...(visible && { visible }) }
    const { begins, unpinned } = saved ?? start
    this.span = { feed: this.feed, filter, begins, unpinned, bestEffort: false }
    if (!saved && unpinned) this.feed.startAt(begins)
    feeds.addSpan(this.span)
    if (saved && records) this.savedFeed.restore(saved.feed, records)
    this.lent = saved?.lent ?? []
    this.persistent = saved !== undefined
  }

  add(session: Session, subscription: Subscription): void {
    const isFirst = this.founder === undefined
    this.founder ??= subscription
    this.members.set(session, subscription)
    this.membersChanged()
    session.subscriptions.endAt(subscription, this.span.begins)
    if (isFirst && this.lent.length > 0) this.takeBack(this.lent)
  }

  /** Only the subscription that made the group says where it begins. */
  beginAt(frontier: Frontier, subscription: Subscription): void {
    // One that has meanwhile been merged with an older version has spans that end at the present beginning.
    if (subscription !== this.founder || subscription.spans.length > 0) return
    this.span.begins = joined(this.span.begins, frontier)
    for (const lane of this.feed.lanes) this.feed.release(lane, seqAt(this.span.begins, lane.origin))
    this.context.feeds.catchUp.retryAll()
    this.checkpoint()
  }

  /** The group delivers everything past this frontier. */
  get begins(): Frontier {
    return this.span.begins
  }

  /** For a replica of the member: from where it would go on if this gateway were lost, and the group with it. */
  positionFor(member: Session): Departure {
    const { feed, span, text } = this
    const at = { ...joined(feed.finished(), span.begins) }
    const lost = [...this.members.keys()].filter((session) => session === member || !session.persistent)
    for (const { share, state, origin, seq } of lost.flatMap(({ outbox }) => outbox.unfinished()))
      if (share === text && state !== 'released') at[origin] = Math.min(seqAt(at, origin), seq - 1)
    return { text, at }
  }

  /** For a member that is about to leave for another gateway. */
  depart(session: Session): Departure {
    const { feed, span, text } = this
    this.bequeath(session)
    const indexed = feed.frontierOf((origin) => feed.indexed(origin))
    return { text, at: joined(indexed, span.begins) }
  }

  /** Makes what is left a span of the last member's own, which is handed over. It will end where its next group begins. */
  private bequeath(session: Session): void {
    const { feed, subscriptions } = session
    const heir = this.members.get(session) as Subscription
    if (this.members.size > 1 || heir.options.qos === 0 || heir.spans.some(({ ends }) => !ends)) return
    const { filter, begins, unpinned } = this.span
    for (const each of [feed, this.feed]) each.releaseTaken()
    const left = { area: filter.area, begins: joined(begins, this.feed.finished()), unpinned }
    const finished = feed.finished()
    for (const subscription of [...subscriptions.values()]) {
      const record = pastAcknowledged(subscriptionRecord(subscription), finished)
      subscriptions.putRecord(subscription === heir ? { ...record, spans: [...record.spans, left] } : record)
    }
    feed.inherit(this.feed)
  }

  /** Returns whether the group goes on. */
  remove(session: Session): boolean {
    this.members.delete(session)
    this.membersChanged()
    if (this.members.size === 0) this.context.feeds.close(this.feed)
    return this.members.size > 0
  }

  /** Call when a member has come, gone, or changed how long it lasts. */
  membersChanged(): void {
    const members = [...this.members]
    this.feed.attend(members.some(([session]) => session.connection))
    this.span.bestEffort = members.every(([, { options }]) => options.qos === 0)
    const persistent = members.some(([session]) => session.persistent)
    if (persistent !== this.persistent) {
      this.persistent = persistent
      this.checkpoint()
      if (!persistent) this.context.journal.remove(GROUPS, this.text)
      if (!persistent) this.savedFeed.erase()
    }
    this.wake()
  }

  /** Gives another member what one that has ended left unacknowledged. QoS 2 that it may have had goes to nobody else. */
  takeBack(deliveries: readonly Delivery[], members = [...this.members]): void {
    const [heir, subscription] = members.find(([session]) => session.connection) ?? members[0] ?? []
    if (!heir || !subscription) return
    const { qos, identifier } = subscription.options
    for (const delivery of deliveries) {
      if (delivery.share !== this.text || (delivery.qos === 2 && delivery.state !== 'new')) continue
      const identifiers = identifier ? [identifier] : undefined
      heir.outbox.restore([
        { ...delivery, qos: Math.min(qos, delivery.qos) as Qos, identifiers, packetId: 0, state: 'new' },
      ])
    }
    heir.checkpoint()
    if (this.lent.length > 0) this.checkpoint()
    heir.wake()
  }

  /** Gives another member, if one is connected, a message that this one has held for too long. */
  passOn(holder: Session, delivery: Delivery): boolean {
    const others = [...this.members].filter(([session]) => session !== holder && session.connection)
    if (others.length > 0) this.takeBack([delivery], others)
    return others.length > 0
  }

  wake(): void {
    if (this.pumpDue || !this.feed.attended) return
    this.pumpDue = true
    this.context.clock.soon(this.pump)
  }

  gap(gap: Gap): void {
    this.context.onGap({ id: this.text }, gap)
    for (const session of this.members.keys()) session.tellOf(gap)
  }

  checkpoint(): void {
    if (this.persistent) this.context.journal.save(GROUPS, this.text, this.record, this.savedFeed.saveChunks)
  }

  inFlight(): number[] {
    return []
  }

  private readonly record = (): GroupRecord => {
    // What has left the group must be on disk with its members no later than this.
    for (const session of this.members.keys()) session.checkpoint()
    const transients = [...this.members.keys()].filter(({ persistent }) => !persistent)
    this.lent = transients.flatMap(({ outbox }) => outbox.unfinished().filter(({ share }) => share === this.text))
    const { filter, begins, unpinned } = this.span
    return { area: filter.area, begins, unpinned, feed: this.savedFeed.record(), lent: this.lent }
  }

  private readonly pump = (): void => {
    this.pumpDue = false
    let budget = ENTRIES_PER_TURN
    while (budget > 0 && this.handOut()) budget--
    if ((this.feed.releaseTaken() || this.lent.length > 0) && this.persistent && !this.span.bestEffort) {
      this.context.journal.saveEachSecond(GROUPS, this.text, this.record, this.savedFeed.saveChunks)
    }
    if (budget === 0) this.wake()
  }

  private handOut(): boolean {
    const entry = this.feed.peek()
    if (!entry) return false
    let wanted = false
    for (const [session, subscription] of this.members) {
      if (!session.mayRead(entry)) continue
      wanted = true
      if (!session.outbox.flush() || session.outbox.windowFull || hasOlder(session, subscription, entry)) continue
      this.give(entry, session, subscription)
      return true
    }
    if (!wanted) this.feed.take(entry)
    return !wanted
  }

  private give(entry: Entry, session: Session, subscription: Subscription): void {
    this.feed.take(entry)
    this.members.delete(session)
    this.members.set(session, subscription)
    if (entry.qos === 2 && subscription.options.qos === 2) this.checkpoint()
    session.deliver(entry, [subscription], 'log')
    session.outbox.flush()
  }
}

/** Whether the member has yet to be sent something of the entry's origin that it has brought from a former group. */
function hasOlder({ feed }: Session, { spans }: Subscription, { origin }: Entry): boolean {
  return spans.some(({ ends }) => ends && feed.holdsThrough({ [origin]: seqAt(ends, origin) }))
}
