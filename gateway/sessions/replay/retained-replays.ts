import { LazyMap } from '../../base/lazy-collections.ts'
import { matchesRetained } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { type Area, overlaps } from '../../places/area.ts'
import type { Insertion, Insertions } from '../delivery/insertion.ts'
import type { Retained } from '../retained.ts'
import type { SubscriptionSpan } from '../subscription.ts'
import type { Subscriptions } from '../subscriptions.ts'

/** A subscription's claim to the retained messages as they stood at a frontier. */
export interface RetainedReplay {
  text: string
  /** They are sent once the backlog up to here has been, so that neither overtakes the other. */
  at: Frontier
  /** After a move: the area that the client has already had them for. */
  except?: Area | undefined
  sent: Record<string, number>
}

/** The retained messages that a session is owed: one replay at most for each subscription. */
export class RetainedReplays implements Insertions {
  private readonly pending = new LazyMap<string, RetainedReplay>()
  /** Those whose messages are still being fetched from other gateways. They hold up nothing. */
  private readonly fetching = new WeakSet<RetainedReplay>()
  /** The topics left of the replay that is being sent, last first. */
  private sending: { replay: RetainedReplay; topics: string[] } | undefined

  constructor(
    private readonly retained: Retained,
    private readonly subscriptions: Subscriptions,
  ) {}

  get at(): Frontier | undefined {
    return this.pending.size === 0 ? undefined : this.first()?.at
  }

  record(): RetainedReplay[] {
    return [...this.pending.values()].map((replay) => ({ ...replay, sent: { ...replay.sent } }))
  }

  restore(debts: readonly RetainedReplay[]): void {
    for (const replay of debts) this.pending.set(replay.text, replay)
  }

  /** Takes on what another version of the session had yet to send. The messages are those current at the sending. */
  merge(debts: readonly RetainedReplay[]): void {
    this.restore(debts.filter(({ text }) => this.subscriptions.get(text) && !this.pending.has(text)))
  }

  /** Whether a retained message that another version had in flight has not been replaced or cleared. */
  isCurrent({ topic, origin, seq }: Entry): boolean {
    const current = this.retained.ofAnySite(topic)
    return current?.origin === origin && current.seq === seq
  }

  add(text: string, at: Frontier, except?: Area): void {
    const unsent = this.cancel(text)
    this.pending.set(text, { text, at, except: unsent ? undefined : except, sent: {} })
  }

  /** As `add`, but nothing is sent until the result is called. */
  addLater(text: string, at: Frontier, except?: Area): () => void {
    this.add(text, at, except)
    const replay = this.pending.get(text) as RetainedReplay
    this.fetching.add(replay)
    return () => this.fetching.delete(replay)
  }

  cancel(text: string): boolean {
    return this.pending.delete(text)
  }

  next(): Insertion | 'ended' {
    const replay = this.first() as RetainedReplay
    const subscription = this.subscriptions.get(replay.text)
    if (subscription) {
      const span = subscription.spans.at(-1) as SubscriptionSpan
      if (this.sending?.replay !== replay) {
        const newestFirst = this.retained.matching(span.filter).sort((a, b) => b.seq - a.seq)
        this.sending = { replay, topics: newestFirst.map((entry) => entry.topic) }
      }
      const { topics } = this.sending
      // A merge cuts a span past what it has delivered.
      const liveAfter = this.subscriptions.moving.has(subscription) ? span.begins : subscription.began
      for (let topic = topics.pop(); topic !== undefined; topic = topics.pop()) {
        const entry = this.retained.ofAnySite(topic)
        if (!entry || !owes(replay, span, entry, liveAfter)) continue
        replay.sent[entry.origin] = entry.seq
        return { entry, subscriptions: [subscription], source: 'retained' }
      }
    }
    this.sending = undefined
    this.cancel(replay.text)
    return 'ended'
  }

  private first(): RetainedReplay | undefined {
    for (const replay of this.pending.values()) if (!this.fetching.has(replay)) return replay
    return undefined
  }
}

function owes(
  { at, except, sent }: RetainedReplay,
  { filter, feed }: SubscriptionSpan,
  entry: Entry,
  liveAfter: Frontier,
): boolean {
  const { origin, seq } = entry
  // One that has come by the log since the subscription began arrives as an ordinary message.
  const ordinary = seq > Math.max(seqAt(at, origin), seqAt(liveAfter, origin)) && seq <= feed.indexed(origin)
  if (ordinary || seq <= seqAt(sent, origin)) return false
  return matchesRetained(filter, entry) && !(except && overlaps(except, entry.location))
}
