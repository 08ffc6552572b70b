import { matches } from '../filters/filter.ts'
import type { Entry } from '../log/entry.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import { type Area, overlaps } from '../places/area.ts'
import type { Retained } from './retained.ts'
import type { Subscription, SubscriptionSpan } from './subscription.ts'
import type { Subscriptions } from './subscriptions.ts'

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
export class RetainedDebts {
  private readonly debts = new Map<string, RetainedDebt>()
  /** The topics left of the first debt, last first. */
  private topics: string[] | undefined

  constructor(
    private readonly retained: Retained,
    private readonly subscriptions: Subscriptions,
  ) {}

  get first(): RetainedDebt | undefined {
    return this.debts.size === 0 ? undefined : this.debts.values().next().value
  }

  record(): RetainedDebt[] {
    return [...this.debts.values()].map((debt) => ({ ...debt, sent: { ...debt.sent } }))
  }

  restore(debts: readonly RetainedDebt[]): void {
    for (const debt of debts) this.debts.set(debt.text, debt)
  }

  add(text: string, at: Frontier, except?: Area): void {
    const unpaid = this.cancel(text)
    this.debts.set(text, { text, at, except: unpaid ? undefined : except, sent: {} })
  }

  cancel(text: string): boolean {
    if (this.first?.text === text) this.topics = undefined
    return this.debts.delete(text)
  }

  /** The next message of the first debt. When there is none, that debt is paid. */
  next(debt: RetainedDebt): { entry: Entry; subscription: Subscription } | undefined {
    const subscription = this.subscriptions.get(debt.text)
    if (subscription) {
      const span = subscription.spans.at(-1) as SubscriptionSpan
      this.topics ??= this.retained
        .matching(span.filter)
        .sort((a, b) => b.seq - a.seq)
        .map((entry) => entry.topic)
      for (let topic = this.topics.pop(); topic !== undefined; topic = this.topics.pop()) {
        const entry = this.retained.get(topic)
        if (!entry || !owes(debt, span, entry)) continue
        debt.sent[entry.origin] = entry.seq
        return { entry, subscription }
      }
    }
    this.cancel(debt.text)
    return undefined
  }
}

function owes({ at, except, sent }: RetainedDebt, { filter, begins, feed }: SubscriptionSpan, entry: Entry): boolean {
  const { origin, seq } = entry
  // One that has come by the log since the subscription began arrives as an ordinary message.
  const ordinary = seq > Math.max(seqAt(at, origin), seqAt(begins, origin)) && seq <= feed.indexed(origin)
  if (ordinary || seq <= seqAt(sent, origin)) return false
  return matches(filter, entry) && !(except && overlaps(except, entry.location))
}
