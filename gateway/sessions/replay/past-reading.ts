import type { Filter } from '../../filters/filter.ts'
import type { PastBound } from '../../filters/past-bound.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Notice } from '../delivery/notices.ts'
import { PastMerge } from './past-merge.ts'
import type { PastPage, PastSource } from './past-source.ts'

/** An answer up to this size is kept while it is counted, and need not be fetched again. */
const KEPT_BYTES = 256 << 10
const ENTRY_OVERHEAD_BYTES = 320

export interface PastQuestion {
  filter: Filter
  bound: PastBound
  /** Where the past ends. */
  through: Frontier
  /** Where it begins, once that has been found. It moves on with each entry that is taken. */
  after?: Record<string, number> | undefined
}

interface PastReader {
  /** Whether the entry would be delivered, and so counts. */
  accepts(entry: Entry): boolean
  wake(): void
  notify(notice: Notice): void
}

/** Answers one `$past`: counts backwards through the origins to find where it begins, then reads forwards from there. */
export class PastReading {
  private merge: PastMerge
  private readonly start: Record<string, number> = {}
  private counted = 0
  private oldestCountedMs = Number.POSITIVE_INFINITY
  /** Newest first. */
  private kept: Entry[] | undefined
  private keptBytes = 0
  private readonly unreachable = new Set<string>()
  /** When the newest entry entered that retention may have taken. */
  private expiredMs = Number.NEGATIVE_INFINITY
  private readonly told = new Set<string>()

  constructor(
    private readonly question: PastQuestion,
    private readonly source: PastSource,
    private readonly reader: PastReader,
    private readonly nowMs: () => number,
  ) {
    const { filter, bound, through, after } = question
    const newest = { count: bound.count ?? 0, ageMs: bound.ageMs }
    const queries = source
      .origins(filter, bound.reach, through)
      .map((origin) => ({ origin, filter, after: 0, through: seqAt(through, origin), newest }))
    this.merge = after ? this.forwards(after) : new PastMerge(source, queries, this.onPage)
    if (!after && bound.count !== undefined) this.kept = []
  }

  next(): Entry | 'waiting' | 'ended' {
    const after = this.question.after ?? this.findStart()
    if (!after) return 'waiting'
    const entry = this.kept ? (this.kept.pop() ?? 'ended') : this.merge.next()
    if (typeof entry !== 'string') after[entry.origin] = entry.seq
    return entry
  }

  /** What `next` will give, if the answer has been counted and is in memory. */
  get inHand(): Entry | 'ended' | undefined {
    return this.question.after && this.kept && (this.kept.at(-1) ?? 'ended')
  }

  private findStart(): Record<string, number> | undefined {
    const { question } = this
    const { count = Number.POSITIVE_INFINITY } = question.bound
    while (this.counted < count) {
      const entry = this.merge.next()
      if (entry === 'waiting') return undefined
      if (entry === 'ended') break
      if (this.reader.accepts(entry)) this.count(entry)
    }
    if (this.counted === count && this.expiredMs < this.oldestCountedMs) this.expiredMs = Number.NEGATIVE_INFINITY
    question.after = this.start
    this.merge = this.forwards(this.start)
    if (count > 0) this.reportShortfall()
    return this.start
  }

  private count(entry: Entry): void {
    this.counted++
    this.start[entry.origin] = entry.seq - 1
    this.oldestCountedMs = Math.min(this.oldestCountedMs, entry.enteredMs)
    this.keptBytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    if (this.keptBytes > KEPT_BYTES) this.kept = undefined
    this.kept?.push(entry)
  }

  private forwards(start: Frontier): PastMerge {
    const { filter, through } = this.question
    const queries = Object.entries(start)
      .map(([origin, after]) => ({ origin, filter, after, through: seqAt(through, origin) }))
      .filter(({ after, through }) => after < through)
    return new PastMerge(this.source, queries, this.onPage)
  }

  private readonly onPage = (origin: string, { after, unreachable, expiredAgeMs }: PastPage): void => {
    const { question } = this
    if (unreachable) this.unreachable.add(gatewayOf(origin))
    if (expiredAgeMs !== undefined) this.expiredMs = Math.max(this.expiredMs, this.nowMs() - expiredAgeMs)
    if (question.after) this.reportShortfall()
    else if (question.bound.count === undefined) this.start[origin] = after
    this.reader.wake()
  }

  private reportShortfall(): void {
    const gateways = [...this.unreachable].sort().join(', ')
    if (gateways.length > 0) this.tellOnce('unreachable', `${gateways} could not be reached`, { gateways })
    if (this.expiredMs > Number.NEGATIVE_INFINITY) this.tellOnce('history', 'older ones have passed the history limits')
  }

  private tellOnce(cause: string, reason: string, details: object = {}): void {
    if (this.told.has(reason)) return
    this.told.add(reason)
    this.reader.notify({ type: 'gap', message: `Messages of the past may be missing: ${reason}.`, cause, ...details })
  }
}
