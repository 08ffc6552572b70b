import type { Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Gap } from '../../feeds/gap.ts'
import { type Entry, remainingLifeMs } from '../../log/entry.ts'
import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import { type Area, overlaps, sameArea } from '../../places/area.ts'
import { withoutAclPrefix } from '../delivery/conversation.ts'
import type { Insertion, Insertions } from '../delivery/insertion.ts'
import type { Notice } from '../delivery/notices.ts'
import type { Subscription, SubscriptionSpan } from '../subscription.ts'
import { fixedFilter, type Subscriptions } from '../subscriptions.ts'
import { type PastQuestion, PastReading } from './past-reading.ts'
import type { PastSource } from './past-source.ts'

/** Beyond these, the oldest is given up. */
const MAX_REPLAYS_FOR_MOVES = 64
const MAX_VISITS = 16
/** A CONNECT waits less than this for its session. */
const HANDOVER_MS = 1000

/** A subscription's claim to what it matched before it began, or before it moved into an area. */
interface PastReplay {
  text: string
  area?: Area | undefined
  /** Its place among the feed's entries. */
  at: Frontier
  /** Where live delivery takes over. */
  through: Frontier
  after?: Record<string, number> | undefined
  /** Monotonic time. The wait since then widens an age. */
  owedMs: number
  /** The client left before its SUBACK, perhaps before slow gateways had said where the past ends. */
  unconfirmed?: boolean | undefined
}

interface PastReplayRecord extends Omit<PastReplay, 'owedMs'> {
  /** By the wall clock as it stood at the recording, which alone can tell how long the record has lain since. */
  owedSince: number
  /** Up to the recording. An older release did not save it. */
  waitedMs?: number | undefined
}

/** An area whose messages a subscription has had, up to `through` once it has left. */
export interface AreaVisit {
  text: string
  area: Area
  through?: Frontier | undefined
}

export interface PastRecord {
  debts: PastReplayRecord[]
  stays: AreaVisit[]
}

interface PastOwner {
  readonly id: string
  readonly retired: boolean
  checkpoint(): void
  mayRead(entry: Entry): boolean
  wake(): void
  notify(notice: Notice): void
  gap(gap: Gap): void
}

/** The past that a session is owed. It stays in the origins' logs until the client is there to take it. */
export class PastReplays implements Insertions {
  private pending: PastReplay[] = []
  private stays: AreaVisit[] = []
  /** Those whose end the other gateways have yet to give. */
  private readonly unsettled = new WeakSet<PastReplay>()
  private sending: { replay: PastReplay; question: PastQuestion; reading: PastReading } | undefined

  constructor(
    private readonly owner: PastOwner,
    private readonly subscriptions: Subscriptions,
    private readonly context: { clock: Clock; past: PastSource; feeds: Feeds },
  ) {}

  get at(): Frontier | undefined {
    return this.pending[0]?.at
  }

  record(): PastRecord {
    const { clock } = this.context
    const debts = this.pending.map(({ owedMs, ...replay }) => {
      const waitedMs = clock.monotonicMs() - owedMs
      return { ...replay, owedSince: clock.wallMs() - waitedMs, waitedMs }
    })
    return structuredClone({ debts, stays: this.stays })
  }

  restore({ debts, stays }: PastRecord, isHandover = false): void {
    const { clock } = this.context
    for (const { owedSince, waitedMs = 0, unconfirmed, ...rest } of debts) {
      const lainMs = clock.wallMs() - owedSince - waitedMs
      // A record from the future, or a handover that seems to have taken long, shows only that a wall clock is wrong.
      const isCredible = lainMs > 0 && (!isHandover || lainMs <= HANDOVER_MS)
      const replay = { ...rest, owedMs: clock.monotonicMs() - waitedMs - (isCredible ? lainMs : 0) }
      this.pending.push(replay)
      if (unconfirmed && isHandover) this.askAgain(replay)
    }
    this.stays.push(...stays)
  }

  /** Owes the past of the subscription's newest span. Call the result once that span's beginning is final. */
  add({ filter, spans }: Subscription): () => void {
    const span = spans.at(-1) as SubscriptionSpan
    const { text } = filter
    const owedMs = this.context.clock.monotonicMs()
    const replay = { text, area: span.filter.area, at: span.begins, through: span.begins, owedMs }
    const waiting = this.pending.filter((each) => each.text === text)
    if (waiting.length >= MAX_REPLAYS_FOR_MOVES) {
      this.pending = this.pending.filter((each) => each !== waiting[1])
      this.owner.gap({ cause: 'moves', count: 0 })
    }
    this.pending.push(replay)
    this.unsettled.add(replay)
    return () => this.endAtBeginning(replay, span)
  }

