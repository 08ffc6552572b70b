import type { Case } from './checker-case.ts'
import type { Excuse } from './checker-excuses.ts'
import { whyForgotten } from './checker-repeats.ts'
import { bySplit, HANDOVER_MS, LAST_MOMENTS_MS, touches, touching } from './checker-splits.ts'
import {
  type Connection,
  type GapNotice,
  type Message,
  NEVER,
  type Story,
  type Subscription,
} from './checker-stories.ts'

/** The gateways publish their health at QoS 0, and the history does not say when. */
const HEALTH_TOPIC = 'waypost/gateway/any'

/** G6, one way: gives each lost message the notice that tells of it. A count is used up, one message at a time. */
export class GapAccount {
  private readonly left: Map<GapNotice, number>

  constructor(private readonly subject: Case) {
    const notices = subject.story.gapNotices.filter((notice) => !isResent(subject, notice))
    this.left = new Map(notices.map((notice) => [notice, notice.count ?? 0]))
  }

  /** Ask in the order of publishing. */
  whyLost(message: Message): Excuse | undefined {
    const { subject, left } = this
    const later = [...left.keys()].filter(({ atMs }) => atMs > message.publishedMs)
    // Those without a count come first, so that no count is spent on what they explain.
    for (const notice of later) {
      const name = notice.count === undefined ? whyUnfetched(subject, message, notice) : undefined
      if (name) return name
    }
    const counted = later.find((notice) => left.get(notice) && mayCount(subject, message, notice))
    if (!counted) return undefined
    left.set(counted, (left.get(counted) as number) - 1)
    return 'loss: counted in a gap notice'
  }
}

/** Whether a limit could have taken the message. Sessions pin what they are owed, so history takes it only in a fault. */
export function mayDrop({ evidence, outages }: Case): boolean {
  return evidence.bufferMessages !== undefined || (evidence.smallLimits.includes('history') && outages.count > 0)
}

/** G6, the other way: each notice is logged, and tells of no more than has really gone missing. */
export function checkNotices(subject: Case): void {
  const { story, evidence, report, excuse } = subject
  let told = 0
  for (const [index, notice] of story.gapNotices.entries()) {
    const { cause, count, atMs, payload } = notice
    const earlier = story.gapNotices.slice(0, index)
    if (earlier.some((each) => each.payload === payload && whyForgotten(subject, each, notice))) continue
    const missed = missedBefore(subject, atMs)
    const accountable = missed.filter((message) => mayTellOf(subject, message, notice))
    const isTrue = accountable.length >= (count ?? 1) && missed.length >= told + (count ?? 1)
    if (isTrue) told += count ?? 0
    const name = isTrue ? undefined : whyTold(subject, notice)
    if (name) excuse(name)
    else if (!isTrue) {
      const facts = `having missed ${missed.length}, ${accountable.length} perhaps by that cause, and been told of ${told}`
      report('G6 false gap', atMs, `was told of a gap (${cause}, ${count ?? 'no count'}), ${facts}`)
    }
  }
  const [first] = story.gapNotices
  if (first && !evidence.logs.some(({ message }) => message.includes(`gap for client "${story.client}"`))) {
    report('G6 gap not logged', first.atMs, `was told of a gap (${first.cause}) that is in no gateway's log`)
  }
}

/** A notice goes at QoS 1, so one that was not acknowledged comes again. */
function isResent({ story: { gapNotices } }: Case, notice: GapNotice): boolean {
  const twin = gapNotices.slice(0, gapNotices.indexOf(notice)).findLast(({ payload }) => payload === notice.payload)
  return twin !== undefined && twin.on !== notice.on && twin.acknowledgedMs > notice.on.askedMs
}

/** What the client may have been subscribed to and never got, once for each entry that its publisher may have made. */
function missedBefore({ story, messages }: Case, atMs: number): Message[] {
  return [...messages.values()].flatMap((message) => {
    const copies = subscriptionsFor(story, message, atMs).map(
      ({ prefix }) =>
        story.deliveries.filter(
          (each) => each.payload === message.payload && each.prefix === prefix && !isSuperseded(story, each),
        ).length,
    )
    return new Array<Message>(Math.max(0, message.sentOn.length - Math.min(...copies))).fill(message)
  })
}

/** It was not acknowledged, and came again. */
function isSuperseded({ deliveries }: Story, delivery: Story['deliveries'][number]): boolean {
  const { payload, prefix, atMs, acknowledgedMs } = delivery
  return (
    acknowledgedMs === NEVER &&
    deliveries.some((each) => each.payload === payload && each.prefix === prefix && each.atMs > atMs)
  )
}

