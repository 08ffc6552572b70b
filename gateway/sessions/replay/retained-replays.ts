import { matches } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { type Area, overlaps } from '../../places/area.ts'
import type { Insertion, Interludes } from '../delivery/insertion.ts'
import type { Retained } from '../retained.ts'
import type { SubscriptionSpan } from '../subscription.ts'
import type { Subscriptions } from '../subscriptions.ts'

/** A subscription's claim to the retained messages as they stood at a frontier. */
export interface RetainedDebt {
  text: string
  /** They are sent once the backlog up to here has been, so that neither overtakes the other. */
  at: Frontier
  /** After a move: the area that the client has already had them for. */
  except?: Area | undefined
  sent: Record<string, number>
}

/** The retained messages that a session is owed: one debt at most for each subscription. */
export class RetainedDebts implements Interludes {
  private readonly debts = new Map<string, RetainedDebt>()
  /** Those whose messages are still being fetched from other gateways. They hold up nothing. */
  private readonly fetching = new WeakSet<RetainedDebt>()
  /** The topics left of the debt that is being paid, last first. */
  private paying: { debt: RetainedDebt; topics: string[] } | undefined

  constructor(
    private readonly retained: Retained,
    private readonly subscriptions: Subscriptions,
  ) {}

  get at(): Frontier | undefined {
    return this.debts.size === 0 ? undefined : this.first()?.at
  }

  record(): RetainedDebt[] {
    return [...this.debts.values()].map((debt) => ({ ...debt, sent: { ...debt.sent } }))
  }

  restore(debts: readonly RetainedDebt[]): void {
    for (const debt of debts) this.debts.set(debt.text, debt)
  }

  /** Takes on what another version of the session had yet to send. It is paid with the messages that are current then. */
  merge(debts: readonly RetainedDebt[]): void {
    this.restore(debts.filter(({ text }) => this.subscriptions.get(text) && !this.debts.has(text)))
  }

  /** Whether a retained message that another version had in flight has not been replaced or cleared. */
  isCurrent({ topic, origin, seq }: Entry): boolean {
    const current = this.retained.ofAnySite(topic)
    return current?.origin === origin && current.seq === seq
  }

  add(text: string, at: Frontier, except?: Area): void {
    const unpaid = this.cancel(text)
    this.debts.set(text, { text, at, except: unpaid ? undefined : except, sent: {} })
  }

  /** As `add`, but it is not paid until the result is called. */
  addLater(text: string, at: Frontier, except?: Area): () => void {
    this.add(text, at, except)
    const debt = this.debts.get(text) as RetainedDebt
    this.fetching.add(debt)
    return () => this.fetching.delete(debt)
  }

  cancel(text: string): boolean {
    return this.debts.delete(text)
  }

  next(): Insertion | 'ended' {
    const debt = this.first() as RetainedDebt
    const subscription = this.subscriptions.get(debt.text)
    if (subscription) {
      const span = subscription.spans.at(-1) as SubscriptionSpan
      if (this.paying?.debt !== debt) {
        const newestFirst = this.retained.matching(span.filter).sort((a, b) => b.seq - a.seq)
        this.paying = { debt, topics: newestFirst.map((entry) => entry.topic) }
      }
      const { topics } = this.paying
      // A merge cuts a span past what it has delivered.
      const liveAfter = this.subscriptions.moving.has(subscription) ? span.begins : subscription.began
      for (let topic = topics.pop(); topic !== undefined; topic = topics.pop()) {
        const entry = this.retained.ofAnySite(topic)
        if (!entry || !owes(debt, span, entry, liveAfter)) continue
        debt.sent[entry.origin] = entry.seq
        return { entry, subscriptions: [subscription], source: 'retained' }
      }
    }
    this.paying = undefined
    this.cancel(debt.text)
    return 'ended'
  }

  private first(): RetainedDebt | undefined {
    for (const debt of this.debts.values()) if (!this.fetching.has(debt)) return debt
    return undefined
  }
}

function owes(
  { at, except, sent }: RetainedDebt,
  { filter, feed }: SubscriptionSpan,
  entry: Entry,
  liveAfter: Frontier,
): boolean {
  const { origin, seq } = entry
  // One that has come by the log since the subscription began arrives as an ordinary message.
  const ordinary = seq > Math.max(seqAt(at, origin), seqAt(liveAfter, origin)) && seq <= feed.indexed(origin)
  if (ordinary || seq <= seqAt(sent, origin)) return false
  return matches(filter, entry) && !(except && overlaps(except, entry.location))
}
