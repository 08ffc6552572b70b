import type { SubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Frontier } from '../log/frontier.ts'
import type { Qos } from '../log/publication.ts'
import type { Area } from '../places/area.ts'
import type { Span } from './span.ts'

export interface SubscriptionOptions {
  qos: Qos
  noLocal?: boolean | undefined
  retainAsPublished?: boolean | undefined
  identifier?: number | undefined
}

/** A plain subscription is one span. One that follows `myLoc` is a series, of which only the last has no end. */
export interface Subscription {
  readonly filter: SubscriptionFilter
  options: SubscriptionOptions
  spans: SubscriptionSpan[]
}

export interface SubscriptionSpan extends Span {
  readonly subscription: Subscription
}

export interface SpanRecord {
  area?: Area | undefined
  begins: Frontier
  ends?: Frontier | undefined
}

export interface SubscriptionRecord {
  text: string
  options: SubscriptionOptions
  spans: SpanRecord[]
}

export function subscriptionRecord({ filter, options, spans }: Subscription): SubscriptionRecord {
  return {
    text: filter.text,
    options,
    spans: spans.map(({ filter, begins, ends }) => ({ area: filter.area, begins, ends })),
  }
}
