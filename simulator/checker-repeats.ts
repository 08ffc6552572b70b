import { type Case, describe } from './checker-case.ts'
import { reachesBack } from './checker-deliveries.ts'
import { type Excuse, gravest, mildest } from './checker-excuses.ts'
import { bySplit, hasLeftCopy, LAST_MOMENTS_MS, type Split, splitsOf, touches, touching } from './checker-splits.ts'
import type { Connection, Delivery, Message } from './checker-stories.ts'

/**
 * G4. A repeat needs an excuse against every earlier copy, which bounds their number: one for each crash, and one for
 * each side of a partition. Returns how many deliveries were repeats, excused or not.
 */
export function checkRepeats(subject: Case): number {
  const { story, messages, report, excuse } = subject
  const seen = new Map<string, Delivery[]>()
  const revivals = new Map<string, number>()
  for (const again of story.deliveries) {
    const { prefix, payload, qos, atMs } = again
    const message = messages.get(payload)
    const copies = seen.get(prefix + payload) ?? []
    seen.set(prefix + payload, [...copies, again])
    if (!message || copies.length === 0) continue
    const excuses = copies.map(
      (first) =>
        whyForgotten(subject, first, again) ??
        (reachesBack(subject, message, again, first.atMs) ? 'repeat: new session, origin out of reach' : undefined),
    )
    const unexcused = copies.filter((_, index) => !excuses[index])
    const last = unexcused.at(-1)
    let name = last ? whyEnteredAgain(subject, message, unexcused.length) : gravest(excuses)
    const revived = revivals.get(prefix + payload) ?? 0
    if (last && !name && revived < message.sentOn.length) {
      revivals.set(prefix + payload, revived + 1)
      name = revivedByMerge(subject, message, last, again)
    }
    if (name) excuse(name)
    if (name || !last) continue
    const where = `at ${last.on.gateway} at ${last.atMs.toFixed(1)} and again at ${again.on.gateway}`
    report(qos === 2 ? 'G4 QoS 2 doubled' : 'G4 repeated', atMs, `got ${prefix}${describe(message)} ${where}`)
  }
  return story.deliveries.length - seen.size
}

/** Why the version of the session that sent `again` may not have known that the client had had `first`. */
export function whyForgotten(subject: Case, first: Delivery, again: Delivery): Excuse | undefined {
  if (first.on === again.on) return undefined
  if (first.qos === 1 && first.acknowledgedMs > again.atMs) return 'repeat: not acknowledged'
  return mildest([forgottenInCrash(subject, first, again), unknownAcrossSplit(subject, first, again)])
}

/** QoS 2 is on disk before it is sent, which helps only if the disk survives. QoS 0 is never sent from the disk. */
function forgottenInCrash({ outages }: Case, first: Delivery, again: Delivery): Excuse | undefined {
  const { on, qos, atMs, acknowledgedMs } = first
  const crash = outages.crashes(on.gateway).find(({ fromMs }) => fromMs >= atMs && fromMs <= again.atMs)
  const lastMs = Math.min(acknowledgedMs + LAST_MOMENTS_MS, again.atMs)
  if (qos === 2 && outages.wasDestroyed(on.gateway, on.askedMs, lastMs)) return 'repeat: last two seconds'
  if (!crash || qos !== 1) return undefined
  if (crash.fromMs <= acknowledgedMs + LAST_MOMENTS_MS) return 'repeat: last two seconds'
  return outages.diedAlone(on.gateway, acknowledgedMs, LAST_MOMENTS_MS)
    ? 'unsaved: died with no member in reach'
    : undefined
}

