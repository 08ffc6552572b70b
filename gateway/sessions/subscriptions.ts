import {
  defaultFilterLimits,
  parseSubscriptionFilter,
  type SubscriptionFilter,
} from '../filters/subscription-filter.ts'
import type { Journal } from '../log/journal.ts'
import { type Area, followed, sameArea } from '../places/area.ts'
import type { Feed } from './feed.ts'
import type { Feeds } from './feeds.ts'
import { type OwnedRecords, ownedKey } from './owned-records.ts'
import { addressedTo } from './private-topic.ts'
import {
  type SpanRecord,
  type Subscription,
  type SubscriptionOptions,
  type SubscriptionRecord,
  type SubscriptionSpan,
  subscriptionRecord,
} from './subscription.ts'

const KIND = 'subscription'
const MAX_SPANS = 1000
/** What was accepted once stays, even if the limits have been lowered since. */
const noLimits = Object.fromEntries(
  Object.keys(defaultFilterLimits).map((name) => [name, Number.POSITIVE_INFINITY]),
) as unknown as typeof defaultFilterLimits

/** One feed's subscriptions, as spans in the index and, where they are to last, as records on disk. */
export class Subscriptions {
  /** Those whose area follows something that moves. */
  readonly moving = new Set<Subscription>()
  private readonly byText = new Map<string, Subscription>()
  private journal: Journal | undefined

  constructor(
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

  values(): Iterable<Subscription> {
    return this.byText.values()
  }

  /** From now on every change is saved; with `undefined`, what was saved is erased. */
  keepIn(journal: Journal | undefined): void {
    if (journal === this.journal) return
    for (const text of this.byText.keys()) this.journal?.remove(KIND, ownedKey(this.owner, text))
    this.journal = journal
    for (const subscription of this.byText.values()) this.save(subscription)
  }

  /** Adds a subscription that begins now. One that is already held only takes the new options, and misses nothing. */
  put(filter: SubscriptionFilter, options: SubscriptionOptions, area: Area | undefined): Subscription {
    // A shared subscription's span belongs to its group.
    const spans = filter.share ? [] : [{ area, begins: this.feeds.log.frontier() }]
    const subscription = this.byText.get(filter.text) ?? this.create(filter, options, spans)
    subscription.options = options
    for (const span of subscription.spans) span.bestEffort = options.qos === 0
    this.save(subscription)
    return subscription
  }

  delete(text: string): boolean {
    const subscription = this.byText.get(text)
    if (!subscription) return false
    for (const span of subscription.spans) this.feeds.removeSpan(span)
    this.byText.delete(text)
    this.moving.delete(subscription)
    this.journal?.remove(KIND, ownedKey(this.owner, text))
    return true
  }

  /** Ends the current span and begins one for `area`, if that is somewhere else. Returns the ended span. */
  move(subscription: Subscription, area: Area): SubscriptionSpan | undefined {
    const current = subscription.spans.at(-1) as SubscriptionSpan
    if (sameArea(current.filter.area, area)) return undefined
    const frontier = this.feeds.log.frontier()
    current.ends = frontier
    if (this.feed.isSpent(current)) this.feeds.removeSpan(subscription.spans.pop() as SubscriptionSpan)
    this.addSpan(subscription, { area, begins: frontier })
    this.dropSpent(subscription)
    if (subscription.spans.length > MAX_SPANS) {
      this.feeds.removeSpan(subscription.spans.shift() as SubscriptionSpan)
      this.feed.reader.gap({ cause: 'moves', count: 0 })
    }
    this.save(subscription)
    return current
  }

  /** Forgets the spans that have nothing left to deliver. */
  tidy(): void {
    for (const subscription of this.moving) this.dropSpent(subscription)
  }

  restore(records: OwnedRecords, journal: Journal): void {
    for (const [, value] of records.of(KIND, this.owner)) {
      const { text, options, spans } = value as SubscriptionRecord
      this.create(parseSubscriptionFilter(text, noLimits), options, spans)
    }
    this.journal = journal
  }

  private create(filter: SubscriptionFilter, options: SubscriptionOptions, spans: SpanRecord[]): Subscription {
    const subscription: Subscription = { filter, options, spans: [] }
    this.byText.set(filter.text, subscription)
    if (filter.area && followed(filter.area)) this.moving.add(subscription)
    for (const span of spans) this.addSpan(subscription, span)
    return subscription
  }

  private addSpan(subscription: Subscription, { area, begins, ends }: SpanRecord): void {
    const { topic, condition } = subscription.filter
    const span: SubscriptionSpan = {
      feed: this.feed,
      filter: { topic: addressedTo(this.owner, topic), condition, area },
      begins,
      ends,
      bestEffort: subscription.options.qos === 0,
      subscription,
    }
    subscription.spans.push(span)
    this.feeds.addSpan(span)
  }

  private dropSpent({ spans }: Subscription): void {
    while (spans.length > 1 && this.feed.isSpent(spans[0] as SubscriptionSpan)) {
      this.feeds.removeSpan(spans.shift() as SubscriptionSpan)
    }
  }

  private save(subscription: Subscription): void {
    if (!this.journal) return
    this.journal.save(KIND, ownedKey(this.owner, subscription.filter.text), () => subscriptionRecord(subscription))
    // A dropped span must not leave the disk before the position that made it spent gets there.
    this.feed.reader.checkpoint()
  }
}
