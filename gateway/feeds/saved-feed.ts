import type { Journal } from '../log/journal.ts'
import { ownedKey, type RecordKind, type StoredRecords } from '../log/stored-records.ts'
import { Backlog, type Chunk } from './backlog.ts'
import type { Feed } from './feed.ts'
import type { Feeds } from './feeds.ts'

interface LaneRecord {
  finished: number
  indexed: number
  lost?: number
  /** The full chunks by name. Each is a record of its own, written once. */
  full?: number[]
  last?: Chunk
}

export type FeedRecord = Record<string, LaneRecord>

/** Keeps a feed's position and backlog on disk, so that a restart need not read the log to find what waits. */
export class SavedFeed {
  private written = new Map<string, Chunk>()

  constructor(
    private readonly kind: RecordKind<Chunk>,
    private readonly owner: string,
    private readonly feed: Feed,
    private readonly feeds: Feeds,
    private readonly journal: Journal,
  ) {}

  /** For the owner's record. It names chunks, so `saveChunks` must prepare the same commit. */
  record(): FeedRecord {
    const record: FeedRecord = {}
    for (const origin of this.feed.origins()) {
      if (!this.feed.carries(origin)) continue
      const lane = this.feed.existingLane(origin)
      const head = this.feeds.log.head(origin)
      const laneRecord: LaneRecord = { finished: lane?.finished ?? head, indexed: lane?.indexed ?? head }
      if (lane?.lost) laneRecord.lost = lane.lost
      record[origin] = laneRecord
      const last = lane?.backlog.chunks.at(-1)
      if (!lane || !last) continue
      laneRecord.full = lane.backlog.chunks.slice(0, -1).map((chunk) => chunk.afterSeq)
      laneRecord.last = { ...last, bytes: last.bytes.slice(0, last.length) }
    }
    return record
  }

  readonly saveChunks = (): void => {
    const current = new Map<string, Chunk>()
    for (const { origin, backlog } of this.feed.lanes) {
      if (!this.feed.carries(origin)) continue
      for (const chunk of backlog.chunks.slice(0, -1)) current.set(this.keyOf(origin, chunk.afterSeq), chunk)
    }
    for (const key of this.written.keys()) if (!current.has(key)) this.journal.remove(this.kind, key)
    for (const [key, chunk] of current)
      if (this.written.get(key) !== chunk) this.journal.save(this.kind, key, () => chunk)
    this.written = current
  }

  restore(record: FeedRecord, records: StoredRecords): void {
    this.written = new Map(records.of(this.kind, this.owner))
    for (const origin of new Set([...this.feeds.log.origins(), ...Object.keys(record)])) {
      if (!this.feed.carries(origin)) continue
      const { finished, indexed, lost, full = [], last } = record[origin] ?? { finished: 0, indexed: 0 }
      const chunks = full.map((afterSeq) => this.written.get(this.keyOf(origin, afterSeq)))
      const whole = chunks.every((chunk) => chunk !== undefined)
      if (last && whole) {
        const lane = this.feed.lane(origin)
        lane.backlog = new Backlog([...chunks, { ...last, bytes: new Uint8Array(last.bytes) }])
        lane.backlog.trim(finished)
        // These may have gone out since they were saved. If so, they must neither go again nor be told as a gap.
        lane.backlog = lane.backlog.withoutBestEffort()
        lane.sent = finished
      }
      if (lost) this.feed.lane(origin).lost = lost
      // A backlog is only an index: if the disk has lost part of it, the log gives it again.
      const complete = whole ? indexed : finished
      if (complete === this.feeds.log.head(origin)) this.feeds.catchUp.review(this.feed, origin)
      else this.feeds.catchUp.resume(this.feed, origin, complete)
    }
  }

  erase(): void {
    for (const key of this.written.keys()) this.journal.remove(this.kind, key)
    this.written.clear()
  }

  private keyOf(origin: string, afterSeq: number): string {
    return ownedKey(this.owner, `${origin}/${afterSeq}`)
  }
}