function unknownAcrossSplit(subject: Case, first: Delivery, again: Delivery): Excuse | undefined {
  const { splits } = subject
  // What one version has in flight, another sends under a packet id of its own.
  const open = first.qos === 2 && first.acknowledgedMs > again.atMs ? touching(splits, first.atMs, again.atMs) : []
  if (open.length > 0) return bySplit(open, 'repeat: both sides of a partition')
  const doneMs = first.qos === 0 ? first.atMs : first.acknowledgedMs
  // Only a gateway that has had the session since can have been left with the knowledge.
  const between = splits.filter(({ left, fromMs }) => left.askedMs >= first.on.askedMs && fromMs <= again.on.askedMs)
  const doneOn = subject.story.connections.findLast(({ acceptedMs }) => acceptedMs <= Math.min(doneMs, again.atMs))
  const wasElsewhere = [first.on, doneOn].some((on) => on && on.gateway !== again.on.gateway)
  const unaware = between.filter((split) => wasElsewhere || cameFromOtherSide(subject, first, again, split))
  const recent = unaware.filter(({ apartMs }) => apartMs <= doneMs + LAST_MOMENTS_MS)
  const wasApart = recent.some(({ apartMs }) => apartMs <= first.atMs)
  const name = bySplit(recent, wasApart ? 'repeat: both sides of a partition' : 'repeat: last two seconds')
  // A copy that was left while the message was in flight does not know that it was acknowledged later.
  const outdated = unaware.filter((split) => [first.on, doneOn].some((on) => on && hasLeftCopy(subject, on, split)))
  return name ?? bySplit(outdated, 'repeat: old copy across an uplink')
}

/** A gateway repeats itself only with the other side's one copy, which has come to it in a handover or a merge. */
function cameFromOtherSide({ story, splits }: Case, first: Delivery, again: Delivery, split: Split): boolean {
  const isSpent = story.deliveries.some(
    ({ prefix, payload, atMs, acknowledgedMs }) =>
      prefix === first.prefix && payload === first.payload && atMs > first.atMs && acknowledgedMs < again.atMs,
  )
  const previous = story.connections[story.connections.indexOf(again.on) - 1]
  const handedOver =
    previous?.gateway !== again.on.gateway &&
    !splits.some(({ fromMs, left }) => fromMs === again.on.askedMs && left === previous)
  return !isSpent && (handedOver || again.atMs >= split.mendedMs)
}

/** A version that did not know of an UNSUBSCRIBE or a clean start is merged with one that has forgotten what they ended. */
function revivedByMerge(
  { story, splits }: Case,
  message: Message,
  first: Delivery,
  again: Delivery,
): Excuse | undefined {
  const ended = story.subscriptions.some(
    (each) =>
      each.prefix === first.prefix &&
      each.askedMs < first.atMs &&
      each.givenUpMs < again.atMs &&
      each.matches(message.topic, message.payload),
  )
  const earlier = splits.filter(({ fromMs, untilMs }) => fromMs < again.atMs && untilMs > first.atMs)
  return ended ? bySplit(earlier, 'repeat: ending out of reach') : undefined
}

/** Why its publisher may have put a message in the logs more than `times` times. */
function whyEnteredAgain({ outages }: Case, message: Message, times: number): Excuse | undefined {
  const { qos, sentOn, publisher, publishedMs } = message
  if (sentOn.length <= times) return undefined
  if (qos === 1) return 'repeat: sent again by its publisher'
  const lastMs = (sentOn.at(-1) as Connection).acceptedMs
  // What was being written when a disk hung is passed on without it, and a power cut then forgets its packet id.
  // So does a gateway that is destroyed.
  const forgetful = sentOn.filter(({ gateway, acceptedMs }) => {
    const sentMs = Math.max(acceptedMs, publishedMs)
    const crash = outages.crashes(gateway).find(({ fromMs }) => fromMs >= sentMs && fromMs <= lastMs)
    const isDestroyed = outages.wasDestroyed(gateway, sentMs, Math.min(lastMs, sentMs + LAST_MOMENTS_MS))
    return isDestroyed || (crash && touches(outages.hungDisks(gateway), crash.fromMs, crash.fromMs))
  })
  if (forgetful.length >= times) return 'repeat: last two seconds'
  const splits = touching(splitsOf(publisher, outages), publishedMs, lastMs)
  return forgetful.length + splits.length >= times ? bySplit(splits, 'repeat: publisher on both sides') : undefined
}
