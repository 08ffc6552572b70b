import type { Source } from '../../feeds/upstream.ts'
import type { Entry } from '../../log/entry.ts'
import { earlier, type Frontier, joined, seqAt } from '../../log/frontier.ts'
import { followed } from '../../places/area-spec.ts'
import type { Delivery } from '../delivery/delivery.ts'
import { blockOf, idsOf } from '../delivery/packet-ids.ts'
import type { Session } from '../session.ts'
import { type Subscription, type SubscriptionRecord, subscriptionRecord } from '../subscription.ts'
import { withoutCovered } from './carried-deliveries.ts'
import { type Coverage, coverageOf, judgeInFlight } from './coverage.ts'
import { acknowledgedIn, strandedIn } from './delivery-merge.ts'
import type {
  CopiedSession,
  Departure,
  Exchange,
  OwedPast,
  SessionSummary,
  SessionVersion,
  VersionName,
} from './session-version.ts'
import { hasStrayed, mergedSubscription, pastAcknowledged, replaces } from './subscription-merge.ts'

const MAX_SOURCES = 32

export function summaryOf(session: Session, holder: string): SessionSummary {
  const { id, user, expiryMs, feed, vectors, subscriptions } = session
  const olderIds = heldIds(session.outbox.unfinished()).filter((each) => blockOf(each) !== session.outbox.qos2Block)
  return {
    id,
    user,
    ...(session.incarnation !== undefined && { incarnation: session.incarnation }),
    holder,
    expiryMs,
    ...vectors,
    acknowledged: acknowledgedBy(session),
    qos2Block: session.outbox.qos2Block,
    ...(olderIds.length > 0 && { olderIds }),
    subscriptions: [...subscriptions.values()].map(subscriptionRecord),
    unsubscribed: [...subscriptions.ended],
    sources: [...feed.sources],
    awaited: Object.keys(feed.holds),
    connectedAgoMs: session.connectedAgoMs,
    ...session.transferBacklog.part(),
  }
}

/** A copy does not list what is in flight, so its spans must reach back to that, though a merge has cut them past it. */
export function copyOf(session: Session, holder: string): CopiedSession {
  const summary = summaryOf(session, holder)
  const open = session.outbox
    .unfinished()
    .filter(({ state, inline, logged }) => state !== 'released' && (!inline || logged))
  for (const { text, began, spans } of open.length > 0 ? summary.subscriptions : []) {
    const { filter } = session.subscriptions.get(text) as Subscription
    const [span] = spans
    if (!span || (filter.area && followed(filter.area))) continue
    for (const { origin, seq, prefix } of open) {
      const isCutOff = prefix === filter.prefix && seq > seqAt(began, origin) && seq <= seqAt(span.begins, origin)
      if (isCutOff) span.begins = { ...span.begins, [origin]: seq - 1 }
    }
  }
  const groups = session.groupPositions()
  const { hasGap } = session
  return { ...summary, ...(groups.length > 0 && { groups }), ...(hasGap && { hasGap }) }
}

export function owedPastOf(session: Session, withDeliveries: boolean): { owedPast?: OwedPast } {
  const { debts } = session.past.record()
  // What has come along from another site is in no span, so only the copy can bring it again.
  const hasCrossed = session.transferBacklog.coverage.length > 0
  const deliveries = (withDeliveries || hasCrossed ? session.outbox.unfinished() : [])
    .filter(({ inline, logged, origin, retain }) => inline && !logged && origin !== '' && !retain)
    // At QoS 2, a past message that has been sent would be doubled under a new packet id.
    .filter(({ qos, state }) => qos === 1 || state === 'new' || (hasCrossed && state !== 'released'))
    .map((delivery): Delivery => ({ ...delivery, packetId: 0, state: 'new' }))
  return debts.length + deliveries.length > 0 ? { owedPast: { debts, deliveries } } : {}
}

export function versionOf(session: Session, holder: string): SessionVersion {
  const { key, feed } = session
  const indexed = feed.frontierOf((origin) => feed.indexed(origin))
  return {
    ...summaryOf(session, holder),
    key,
    taken: feed.finished(),
    indexed,
    exchange: session.exchange(),
  }
}

/** Makes a new session go on exactly where `version` stopped. `expired` is what this gateway's history has let go. */
export function continueFrom(session: Session, version: SessionVersion, expired: Frontier): void {
  // The holder's backlog says which entries matter, which is quicker than reading this gateway's log.
  begin(session, version, version.taken, joined(expired, version.indexed), version.exchange.departures)
  session.outbox.qos2Block = version.qos2Block
  session.resumeExchange(version.exchange, true)
  absorb(session, version)
}

