import { type Case, describe } from './checker-case.ts'
import { type Excuse, gravest, mildest } from './checker-excuses.ts'
import type { Outages } from './checker-outages.ts'
import { bySplit, HANDOVER_MS, hasLeftCopy, LAST_MOMENTS_MS, touches, touching } from './checker-splits.ts'
import { type Connection, type Delivery, type Message, NEVER, type Subscription } from './checker-stories.ts'

/** Why a subscription should not have brought a message. */
interface Objection {
  text: string
  excuse: Excuse | undefined
}

/** Nothing arrives that no subscription could have brought. */
export function checkWanted(subject: Case): void {
  const { story, messages, report, excuse } = subject
  for (const { prefix, topic, payload, qos, atMs } of story.deliveries) {
    const message = messages.get(payload)
    if (message?.topic !== topic || qos > message.qos) {
      report('unwanted', atMs, `got ${payload} on ${topic} at QoS ${qos}, which nobody published`)
      continue
    }
    const matching = story.subscriptions.filter(
      (each) => each.prefix === prefix && each.askedMs <= atMs && each.matches(topic, payload),
    )
    const objections = matching.map((each) => objectionsTo(subject, each, message, atMs))
    if (objections.some((each) => each.length === 0)) continue
    const excusable = objections.map((all) => all.map((each) => each.excuse)).filter((all) => all.every(Boolean))
    const name = mildest(excusable.map(gravest))
    const why = objections.map((all, index) => `${matching[index]?.filter} ${all.find((each) => !each.excuse)?.text}`)
    if (name) excuse(name)
    else report('unwanted', atMs, `got ${describe(message)}: ${why.join('; ') || 'no subscription matches'}`)
  }
}

function objectionsTo(subject: Case, subscription: Subscription, message: Message, atMs: number): Objection[] {
  const { askedMs, ended, wiped } = subscription
  const objections: Objection[] = []
  if (wiped && wiped.acceptedMs <= atMs) {
    objections.push({ text: 'was ended by a clean start', excuse: whyNotWiped(subject, wiped, atMs) })
  }
  if (ended?.by === 'unsubscribe' && ended.atMs < atMs) {
    objections.push({ text: 'was unsubscribed', excuse: whyNotEnded(subject, ended, message, atMs) })
  }
  if (hasEnteredBy(subject, message, askedMs)) {
    objections.push({ text: 'began later', excuse: whyBegunEarly(subject, subscription, message) })
  }
  return objections
}

/** A try that a failing disk has held back may enter long after another was acknowledged. */
function hasEnteredBy({ outages }: Case, { sentOn, publishedMs, acknowledgedMs }: Message, atMs: number): boolean {
  const heldBack = ({ gateway }: Connection): boolean =>
    touching(outages.fullDisks(gateway), publishedMs, acknowledgedMs).some(({ untilMs }) => untilMs > atMs)
  return acknowledgedMs < atMs && (sentOn.length === 1 || !sentOn.some(heldBack))
}

/** A clean start spares a version with a connection that it could not know of, or that could not know of it. */
function whyNotWiped({ story, outages }: Case, clean: Connection, atMs: number): Excuse | undefined {
  const spared = story.connections.some((other) => {
    if (other === clean || other.askedMs > atMs) return false
    const firstMs = Math.min(other.askedMs, clean.askedMs)
    const lastMs = Math.max(other.askedMs, clean.askedMs)
    const apart = touching(outages.apart(other.gateway, clean.gateway), lastMs, lastMs + HANDOVER_MS)
    // Another site hears of a connection only when it asks.
    const isUnheard =
      outages.atTwoSites(other.gateway, clean.gateway) && outages.isCutOffFromCluster(clean.gateway, clean.askedMs)
    return isUnheard || apart.some(({ fromMs }) => fromMs <= firstMs + HANDOVER_MS)
  })
  if (spared) return 'unwanted: ending out of reach'
  return outages.diedAlone(clean.gateway, clean.acceptedMs) ? 'unsaved: died with no member in reach' : undefined
}

function whyNotEnded(
  subject: Case,
  ended: NonNullable<Subscription['ended']>,
  { publishedMs }: Message,
  atMs: number,
): Excuse | undefined {
  const { splits, outages } = subject
  if (publishedMs <= ended.atMs) return 'unwanted: waiting at the UNSUBSCRIBE'
  const unaware = touching(splits, ended.atMs, atMs).filter(
    (split) => split.apartMs <= ended.atMs + LAST_MOMENTS_MS || hasLeftCopy(subject, ended.on, split),
  )
  const unsaved = outages.diedAlone(ended.on.gateway, ended.atMs) ? 'unsaved: died with no member in reach' : undefined
  return bySplit(unaware, 'unwanted: ending out of reach') ?? unsaved
}

function whyBegunEarly({ outages }: Case, subscription: Subscription, message: Message): Excuse | undefined {
  if (isUnreached(outages, subscription, message)) return 'unwanted: origin out of reach at the SUBSCRIBE'
  const wayMs = Math.max(...message.sentOn.map(({ gateway }) => outages.transitMs(gateway, subscription.grantedAt)))
  return subscription.askedMs <= message.acknowledgedMs + wayMs ? 'unwanted: in transit' : undefined
}

/** For an origin out of reach, a subscription begins at the last entry known. */
export function isUnreached(outages: Outages, { grantedAt, askedMs }: Subscription, { sentOn }: Message): boolean {
  return sentOn.some(({ gateway }) => touches(outages.apart(gateway, grantedAt), askedMs, askedMs + HANDOVER_MS))
}

/** Whether a subscription made since `sinceMs`, in a session that is new since then, may have begun before the message. */
export function reachesBack(
  { story, outages, splits }: Case,
  message: Message,
  { prefix, atMs }: Delivery,
  sinceMs: number,
): boolean {
  // One that was begun because the old one was out of reach knows as little, until the two have been merged.
  const isNew = ({ cleanStart, present, acceptedMs }: Connection): boolean =>
    cleanStart || (!present && acceptedMs < atMs && touches(touching(splits, acceptedMs, acceptedMs), atMs, atMs))
  const fresh = story.connections.find((each) => each.askedMs >= sinceMs && isNew(each))
  return story.subscriptions.some(
    (each) =>
      each.askedMs > (fresh?.askedMs ?? NEVER) &&
      each.askedMs < atMs &&
      each.prefix === prefix &&
      each.matches(message.topic, message.payload) &&
      isUnreached(outages, each, message),
  )
}
