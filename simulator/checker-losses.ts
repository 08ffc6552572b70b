import { type Case, describe } from './checker-case.ts'
import { checkNotices, GapAccount, mayDrop } from './checker-gaps.ts'
import { bySplit, splitsHiding, touches } from './checker-splits.ts'
import { type Message, NEVER, type Subscription } from './checker-stories.ts'

/** G1, G2, G5 and G6: what is owed arrives, and soon, or the client is told. Returns how many never arrived. */
export function checkLosses(subject: Case): number {
  const { story, messages, excuse } = subject
  const arrivals = new Map(story.deliveries.toReversed().map(({ prefix, payload, atMs }) => [prefix + payload, atMs]))
  const account = new GapAccount(subject)
  let lost = 0
  for (const message of messages.values()) {
    const unserved: Subscription[] = []
    for (const subscription of story.subscriptions) {
      if (!isOwed(message, subscription)) continue
      const arrivedMs = arrivals.get(subscription.prefix + message.payload) ?? NEVER
      if (arrivedMs === NEVER && subscription.givenUpMs === NEVER) unserved.push(subscription)
      else if (!isForfeit(subject, subscription)) checkWait(subject, message, subscription, arrivedMs)
    }
    if (unserved.length === 0) continue
    lost += new Set(unserved.map(({ prefix }) => prefix)).size
    const owed = unserved.find((each) => !isForfeit(subject, each))
    const name = owed ? account.whyLost(message) : 'unsaved: died with no member in reach'
    if (name) excuse(name)
    else if (owed) reportLoss(subject, message, owed)
  }
  checkNotices(subject)
  return lost
}

function isForfeit({ outages }: Case, { grantedAt, grantedMs }: Subscription): boolean {
  return outages.diedAlone(grantedAt, grantedMs)
}

function isOwed({ topic, payload, publishedMs, acknowledgedMs }: Message, subscription: Subscription): boolean {
  const { qos, grantedMs } = subscription
  return qos > 0 && acknowledgedMs !== NEVER && publishedMs > grantedMs && subscription.matches(topic, payload)
}

function reportLoss(subject: Case, message: Message, { filter }: Subscription): void {
  const { outages, report } = subject
  const { publishedMs, acknowledgedMs, sentOn, delivered } = message
  const detail = `never got ${describe(message)} for ${filter}`
  const crashed = sentOn.some(({ gateway }) => outages.crashes(gateway).some(({ fromMs }) => fromMs > publishedMs))
  if (mayDrop(subject)) report('G6 silent loss', publishedMs, detail)
  else report(crashed && !delivered ? 'G1 lost' : 'G2 lost', acknowledgedMs, detail)
}

function checkWait(subject: Case, message: Message, subscription: Subscription, arrivedMs: number): void {
  const { story, outages, report, excuse } = subject
  const { patienceMs } = subject.timing
  if (arrivedMs < message.acknowledgedMs + patienceMs) return
  if (mayDrop(subject) && arrivedMs === NEVER) return
  for (const connection of story.connections) {
    const { gateway, acceptedMs, closedMs } = connection
    const lastMs = Math.min(closedMs, arrivedMs, subscription.givenUpMs)
    const broken = message.sentOn.flatMap((sent) => outages.holdingUp(sent.gateway, message.acknowledgedMs, gateway))
    const firstMs = Math.max(acceptedMs, message.acknowledgedMs)
    const starts = [firstMs, ...broken.map(({ untilMs }) => untilMs).filter((untilMs) => untilMs > firstMs)]
    const calmMs = starts.find(
      (fromMs) => fromMs + patienceMs < lastMs && !touches(broken, fromMs + 1, fromMs + patienceMs),
    )
    if (calmMs === undefined) continue
    const name = bySplit(splitsHiding(subject, subscription, connection), 'wait: subscription out of reach')
    if (name) {
      excuse(name)
      continue
    }
    const wait = `was connected to ${gateway} from ${calmMs.toFixed(1)} and did not get`
    report('G5 held up', calmMs + patienceMs, `${wait} ${describe(message)} for ${subscription.filter}`)
    return
  }
}
