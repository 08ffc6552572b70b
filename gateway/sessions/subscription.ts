import type { Span } from '../feeds/span.ts'
import type { SubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Frontier } from '../log/frontier.ts'
import type { Qos } from '../log/publication.ts'
import type { Area } from '../places/area.ts'
import type { Conversation } from './delivery/conversation.ts'

/** Forgetting an old token can bring back an ended subscription, but never end a live one. */
export const MAX_TOKENS = 8

export interface SubscriptionOptions {
  qos: Qos
  noLocal?: boolean | undefined
  retainAsPublished?: boolean | undefined
  identifier?: number | undefined
  conversation?: Conversation | undefined
}

/** A plain subscription is one span. One that follows `myLoc` is a series, of which only the last has no end. */
export interface Subscription {
  readonly filter: SubscriptionFilter
  options: SubscriptionOptions
  /** Everything that it matches past here has been delivered, or is in one of its spans. */
  began: Frontier
  /** One for each SUBSCRIBE, so that an UNSUBSCRIBE in another version of the session ends only what it knew of. */
  tokens: string[]
  spans: SubscriptionSpan[]
}

export interface SubscriptionSpan extends Span {
  readonly subscription: Subscription
}

export interface SpanRecord {
  area?: Area | undefined
  begins: Frontier
  ends?: Frontier | undefined
  unpinned?: Frontier | undefined
}

export interface SubscriptionRecord {
  text: string
  options: SubscriptionOptions
  began: Frontier
  tokens: string[]
  spans: SpanRecord[]
}

export function subscriptionRecord({ filter, options, began, tokens, spans }: Subscription): SubscriptionRecord {
  return {
    text: filter.text,
    options,
    began,
    tokens,
    spans: spans.map(({ filter, begins, ends, unpinned }) => ({ area: filter.area, begins, ends, unpinned })),
  }
}
