import { type Case, describe } from './checker-case.ts'
import { isUnreached } from './checker-deliveries.ts'
import { type Excuse, gravest } from './checker-excuses.ts'
import { bySplit, splitsHiding, touches, touching } from './checker-splits.ts'
import type { Connection, Delivery, Message } from './checker-stories.ts'

interface Arrival {
  message: Message
  delivery: Delivery
}

/**
 * G3, for first deliveries. A message that was sent to two gateways has no one place in either's order.
 * Returns how many of the others were overtaken, excused or not.
 */
export function checkOrder(subject: Case): number {
  const { story, messages, report, excuse } = subject
  const streams = new Map<string, Arrival[]>()
  let overtaken = 0
  for (const delivery of story.deliveries) {
    const { prefix, payload, atMs } = delivery
    const message = messages.get(payload)
    if (!message?.sentOn.every(({ gateway }) => gateway === originOf(message))) continue
    const key = `${originOf(message)} ${prefix}`
    const earlier = streams.get(key) ?? []
    if (earlier.some((each) => each.message === message)) continue
    const overtakers = earlier.filter((each) => enteredBefore(message, each.message))
    const late = { message, delivery }
    earlier.push(late)
    streams.set(key, earlier)
    if (overtakers.length === 0) continue
    overtaken++
    const excuses = overtakers.map((each) => whyOvertaken(subject, late, each))
    const unexcused = overtakers.find((_, index) => !excuses[index])
    if (unexcused)
      report('G3 out of order', atMs, `got ${prefix}${describe(message)} after ${describe(unexcused.message)}`)
    else excuse(gravest(excuses) as Excuse)
  }
  return overtaken
}

function originOf({ sentOn }: Message): string {
  return (sentOn[0] as Connection).gateway
}

/** One that was sent again may have entered at any of its tries. */
function enteredBefore(a: Message, b: Message): boolean {
  return a.sentOn.length === 1 && a.sentOn[0] === b.sentOn[0] ? a.order < b.order : a.acknowledgedMs < b.publishedMs
}

/** Every version of a session keeps the order, so a split excuses only what one of them had no subscription for. */
function whyOvertaken(subject: Case, { message, delivery }: Arrival, overtaker: Arrival): Excuse | undefined {
  const { story, splits, outages } = subject
  const { topic, payload, qos, publishedMs, acknowledgedMs } = message
  // What a failing disk has refused has not entered yet, and QoS 0 flows on past it.
  const refused = qos > 0 && touches(outages.fullDisks(originOf(message)), publishedMs, acknowledgedMs)
  if (refused && overtaker.message.qos === 0 && overtaker.message.publishedMs <= acknowledgedMs) {
    return 'disorder: QoS 0 passed a failing disk'
  }
  const { on, atMs } = overtaker.delivery
  const matching = story.subscriptions.filter(
    (each) => each.prefix === delivery.prefix && each.askedMs < delivery.atMs && each.matches(topic, payload),
  )
  const owing = matching.filter(({ grantedMs, givenUpMs }) => grantedMs < publishedMs && givenUpMs > atMs)
  if (owing.some((each) => splitsHiding(subject, each, on).length === 0)) return undefined
  if (matching.some((each) => each.grantedMs > publishedMs && isUnreached(outages, each, message))) {
    return 'disorder: origin out of reach at the SUBSCRIBE'
  }
  return bySplit(touching(splits, publishedMs, delivery.atMs), 'disorder: subscription out of reach')
}