function subscriptionsFor({ subscriptions }: Story, message: Message, atMs: number): Subscription[] {
  const { topic, payload, publishedMs } = message
  return subscriptions.filter((each) => publishedMs < atMs && each.askedMs < atMs && each.matches(topic, payload))
}

function mayTellOf(subject: Case, message: Message, notice: GapNotice): boolean {
  return notice.count === undefined
    ? whyUnfetched(subject, message, notice) !== undefined
    : mayCount(subject, message, notice)
}

/** Whether the cause of a notice with a count can have taken the message. */
function mayCount(subject: Case, message: Message, { cause, atMs }: GapNotice): boolean {
  if (cause === 'messages') return mayOverflow(subject, message, atMs)
  // QoS 0 is kept only in memory.
  return cause === 'missing' && message.qos === 0 && subject.evidence.smallLimits.includes('tail')
}

/** Whether more than the buffer holds may have waited together with the message. */
function mayOverflow({ story, messages, evidence }: Case, { publishedMs }: Message, atMs: number): boolean {
  const waiting = [...messages.values()].filter(
    (other) =>
      other.qos > 0 &&
      subscriptionsFor(story, other, atMs).length > 0 &&
      !story.deliveries.some((each) => each.payload === other.payload && each.atMs < publishedMs - HANDOVER_MS),
  )
  return waiting.reduce((sum, { sentOn }) => sum + sentOn.length, 0) > (evidence.bufferMessages ?? NEVER)
}

/** A notice has no count when a gateway has asked another for a range that the other no longer has whole. */
function whyUnfetched(subject: Case, message: Message, { cause, atMs }: GapNotice): Excuse | undefined {
  const { story, evidence, outages, splits } = subject
  const { publishedMs, acknowledgedMs, sentOn } = message
  if (cause !== 'missing') return undefined
  const visited = story.connections.filter(
    (each, index, all) => each.askedMs < atMs && (all[index + 1]?.askedMs ?? NEVER) > publishedMs - HANDOVER_MS,
  )
  const overflowed = mayOverflow(subject, message, atMs)
  const hasMoved = ({ gateway }: Connection): boolean =>
    gateway !== visited[0]?.gateway || outages.wasDestroyed(gateway, publishedMs, atMs)
  if (overflowed && visited.some(hasMoved)) {
    return 'loss: buffer full in a handover'
  }
  if (!mayDrop(subject) || (!overflowed && !evidence.smallLimits.includes('history'))) return undefined
  const cutOff = visited.some(({ gateway }) =>
    sentOn.some((on) =>
      touches(outages.apart(on.gateway, gateway), publishedMs, Math.min(atMs, acknowledgedMs + HANDOVER_MS)),
    ),
  )
  const name = 'loss: limit passed while out of reach'
  return cutOff ? name : bySplit(touching(splits, publishedMs, atMs), name)
}

/** Why a notice may tell of more than the history shows to be missing. */
function whyTold(subject: Case, { cause, count, atMs }: GapNotice): Excuse | undefined {
  const { story, splits, evidence, outages } = subject
  const small = evidence.bufferMessages !== undefined
  if (count === undefined) {
    const gateways = [...new Set(evidence.wires.flatMap(({ between }) => between))]
    const cutOff = story.connections.some(
      ({ gateway, askedMs }) =>
        askedMs < atMs && gateways.some((other) => touches(outages.apart(gateway, other), askedMs, atMs)),
    )
    return cause === 'missing' && mayDrop(subject) && cutOff ? 'gap: may have been, while out of reach' : undefined
  }
  const watchesHealth = story.subscriptions.some((each) => each.askedMs < atMs && each.matches(HEALTH_TOPIC, '{}'))
  if (watchesHealth && (cause === 'missing' ? evidence.smallLimits.includes('tail') : cause === 'messages' && small)) {
    return 'gap: QoS 0 of the gateways'
  }
  if (cause !== 'messages' || !small) return undefined
  const name = 'gap: dropped on one side, delivered on the other'
  // A replica does not know what a destroyed gateway delivered in its last moments.
  const isForgotten = story.deliveries.some(({ on, atMs }) =>
    outages.wasDestroyed(on.gateway, on.askedMs, atMs + LAST_MOMENTS_MS),
  )
  return isForgotten ? name : bySplit(touching(splits, 0, atMs), name)
}