/** Makes a new session go on from a copy, because its holder does not answer. */
export function continueBlind(session: Session, copy: CopiedSession, expired: Frontier, holderAnswered: boolean): void {
  const awaited = holderAnswered ? copy.awaited : [...copy.awaited, copy.holder]
  const { groups = [] } = copy
  const subscriptions = groups.length > 0 ? withGroupsBacklog(copy, groups) : copy.subscriptions
  const position = groups.reduce((frontier, { at }) => earlier(frontier, at), copy.acknowledged)
  begin(session, { ...copy, awaited, subscriptions }, position, expired, groups)
  session.beginWithGroups(groups)
  if (copy.hasGap) session.gap({ cause: 'missing', count: 0 })
  owePast(session, copy, [...session.subscriptions.values()], [])
  session.outbox.releaseForeign(idsInDoubt(copy))
}

/** A copy as a version, for another site to go on from. `present` is how far this one has come. */
export function versionOfCopy(
  copy: CopiedSession,
  present: Frontier,
): { version: SessionVersion; abandoned: number[] } {
  const { groups = [], acknowledged, hasGap, owedPast } = copy
  const taken = groups.reduce((frontier, { at }) => earlier(frontier, at), acknowledged)
  const exchange: Exchange = {
    deliveries: owedPast?.deliveries ?? [],
    inbound: [],
    debts: [],
    past: { debts: owedPast?.debts ?? [], stays: [] },
    notices: { gaps: hasGap ? [{ cause: 'missing', count: 0 }] : [], others: [] },
    tidings: [],
  }
  const key = `${copy.holder}/copy/${seqAt(copy.visits, copy.holder)}`
  const subscriptions = withGroupsBacklog(copy, groups)
  const version = { ...copy, key, subscriptions, acknowledged: taken, taken, indexed: present, exchange }
  return { version, abandoned: idsInDoubt(copy) }
}

/** The QoS 2 packet ids that the client may be holding. Some hand a message to their application only at PUBREL. */
function idsInDoubt({ subscriptions, olderIds = [], qos2Block }: CopiedSession): number[] {
  const hasQos2 = subscriptions.some(({ options }) => options.qos === 2)
  return [...olderIds, ...(hasQos2 ? idsOf(qos2Block) : [])]
}

/** Takes in a version that has turned up late. What only it had is caught up, and so arrives late. */
export function mergeInto(
  session: Session,
  version: SessionVersion,
  entries: readonly Entry[],
  expired: Frontier,
): void {
  if (!hasAbsorbed(session.vectors.absorbed, version) && !session.isNamesakeOf(version.incarnation)) {
    const covered = coveredBy(session)
    const uncovered = withoutCovered(version, covered)
    const stranded = strandedIn(uncovered, entries, session)
    session.outbox.forgo(acknowledgedIn(version, version.exchange.deliveries))
    // Across a backbone the session has gone on from the same subscriptions, though it names a later beginning.
    const subscriptions =
      session.transferBacklog.coverage.length > 0 ? pastKnown(session, version) : version.subscriptions
    mergeSubscriptions(
      session,
      { ...version, subscriptions: lessOwed(session, subscriptions, version) },
      expired,
      version.exchange.departures,
    )
    session.transferBacklog.absorb(uncovered.arrears, covered)
    session.outbox.releaseForeign(heldIds(version.exchange.deliveries))
    session.outbox.restore(stranded())
    session.retainedReplays.merge(version.exchange.debts)
    session.past.restore({ debts: version.exchange.past.debts, stays: [] })
    for (const gap of version.exchange.notices.gaps) session.tellOf(gap)
    session.noteTold(version.exchange)
    for (const notice of version.exchange.notices.others) session.notify(notice)
    for (const source of version.sources) addSource(session, source)
  }
  absorb(session, version)
}

