import { earlier, type Frontier, isWithin, joined, seqAt } from '../log/frontier.ts'
import type { SpanRecord, SubscriptionRecord } from './subscription.ts'

/** Forgetting an old token can bring back an ended subscription, but never end a live one. */
export const MAX_TOKENS = 8

/** The subscription with only what is past `acknowledged` left to deliver. */
export function pastAcknowledged(record: SubscriptionRecord, acknowledged: Frontier): SubscriptionRecord {
  const spans = record.spans.map((span) => ({ ...span, begins: joined(span.begins, acknowledged) }))
  return { ...record, spans: spans.filter((span, index) => index === spans.length - 1 || !isEmpty(span)) }
}

/**
 * Two versions of one subscription, each already cut to what it has left. A range counts as acknowledged only by a
 * version that held the subscription over it: `mine` answers for everything since it began, `theirs` for what is before.
 */
export function mergedSubscription(
  mine: SubscriptionRecord,
  theirs: SubscriptionRecord,
  theyAcknowledged: Frontier,
): SubscriptionRecord {
  const before = theirs.spans
    .map((span) => ({ ...span, ends: earlier(mine.began, span.ends ?? mine.began) }))
    .filter((span) => !isEmpty(span))
  const own = mine.spans.map((span) => {
    const held = Object.entries(theyAcknowledged).filter(([at]) => seqAt(theirs.began, at) <= seqAt(span.begins, at))
    return { ...span, begins: joined(span.begins, Object.fromEntries(held)) }
  })
  return {
    ...mine,
    began: earlier(mine.began, theirs.began),
    tokens: [...new Set([...theirs.tokens, ...mine.tokens])].slice(-MAX_TOKENS),
    spans: [...before, ...own],
  }
}

function isEmpty({ begins, ends }: SpanRecord): boolean {
  return ends !== undefined && isWithin(ends, begins)
}
