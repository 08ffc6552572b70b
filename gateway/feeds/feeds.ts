import type { Cancel, Clock } from '../base/clock.ts'
import type { Filter } from '../filters/filter.ts'
import { filterBytes } from '../filters/filter-bytes.ts'
import { FilterIndex } from '../filters/matching/filter-index.ts'
import { type Entry, sizeOf } from '../log/entry.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import type { Log, LogWatcher } from '../log/log.ts'
import type { Pins } from '../log/retention.ts'
import { BacklogLimit } from './backlog-limit.ts'
import { CatchUp, type CatchUpHost, type Ranges } from './catch-up.ts'
import { type BufferLimits, Feed, type FeedOptions, type Reader } from './feed.ts'
import { ReadAhead } from './read-ahead.ts'
import { type Span, spansEntry } from './span.ts'
import type { Upstream } from './upstream.ts'

/** Backlogs are saved after this much has entered the log, which bounds what a restart has to read again. */
const CHECKPOINT_BYTES = 8 << 20
const CHECKPOINT_BYTES_PER_FEED = 16 << 10
const ENTRY_OVERHEAD_BYTES = 128
const MATCHED_BYTES = 1 << 20
const PINS_PER_STEP = 2048

/** Matches each entry once, through one index, and notes it in the backlog of every feed that wants it. */
export class Feeds implements LogWatcher, Pins, CatchUpHost {
  readonly catchUp: CatchUp
  readonly readAhead = new ReadAhead()
  private readonly backlogLimit: BacklogLimit
  private readonly index = new FilterIndex<Span>()
  /** What the index has lately found for feeds with many spans, which ask again when they deliver. */
  private readonly matched = new Map<Entry, Span[]>()
  private matchedBytes = 0
  private readonly all = new Set<Feed>()
  private readonly released = new Map<string, number>()
  /** Spares most acknowledgements a look at `released`. */
  private readonly lastReleased: { origin: string | undefined; seq: number } = { origin: undefined, seq: 0 }
  private readonly atStart: Frontier
  private bytesSinceCheckpoint = 0
  private cancelAgeCheck: Cancel | undefined

  constructor(
    readonly log: Log,
    readonly limits: BufferLimits,
    backlogBytes: number,
    readonly clock: Clock,
    /** Feeds and their upstream need each other. It is not asked for until a feed is used. */
    private readonly findUpstream: () => Upstream,
  ) {
    this.catchUp = new CatchUp(this, clock)
    this.backlogLimit = new BacklogLimit(backlogBytes, this.all)
    this.atStart = log.frontier()
    log.watch(this)
    this.scheduleAgeCheck()
  }

  get upstream(): Upstream {
    return this.findUpstream()
  }

  open(reader: Reader, options: FeedOptions = {}): Feed {
    const feed = new Feed(this, reader, options.limits ?? this.limits, options)
    this.all.add(feed)
    return feed
  }

  close(feed: Feed): void {
    for (const span of feed.spans) this.removeSpan(span)
    for (const lane of feed.lanes) {
      this.catchUp.forget(lane)
      this.noteReleased(lane.origin, 0)
    }
    this.readAhead.forget(feed)
    this.all.delete(feed)
  }

  addSpan(span: Span): void {
    span.feed.spans.add(span)
    this.index.add(span.filter, span)
    span.feed.options.client?.spans.add(this.bytesOf(span))
    this.matched.clear()
    this.upstream.spanAdded(span)
    for (const origin of span.feed.origins()) this.catchUp.review(span.feed, origin, [span])
  }

  removeSpan(span: Span): void {
    if (!span.feed.spans.delete(span)) return
    span.feed.options.client?.spans.add(-this.bytesOf(span))
    this.index.remove(span)
    this.matched.clear()
    this.upstream.spanRemoved(span)
    for (const lane of span.feed.lanes) this.catchUp.retry(lane.origin)
  }

  matching(entry: Entry, feed: Feed): Span[] {
    const spans = this.matched.get(entry) ?? this.remember(entry, this.index.match(entry))
    return spans.filter((span) => span.feed === feed && spansEntry(span, entry))
  }

  isWanted(entry: Entry): boolean {
    return this.index.match(entry).length > 0
  }

  /** Call before an origin's head moves, if the log may no longer be sent all that it was. */
  review(origin: string): void {
    for (const feed of this.all) this.catchUp.review(feed, origin)
  }

  /** `origin` replaces a backbone stream that has gone with whatever had yet to come. `crosses` tells its readers. */
  streamLost(origin: string, crosses: (filter: Filter) => boolean): void {
    for (const feed of this.all) {
      // A peer tells its own readers.
      if (feed.options.peer !== undefined || !feed.carries(origin)) continue
      const isReading = ({ filter, ends, bestEffort }: Span): boolean =>
        !ends && (feed.attended || !bestEffort) && crosses(filter)
      if ([...feed.spans].some(isReading)) feed.reader.gap({ cause: 'backbone', count: 0 })
    }
  }

