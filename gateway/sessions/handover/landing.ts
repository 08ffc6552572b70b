import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import { isBackbone } from '../../log/origin.ts'
import type { Delivery } from '../delivery/delivery.ts'
import type { Session } from '../session.ts'
import { subscriptionRecord } from '../subscription.ts'
import { capped, spansFinding } from './carried-deliveries.ts'
import { type Coverage, coverageOf, joinedCoverage, judgeInFlight, ownCoverageOf } from './coverage.ts'
import { absorb, hasAbsorbed, mergeSubscriptions } from './handover.ts'
import { isBuffered, type Packed, qos2IdsOf, type SessionTransfer } from './session-transfer.ts'
import { joinedHad, type TransferSpan } from './transfer-backlog.ts'

export interface Landing {
  /** The stream's end, and how far each of this site's origins had been sent to it before that. */
  cut: Frontier
  origin: string
}

export interface ArrivedVersion extends Packed {
  landing: Landing
}

interface Arrival {
  expired: Frontier
  nowMs: number
  /** The session has been made for this transfer. Otherwise the transfer is late, and is merged. */
  fresh: boolean
}

/** Takes in another site's version, unless the session has it already. */
export function land(session: Session, { version, transfer, landing }: ArrivedVersion, arrival: Arrival): void {
  if (!hasAbsorbed(session.vectors.absorbed, version) && !session.transferBacklog.hasTaken(transfer.id))
    unpack(session, transfer, { ...landing, ...arrival })
  // Its backlog is in the stream, so its holder is released as soon as the session is on disk.
  absorb(session, { ...version, indexed: {} })
}

/** The feed takes over at the cut, and all before it is owed from the stream, less what the session covers already. */
function unpack(session: Session, transfer: SessionTransfer, terms: Landing & Arrival): void {
  const { cut, origin, expired, nowMs, fresh } = terms
  const { outbox, transferBacklog } = session
  const { id, arrears, site } = transfer
  const held = [...session.subscriptions.values()].map(subscriptionRecord)
  const own = coverageOf(held, transferBacklog.coverage)
  const except = [...own, ...ownCoverageOf(held, origin)]
  const carried = transfer.deliveries.map(({ inline, ...delivery }) => ({
    ...delivery,
    inline: inline && { ...inline, enteredMs: inline.enteredMs + nowMs },
  }))
  const late = fresh ? undefined : sortOut(transfer, carried, own, terms)
  const buffered = transfer.subscriptions.filter(isBuffered)
  const hadBefore = (arrears?.had ?? []).map((each) => ({ ...each, seqs: capped(each.seqs, late?.before) }))
  const ahead = buffered.map(({ text, began }) => {
    // What came before the subscription may have yet to reach the stream, too.
    const before = Object.entries(began).filter(([at, seq]) => seq > (transfer.sent?.[at] ?? seq))
    return { text, seqs: joined(capped(transfer.ahead, late?.before), Object.fromEntries(before)), since: began }
  })
  const had = joinedHad(hadBefore, ahead)
  const subscriptions = transfer.subscriptions.map((record) => {
    // Back at a site that it has left, it may have had more than that site has yet sent.
    const seqs = had.find(({ text }) => text === record.text)?.seqs ?? {}
    const begins = joined(cut, Object.fromEntries(Object.entries(seqs).filter(([at]) => at in cut)))
    return { ...record, began: begins, spans: record.spans.slice(-1).map(({ area }) => ({ area, begins })) }
  })
  if (fresh) {
    session.expiryMs = transfer.expiryMs
    outbox.qos2Block = transfer.qos2Block
    for (const [packetId, digest] of transfer.inbound) session.inbound.set(packetId, digest)
  }
  mergeSubscriptions(session, { subscriptions, unsubscribed: transfer.unsubscribed, acknowledged: {} }, expired)

  const isReplaced = transfer.origin !== origin
  const spans = buffered.flatMap(({ text, spans }) =>
    spans.map(({ area, begins, ends }) => ({ text, area, begins, ends, until: cut })),
  )
  const range = {
    id,
    origin,
    after: isReplaced ? 0 : (late ?? transfer).after,
    through: seqAt(cut, origin),
    had: hadBefore,
    site,
  }
  const owed = [...(arrears?.owed ?? []), { ...range, spans: [...(late?.spans ?? []), ...spans] }]
  const coverage = joinedCoverage(own, coverageOf(buffered, arrears?.coverage))
  transferBacklog.absorb({ owed, taken: [...(arrears?.taken ?? []), id], had, coverage }, except)
  // A session that has gone on meanwhile has given out packet ids of its own, so the transfer's must be released.
  if (late) outbox.releaseForeign([...transfer.abandoned, ...qos2IdsOf(carried)])
  outbox.restore(late?.deliveries ?? carried)
  if (!late) outbox.releaseForeign(transfer.abandoned)
  for (const text of transfer.owedRetained) session.oweRetained(text, cut)
  for (const gap of transfer.gaps) session.tellOf(gap)
  session.transactions.arriveFromSite(session, transfer.abortedTransactions ?? [])
  if (isReplaced) session.gap({ cause: 'backbone', count: 0 })
  session.checkpoint()
}

interface Sorted {
  deliveries: Delivery[]
  /** For entries whose place in the stream decides whether the session has had them. */
  spans: TransferSpan[]
  /** Those entries lie past these, in the stream and at their origins. */
  after: number
  before: Frontier
}

/** What a late transfer has in flight, the session may have had by itself. */
function sortOut(transfer: SessionTransfer, carried: Delivery[], own: Coverage[], { cut, origin }: Landing): Sorted {
  const judge = judgeInFlight(transfer.subscriptions, own)
  const beginnings = coverageOf(transfer.subscriptions, transfer.arrears?.coverage)
  const sorted = { deliveries: [] as Delivery[], spans: [] as TransferSpan[], after: transfer.after }
  const before: Record<string, number> = {}
  for (const delivery of carried.filter(({ state }) => state !== 'released')) {
    const { verdict, texts } = judge(delivery)
    if (verdict === 'owed') sorted.deliveries.push({ ...delivery, packetId: 0, state: 'new' })
    if (verdict === 'owed' || isBackbone(delivery.origin)) continue
    const { origin: source, seq } = delivery
    before[source] = Math.min(before[source] ?? seq, seq - 1)
    if (verdict === 'covered') continue
    sorted.spans.push(...spansFinding(delivery, texts, origin, cut))
    // It has been in flight since an earlier site, so nothing says where it lies.
    if (!transfer.site?.origins.includes(source))
      sorted.after = Math.min(sorted.after, ...beginnings.map(({ since }) => seqAt(since, origin)))
  }
  return { ...sorted, before }
}