/** Takes in a copy of a version that its holder has lost. An orphan's holder has lost everything else too. */
export function mergeCopy(session: Session, copy: CopiedSession, expired: Frontier, isOrphan = false): void {
  if (session.isNamesakeOf(copy.incarnation)) return
  session.outbox.forgo(acknowledgedIn(copy, []))
  const held = new Set([...session.subscriptions.values()].map(({ filter }) => filter.text))
  // A copy from before the SUBACK has a beginning that is too early.
  const subscriptions = pastKnown(session, copy)
  const covered = coveredBy(session)
  mergeSubscriptions(
    session,
    { ...copy, subscriptions: lessOwed(session, subscriptions, copy) },
    expired,
    isOrphan ? copy.groups : [],
  )
  if (isOrphan && copy.hasGap) session.gap({ cause: 'missing', count: 0 })
  const added = [...session.subscriptions.values()].filter(({ filter }) => !held.has(filter.text))
  owePast(session, copy, added, covered)
  session.transferBacklog.absorb(copy.arrears, covered)
  session.vectors = { ...session.vectors, visits: joined(session.vectors.visits, copy.visits) }
}

/** Gives the session another version's subscriptions, with the ranges that only that one has left to deliver. */
export function mergeSubscriptions(
  session: Session,
  version: Pick<SessionSummary, 'subscriptions' | 'unsubscribed' | 'acknowledged'>,
  expired: Frontier,
  departures: readonly Departure[] = [],
): void {
  const { feed, subscriptions } = session
  const finished = feed.finished()
  for (const token of version.unsubscribed) subscriptions.noteEnded(token)
  const isLive = ({ tokens }: SubscriptionRecord): boolean => tokens.some((token) => !subscriptions.ended.has(token))
  const mine = [...subscriptions.values()].map((each) => pastAcknowledged(subscriptionRecord(each), finished))
  const records = new Map(mine.filter(isLive).map((record) => [record.text, record]))
  for (const offered of version.subscriptions.filter(isLive)) {
    const theirs = withUnpinned(withDeparture(pastAcknowledged(offered, version.acknowledged), departures), expired)
    const found = records.get(theirs.text)
    // At QoS 0 it has kept nothing while its client was away, so it cannot answer for that time.
    const own = found?.options.qos === 0 && theirs.options.qos > 0 && replaces(theirs, found) ? undefined : found
    const held = subscriptions.get(theirs.text)
    // Neither version knows when the client moved in the other, so what only theirs has left could be from an old place.
    if (own && held && hasStrayed(subscriptionRecord(held), theirs)) session.gap({ cause: 'moves', count: 0 })
    records.set(theirs.text, own ? mergedSubscription(own, theirs, version.acknowledged, offered.spans) : theirs)
    const added = own ? records.get(theirs.text)?.spans.slice(0, -own.spans.length || undefined) : theirs.spans
    for (const span of added ?? []) rewindFor(session, span.begins, span.ends)
  }
  for (const { text } of mine) if (!records.has(text)) session.unsubscribe(text)
  for (const record of records.values()) session.putRecord(record)
}

/** Connections are not always heard of in their order, and the latest is the one that counts. */
export function noteConnection(session: Session, agoMs: number): void {
  session.connectedAgoMs = Math.min(agoMs, session.connectedAgoMs ?? agoMs)
}

export function hasAbsorbed(absorbed: Frontier, { holder, visits }: Pick<VersionName, 'holder' | 'visits'>): boolean {
  return holder in absorbed && seqAt(visits, holder) <= seqAt(absorbed, holder)
}

/** A version's subscriptions, with those that the session has too cut to its own beginnings. */
function pastKnown(session: Session, { subscriptions }: SessionSummary): SubscriptionRecord[] {
  return subscriptions.map((record) => {
    const own = session.subscriptions.get(record.text)
    const isKnown = own && !own.filter.share && record.tokens.every((token) => own.tokens.includes(token))
    return isKnown ? pastAcknowledged(record, own.began) : record
  })
}

/** What a version is still owed from the backbone's stream it has not had, though its feed is past that. */
function lessOwed(session: Session, records: SubscriptionRecord[], { arrears }: SessionSummary): SubscriptionRecord[] {
  const through = (arrears?.owed ?? []).reduce((all, { origin, through }) => joined(all, { [origin]: through }), {})
  return records.map((record) =>
    session.subscriptions.get(record.text) ? { ...record, began: joined(record.began, through) } : record,
  )
}

function coveredBy({ subscriptions, transferBacklog }: Session): Coverage[] {
  return coverageOf([...subscriptions.values()].map(subscriptionRecord), transferBacklog.coverage)
}

