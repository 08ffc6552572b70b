import { type Case, describe } from './checker-case.ts'
import { HANDOVER_MS, splitsOf, touches } from './checker-splits.ts'
import type { Connection, Delivery, Message, Subscription } from './checker-stories.ts'

/** Acknowledgement positions are flushed within a second. */
const UNFLUSHED_MS = 1500
/** What is still on its way to a gateway is new there. */
const TRANSIT_MS = 500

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
  const { askedMs, grantedAt, ended, wiped } = subscription
  if (wiped && wiped.acceptedMs <= atMs && !mayOutlive(subject, wiped, atMs)) return 'was ended by a clean start'
  // What was waiting at an UNSUBSCRIBE may still be sent.
  if (ended?.by === 'unsubscribe' && message.publishedMs > ended.atMs && !touches(splits, ended.atMs, atMs)) {
    return 'was unsubscribed'
  }
  // For an origin out of reach, a subscription begins at the last entry known.
  const unreached = message.sentOn.some(({ gateway }) =>
    outages.during(gateway, grantedAt, askedMs, askedMs + HANDOVER_MS),
  )
  return message.acknowledgedMs + TRANSIT_MS < askedMs && !unreached ? 'began later' : undefined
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

/** G3. A message that was sent more than once has no one place in any gateway's order. */
export function checkOrder({ story, messages, splits, report }: Case): void {
  const streams = new Map<string, Message[]>()
  for (const { prefix, payload, atMs } of story.deliveries) {
    const message = messages.get(payload)
    if (message?.sentOn.length !== 1) continue
    const key = `${message.sentOn[0]?.gateway} ${prefix}`
    const earlier = streams.get(key) ?? []
    if (earlier.includes(message)) continue
    const overtaker = earlier.find((other) => enteredBefore(message, other))
    streams.set(key, [...earlier, message])
    if (overtaker && !touches(splits, message.publishedMs, atMs)) {
      report('G3 out of order', atMs, `got ${prefix}${describe(message)} after ${describe(overtaker)}`)
    }
  }
}

function enteredBefore(a: Message, b: Message): boolean {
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
    const copies = (before?.copies ?? 0) + (fresh ? 1 : 0)
    seen.set(prefix + payload, { last: delivery, copies })
    if (!before || !message || !fresh || copies <= entriesOf(subject, message)) continue
    const where = `at ${before.last.on.gateway} at ${before.last.atMs.toFixed(1)} and again at ${delivery.on.gateway}`
    report(qos === 2 ? 'G4 QoS 2 doubled' : 'G4 repeated', atMs, `got ${prefix}${describe(message)} ${where}`)
  }
  return story.deliveries.length - seen.size
}

function mayRepeat({ splits, outages }: Case, message: Message, first: Delivery, again: Delivery): boolean {
  if (touches(splits, message.publishedMs, again.atMs)) return true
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
