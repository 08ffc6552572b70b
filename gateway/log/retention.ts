import type { Cancel, Clock } from '../base/clock.ts'
import { type Entry, sizeOf } from './entry.ts'
import { type Frontier, joined, seqAt } from './frontier.ts'
import type { Journal } from './journal.ts'
import type { Log, LogWatcher } from './log.ts'
import { recordKind, type StoredRecords } from './stored-records.ts'

/** History is given up in this many slices, so it overshoots its limits by one slice at most. */
const SLICES = 64
const STORED_ENVELOPE_BYTES = 48
const RECHECK_MS = 10_000
export const HISTORY = recordKind<HistoryRecord>('history')

export interface HistoryLimits {
  sizeBytes: number
  ageMs: number
}

/** What sessions still need of the log. */
export interface Pins {
  /** The pinned `seq`s past `after`, complete up to a `through` that may fall short of the one asked for. */
  pinned(origin: string, after: number, through: number): { seqs: number[]; through: number }
  /** Whether any pin at or before `frontier` may have been released since this was last asked. */
  releasedWithin(frontier: Frontier): boolean
  /** What is not pinned in that range is leaving the log. */
  sweeping(origin: string, after: number, through: number): void
}

interface Slice {
  ends: Frontier
  newestMs: number
  bytes: number
}

interface HistoryRecord {
  slices: Slice[]
  expired: Frontier
  /** When the newest expired entry entered. */
  expiredMs?: number
  /** What the open slice holds, which has no end yet. */
  open: { startedMs: number; newestMs: number; bytes: number }
}

/** Keeps the log within the `history` limits. Past them, only pinned entries stay. */
export class Retention implements LogWatcher {
  private readonly state: HistoryRecord
  /** How far the store has been cleared of what is expired and not pinned. */
  private swept = new Map<string, number>()
  private sweeping = false
  private cancelRecheck: Cancel | undefined

  constructor(
    private readonly limits: HistoryLimits,
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly pins: Pins,
    private readonly clock: Clock,
    records: StoredRecords,
  ) {
    const saved = records.get(HISTORY, '')
    const nowMs = clock.monotonicMs()
    this.state = saved ?? { slices: [], expired: {}, open: { startedMs: nowMs, newestMs: nowMs, bytes: 0 } }
    log.watch(this)
    this.scheduleRecheck()
  }

  /** Entries up to here are no longer history, though a session may still pin some. */
  get expired(): Frontier {
    return this.state.expired
  }

  /** How old the newest expired entry is. */
  get expiredAgeMs(): number {
    return this.clock.monotonicMs() - (this.state.expiredMs ?? 0)
  }

  get bytes(): number {
    return this.state.slices.reduce((sum, slice) => sum + slice.bytes, this.state.open.bytes)
  }

  revealed(entry: Entry): void {
    if (entry.qos === 0) return
    const { open } = this.state
    open.newestMs = Math.max(open.newestMs, entry.enteredMs)
    if (open.bytes === 0) {
      open.startedMs = open.newestMs
      // After a crash the slice is known to be open, though not how much it holds.
      this.save()
    }
    open.bytes += sizeOf(entry) + entry.publisher.length + STORED_ENVELOPE_BYTES
    if (open.bytes >= this.limits.sizeBytes / SLICES) this.check()
  }

  copied(entry: Entry): void {
    this.revealed(entry)
  }

  /** Call when pins that held a sweep up have become known. */
  sweepSoon(): void {
    if (this.sweeping) return
    this.sweeping = true
    // Not from inside `revealed`: sessions may not have pinned the newest entry yet.
    this.clock.soon(() => this.sweep())
  }

  stop(): void {
    this.cancelRecheck?.()
    if (this.state.open.bytes > 0) this.save()
  }

  private scheduleRecheck(): void {
    const delayMs = Math.min(RECHECK_MS, Math.max(100, this.limits.ageMs / 4))
    this.cancelRecheck = this.clock.after(delayMs, () => {
      if (!this.sweeping && this.pins.releasedWithin(this.state.expired)) this.swept = new Map()
      this.check()
      this.scheduleRecheck()
    })
  }

  private check(): void {
    const { state, limits } = this
    const nowMs = this.clock.monotonicMs()
    const { open, slices } = state
    if (
      open.bytes > 0 &&
      (open.bytes >= limits.sizeBytes / SLICES || nowMs - open.startedMs >= limits.ageMs / SLICES)
    ) {
      slices.push({ ends: this.log.frontier(), newestMs: open.newestMs, bytes: open.bytes })
      open.bytes = 0
      this.save()
    }
    for (let oldest = slices[0]; oldest; oldest = slices[0]) {
      if (this.bytes <= limits.sizeBytes && nowMs - oldest.newestMs < limits.ageMs) break
      state.expired = joined(state.expired, oldest.ends)
      state.expiredMs = oldest.newestMs
      slices.shift()
      this.save()
    }
    this.sweepSoon()
  }

  /** Takes one bounded step for each commit, so that no pause grows with the log. */
  private sweep(): void {
    for (const [origin, expired] of Object.entries(this.state.expired)) {
      const after = this.swept.get(origin) ?? 0
      if (after >= expired) continue
      const { seqs, through } = this.pins.pinned(origin, after, seqAt(this.state.expired, origin))
      if (through <= after) continue
      this.swept.set(origin, through)
      this.log.notePruned(origin, through)
      this.pins.sweeping(origin, after, through)
      this.journal.prune({ origin, after, through, keep: seqs })
      this.journal.whenDurable(() => this.sweep())
      return
    }
    this.sweeping = false
  }

  private save(): void {
    this.journal.save(HISTORY, '', () => this.state)
  }
}
