import { appended } from '../base/appended.ts'
import type { Charge, Holder } from '../base/quota.ts'
import { matches } from '../filters/filter.ts'
import { isStub } from '../filters/message.ts'
import { topicMatches } from '../filters/topic.ts'
import { type Entry, sizeOf } from '../log/entry.ts'
import { type Frontier, joined, seqAt } from '../log/frontier.ts'
import { gatewayOf } from '../log/origin.ts'
import type { Feeds } from './feeds.ts'
import { type Gap, type GapCause, gapFor } from './gap.ts'
import { Lane, type LaneOwner } from './lane.ts'
import { type Span, spansEntry } from './span.ts'
import type { Source } from './upstream.ts'

/** More than the log's memory tail holds, so keeping further QoS 0 positions would be pointless. */
const MAX_BEST_EFFORT = 40_000
/** Up to this many spans, testing each is cheaper than asking the index. */
const FEW_SPANS = 8
/** Long enough for a replacement to have linked to the member that has its predecessor's second copy. */
const PREDECESSOR_WAIT_MS = 2500

export interface BufferLimits {
  messages: number
  sizeBytes: number
  ageMs: number
}

/** Whoever takes a feed's entries. */
export interface Reader {
  /** `peek` may have something. */
  wake(): void
  gap(gap: Gap): void
  /** A limit takes this entry from the backlog. `gap` follows. */
  dropped?(origin: string, seq: number): void
  /** Asks for the feed's position to be saved. */
  checkpoint(): void
  /** Entries that were taken from the feed and are still needed. */
  inFlight(origin: string): Iterable<number>
}

export interface FeedOptions {
  limits?: BufferLimits
  /** For a feed that is a client's: whose backlog it counts as, and what its spans are charged to. */
  client?: { user: Holder; spans: Charge } | undefined
  /** The peer that it is for. Its filters then go only to the links from which that peer is served. */
  peer?: string
  /** By default, every origin. */
  carries?(origin: string): boolean
  /** By default, every entry that its spans match. */
  admits?: ((entry: Entry) => boolean) | undefined
  /** Its reader deals with stubs in their turn. Any other is told of a gap, and is not given them. */
  takesStubs?: boolean
  /** It only keeps what enters here, so no other gateway needs its filters. */
  pinsOnly?: boolean
  /** Its position says exactly what it has had, so catch-up may bring QoS 0 from before anybody attended it. */
  replaysBestEffort?: boolean
}

/** The entries that a set of spans matches, each origin in order, with a bounded backlog. */
export class Feed implements LaneOwner {
  readonly spans = new Set<Span>()
  readonly lanes: Lane[] = []
  /** Since when somebody has been there to take best-effort entries; Infinity while nobody is. */
  attendedSinceMs = Number.POSITIVE_INFINITY
  /** Gateways that hold this backlog from before a handover. */
  sources: Source[] = []
  /** Origins that go no further than a `seq` until their gateway has said what it delivered itself. */
  holds: Record<string, number> = {}
  /** A rewind outdates a page that is on its way. */
  rewinds = 0
  /** Scratch space for `Feeds`, while it gathers the spans that match one entry. */
  offer: 'none' | 'best-effort' | 'keep' = 'none'

  constructor(
    private readonly feeds: Feeds,
    readonly reader: Reader,
    private readonly limits: BufferLimits,
    readonly options: FeedOptions,
  ) {}

  get attended(): boolean {
    return this.attendedSinceMs < Number.POSITIVE_INFINITY
  }

  get hasManySpans(): boolean {
    return this.spans.size > FEW_SPANS
  }

  attend(attended: boolean): void {
    if (attended !== this.attended)
      this.attendedSinceMs = attended ? this.feeds.clock.monotonicMs() : Number.POSITIVE_INFINITY
  }

  carries(origin: string): boolean {
    return this.options.carries?.(origin) ?? true
  }

  origins(): Set<string> {
    return new Set([...this.feeds.log.origins(), ...this.lanes.map((lane) => lane.origin)])
  }

  /** How far the backlog is known to be complete. */
  indexed(origin: string): number {
    return this.existingLane(origin)?.indexed ?? this.feeds.log.head(origin)
  }

  frontierOf(seqOf: (origin: string) => number): Frontier {
    const frontier: Record<string, number> = {}
    for (const origin of this.origins()) frontier[origin] = seqOf(origin)
    return frontier
  }

  /** Where a span that starts now begins: past all that this gateway has received, and those that had the feed before. */
  present(): Frontier {
    const here = this.frontierOf((origin) => Math.max(this.feeds.log.head(origin), this.indexed(origin)))
    return this.sources.reduce((frontier, { through }) => joined(frontier, through), here)
  }

  /** Nothing up to here is left in the backlog. */
  finished(): Frontier {
    return this.frontierOf((origin) => this.existingLane(origin)?.finished ?? this.feeds.log.head(origin))
  }

