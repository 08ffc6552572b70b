import { type Case, describe } from './checker-case.ts'
import type { Outages } from './checker-outages.ts'
import { HANDOVER_MS, splitsOf, touches } from './checker-splits.ts'
import { type Connection, type Delivery, type Message, NEVER, type Subscription } from './checker-stories.ts'

/** Acknowledgement positions are flushed within a second. */
const UNFLUSHED_MS = 1500
/** What is still on its way to a gateway is new there. */
const TRANSIT_MS = 500
/** Until its SUBACK a subscription begins at the last entries known, which a heartbeat brings up to date. */
const HEARTBEAT_MS = 11_000

/** Nothing arrives that no subscription could have brought. */
export function checkWanted(subject: Case): void {
  const { story, messages, report } = subject
  for (const delivery of story.deliveries) {
    const { prefix, topic, payload, qos, atMs } = delivery
    const message = messages.get(payload)
    if (message?.topic !== topic || qos > message.qos) {
      report('unwanted', atMs, `got ${payload} on ${topic} at QoS ${qos}, which nobody published`)
      continue
    }
    const matching = story.subscriptions.filter(
      (each) => each.prefix === prefix && each.askedMs <= atMs && each.matches(topic, payload),
    )
    const objections = matching.map((each) => objection(subject, each, message, delivery))
    if (objections.includes(undefined)) continue
    const why = objections.map((text, index) => `${matching[index]?.filter} ${text}`).join('; ')
    report('unwanted', atMs, `got ${describe(message)}: ${why || 'no subscription matches'}`)
  }
}

function objection(
  subject: Case,
  subscription: Subscription,
  message: Message,
  { atMs }: Delivery,
): string | undefined {
  const { outages, splits } = subject
  const { askedMs, ended, wiped } = subscription
  if (wiped && wiped.acceptedMs <= atMs && !mayOutlive(subject, wiped, atMs)) return 'was ended by a clean start'
  // What was waiting at an UNSUBSCRIBE may still be sent.
  if (ended?.by === 'unsubscribe' && message.publishedMs > ended.atMs && !touches(splits, ended.atMs, atMs)) {
    return 'was unsubscribed'
  }
  const unreached = isUnreached(outages, subscription, message)
  const slackMs = subscription.grantedMs === NEVER ? HEARTBEAT_MS : TRANSIT_MS
  return message.acknowledgedMs + slackMs < askedMs && !unreached ? 'began later' : undefined
}

/** For an origin out of reach, a subscription begins at the last entry known. */
function isUnreached(outages: Outages, { grantedAt, askedMs }: Subscription, { sentOn }: Message): boolean {
  return sentOn.some(({ gateway }) => outages.during(gateway, grantedAt, askedMs, askedMs + HANDOVER_MS))
}

/** Whether a subscription made since `sinceMs`, in a session started clean since then, may have begun before the message. */
function reachesBack({ story, outages }: Case, message: Message, { prefix, atMs }: Delivery, sinceMs: number): boolean {
  const clean = story.connections.find(({ cleanStart, askedMs }) => cleanStart && askedMs >= sinceMs)
  return story.subscriptions.some(
    (each) =>
      each.askedMs > (clean?.askedMs ?? NEVER) &&
      each.askedMs < atMs &&
      each.prefix === prefix &&
      each.matches(message.topic, message.payload) &&
      isUnreached(outages, each, message),
  )
}

/** A clean start spares a version with a connection that it could not know of, or that could not know of it. */
function mayOutlive({ story, outages }: Case, clean: Connection, atMs: number): boolean {
  return story.connections.some((other) => {
    if (other === clean || other.askedMs > atMs) return false
    const firstMs = Math.min(other.askedMs, clean.askedMs)
    const lastMs = Math.max(other.askedMs, clean.askedMs)
    const outage = outages.during(other.gateway, clean.gateway, lastMs, lastMs + HANDOVER_MS)
    return outage !== undefined && outage.fromMs <= firstMs + HANDOVER_MS
  })
}

/**
 * G3. A message that was sent more than once has no one place in any gateway's order.
 * Returns how many of the others were overtaken, excused or not.
 */
