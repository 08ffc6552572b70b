import type { Chunk } from '../../feeds/backlog.ts'
import type { BufferLimits, Feed, Reader } from '../../feeds/feed.ts'
import type { Gap } from '../../feeds/gap.ts'
import type { Lane } from '../../feeds/lane.ts'
import { type FeedRecord, SavedFeed } from '../../feeds/saved-feed.ts'
import type { Span } from '../../feeds/span.ts'
import { keyOf } from '../../filters/cover.ts'
import type { Filter } from '../../filters/filter.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { ownedKey, recordKind, type StoredRecords } from '../../log/stored-records.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import type { Progress } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'

const POSITIONS = recordKind<FeedRecord>('supply')
const SPANS = recordKind<SpanRecord>('supply-span')
const BACKLOGS = recordKind<Chunk>('supply-backlog')
/** A peer stands for many sessions, so its buffer is this many times one session's. */
const BUFFER_FACTOR = 10
const MAX_SPANS = 100_000
export const BATCH_BYTES = 128 << 10
/** What may be sent that the peer has not yet put on its disk. */
export const WINDOW_BYTES = 4 << 20
export const ENTRY_OVERHEAD_BYTES = 192

type SpanRecord = Pick<Span, 'filter' | 'begins' | 'ends'>

export function linkLimits({ messages, sizeBytes, ageMs }: BufferLimits): BufferLimits {
  return { messages: messages * BUFFER_FACTOR, sizeBytes: sizeBytes * BUFFER_FACTOR, ageMs }
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'onGap'>

/** A peer as a durable session: the filters that it has asked for, and the stream of what they match. */
export class LinkSender implements Reader {
  readonly feed: Feed
  private readonly saved: SavedFeed
  private readonly open = new Map<string, Span>()
  /** Each span's record. Ended spans stay until the backlog is complete as far as their end. */
  private readonly recordKeys = new Map<Span, string>()
  /** How far the peer has been told that each origin is complete. */
  private told = new Map<string, number>()
  /** The lanes that were behind at the last batch. */
  private heldUp: Lane[] = []
  private lastBatch: Entry[] = []
  private sentBytes = 0
  private acknowledgedBytes = 0
  private removed = false

  constructor(
    private readonly ports: Ports,
    private readonly peer: Peer,
    network: Network,
  ) {
    const { feeds, journal } = ports
    const limits = linkLimits(feeds.limits)
    // A child may ask for anything. What it may not have must not fill its buffer, or show in when batches are sent.
    const mayGoDown = (entry: Entry): boolean => isPrivate(entry.topic) || peer.carries(entry, 'out')
    this.feed = feeds.open(this, {
      limits,
      peer: peer.key,
      takesStubs: true,
      carries: (origin) => network.serves(peer.key, origin),
      admits: peer.kind === 'child' ? mayGoDown : undefined,
    })
    this.saved = new SavedFeed(BACKLOGS, peer.key, this.feed, feeds, journal)
  }

  get backlog(): number {
    return this.feed.backlog.messages
  }

  held(): Filter[] {
    return [...this.open.values()].map(({ filter }) => filter)
  }

  restore(records: StoredRecords): void {
    const position = records.get(POSITIONS, this.peer.key)
    // Without its position the filters would claim too much. The peer is told that it has none, and catches up.
    for (const [key, span] of records.of(SPANS, this.peer.key)) {
      if (position) this.addSpan(span, key)
      else this.ports.journal.remove(SPANS, key)
    }
    if (position) this.saved.restore(position, records)
  }

  remove(): void {
    const { journal, feeds } = this.ports
    this.removed = true
    for (const key of this.recordKeys.values()) journal.remove(SPANS, key)
    journal.remove(POSITIONS, this.peer.key)
    this.saved.erase()
    feeds.close(this.feed)
  }

  /** The stream goes on from where the peer says that it is. */
  resume(heads: Frontier): void {
    this.told = new Map(Object.entries(heads))
    this.lastBatch = []
    this.sentBytes = 0
    this.acknowledgedBytes = 0
    this.feed.attend(true)
    for (const lane of this.feed.lanes) {
      lane.sent = seqAt(heads, lane.origin)
      lane.rest()
    }
    this.peer.heartbeatDue = true
  }

  pause(): void {
    this.feed.attend(false)
    for (const lane of this.feed.lanes) lane.rest()
  }

  /** The origin has come by another route, so what went before was not kept for this peer. */
  routeChanged(origin: string): void {
    const head = this.ports.log.head(origin)
    if (head === 0) return
    const lane = this.feed.lane(origin)
    this.feed.release(lane, Number.POSITIVE_INFINITY)
    lane.sent = head
    lane.lost = head
    this.ports.feeds.catchUp.resume(this.feed, origin, head)
    this.checkpoint()
  }

  /** Returns the frontier past which the change holds. */
  change(add: readonly Filter[], remove: readonly Filter[]): Frontier {
    const present = this.present()
    if (this.open.size + add.length > MAX_SPANS) throw new RangeError(`it asked for more than ${MAX_SPANS} filters`)
    for (const filter of add) {
      if (this.open.has(keyOf(filter))) continue
      const key = ownedKey(this.peer.key, this.ports.log.uniqueName())
      this.save(this.addSpan({ filter, begins: present }, key))
    }
    for (const filter of remove) {
      const span = this.open.get(keyOf(filter))
      if (!span) continue
      this.open.delete(keyOf(filter))
      span.ends = present
      this.save(span)
    }
    this.dropEnded()
    if (add.length > 0) this.ports.journal.flush()
    return present
  }

  present(): Frontier {
    return Object.fromEntries(Object.entries(this.feed.present()).filter(([origin]) => this.feed.carries(origin)))
  }

  acknowledged(heads: Frontier, bytes: number): void {
    for (const lane of this.feed.lanes) {
      const through = Math.min(seqAt(heads, lane.origin), lane.sent)
      if (this.feed.release(lane, through)) lane.lost = Math.max(lane.lost, through)
    }
    this.acknowledgedBytes = bytes
    this.ports.journal.saveSometime(POSITIONS, this.peer.key, this.record, this.saved.saveChunks)
    this.wake()
  }

  pump(): void {
    const { peer } = this
    const entries = this.nextEntries()
    this.lastBatch = entries
    // A session beyond the peer may be waiting to hear that an origin which was held up has come further.
    const caughtUp = this.heldUp.some((lane) => lane.handedOut > (this.told.get(lane.origin) ?? 0))
    if (entries.length === 0 && !peer.heartbeatDue && !caughtUp) return
    this.heldUp = this.feed.lanes.filter((lane) => lane.behindAt !== undefined)
    if (peer.heartbeatDue) this.dropEnded()
    peer.heartbeatDue = false
    peer.send({ type: 'batch', progress: this.progress(), entries, bytes: this.sentBytes })
    // Best-effort entries are never acknowledged, and never sent again.
    for (const lane of this.feed.lanes) lane.backlog.trimBestEffort(lane.sent)
    if (entries.length > 0) this.wake()
  }

  /** What the latest turn has sent. */
  takeLastBatch(): Entry[] {
    const batch = this.lastBatch
    this.lastBatch = []
    return batch
  }

  wake(): void {
    this.peer.wake()
  }

  gap(gap: Gap): void {
    this.ports.onGap(`link to ${this.peer.name}`, gap)
  }

  checkpoint(): void {
    if (!this.removed) this.ports.journal.save(POSITIONS, this.peer.key, this.record, this.saved.saveChunks)
  }

  inFlight(): number[] {
    return []
  }

  private readonly record = (): FeedRecord => this.saved.record()

  private nextEntries(): Entry[] {
    const entries: Entry[] = []
    for (let bytes = 0; bytes < BATCH_BYTES && this.sentBytes - this.acknowledgedBytes < WINDOW_BYTES; ) {
      const entry = this.feed.peek()
      if (!entry) break
      this.feed.take(entry)
      const size = sizeOf(entry) + ENTRY_OVERHEAD_BYTES
      entries.push(entry)
      bytes += size
      if (entry.qos > 0) this.sentBytes += size
    }
    return entries
  }

  private progress(): Progress[] {
    const { log } = this.ports
    const progress: Progress[] = []
    for (const origin of log.origins()) {
      if (!this.feed.carries(origin)) continue
      const lane = this.feed.existingLane(origin)
      const through = lane?.handedOut ?? log.head(origin)
      const told = this.told.get(origin) ?? 0
      if (through <= told) continue
      progress.push([origin, Math.max(told, Math.min(lane?.lost ?? 0, through)), through])
      this.told.set(origin, through)
    }
    return progress
  }

  private addSpan({ filter, begins, ends }: SpanRecord, recordKey: string): Span {
    const span = { feed: this.feed, filter, begins, ends, bestEffort: false }
    this.recordKeys.set(span, recordKey)
    if (!ends) this.open.set(keyOf(filter), span)
    this.ports.feeds.addSpan(span)
    return span
  }

  private save(span: Span): void {
    const { filter, begins, ends } = span
    this.ports.journal.save(SPANS, this.recordKeys.get(span) as string, () => ({ filter, begins, ends }))
    this.checkpoint()
  }

  private dropEnded(): void {
    if (this.recordKeys.size === this.open.size) return
    for (const [span, key] of this.recordKeys) {
      const complete = ([origin, end]: [string, number]): boolean =>
        !this.feed.carries(origin) || this.feed.indexed(origin) >= end
      if (!span.ends || !Object.entries(span.ends).every(complete)) continue
      this.recordKeys.delete(span)
      this.ports.feeds.removeSpan(span)
      this.ports.journal.remove(SPANS, key)
      this.checkpoint()
    }
  }
}
