import { FilterIndex } from '../filters/filter-index.ts'
import type { Cancel, Clock } from '../log/clock.ts'
import { type Entry, sizeOf } from '../log/entry.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import type { Log, LogWatcher } from '../log/log.ts'
import type { Pins } from '../log/retention.ts'
import { type BufferLimits, Feed, type Reader } from './feed.ts'
import type { Lane } from './lane.ts'
import { type Span, spansEntry } from './span.ts'

/** Backlogs are saved after this much has entered the log, which bounds what a restart has to read again. */
const CHECKPOINT_BYTES = 8 << 20
const CHECKPOINT_BYTES_PER_FEED = 16 << 10
const ENTRY_OVERHEAD_BYTES = 128
const PINS_PER_STEP = 2048

/** Matches each entry once, through one index, and notes it in the backlog of every feed that wants it. */
export class Feeds implements LogWatcher, Pins {
  private readonly index = new FilterIndex<Span>()
  private readonly all = new Set<Feed>()
  /** Lanes that are behind, by origin. One scan of the log serves them all. */
  private readonly behind = new Map<string, Map<Lane, Feed>>()
  private readonly released = new Map<string, number>()
  private bytesSinceCheckpoint = 0
  private cancelAgeCheck: Cancel | undefined

  constructor(
    readonly log: Log,
    private readonly limits: BufferLimits,
    private readonly clock: Clock,
  ) {
    log.watch(this)
    this.scheduleAgeCheck()
  }

  open(reader: Reader): Feed {
    const feed = new Feed(this, reader, this.limits)
    this.all.add(feed)
    return feed
  }

  close(feed: Feed): void {
    for (const span of feed.spans) this.removeSpan(span)
    for (const lane of feed.lanes) {
      this.behind.get(lane.origin)?.delete(lane)
      this.noteReleased(lane.origin, 0)
    }
    this.all.delete(feed)
  }

  addSpan(span: Span): void {
    span.feed.spans.add(span)
    this.index.add(span.filter, span)
  }

  removeSpan(span: Span): void {
    span.feed.spans.delete(span)
    this.index.remove(span)
  }

  matching(entry: Entry): Span[] {
    return this.index.match(entry).filter((span) => spansEntry(span, entry))
  }

  /** Has the feed's backlog completed from the log past `indexed`, after which the lane is live. */
  catchUp(feed: Feed, origin: string, indexed: number): void {
    if (indexed >= this.log.head(origin)) return
    const lane = feed.lane(origin)
    lane.behindAt = indexed
    const scanning = this.behind.get(origin)
    this.behind.set(origin, (scanning ?? new Map()).set(lane, feed))
    if (!scanning) this.clock.soon(() => this.scan(origin))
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

  noteReleased(origin: string, seq: number): void {
    if (seq < (this.released.get(origin) ?? Number.POSITIVE_INFINITY)) this.released.set(origin, seq)
  }

  releasedWithin(frontier: Frontier): boolean {
    const within = [...this.released].some(([origin, seq]) => seq <= seqAt(frontier, origin))
    this.released.clear()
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

  stop(): void {
    this.cancelAgeCheck?.()
  }

  /** Offers the entry to the live lanes, or else to those among `scanned` that are behind it. */
  private offer(entry: Entry, scanned: ReadonlyMap<Lane, number> | undefined): void {
    const spans = this.index.match(entry)
    for (const span of spans) {
      if (span.feed.offer === 'keep' || !spansEntry(span, entry)) continue
      span.feed.offer = span.bestEffort || entry.qos === 0 ? 'best-effort' : 'keep'
    }
    for (const { feed } of spans) {
      const { offer } = feed
      if (offer === 'none') continue
      feed.offer = 'none'
      const lane = feed.existingLane(entry.origin)
      const due = scanned ? lane && entry.seq > (scanned.get(lane) ?? entry.seq) : lane?.behindAt === undefined
      // What is best effort may already have gone out before a restart, and must not go twice.
      const stale = scanned && offer === 'best-effort' && !this.log.recent(entry.origin, entry.seq)
      if (due && !stale) feed.admit(entry, offer === 'best-effort')
    }
  }

  private scan(origin: string): void {
    const lanes = this.behind.get(origin) as Map<Lane, Feed>
    if (lanes.size === 0) {
      this.behind.delete(origin)
      return
    }
    let after = Number.POSITIVE_INFINITY
    for (const lane of lanes.keys()) after = Math.min(after, lane.indexed)
    this.log.read(origin, after, (page) => {
      const scanned = new Map<Lane, number>()
      for (const lane of lanes.keys()) if (lane.indexed >= after) scanned.set(lane, lane.indexed)
      for (const entry of page.entries) this.offer(entry, scanned)
      // What came in while the page was read is in memory; taking it now lets a lane go live under any load.
      const rest = this.log.recentPast(origin, page.through)
      for (const entry of rest ?? []) this.offer(entry, scanned)
      for (const [lane, indexed] of scanned) {
        lane.behindAt = rest ? undefined : Math.max(indexed, page.through)
        if (!rest) continue
        lanes.get(lane)?.reader.wake()
        lanes.delete(lane)
      }
      this.scan(origin)
    })
  }

  private scheduleAgeCheck(): void {
    this.cancelAgeCheck = this.clock.after(Math.min(60_000, Math.max(100, this.limits.ageMs / 8)), () => {
      for (const feed of this.all) feed.dropExpired(this.clock.monotonicMs())
      this.scheduleAgeCheck()
    })
  }
}
