import type { Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Gap } from '../../feeds/gap.ts'
import { type Entry, remainingLifeMs } from '../../log/entry.ts'
import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import { type Area, overlaps, sameArea } from '../../places/area.ts'
import type { Insertion, Interludes } from '../delivery/insertion.ts'
import type { Notice } from '../delivery/notices.ts'
import type { Subscription, SubscriptionSpan } from '../subscription.ts'
import { fixedFilter, type Subscriptions } from '../subscriptions.ts'
import { type PastQuestion, PastReading } from './past-reading.ts'
import type { PastSource } from './past-source.ts'

/** Beyond these, the oldest is given up. */
const MAX_DEBTS_FOR_MOVES = 64
const MAX_STAYS = 16
/** A CONNECT waits less than this for its session. */
const HANDOVER_MS = 1000

/** A subscription's claim to what it matched before it began, or before it moved into an area. */
interface PastDebt {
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

interface PastDebtRecord extends Omit<PastDebt, 'owedMs'> {
  /** By the wall clock as it stood at the recording, which alone can tell how long the record has lain since. */
  owedSince: number
  /** Up to the recording. An older release did not save it. */
  waitedMs?: number | undefined
}

/** An area whose messages a subscription has had, up to `through` once it has left. */
export interface Stay {
  text: string
  area: Area
  through?: Frontier | undefined
}

export interface PastRecord {
  debts: PastDebtRecord[]
  stays: Stay[]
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
export class PastDebts implements Interludes {
  private debts: PastDebt[] = []
  private stays: Stay[] = []
  /** Those whose end the other gateways have yet to give. */
  private readonly unsettled = new WeakSet<PastDebt>()
  private paying: { debt: PastDebt; question: PastQuestion; reading: PastReading } | undefined

  constructor(
    private readonly owner: PastOwner,
    private readonly subscriptions: Subscriptions,
    private readonly context: { clock: Clock; past: PastSource; feeds: Feeds },
  ) {}

  get at(): Frontier | undefined {
    return this.debts[0]?.at
  }

  record(): PastRecord {
    const { clock } = this.context
    const debts = this.debts.map(({ owedMs, ...debt }) => {
      const waitedMs = clock.monotonicMs() - owedMs
      return { ...debt, owedSince: clock.wallMs() - waitedMs, waitedMs }
    })
    return structuredClone({ debts, stays: this.stays })
  }

  restore({ debts, stays }: PastRecord, isHandover = false): void {
    const { clock } = this.context
    for (const { owedSince, waitedMs = 0, unconfirmed, ...rest } of debts) {
      const lainMs = clock.wallMs() - owedSince - waitedMs
      // A record from the future, or a handover that seems to have taken long, shows only that a wall clock is wrong.
      const isCredible = lainMs > 0 && (!isHandover || lainMs <= HANDOVER_MS)
      const debt = { ...rest, owedMs: clock.monotonicMs() - waitedMs - (isCredible ? lainMs : 0) }
      this.debts.push(debt)
      if (unconfirmed && isHandover) this.askAgain(debt)
    }
    this.stays.push(...stays)
  }

  /** Owes the past of the subscription's newest span. Call the result once that span's beginning is final. */
  add({ filter, spans }: Subscription): () => void {
    const span = spans.at(-1) as SubscriptionSpan
    const { text } = filter
    const owedMs = this.context.clock.monotonicMs()
    const debt = { text, area: span.filter.area, at: span.begins, through: span.begins, owedMs }
    const waiting = this.debts.filter((each) => each.text === text)
    if (waiting.length >= MAX_DEBTS_FOR_MOVES) {
      this.debts = this.debts.filter((each) => each !== waiting[1])
      this.owner.gap({ cause: 'moves', count: 0 })
    }
    this.debts.push(debt)
    this.unsettled.add(debt)
    return () => this.endAtBeginning(debt, span)
  }

  cancel(text: string): void {
    this.debts = this.debts.filter((debt) => debt.text !== text)
    this.stays = this.stays.filter((stay) => stay.text !== text)
  }

