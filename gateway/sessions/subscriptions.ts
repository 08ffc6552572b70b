import { textBytes } from '../base/heap-bytes.ts'
import { LazyMap, LazySet } from '../base/lazy-collections.ts'
import type { Feed } from '../feeds/feed.ts'
import type { Feeds } from '../feeds/feeds.ts'
import type { Filter } from '../filters/filter.ts'
import {
  defaultFilterLimits,
  parseSubscriptionFilter,
  type SubscriptionFilter,
} from '../filters/subscription-filter.ts'
import { earlier, type Frontier, isWithin, joined } from '../log/frontier.ts'
import type { Journal } from '../log/journal.ts'
import { ownedKey, recordKind, type StoredRecords } from '../log/stored-records.ts'
import { type Area, sameArea } from '../places/area.ts'
import { followed } from '../places/area-spec.ts'
import { isLocalSession } from './own-sessions.ts'
import { addressedTo } from './private-topic.ts'
import { subscriptionBytes } from './session-costs.ts'
import {
  MAX_TOKENS,
  type SpanRecord,
  type Subscription,
  type SubscriptionOptions,
  type SubscriptionRecord,
  type SubscriptionSpan,
  subscriptionRecord,
} from './subscription.ts'

const SUBSCRIPTIONS = recordKind<SubscriptionRecord>('subscription')
const MAX_SPANS = 1000
/** For a client whose user has no room for more. */
const MIN_SPANS = 4
const MAX_ENDED_TOKENS = 256
/** What was accepted once stays, even if the limits have been lowered since. */
const noLimits = Object.fromEntries(
  Object.keys(defaultFilterLimits).map((name) => [name, Number.POSITIVE_INFINITY]),
) as unknown as typeof defaultFilterLimits

export function parseHeldFilter(text: string): SubscriptionFilter {
  return parseSubscriptionFilter(text, noLimits)
}

/** What one span of a client's subscription matches. */
export function fixedFilter(
  clientId: string,
  { topic, condition, visible }: SubscriptionFilter,
  area: Area | undefined,
): Filter {
  const seldom = { ...(isLocalSession(clientId) && { local: true as const }), ...(visible && { visible }) }
  return { topic: addressedTo(clientId, topic), condition, area, ...seldom }
}

/** One feed's subscriptions, as spans in the index and, where they are to last, as records on disk. */
export class Subscriptions {
  /** Those whose area follows something that moves. */
  readonly moving = new LazySet<Subscription>()
  /** The latest tokens of subscriptions that were ended. */
  readonly ended = new LazySet<string>()
  /** Counts changes, so that copies need not be sent what they have. */
  revision = 0
  /** The `$share` subscriptions that have spans: what their former groups had not delivered. */
  private readonly heirs = new LazySet<Subscription>()
  private readonly byText = new LazyMap<string, Subscription>()
  private readonly byConversation = new LazyMap<string, Subscription>()
  private journal: Journal | undefined

  constructor(
    private readonly clientId: string,
    private readonly owner: string,
    private readonly feed: Feed,
    private readonly feeds: Feeds,
  ) {}

  get size(): number {
    return this.byText.size
  }

  get(text: string): Subscription | undefined {
    return this.byText.get(text)
  }

  ofConversation(key: string): Subscription | undefined {
    return this.byConversation.get(key)
  }

  /** Those that agents have made. */
  inConversations(): Iterable<Subscription> {
    return this.byConversation.values()
  }

  values(): Iterable<Subscription> {
    return this.byText.values()
  }

  /** From now on every change is saved; with `undefined`, what was saved is erased. */
  keepIn(journal: Journal | undefined): void {
    if (journal === this.journal) return
    for (const text of this.byText.keys()) this.journal?.remove(SUBSCRIPTIONS, ownedKey(this.owner, text))
    this.journal = journal
    for (const subscription of this.byText.values()) this.save(subscription)
  }

  /** Adds a subscription that begins now. One that is already held only takes the new options, and misses nothing. */
  put(filter: SubscriptionFilter, options: SubscriptionOptions, area: Area | undefined): Subscription {
    const began = this.feed.present()
    // A shared subscription's span belongs to its group.
    const spans = filter.share ? [] : [{ area, begins: began }]
    const subscription = this.byText.get(filter.text) ?? this.create(filter, { options, began, tokens: [], spans })
    subscription.tokens = [...subscription.tokens, this.feeds.log.uniqueName()].slice(-MAX_TOKENS)
    // At QoS 0 it has kept nothing while its client was away, so it cannot answer for that time in a merge.
    if (subscription.options.qos === 0 && options.qos > 0) subscription.began = joined(subscription.began, began)
    this.setOptions(subscription, options)
    for (const span of subscription.spans) span.bestEffort = options.qos === 0
    this.save(subscription)
    return subscription
  }

  /** Adds or replaces a subscription that comes from another version of the session. */
  putRecord(record: SubscriptionRecord): Subscription {
    const held = this.byText.get(record.text)
    const replaced = held?.spans.splice(0) ?? []
    if (held) this.setOptions(held, record.options)
    if (held) for (const span of record.spans) this.addSpan(held, span)
    for (const span of replaced) this.feeds.removeSpan(span)
    const subscription = held ?? this.create(parseHeldFilter(record.text), record)
    Object.assign(subscription, { began: record.began, tokens: record.tokens })
    this.save(subscription)
    return subscription
  }

  beginAt(subscription: Subscription, frontier: Frontier): void {
    if (Object.keys(frontier).length === 0) return
    // One that has meanwhile been merged with an older version began long ago.
    if (this.byText.get(subscription.filter.text) !== subscription || subscription.tokens.length > 1) return
    subscription.began = joined(subscription.began, frontier)
    for (const span of subscription.spans) span.begins = joined(span.begins, frontier)
    this.feeds.catchUp.retryAll()
    this.save(subscription)
  }

