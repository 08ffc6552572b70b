import { spansEntry } from '../../feeds/span.ts'
import { matches } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { seqAt } from '../../log/frontier.ts'
import type { Delivery } from '../delivery/delivery.ts'
import { isNoticeOwed } from '../delivery/notices.ts'
import type { Session } from '../session.ts'
import type { SubscriptionRecord } from '../subscription.ts'
import { fixedFilter, parseHeldFilter } from '../subscriptions.ts'
import { type SubscriptionView, wasDelivered } from './already-delivered.ts'
import type { SessionSummary, SessionVersion } from './session-version.ts'
import { pastAcknowledged } from './subscription-merge.ts'

/** Tells which deliveries the client has acknowledged to that version. */
export function acknowledgedIn(
  version: SessionSummary,
  inFlight: readonly Delivery[],
): (delivery: Delivery, entry: Entry) => boolean {
  const { id, subscriptions, acknowledged } = version
  const theirs = subscriptions.map((record) => viewOf(id, pastAcknowledged(record, acknowledged)))
  const open = new Set(inFlight.filter(({ state }) => state !== 'released').map(keyOf))
  return (delivery, entry) => !open.has(keyOf(delivery)) && wasDelivered(theirs, delivery.prefix, entry)
}

/**
 * What a version has in flight and its spans would not find again, since they have been cut past it, unless the session
 * has had it. Call this before their subscriptions are merged, and what it returns after.
 */
export function strandedIn(version: SessionVersion, entries: readonly Entry[], session: Session): () => Delivery[] {
  const theirs = version.subscriptions.map((record) => viewOf(version.id, record))
  const finished = session.feed.finished()
  const inFlight = new Set(session.outbox.unfinished().map(keyOf))
  const entryOf = ({ origin, seq, inline }: Delivery): Entry | undefined =>
    inline ?? entries.find((each) => each.seq === seq && each.origin === origin)
  const holdsHere = (test: typeof finds, delivery: Delivery): boolean => {
    const entry = (!delivery.inline || delivery.logged) && entryOf(delivery)
    const own = [...session.subscriptions.values()].filter(({ options }) => options.qos > 0 && !options.noLocal)
    return entry ? test(own, delivery.prefix, entry) : false
  }
  const isFoundHere = (delivery: Delivery): boolean => holdsHere(finds, delivery)
  // An earlier merge may have cut this session's spans past what it has had.
  const wasHadHere = (delivery: Delivery): boolean =>
    delivery.seq <= seqAt(finished, delivery.origin) && (isFoundHere(delivery) || holdsHere(wasDelivered, delivery))
  const stranded = version.exchange.deliveries.filter((delivery) => {
    const { origin, seq, prefix, state, inline, logged, retain } = delivery
    if (state === 'released') return false
    if (inline && !logged && origin === '') return isNoticeOwed(inline, delivery.packetId > 0)
    // The past is as good late as ever, and so is a retained message until it is replaced.
    if (inline && !logged) return !retain || session.retainedReplays.isCurrent(inline)
    if (inFlight.has(keyOf(delivery)) || wasHadHere(delivery)) return false
    const entry = entryOf(delivery)
    if (entry) return !finds(theirs, prefix, entry)
    // It is on this gateway's own disk, and any of these may have brought it.
    const sources = theirs.filter(({ filter, began }) => filter.prefix === prefix && seq > seqAt(began, origin))
    return sources.some(({ spans }) => !spans.some((span) => spansEntry(span, delivery)))
  })
  return () => stranded.filter((each) => !isFoundHere(each)).map((each) => ({ ...each, packetId: 0, state: 'new' }))
}

/** Whether reading the log for these subscriptions delivers the entry under that prefix. */
function finds(subscriptions: readonly SubscriptionView[], prefix: string, entry: Entry): boolean {
  const wants = ({ filter, spans }: SubscriptionView): boolean =>
    filter.prefix === prefix && spans.some((span) => spansEntry(span, entry) && matches(span.filter, entry))
  return subscriptions.some(wants) && !wasDelivered(subscriptions, prefix, entry)
}

function viewOf(clientId: string, { text, options, began, spans }: SubscriptionRecord): SubscriptionView {
  const filter = parseHeldFilter(text)
  return {
    filter,
    options,
    began,
    spans: spans.map((span) => ({ ...span, filter: fixedFilter(clientId, filter, span.area) })),
  }
}

function keyOf({ origin, seq, prefix }: Delivery): string {
  return `${seq} ${origin} ${prefix}`
}
