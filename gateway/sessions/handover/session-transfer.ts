import type { Gap } from '../../feeds/gap.ts'
import { type Entry, sizeOf, withoutTransaction } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { isBackbone } from '../../log/origin.ts'
import type { Delivery } from '../delivery/delivery.ts'
import { isPrivate, withoutPublishersUser } from '../private-topic.ts'
import type { SubscriptionRecord } from '../subscription.ts'
import { parseHeldFilter } from '../subscriptions.ts'
import { coverageOf } from './coverage.ts'
import type { SessionVersion, VersionName } from './session-version.ts'
import { pastAcknowledged } from './subscription-merge.ts'
import type { FormerSite, TransferBacklogRecord } from './transfer-backlog.ts'

/** More than this in flight is left in the stream, and sent again under new packet ids. */
const MAX_CARRIED_BYTES = 256 << 10

/** A session on its way to another site. Its backlog is not in it, but in the backbone's stream. */
export interface SessionTransfer {
  id: string
  /** The backbone's origin, and the `seq` there past which the backlog lies. */
  origin: string
  after: number
  expiryMs: number
  qos2Block: number
  /** Cut to what is left to deliver. */
  subscriptions: SubscriptionRecord[]
  unsubscribed: string[]
  /** Each has its entry `inline`, with `enteredMs` counted from the packing. */
  deliveries: Delivery[]
  /** The QoS 2 packet ids of what was in flight and is not carried. */
  abandoned: number[]
  inbound: [packetId: number, digest: number][]
  /** The subscriptions that are still owed their retained messages. */
  owedRetained: string[]
  gaps: Gap[]
  /** How far the session had got at the origins that had sent less than that to the backbone. */
  ahead: Frontier
  /** How far each of the site's origins had been sent there. */
  sent?: Frontier | undefined
  arrears?: TransferBacklogRecord | undefined
  site?: FormerSite | undefined
  /** The ids of the transactions that it has left unfinished. */
  abortedTransactions?: string[] | undefined
}

/** A version as it crosses the backbone. */
export interface Packed {
  version: VersionName
  transfer: SessionTransfer
}

/** Where a site's origins stand in the stream. */
export interface StreamPosition {
  /** Entries up to here are in the stream or may not leave, and none past here is. */
  sent: Frontier
  /** What is past the frontier that was asked about lies past this `seq` of the stream. Absent if that is not known. */
  after: number | undefined
}

interface Customs {
  origin: string
  nowMs: number
  exports(topic: string): boolean
  exportsAll(topicFilter: string): boolean
  claims: ReadonlyMap<string, number>
}

/** How far the version counts as delivered once it is packed. */
function packedThrough(version: SessionVersion): Frontier {
  return carriesAll(version) ? version.taken : version.acknowledged
}

/** `entries` are those in flight, and `position` is for the frontier that the version has `acknowledged`. */
export function pack(
  id: string,
  { version, entries }: { version: SessionVersion; entries: readonly Entry[] },
  position: StreamPosition,
  customs: Customs,
): SessionTransfer {
  const { exchange, expiryMs, qos2Block, unsubscribed, arrears } = version
  const { origin } = customs
  const through = packedThrough(version)
  const subscriptions = version.subscriptions.map((record) => pastAcknowledged(record, through))
  const buffered = subscriptions.filter(isBuffered)
  // A subscription's own beginning may be its arrival here, and this site's entries since may lie before that.
  const firstBeginnings = coverageOf(buffered, arrears?.coverage).map(({ since }) => seqAt(since, origin))
  const starts = [
    ...(position.after === undefined ? firstBeginnings : [position.after]),
    ...buffered.flatMap(({ spans }) => spans.map(({ begins }) => seqAt(begins, origin))),
  ]
  const { deliveries, abandoned, lost } = inFlight(version, entries, customs)
  const hasOwnBacklog = Object.entries(version.indexed).some(([at, seq]) => !isBackbone(at) && seq > seqAt(through, at))
  const leavesSome =
    exchange.past.debts.length > 0 ||
    (hasOwnBacklog && buffered.some(({ text }) => !customs.exportsAll(parseHeldFilter(text).topic)))
  // What waits from before the stream was made anew is not in this one.
  const outlivedStream =
    buffered.some(({ began }) => !(origin in began) && Object.keys(began).some(isBackbone)) &&
    Object.entries(version.indexed).some(([at, seq]) => at !== origin && seq > seqAt(through, at))
  const gaps = [...exchange.notices.gaps]
  if (leavesSome || lost > 0) gaps.push({ cause: 'site', count: lost })
  if (outlivedStream) gaps.push({ cause: 'backbone', count: 0 })
  const ahead = Object.entries(through).filter(([at, seq]) => at in position.sent && seq > seqAt(position.sent, at))
  return {
    id,
    origin,
    after: starts.reduce((a, b) => Math.min(a, b), Number.MAX_SAFE_INTEGER),
    expiryMs,
    qos2Block,
    subscriptions,
    unsubscribed,
    deliveries,
    abandoned,
    // Another site could not ask what became of these, so they enter again there.
    inbound: exchange.inbound.filter(([packetId]) => !exchange.unsaved?.some(([id]) => id === packetId)),
    owedRetained: exchange.debts.map(({ text }) => text),
    gaps,
    ahead: Object.fromEntries(ahead),
    sent: position.sent,
    site: { origins: Object.keys(position.sent), claims: [...customs.claims] },
    arrears,
  }
}

function inFlight(
  version: SessionVersion,
  entries: readonly Entry[],
  { exports, nowMs }: Customs,
): Pick<SessionTransfer, 'deliveries' | 'abandoned'> & { lost: number } {
  const byName = new Map(entries.map((entry) => [`${entry.seq} ${entry.origin}`, entry]))
  const rewound = !carriesAll(version)
  const deliveries: Delivery[] = []
  const left: Delivery[] = []
  let lost = 0
  for (const delivery of version.exchange.deliveries) {
    const entry = delivery.inline ?? byName.get(`${delivery.seq} ${delivery.origin}`)
    // Without an origin, it is a notice for this client.
    const mayLeave = entry && (entry.origin === '' || entry.extras?.relayed !== undefined || exports(entry.topic))
    if (delivery.state === 'released') deliveries.push({ ...delivery, inline: undefined })
    else if (rewound && isFromFeed(delivery)) left.push(delivery)
    else if (mayLeave) {
      const inline = { ...withoutPublishersUser(withoutTransaction(entry)), enteredMs: entry.enteredMs - nowMs }
      deliveries.push({ ...delivery, inline, logged: undefined })
    } else {
      left.push(delivery)
      lost++
    }
  }
  return { deliveries, abandoned: qos2IdsOf(left), lost }
}

function carriesAll({ exchange }: SessionVersion): boolean {
  const sizes = exchange.deliveries.filter(isFromFeed).map(({ size, inline }) => (inline ? sizeOf(inline) : size))
  return sizes.reduce((sum, size) => sum + size, 0) <= MAX_CARRIED_BYTES
}

function isFromFeed({ state, inline, logged }: Delivery): boolean {
  return state !== 'released' && (!inline || logged === true)
}

export function qos2IdsOf(deliveries: readonly Delivery[]): number[] {
  return deliveries.flatMap(({ qos, packetId }) => (qos === 2 && packetId > 0 ? packetId : []))
}

/** Whether messages wait for it in the stream. */
export function isBuffered({ text, options, spans }: SubscriptionRecord): boolean {
  return options.qos > 0 && spans.length > 0 && !isPrivate(parseHeldFilter(text).topic)
}