  /** For a feed that has just come from another gateway. */
  startAt(position: Frontier): void {
    for (const origin of new Set([...this.origins(), ...Object.keys(position)])) {
      this.lane(origin).sent = seqAt(position, origin)
      this.feeds.catchUp.resume(this, origin, seqAt(position, origin))
    }
  }

  /** Looks again at everything past `after`. Spans that have had those entries must begin past them first. */
  rewind(origin: string, after: number): void {
    if (after >= this.indexed(origin)) return
    const lane = this.lane(origin)
    lane.backlog = lane.backlog.upTo(after)
    lane.sent = Math.min(lane.sent, after)
    lane.rest()
    this.rewinds++
    this.feeds.catchUp.resume(this, origin, after)
  }

  /** Takes over what waits in another feed. As for `rewind`, spans must first begin past what they have had. */
  inherit(other: Feed): void {
    for (const origin of other.origins()) {
      const theirs = other.existingLane(origin)
      this.rewind(origin, other.indexed(origin))
      if (!theirs || theirs.backlog.empty) continue
      const lane = this.lane(origin)
      lane.backlog = lane.backlog.union(theirs.backlog.upTo(lane.indexed))
      lane.sent = Math.min(lane.sent, theirs.finished)
      lane.rest()
    }
  }

  hold(origin: string): void {
    if (origin !== this.feeds.log.origin) this.holds[origin] ??= this.feeds.log.head(origin)
  }

  holdNoEarlierThan(origin: string, seq: number): void {
    if (seq <= seqAt(this.holds, origin)) return
    this.holds[origin] = seq
    this.feeds.catchUp.retry(origin)
  }

  unhold(origin: string): void {
    delete this.holds[origin]
    this.feeds.catchUp.retryAll()
  }

  get backlog(): { messages: number; bytes: number } {
    let messages = 0
    let bytes = 0
    for (const { backlog } of this.lanes) {
      messages += backlog.count
      bytes += backlog.bytes
    }
    return { messages, bytes }
  }

  /** The length of the backlog, with what is best effort. */
  get positions(): number {
    return this.lanes.reduce((sum, { backlog }) => sum + backlog.count + backlog.bestEffortCount, 0)
  }

  existingLane(origin: string): Lane | undefined {
    for (const lane of this.lanes) if (lane.origin === origin) return lane
    return undefined
  }

  /** A lane is made when it first has something to hold. Until then it is live and empty. */
  lane(origin: string): Lane {
    let lane = this.existingLane(origin)
    if (!lane) {
      lane = new Lane(origin, this.feeds.log, this)
      for (const other of this.lanes.filter((each) => gatewayOf(each.origin) === gatewayOf(origin))) {
        other.namesakes.push(lane)
        lane.namesakes.push(other)
      }
      this.lanes.push(lane)
    }
    return lane
  }

  /** Notes a matching entry in the backlog. */
  admit(entry: Entry, bestEffort: boolean): void {
    if ((bestEffort && !this.attended) || !this.carries(entry.origin)) return
    if (isStub(entry) && !this.options.takesStubs) {
      const filters = this.matching(entry).map(({ filter }) => filter)
      this.reader.gap(gapFor(entry, filters))
      return
    }
    const lane = this.lane(entry.origin)
    const { backlog } = lane
    const { limits } = this
    if (bestEffort && backlog.bestEffortCount >= MAX_BEST_EFFORT) {
      lane.missed = entry.seq
      this.reader.gap({ cause: 'slow', count: 1 })
      return
    }
    backlog.push(entry.seq, bestEffort ? 0 : sizeOf(entry), entry.enteredMs)
    const isSurelyWithin =
      this.lanes.length === 1 && backlog.count <= limits.messages && backlog.bytes <= limits.sizeBytes
    if (!bestEffort && !isSurelyWithin) this.enforceLimits()
    this.reader.wake()
  }

  /** The earliest entry that is ready, looking no further than `limit`. */
  peek(limit?: Frontier): Entry | undefined {
    let earliest: Entry | undefined
    for (const lane of this.lanes) {
      const entry = lane.peek()
      if (lane.loading) return undefined
      if (!entry || (limit && entry.seq > seqAt(limit, lane.origin))) continue
      if (lane.namesakes.length > 0 && this.awaitsPredecessor(lane, limit)) continue
      if (!earliest || entry.time < earliest.time) earliest = entry
    }
    return earliest
  }

  /** Moves past the entry that `peek` gave. */
  take(entry: Entry): void {
    this.lane(entry.origin).sent = entry.seq
  }

  /** Whether any entry that is here, at or before `frontier`, has yet to be taken or to be looked for in the log. */
  holdsThrough(frontier: Frontier): boolean {
    return this.lanes.some((lane) => {
      const searching = lane.behindAt !== undefined && !lane.stalled
      const next = lane.backlog.list(lane.sent, 1)[0] ?? (searching ? lane.indexed + 1 : Number.POSITIVE_INFINITY)
      return next <= seqAt(frontier, lane.origin)
    })
  }

