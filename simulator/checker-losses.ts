import { type Case, describe } from './checker-case.ts'
import { touches } from './checker-splits.ts'
import { type Connection, type Message, NEVER, type Subscription } from './checker-stories.ts'

/** G1, G2, G5 and G6: what is owed arrives, and soon, or the client is told. Returns how many never arrived. */
export function checkLosses(subject: Case): number {
  const { story, messages, outages } = subject
  const arrivals = new Map(story.deliveries.toReversed().map(({ prefix, payload, atMs }) => [prefix + payload, atMs]))
  const lost = new Set<string>()
  for (const subscription of story.subscriptions) {
    if (outages.diedUnsaved(subscription.grantedAt, subscription.grantedMs)) continue
    for (const message of messages.values()) {
      if (!isOwed(message, subscription)) continue
      const key = subscription.prefix + message.payload
      const arrivedMs = arrivals.get(key) ?? NEVER
      if (arrivedMs !== NEVER || subscription.givenUpMs !== NEVER) checkWait(subject, message, subscription, arrivedMs)
      else if (!lost.has(key)) {
        lost.add(key)
        judgeLoss(subject, message, subscription)
      }
    }
  }
  checkNotices(subject)
  return lost.size
}

function isOwed({ topic, payload, publishedMs, acknowledgedMs }: Message, subscription: Subscription): boolean {
  const { qos, grantedMs } = subscription
  return qos > 0 && acknowledgedMs !== NEVER && publishedMs > grantedMs && subscription.matches(topic, payload)
}

/** Sessions pin what they are owed, so a short history drops it only where a fault kept the pin away. */
function mayDrop({ evidence: { smallLimits }, outages }: Case): boolean {
  return smallLimits.includes('buffers') || (smallLimits.includes('history') && outages.count > 0)
}

function judgeLoss(subject: Case, message: Message, { filter }: Subscription): void {
  const { story, outages, report } = subject
  const { publishedMs, acknowledgedMs, sentOn, delivered } = message
  const detail = `never got ${describe(message)} for ${filter}`
  if (mayDrop(subject)) {
    if (!story.gapNotices.some(({ atMs }) => atMs > publishedMs)) report('G6 silent loss', publishedMs, detail)
    return
  }
  const crashed = sentOn.some(({ gateway }) => outages.crashes(gateway).some(({ fromMs }) => fromMs > publishedMs))
  report(crashed && !delivered ? 'G1 lost' : 'G2 lost', acknowledgedMs, detail)
}

function checkWait(subject: Case, message: Message, subscription: Subscription, arrivedMs: number): void {
  const { story, outages, report } = subject
  const { patienceMs } = subject.timing
  if (arrivedMs < message.acknowledgedMs + patienceMs) return
  if (mayDrop(subject) && arrivedMs === NEVER) return
  for (const connection of story.connections) {
    const { gateway, acceptedMs, closedMs } = connection
    const lastMs = Math.min(closedMs, arrivedMs, subscription.givenUpMs)
    const broken = message.sentOn.flatMap((sent) => outages.between(sent.gateway, gateway))
    const firstMs = Math.max(acceptedMs, message.acknowledgedMs)
    const starts = [firstMs, ...broken.map(({ untilMs }) => untilMs).filter((untilMs) => untilMs > firstMs)]
    const calmMs = starts.find(
      (fromMs) => fromMs + patienceMs < lastMs && !touches(broken, fromMs + 1, fromMs + patienceMs),
    )
    if (calmMs === undefined || !isKnownAt(subject, subscription, connection)) continue
    const wait = `was connected to ${gateway} from ${calmMs.toFixed(1)} and did not get`
    report('G5 held up', calmMs + patienceMs, `${wait} ${describe(message)} for ${subscription.filter}`)
    return
  }
}

/** A gateway that took a session over blind has a subscription only if a copy of it could have come. */
function isKnownAt({ story, splits, outages }: Case, subscription: Subscription, connection: Connection): boolean {
  const { askedMs, grantedMs, grantedAt } = subscription
  if (askedMs >= connection.askedMs || !touches(splits, askedMs, connection.acceptedMs)) return true
  const since = story.connections.filter((each) => each.askedMs > askedMs && each.askedMs <= connection.askedMs)
  const copied = ({ gateway }: Connection): boolean =>
    outages.inOneMesh(grantedAt, gateway) && !outages.during(grantedAt, gateway, askedMs, grantedMs + 1000)
  return !touches(splits, askedMs, grantedMs) && since.every(copied)
}

/** QoS 0 is kept only in memory, so a crash can take one that the session was waiting to be sent. */
function crashTookQos0({ story, messages, outages }: Case, noticeMs: number): boolean {
  const crashes = story.connections.flatMap(({ gateway }) => outages.crashes(gateway))
  return [...messages.values()].some(
    ({ qos, topic, payload, publishedMs }) =>
      qos === 0 &&
      crashes.some(({ fromMs }) => fromMs > publishedMs && fromMs < noticeMs) &&
      story.subscriptions.some((each) => each.askedMs < noticeMs && each.matches(topic, payload)) &&
      !story.deliveries.some((each) => each.payload === payload),
  )
}

function checkNotices(subject: Case): void {
  const { story, evidence, report } = subject
  const [notice] = story.gapNotices
  if (!notice) return
  const detail = `was told of a gap (${notice.cause})`
  const logged = evidence.logs.some(({ message }) => message.includes(`gap for client "${story.client}"`))
  const founded = evidence.smallLimits.length > 0 || (notice.cause === 'missing' && crashTookQos0(subject, notice.atMs))
  if (!founded) report('G6 false gap', notice.atMs, `${detail} though no limit was near`)
  else if (!logged) report('G6 gap not logged', notice.atMs, `${detail} that is in no gateway's log`)
}