export function checkOrder(subject: Case): number {
  const { story, messages, splits, outages, report } = subject
  const streams = new Map<string, Message[]>()
  const arrivedMs = new Map<string, number>()
  let overtaken = 0
  for (const delivery of story.deliveries) {
    const { prefix, payload, atMs } = delivery
    const message = messages.get(payload)
    if (message?.sentOn.length !== 1) continue
    const key = `${message.sentOn[0]?.gateway} ${prefix}`
    const earlier = streams.get(key) ?? []
    if (earlier.includes(message)) continue
    arrivedMs.set(prefix + payload, atMs)
    const overtaker = earlier.find(
      (other) =>
        enteredBefore(message, other, outages) &&
        !reachesBack(subject, message, delivery, arrivedMs.get(prefix + other.payload) as number),
    )
    streams.set(key, [...earlier, message])
    if (overtaker) overtaken++
    if (overtaker && !touches(splits, message.publishedMs, atMs) && isConfirmed(subject, prefix, message)) {
      report('G3 out of order', atMs, `got ${prefix}${describe(message)} after ${describe(overtaker)}`)
    }
  }
  return overtaken
}

/** A subscription whose SUBACK never came may be in one version of the session only, and be merged late. */
function isConfirmed({ story }: Case, prefix: string, { topic, payload }: Message): boolean {
  return story.subscriptions.some(
    (each) => each.prefix === prefix && each.grantedMs !== NEVER && each.matches(topic, payload),
  )
}

function enteredBefore(a: Message, b: Message, outages: Outages): boolean {
  // What a full disk has refused has not entered yet, and QoS 0 flows on past it.
  const refused = touches(outages.fullDisks((a.sentOn[0] as Connection).gateway), a.publishedMs, a.acknowledgedMs)
  if (a.qos > 0 && b.qos === 0 && refused) return a.acknowledgedMs < b.publishedMs
  return a.sentOn[0] === b.sentOn[0] ? a.order < b.order : a.acknowledgedMs < b.publishedMs
}

/** G4. Returns how many deliveries were repeats, excused or not. */
export function checkRepeats(subject: Case): number {
  const { story, messages, report } = subject
  const seen = new Map<string, { last: Delivery; copies: number }>()
  for (const delivery of story.deliveries) {
    const { prefix, payload, qos, atMs } = delivery
    const message = messages.get(payload)
    const before = seen.get(prefix + payload)
    const fresh = !before || !message || !mayRepeat(subject, message, before.last, delivery)
    // After an excused repeat, the other entries that its publisher's resends made may follow again too.
    const copies = fresh ? (before?.copies ?? 0) + 1 : 1
    seen.set(prefix + payload, { last: delivery, copies })
    if (!before || !message || !fresh || copies <= entriesOf(subject, message)) continue
    const where = `at ${before.last.on.gateway} at ${before.last.atMs.toFixed(1)} and again at ${delivery.on.gateway}`
    report(qos === 2 ? 'G4 QoS 2 doubled' : 'G4 repeated', atMs, `got ${prefix}${describe(message)} ${where}`)
  }
  return story.deliveries.length - seen.size
}

function mayRepeat(subject: Case, message: Message, first: Delivery, again: Delivery): boolean {
  const { splits, outages } = subject
  if (touches(splits, message.publishedMs, again.atMs) || reachesBack(subject, message, again, first.atMs)) return true
  if (first.on === again.on || first.qos === 2) return false
  if (first.qos === 1 && !first.acknowledged) return true
  const { gateway } = first.on
  const unsaved = outages.during(gateway, gateway, first.atMs, first.atMs + UNFLUSHED_MS)
  return unsaved !== undefined && touches(outages.crashes(gateway), first.atMs, Math.min(again.atMs, unsaved.untilMs))
}

/** How many times its publisher's resends may have put a message in the logs. */
function entriesOf({ outages }: Case, { qos, sentOn, publisher, publishedMs }: Message): number {
  if (qos < 2 || sentOn.length === 1) return sentOn.length
  return touches(splitsOf(publisher, outages), publishedMs, (sentOn.at(-1) as Connection).acceptedMs)
    ? sentOn.length
    : 1
}