  /** Whether an ended span can have nothing more to deliver. */
  isSpent({ begins, ends = {} }: Span): boolean {
    return Object.entries(ends).every(([origin, end]) => {
      const lane = this.existingLane(origin)
      const begin = seqAt(begins, origin)
      if (this.indexed(origin) < end && begin < end) return false
      return (lane?.backlog.list(begin, 1)[0] ?? Number.POSITIVE_INFINITY) > end
    })
  }

  /** The spans of this feed that want the entry. */
  matching(entry: Entry): Span[] {
    if (this.hasManySpans) return this.feeds.matching(entry, this)
    let found: Span[] | undefined
    for (const span of this.spans) {
      if (spansEntry(span, entry) && matches(span.filter, entry)) found = appended(found, span)
    }
    return found ?? []
  }

  /** The entry's lane, if each later entry there with its topic and no extras is wanted by the same spans. */
  laneDecidedByTopic(entry: Entry): Lane | undefined {
    if (this.hasManySpans) return undefined
    for (const span of this.spans) {
      const { topic, condition, area } = span.filter
      const mayDiffer = condition || area || span.ends || !spansEntry(span, entry)
      if (mayDiffer && topicMatches(topic, entry.topic)) return undefined
    }
    return this.existingLane(entry.origin)
  }

  /** Drops what has been taken from the backlog. Returns whether there was any. */
  releaseTaken(): boolean {
    let released = false
    for (const lane of this.lanes) released = this.release(lane, lane.sent) || released
    return released
  }

  release(lane: Lane, through: number): boolean {
    const oldest = lane.backlog.oldest()
    if (!oldest || oldest.seq > through) return false
    this.feeds.noteReleased(lane.origin, oldest.seq)
    lane.backlog.trim(through)
    lane.sent = Math.max(lane.sent, through)
    return true
  }

  dropExpired(nowMs: number): void {
    for (const lane of this.lanes) {
      for (let oldest = lane.backlog.oldest(); oldest; oldest = lane.backlog.oldest()) {
        if (nowMs - oldest.enteredMs <= this.limits.ageMs) break
        this.drop(lane, oldest.seq, 'age')
      }
    }
  }

  /** Drops the oldest, to make room for other feeds. */
  shortenTo(positions: number): void {
    for (let excess = this.positions - positions; excess > 0; excess--) this.dropOldest('memory')
  }

  laneFilled(): void {
    let bytes = 0
    for (const lane of this.lanes) bytes += lane.readyBytes
    this.feeds.readAhead.note(this, bytes)
  }

  laneLoaded(): void {
    this.reader.wake()
  }

  laneMissed(): void {
    this.reader.gap({ cause: 'missing', count: 1 })
  }

  /** A replacement's entries come after those of the gateway that it replaced, unless those are out of reach. */
  private awaitsPredecessor(lane: Lane, limit: Frontier | undefined): boolean {
    const { upstream } = this.feeds
    return lane.namesakes.some((other) => {
      const isComing = other.behindAt !== undefined || upstream.isUnfinished(other.origin)
      if ((!isComing && other.backlog.empty) || !upstream.isReplaced(other.origin, lane.origin)) return false
      if (isComing && ((other.behindAt !== undefined && !other.stalled) || this.isPatient(lane))) return true
      const next = upstream.isReplaced(lane.origin, other.origin) ? undefined : other.peek()
      return next !== undefined && (!limit || next.seq <= seqAt(limit, other.origin))
    })
  }

  private isPatient(lane: Lane): boolean {
    const { clock } = this.feeds
    if (lane.patientUntilMs === undefined) clock.after(PREDECESSOR_WAIT_MS + 1, () => this.reader.wake())
    lane.patientUntilMs ??= clock.monotonicMs() + PREDECESSOR_WAIT_MS
    return clock.monotonicMs() < lane.patientUntilMs
  }

  private enforceLimits(): void {
    for (;;) {
      const { messages, bytes } = this.backlog
      if (messages <= this.limits.messages && bytes <= this.limits.sizeBytes) return
      if (!this.dropOldest(messages > this.limits.messages ? 'messages' : 'size')) return
    }
  }

  private dropOldest(cause: GapCause): boolean {
    let victim: { lane: Lane; seq: number; enteredMs: number } | undefined
    for (const lane of this.lanes) {
      const oldest = lane.backlog.oldest()
      if (oldest && (!victim || oldest.enteredMs < victim.enteredMs)) victim = { lane, ...oldest }
    }
    if (victim) this.drop(victim.lane, victim.seq, cause)
    return victim !== undefined
  }

  private drop(lane: Lane, seq: number, cause: GapCause): void {
    this.release(lane, seq)
    lane.lost = Math.max(lane.lost, seq)
    this.reader.dropped?.(lane.origin, seq)
    this.reader.gap({ cause, count: 1 })
  }
}