  noteEnded(token: string): void {
    this.ended.add(token)
    if (this.ended.size > MAX_ENDED_TOKENS) this.ended.delete(this.ended.values().next().value as string)
  }

  delete(text: string): boolean {
    const subscription = this.byText.get(text)
    if (!subscription) return false
    for (const span of subscription.spans) this.feeds.removeSpan(span)
    this.byText.delete(text)
    this.countConversation(subscription, -1)
    this.feed.options.client?.spans.add(-subscriptionBytes(subscription.filter))
    this.moving.delete(subscription)
    this.heirs.delete(subscription)
    for (const token of subscription.tokens) this.noteEnded(token)
    this.revision++
    this.journal?.remove(SUBSCRIPTIONS, ownedKey(this.owner, text))
    this.feed.reader.checkpoint()
    return true
  }

  /** Ends the current span and begins one for `area`, if that is somewhere else. Returns the ended span. */
  move(subscription: Subscription, area: Area, present: Frontier): SubscriptionSpan | undefined {
    const current = subscription.spans.at(-1) as SubscriptionSpan
    if (sameArea(current.filter.area, area)) return undefined
    // The gateway that had the session before may have received more.
    const frontier = joined(present, current.begins)
    current.ends = frontier
    if (this.feed.isSpent(current)) this.feeds.removeSpan(subscription.spans.pop() as SubscriptionSpan)
    const span = this.addSpan(subscription, { area, begins: frontier })
    if (!subscription.filter.past) {
      span.entered = { atMs: this.feeds.clock.monotonicMs(), postpone: (begins): void => this.postpone(span, begins) }
    }
    this.dropSpent(subscription)
    if (subscription.spans.length > (this.feed.options.client?.spans.room === 0 ? MIN_SPANS : MAX_SPANS)) {
      this.feeds.removeSpan(subscription.spans.shift() as SubscriptionSpan)
      this.feed.reader.gap({ cause: 'moves', count: 0 })
    }
    this.save(subscription)
    return current
  }

  /** Makes a span begin no earlier than `frontier`. */
  postpone(span: SubscriptionSpan, frontier: Frontier): void {
    if (!this.feed.spans.has(span) || isWithin(frontier, span.begins)) return
    span.begins = joined(span.begins, frontier)
    this.feeds.catchUp.retryAll()
    this.save(span.subscription)
  }

  /** Forgets the spans that have nothing left to deliver. */
  tidy(): void {
    for (const subscription of this.moving) this.dropSpent(subscription)
    for (const heir of this.heirs) {
      const spent = heir.spans.filter((span) => span.ends && this.feed.isSpent(span))
      for (const span of spent) this.feeds.removeSpan(span)
      heir.spans = heir.spans.filter((span) => !spent.includes(span))
      if (heir.spans.length === 0) this.heirs.delete(heir)
      if (spent.length > 0) this.save(heir)
    }
  }

  /** Makes every span end no later than `frontier`. */
  endAt(subscription: Subscription, frontier: Frontier): void {
    if (subscription.spans.length === 0) return
    for (const span of subscription.spans) span.ends = earlier(frontier, span.ends ?? frontier)
    this.feeds.catchUp.retryAll()
    this.save(subscription)
  }

  restore(records: StoredRecords, journal: Journal): void {
    for (const [, record] of records.of(SUBSCRIPTIONS, this.owner)) {
      this.create(parseHeldFilter(record.text), record)
    }
    this.journal = journal
  }

  private create(
    filter: SubscriptionFilter,
    { options, began, tokens, spans }: Omit<SubscriptionRecord, 'text'>,
  ): Subscription {
    const subscription: Subscription = { filter, options, began, tokens, spans: [] }
    this.byText.set(filter.text, subscription)
    this.countConversation(subscription, 1)
    this.feed.options.client?.spans.add(subscriptionBytes(filter))
    if (filter.area && followed(filter.area)) this.moving.add(subscription)
    for (const span of spans) this.addSpan(subscription, span)
    return subscription
  }

  private setOptions(subscription: Subscription, options: SubscriptionOptions): void {
    this.countConversation(subscription, -1)
    subscription.options = options
    this.countConversation(subscription, 1)
  }

  private countConversation(subscription: Subscription, change: 1 | -1): void {
    const { conversation } = subscription.options
    if (!conversation) return
    if (change > 0) this.byConversation.set(conversation.key, subscription)
    else if (this.ofConversation(conversation.key) === subscription) this.byConversation.delete(conversation.key)
    this.feed.options.client?.spans.add(change * textBytes(conversation.header))
  }

  private addSpan(subscription: Subscription, { area, begins, ends, unpinned }: SpanRecord): SubscriptionSpan {
    const span: SubscriptionSpan = {
      feed: this.feed,
      filter: fixedFilter(this.clientId, subscription.filter, area),
      begins,
      ends,
      unpinned,
      bestEffort: subscription.options.qos === 0,
      subscription,
    }
    subscription.spans.push(span)
    if (subscription.filter.share) this.heirs.add(subscription)
    this.feeds.addSpan(span)
    return span
  }

  private dropSpent({ spans }: Subscription): void {
    while (spans.length > 1 && this.feed.isSpent(spans[0] as SubscriptionSpan)) {
      this.feeds.removeSpan(spans.shift() as SubscriptionSpan)
    }
  }

  private save(subscription: Subscription): void {
    this.revision++
    if (!this.journal) return
    this.journal.save(SUBSCRIPTIONS, ownedKey(this.owner, subscription.filter.text), () =>
      subscriptionRecord(subscription),
    )
    // A dropped span must not leave the disk before the position that made it spent gets there.
    this.feed.reader.checkpoint()
  }
}
