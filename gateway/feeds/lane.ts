import { type Entry, sizeOf } from '../log/entry.ts'
import type { Log } from '../log/log.ts'
import { Backlog } from './backlog.ts'

const PAGE_POSITIONS = 1024
const PAGE_BYTES = 256 << 10
const ENTRY_OVERHEAD_BYTES = 320

export interface LaneOwner {
  /** A page has come from the disk. */
  laneLoaded(): void
  /** It has read ahead. */
  laneFilled(): void
  /** An entry in the backlog is no longer in the log. */
  laneMissed(): void
}

/** One feed's way through one origin. */
export class Lane {
  backlog = new Backlog()
  /** Everything up to here has been handed out or given up. */
  sent = 0
  /** While set, the backlog is complete only up to here and the rest has to be looked for. Otherwise the lane is live. */
  behindAt: number | undefined
  /** Behind, and waiting for another gateway that may be gone for days. */
  stalled = false
  /** Catch-up may have got further than the log has. */
  floor = 0
  /** Up to here, entries that matched may have been dropped. */
  lost = 0
  /** The last entry of this run that matched and could not be handed out. */
  missed = 0
  /** Up to here, those may also have left the log since this gateway started. Until a sweep, they are still in it. */
  swept = 0
  loading = false
  /** The feed's lanes of the same gateway, from before or after it was replaced. */
  readonly namesakes: Lane[] = []
  /** Until when it waits for one of those that is stalled. */
  patientUntilMs: number | undefined
  /** The next entries. A bare `seq` stands for one that is gone. */
  private ready: (Entry | number)[] = []
  private readyIndex = 0
  readyBytes = 0

  constructor(
    readonly origin: string,
    private readonly log: Log,
    private readonly owner: LaneOwner,
  ) {}

  /** How far the backlog is known to be complete. */
  get indexed(): number {
    return this.behindAt ?? Math.max(this.floor, this.log.head(this.origin))
  }

  /** Nothing up to here is left in the backlog. */
  get finished(): number {
    const oldest = this.backlog.oldest()
    return oldest ? oldest.seq - 1 : this.indexed
  }

  /** Everything up to here has been handed out. */
  get handedOut(): number {
    const [next] = this.backlog.list(this.sent, 1)
    return next === undefined ? this.indexed : next - 1
  }

  /** The next entry, if there is one in memory. If it is on disk, it is sent for. */
  peek(): Entry | undefined {
    while (this.readyIndex < this.ready.length || this.refill()) {
      const next = this.ready[this.readyIndex] as Entry | number
      if (typeof next !== 'number') {
        if (next.seq > this.sent) return next
      } else if (next > this.sent) {
        this.sent = next
        this.missed = Math.max(this.missed, next)
        this.owner.laneMissed()
      }
      this.readyIndex++
    }
    return undefined
  }

  /** Lets go of the entries read ahead. */
  rest(): void {
    this.ready = []
    this.readyIndex = 0
    this.readyBytes = 0
  }

  private refill(): boolean {
    if (this.ready.length > 0) this.rest()
    if (this.loading || this.backlog.empty) return false
    const seqs = this.backlog.list(this.sent, PAGE_POSITIONS)
    const recent = this.log.recentOf(this.origin)
    let bytes = 0
    for (const seq of seqs) {
      const entry = recent(seq)
      if (!entry || bytes > PAGE_BYTES) break
      this.ready.push(entry)
      bytes += sizeOf(entry)
    }
    if (this.ready.length > 0) this.filled(bytes)
    else if (seqs.length > 0) this.load(seqs)
    return this.ready.length > 0
  }

  private filled(bytes: number): void {
    this.readyBytes = bytes + this.ready.length * ENTRY_OVERHEAD_BYTES
    this.owner.laneFilled()
  }

  private load(seqs: number[]): void {
    const { backlog, sent } = this
    this.loading = true
    this.log.pick(this.origin, seqs, ({ entries, through }) => {
      this.loading = false
      if (this.backlog === backlog && this.sent >= sent) {
        let found = 0
        this.readyIndex = 0
        this.ready = seqs
          .filter((seq) => seq <= through)
          .map((seq) => (entries[found]?.seq === seq ? (entries[found++] as Entry) : seq))
        this.filled(entries.reduce((bytes, entry) => bytes + sizeOf(entry), 0))
      }
      this.owner.laneLoaded()
    })
  }
}
