import { earlier, type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import { sameArea } from '../../places/area.ts'
import { followed } from '../../places/area-spec.ts'
import type { SpanRecord, SubscriptionRecord } from '../subscription.ts'
import { MAX_TOKENS } from '../subscription.ts'
import { parseHeldFilter } from '../subscriptions.ts'

/** The subscription with only what is past `acknowledged` left to deliver. */
export function pastAcknowledged(record: SubscriptionRecord, acknowledged: Frontier): SubscriptionRecord {
  const spans = record.spans.map((span) => ({ ...span, begins: joined(span.begins, acknowledged) }))
  return { ...record, spans: spans.filter((span, index) => index === spans.length - 1 || !isEmpty(span)) }
}

/**
 * Two versions of one subscription, each already cut to what it has left. A range counts as acknowledged only by a
 * version that held the subscription over it: `mine` answers for everything since it began, `theirs` for what is before.
 * `whereTheyWere` are their spans before they were cut: what they have acknowledged in one area says nothing of another.
 */
export function mergedSubscription(
  mine: SubscriptionRecord,
  theirs: SubscriptionRecord,
  theyAcknowledged: Frontier,
  whereTheyWere: readonly SpanRecord[],
): SubscriptionRecord {
  const before = theirs.spans
    .map((span) => ({ ...span, ends: earlier(mine.began, span.ends ?? mine.began) }))
    .filter((span) => !isEmpty(span))
  const own = mine.spans.map((span) => {
    const there = whereTheyWere.findLast(({ area }) => sameArea(area, span.area))
    // What a `$share` group has delivered is not in its members' frontiers.
    if (!there || parseHeldFilter(mine.text).share) return span
    // A copy that was made before the SUBACK has the same subscription, with a beginning that is too early.
    const began =
      new Set([...mine.tokens, ...theirs.tokens]).size === 1 ? earlier(theirs.began, mine.began) : theirs.began
    const since = moves(theirs) ? there.begins : began
    const through = earlier(theyAcknowledged, there.ends ?? theyAcknowledged)
    const held = Object.entries(through).filter(([at]) => seqAt(since, at) <= seqAt(span.begins, at))
    return { ...span, begins: joined(span.begins, Object.fromEntries(held)) }
  })
  return {
    ...mine,
    options: replaces(theirs, mine) ? theirs.options : mine.options,
    began: earlier(mine.began, theirs.began),
    tokens: [...new Set([...theirs.tokens, ...mine.tokens])].slice(-MAX_TOKENS),
    spans: [...before, ...own],
  }
}

/** Whether `later` comes of `earlier` by another SUBSCRIBE. */
export function replaces(later: SubscriptionRecord, earlier: SubscriptionRecord): boolean {
  return (
    later.tokens.slice(0, -1).includes(earlier.tokens.at(-1) ?? '') &&
    !earlier.tokens.includes(later.tokens.at(-1) ?? '')
  )
}

/** Whether `theirs`, cut to what it has left, follows `myLoc` and has been where `mine` has not, or earlier, or longer. */
export function hasStrayed(mine: SubscriptionRecord, theirs: SubscriptionRecord): boolean {
  const isCovered = (span: SpanRecord): boolean =>
    mine.spans.some(
      ({ area, begins, ends }) =>
        sameArea(area, span.area) &&
        isWithin(begins, joined(span.begins, mine.began)) &&
        (!ends || (span.ends !== undefined && isWithin(span.ends, ends))),
    )
  return moves(theirs) && !theirs.spans.every(isCovered)
}

function moves({ text }: SubscriptionRecord): boolean {
  const { area } = parseHeldFilter(text)
  return area !== undefined && followed(area) !== undefined
}

function isEmpty({ begins, ends }: SpanRecord): boolean {
  return ends !== undefined && isWithin(ends, begins)
}