  next(): Insertion | 'waiting' | 'ended' {
    const debt = this.debts[0] as PastDebt
    if (this.unsettled.has(debt)) return 'waiting'
    const subscription = this.subscriptions.get(debt.text)
    if (!subscription) return this.settle(debt)
    if (this.paying?.debt !== debt) this.paying = this.begin(debt, subscription)
    const { question, reading } = this.paying
    for (;;) {
      const entry = reading.next()
      debt.after = question.after
      if (entry === 'waiting') return entry
      if (entry === 'ended') return this.settle(debt)
      if (!this.hasHad(debt, entry)) return { entry, subscriptions: [subscription], source: 'past' }
    }
  }

  /** Takes what has been fetched already, for a handover: the next gateway may be unable to reach its origins. */
  *takeInHand(): Iterable<Insertion> {
    const { paying } = this
    const subscription = paying && paying.debt === this.debts[0] && this.subscriptions.get(paying.debt.text)
    if (!subscription || subscription.options.qos === 0) return
    const { debt, reading } = paying
    for (let entry = reading.inHand; entry !== 'ended'; entry = reading.inHand) {
      // A handover carries neither QoS 0 nor the age of an entry, so the rest is read again.
      if (!entry?.qos || Number.isFinite(remainingLifeMs(entry, this.context.clock.monotonicMs()))) return
      reading.next()
      if (!this.hasHad(debt, entry)) yield { entry, subscriptions: [subscription], source: 'past' }
    }
    this.settle(debt)
  }

  private endAtBeginning(debt: PastDebt, { begins, subscription }: SubscriptionSpan): void {
    debt.through = joined(debt.through, begins)
    debt.unconfirmed = (this.owner.retired && !this.subscriptions.moving.has(subscription)) || undefined
    this.unsettled.delete(debt)
    this.owner.wake()
  }

  /** Without a SUBACK nothing has been promised, so the subscription may begin at the answers to a new question. */
  private askAgain(debt: PastDebt): void {
    const span = this.subscriptions.get(debt.text)?.spans.at(-1)
    if (!span) return
    this.unsettled.add(debt)
    debt.unconfirmed = true
    this.context.feeds.upstream.begin([span.filter], (frontier) => {
      this.subscriptions.postpone(span, frontier)
      this.endAtBeginning(debt, span)
      this.owner.checkpoint()
    })
  }

  private hasHad({ text }: PastDebt, entry: Entry): boolean {
    return this.stays.some((stay) => hadDuring(stay, text, entry))
  }

  private begin(debt: PastDebt, { filter, options }: Subscription): NonNullable<PastDebts['paying']> {
    const { owner } = this
    const { clock, past } = this.context
    for (const stay of this.stays) if (stay.text === debt.text) stay.through ??= debt.at
    const ageMs = filter.past?.ageMs
    const bound = { ...filter.past, ...(ageMs && { ageMs: ageMs + clock.monotonicMs() - debt.owedMs }) }
    const question = {
      filter: fixedFilter(owner.id, filter, debt.area),
      bound,
      through: debt.through,
      after: debt.after,
    }
    const reader = {
      accepts: (entry: Entry): boolean =>
        owner.mayRead(entry) &&
        remainingLifeMs(entry, clock.monotonicMs()) > 0 &&
        !(options.noLocal && entry.publisher === owner.id),
      wake: (): void => owner.wake(),
      notify: (notice: Notice): void => owner.notify({ ...notice, filter: debt.text }),
    }
    return { debt, question, reading: new PastReading(question, past, reader, () => clock.monotonicMs()) }
  }

  private settle({ text, area }: PastDebt): 'ended' {
    this.debts.shift()
    this.paying = undefined
    if (area && this.subscriptions.moving.has(this.subscriptions.get(text) as Subscription)) {
      const others = this.stays.filter((stay) => stay.text !== text || !sameArea(stay.area, area))
      this.stays = [...others, { text, area }].slice(-MAX_STAYS)
    }
    return 'ended'
  }
}

function hadDuring({ text, area, through }: Stay, wanted: string, { origin, seq, location }: Entry): boolean {
  return text === wanted && through !== undefined && seq <= seqAt(through, origin) && overlaps(area, location)
}