function owePast(
  session: Session,
  copy: CopiedSession,
  added: readonly Subscription[],
  covered: readonly Coverage[],
): void {
  const { owedPast } = copy
  if (!owedPast) return
  const filters = added.map(({ filter }) => filter).filter(({ past }) => past)
  const debts = owedPast.debts.filter((replay) => filters.some(({ text }) => text === replay.text))
  const judge = judgeInFlight(copy.arrears ? copy.subscriptions : [], covered)
  const isOwed = (delivery: Delivery): boolean => {
    const { verdict, texts } = judge(delivery)
    return texts.length > 0 ? verdict !== 'covered' : filters.some(({ prefix }) => prefix === delivery.prefix)
  }
  session.outbox.restore(owedPast.deliveries.filter(isOwed))
  session.past.restore({ debts: structuredClone(debts), stays: [] }, true)
}

/** The QoS 2 packet ids that the client may be holding. */
function heldIds(deliveries: readonly Delivery[]): number[] {
  return deliveries.filter(({ qos, packetId }) => qos === 2 && packetId > 0).map(({ packetId }) => packetId)
}

function acknowledgedBy({ feed, outbox }: Session): Frontier {
  const acknowledged = { ...feed.finished() }
  for (const { origin, seq, state, inline, logged } of outbox.unfinished()) {
    if (state !== 'released' && (!inline || logged))
      acknowledged[origin] = Math.min(seqAt(acknowledged, origin), seq - 1)
  }
  return acknowledged
}

function begin(
  session: Session,
  summary: SessionSummary,
  position: Frontier,
  unpinned: Frontier,
  departures: readonly Departure[] = [],
): void {
  const { feed, subscriptions } = session
  session.vectors = { visits: summary.visits, absorbed: summary.absorbed }
  session.incarnation = summary.incarnation
  session.expiryMs = summary.expiryMs
  session.connectedAgoMs = summary.connectedAgoMs
  session.transferBacklog.absorb(summary.arrears)
  for (const token of summary.unsubscribed) subscriptions.noteEnded(token)
  for (const source of summary.sources) addSource(session, source)
  for (const holder of summary.awaited) feed.hold(holder)
  feed.startAt(position)
  for (const record of summary.subscriptions) {
    const begins = departures.find(({ text }) => text === record.text)?.at
    session.putRecord(withUnpinned(record, unpinned), begins && { begins, unpinned })
  }
}

/** A member is owed what came after it had left a group. The version that made its next group may have been lost. */
function withDeparture(record: SubscriptionRecord, departures: readonly Departure[]): SubscriptionRecord {
  const begins = departures.find(({ text }) => text === record.text)?.at
  const lacksSpan = begins && record.options.qos > 0 && record.spans.every(({ ends }) => ends)
  return lacksSpan ? { ...record, spans: [...record.spans, { begins }] } : record
}

/** A group may be behind what its member has acknowledged, so each span must say for itself where it goes on. */
function withGroupsBacklog(
  { subscriptions, acknowledged }: CopiedSession,
  groups: readonly Departure[],
): SubscriptionRecord[] {
  return subscriptions.map((record) => withDeparture(pastAcknowledged(record, acknowledged), groups))
}

function withUnpinned(record: SubscriptionRecord, unpinned: Frontier): SubscriptionRecord {
  return { ...record, spans: record.spans.map((span) => ({ ...span, unpinned })) }
}

function rewindFor({ feed }: Session, begins: Frontier, ends: Frontier | undefined): void {
  for (const origin of feed.origins()) {
    const after = seqAt(begins, origin)
    if (!ends || after < seqAt(ends, origin)) feed.rewind(origin, after)
  }
}

export function absorb(session: Session, version: VersionName & { indexed: Frontier }): void {
  const { holder, key, indexed, visits } = version
  const { vectors } = session
  session.vectors = {
    visits: joined(vectors.visits, visits),
    absorbed: joined(
      joined(vectors.absorbed, version.absorbed),
      version.isStandIn ? {} : { [holder]: seqAt(visits, holder) },
    ),
  }
  if (version.connectedAgoMs !== undefined) noteConnection(session, version.connectedAgoMs)
  addSource(session, { holder, key, through: indexed })
  session.feed.unhold(holder)
  session.checkpoint()
}

/** The latest is asked first. A holder that offers again is not waited on for what it has had since. */
function addSource({ feed }: Session, source: Source): void {
  if (!feed.sources.some(({ key }) => key === source.key))
    feed.sources = [source, ...feed.sources].slice(0, MAX_SOURCES)
}