  cancel(text: string): void {
    this.pending = this.pending.filter((replay) => replay.text !== text)
    this.stays = this.stays.filter((visit) => visit.text !== text)
  }

  next(): Insertion | 'waiting' | 'ended' {
    const replay = this.pending[0] as PastReplay
    if (this.unsettled.has(replay)) return 'waiting'
    const subscription = this.subscriptions.get(replay.text)
    if (!subscription) return this.settle(replay)
    if (this.sending?.replay !== replay) this.sending = this.begin(replay, subscription)
    const { question, reading } = this.sending
    for (;;) {
      const entry = reading.next()
      replay.after = question.after
      if (entry === 'waiting') return entry
      if (entry === 'ended') return this.settle(replay)
      if (!this.hasHad(replay, entry)) return { entry, subscriptions: [subscription], source: 'past' }
    }
  }

  /** Takes what has been fetched already, for a handover: the next gateway may be unable to reach its origins. */
  *takeInHand(): Iterable<Insertion> {
    const { sending } = this
    const subscription = sending && sending.replay === this.pending[0] && this.subscriptions.get(sending.replay.text)
    if (!subscription || subscription.options.qos === 0) return
    const { replay, reading } = sending
    for (let entry = reading.inHand; entry !== 'ended'; entry = reading.inHand) {
      // A handover carries neither QoS 0 nor the age of an entry, so the rest is read again.
      if (!entry?.qos || Number.isFinite(remainingLifeMs(entry, this.context.clock.monotonicMs()))) return
      reading.next()
      if (!this.hasHad(replay, entry)) yield { entry, subscriptions: [subscription], source: 'past' }
    }
    this.settle(replay)
  }

  private endAtBeginning(replay: PastReplay, { begins, subscription }: SubscriptionSpan): void {
    replay.through = joined(replay.through, begins)
    replay.unconfirmed = (this.owner.retired && !this.subscriptions.moving.has(subscription)) || undefined
    this.unsettled.delete(replay)
    this.owner.wake()
  }

  /** Without a SUBACK nothing has been promised, so the subscription may begin at the answers to a new question. */
  private askAgain(replay: PastReplay): void {
    const span = this.subscriptions.get(replay.text)?.spans.at(-1)
    if (!span) return
    this.unsettled.add(replay)
    replay.unconfirmed = true
    this.context.feeds.upstream.begin([span.filter], (frontier) => {
      this.subscriptions.postpone(span, frontier)
      this.endAtBeginning(replay, span)
      this.owner.checkpoint()
    })
  }

  private hasHad({ text }: PastReplay, entry: Entry): boolean {
    return this.stays.some((visit) => hadDuring(visit, text, entry))
  }

  private begin(replay: PastReplay, { filter, options }: Subscription): NonNullable<PastReplays['sending']> {
    const { owner } = this
    const { clock, past } = this.context
    for (const visit of this.stays) if (visit.text === replay.text) visit.through ??= replay.at
    const ageMs = filter.past?.ageMs
    const bound = { ...filter.past, ...(ageMs && { ageMs: ageMs + clock.monotonicMs() - replay.owedMs }) }
    const question = {
      filter: fixedFilter(owner.id, filter, replay.area),
      bound,
      through: replay.through,
      after: replay.after,
    }
    const reader = {
      accepts: (entry: Entry): boolean =>
        owner.mayRead(entry) &&
        remainingLifeMs(entry, clock.monotonicMs()) > 0 &&
        !(options.noLocal && entry.publisher === owner.id),
      wake: (): void => owner.wake(),
      notify: (notice: Notice): void => owner.notify({ ...notice, filter: withoutAclPrefix(replay.text) }),
    }
    return { replay, question, reading: new PastReading(question, past, reader, () => clock.monotonicMs()) }
  }

  private settle({ text, area }: PastReplay): 'ended' {
    this.pending.shift()
    this.sending = undefined
    if (area && this.subscriptions.moving.has(this.subscriptions.get(text) as Subscription)) {
      const others = this.stays.filter((visit) => visit.text !== text || !sameArea(visit.area, area))
      this.stays = [...others, { text, area }].slice(-MAX_VISITS)
    }
    return 'ended'
  }
}

function hadDuring({ text, area, through }: AreaVisit, wanted: string, { origin, seq, location }: Entry): boolean {
  return text === wanted && through !== undefined && seq <= seqAt(through, origin) && overlaps(area, location)
}