  /** For the feeds that may be waiting for the end of a replaced gateway's stream. */
  wakeNamesakesOf(origin: string): void {
    for (const feed of this.all) if (feed.existingLane(origin)?.namesakes.length) feed.reader.wake()
  }

  revealed(entry: Entry): void {
    this.offer(entry, undefined)
    if (entry.qos === 0) return
    this.bytesSinceCheckpoint += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    if (this.bytesSinceCheckpoint > CHECKPOINT_BYTES + this.all.size * CHECKPOINT_BYTES_PER_FEED) this.checkpoint()
  }

  checkpoint(): void {
    this.bytesSinceCheckpoint = 0
    for (const feed of this.all) feed.reader.checkpoint()
  }

  /** Has every feed read its next entries from the log again. */
  dropReadAhead(): void {
    this.matched.clear()
    for (const feed of this.all) for (const lane of feed.lanes) lane.rest()
  }

  noteReleased(origin: string, seq: number): void {
    const { lastReleased } = this
    if (origin === lastReleased.origin && seq >= lastReleased.seq) return
    lastReleased.origin = origin
    lastReleased.seq = Math.min(seq, this.released.get(origin) ?? seq)
    this.released.set(origin, lastReleased.seq)
  }

  releasedWithin(frontier: Frontier): boolean {
    const within = [...this.released].some(([origin, seq]) => seq <= seqAt(frontier, origin))
    this.released.clear()
    this.lastReleased.origin = undefined
    return within
  }

  pinned(origin: string, after: number, wantedThrough: number): { seqs: number[]; through: number } {
    let through = wantedThrough
    const pinned = new Set<number>()
    for (const feed of this.all) {
      for (const seq of feed.reader.inFlight(origin)) pinned.add(seq)
      const lane = feed.existingLane(origin)
      if (!lane) continue
      const seqs = lane.backlog.list(after, PINS_PER_STEP)
      through = Math.min(through, lane.indexed, seqs[PINS_PER_STEP - 1] ?? through)
      for (const seq of seqs) if (seq <= through) pinned.add(seq)
    }
    return { seqs: [...pinned].filter((seq) => seq > after && seq <= through).sort((a, b) => a - b), through }
  }

  sweeping(origin: string, after: number, through: number): void {
    for (const feed of this.all) {
      const lane = feed.existingLane(origin)
      if (lane && lane.lost > after) lane.swept = Math.max(lane.swept, Math.min(lane.lost, through))
    }
  }

  stop(): void {
    this.cancelAgeCheck?.()
  }

  /** Offers the entry to the live lanes, or else to those whose range it is in. */
  offer(entry: Entry, ranges: Ranges | undefined): void {
    const spans = this.index.match(entry)
    for (const span of spans) {
      if (span.feed.offer === 'keep' || !spansEntry(span, entry)) continue
      span.feed.offer = span.bestEffort || entry.qos === 0 ? 'best-effort' : 'keep'
    }
    for (const { feed } of spans) {
      const { offer } = feed
      if (offer === 'none') continue
      feed.offer = 'none'
      const bestEffort = offer === 'best-effort'
      if (!this.isDue(feed, entry, bestEffort, ranges) || feed.options.admits?.(entry) === false) continue
      // An entry of a search would keep its whole page in memory.
      if (!ranges && feed.hasManySpans && feed.attended) this.remember(entry, spans)
      feed.admit(entry, bestEffort)
    }
    this.backlogLimit.grown(spans.length)
  }

  private bytesOf(span: Span): number {
    return filterBytes(span.filter, this.index.regionsOf(span))
  }

  private remember(entry: Entry, spans: Span[]): Span[] {
    if (this.matched.has(entry)) return spans
    if (this.matchedBytes > MATCHED_BYTES) this.matched.clear()
    if (this.matched.size === 0) this.matchedBytes = 0
    this.matched.set(entry, spans)
    this.matchedBytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES + 8 * spans.length
    return spans
  }

  private isDue(feed: Feed, entry: Entry, bestEffort: boolean, ranges: Ranges | undefined): boolean {
    const lane = feed.existingLane(entry.origin)
    if (!ranges) return !lane || (lane.behindAt === undefined && entry.seq > lane.floor)
    const range = lane && ranges.get(lane)
    if (!range || entry.seq <= range.after || entry.seq > range.through) return false
    if (feed.options.replaysBestEffort) return true
    // What is best effort may have gone out on an earlier connection, and must not go twice. Its time alone does not
    // tell, since a power cut can set the running time back.
    return !bestEffort || (entry.enteredMs >= feed.attendedSinceMs && entry.seq > seqAt(this.atStart, entry.origin))
  }

  private scheduleAgeCheck(): void {
    this.cancelAgeCheck = this.clock.after(Math.min(60_000, Math.max(100, this.limits.ageMs / 8)), () => {
      for (const feed of this.all) feed.dropExpired(this.clock.monotonicMs())
      this.scheduleAgeCheck()
    })
  }
}
