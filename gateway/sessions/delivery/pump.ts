import type { Clock } from '../../base/clock.ts'
import type { Entry } from '../../log/entry.ts'
import type { Log } from '../../log/log.ts'
import type { Qos } from '../../log/publication.ts'
import { AlreadyDelivered } from '../handover/already-delivered.ts'
import type { Retained } from '../retained.ts'
import type { Session } from '../session.ts'
import type { ShareGroup } from '../share-groups.ts'
import type { Subscription, SubscriptionSpan } from '../subscription.ts'
import { newDelivery } from './delivery.ts'
import { firstDue, type Insertion, type Insertions } from './insertion.ts'
import type { Notices } from './notices.ts'
import type { StateMessages } from './state-messages.ts'

const ENTRIES_PER_TURN = 8192
const RETAINED_EXAMINED_PER_TURN = 8192

/** What a session has to send besides its feed and its transfer backlog. */
interface PumpSources {
  states: StateMessages
  notices: Notices
  insertions: readonly Insertions[]
  groups: ReadonlyMap<string, ShareGroup>
  retained: Pick<Retained, 'examined'>
  log: Pick<Log, 'isErased'>
}

/** Fills a session's outbox while there is room: alerts and notices first, then transfer backlog, then the feed with its insertions. */
export class Pump {
  private due = false
  private budget = 0
  private lastTopic = ''
  private readonly served: AlreadyDelivered

  constructor(
    private readonly session: Session,
    private readonly sources: PumpSources,
    private readonly clock: Clock,
  ) {
    this.served = new AlreadyDelivered(session.subscriptions)
  }

  wake(): void {
    if (this.due || !this.session.connection) return
    this.due = true
    this.clock.soon(this.run)
  }

  private readonly run = (): void => {
    const { session } = this
    const { outbox, feed, subscriptions } = session
    this.due = false
    this.sources.states.flush()
    this.budget = ENTRIES_PER_TURN
    const { retained } = this.sources
    const examinedLimit = retained.examined + RETAINED_EXAMINED_PER_TURN
    while (this.budget > 0 && outbox.flush() && this.produce())
      this.budget = retained.examined < examinedLimit ? this.budget - 1 : 0
    // What went at QoS 0 is not worth a write: at worst a restart finds it gone or sends it again.
    if (feed.releaseTaken() && outbox.busy) session.drifted()
    subscriptions.tidy()
    if (this.budget <= 0) this.wake()
    for (const group of this.sources.groups.values()) group.wake()
  }

  /** A flood is mostly of one topic. What was decided for its last entry holds for the next, and is most of their cost. */
  private sendAlike(last: Entry, { filter, options }: Subscription): void {
    const { session } = this
    const { feed, outbox } = session
    const lane = feed.laneDecidedByTopic(last)
    const isPlain = !filter.share && !filter.holdMs && !options.noLocal && !options.identifier
    if (!lane || !isPlain || last.extras || !session.mayRead(last)) return
    const { notices } = this.sources
    for (; this.budget > 1 && outbox.isFlowing && !notices.isDue; this.budget--) {
      const entry = feed.peek()
      if (entry?.topic !== last.topic || entry.origin !== lane.origin || entry.extras || entry.retain) return
      if (this.sources.log.isErased(entry)) return
      lane.sent = entry.seq
      const delivery = newDelivery(entry, filter.prefix, undefined)
      delivery.qos = Math.min(entry.qos, options.qos) as Qos
      outbox.add(delivery, entry)
    }
  }

  /** Two versions that were apart can each be owed an entry, for subscriptions that are sent it alike. */
  private firstTime({ entry, subscriptions }: Insertion): Subscription[] {
    const { restored } = this.session.outbox
    const { origin, seq } = entry
    const due = subscriptions.filter(
      ({ filter: { share, prefix } }) => share || !restored.has({ origin, seq, prefix }, entry),
    )
    for (const { filter } of due) if (!filter.share) restored.add({ origin, seq, prefix: filter.prefix }, entry)
    return due
  }

  /** Moves one message to the outbox. Returns false if none is ready. */
  private produce(): boolean {
    const { session, sources } = this
    const { feed, transferBacklog } = session
    const notice = sources.notices.next()
    if (notice) {
      session.deliver(notice.entry, notice.subscriptions, 'notice')
      session.drifted()
      return true
    }
    const owed = transferBacklog.next()
    if (owed === 'waiting') return false
    if (owed) {
      session.deliver(owed.entry, this.firstTime(owed), owed.source)
      session.drifted()
      return true
    }
    const due = firstDue(sources.insertions)
    const at = due?.at
    const entry = feed.peek(at)
    if (entry) {
      feed.take(entry)
      const spans = feed.matching(entry) as SubscriptionSpan[]
      const wanting = transferBacklog.withoutRepeats(entry, this.served.without(entry, spans.map(subscriptionOf)))
      session.deliver(entry, wanting, 'log')
      if (!at && wanting.length === 1 && entry.topic === this.lastTopic)
        this.sendAlike(entry, wanting[0] as Subscription)
      this.lastTopic = entry.topic
      return true
    }
    if (!at || feed.holdsThrough(at)) return false
    const next = due.next()
    if (next === 'waiting') return false
    if (next !== 'ended') session.deliver(next.entry, next.subscriptions, next.source)
    // Coordinates are told at QoS 0 all the time, and are worth no write.
    if (next === 'ended' || next.entry.qos > 0) session.drifted()
    return true
  }
}

function subscriptionOf(span: SubscriptionSpan): Subscription {
  return span.subscription
}
