import { EventEmitter } from 'node:events'
import { type Clock, ENDS_OF_TIME_MS } from '../base/clock.ts'
import type { Entry } from './entry.ts'
import type { Journal } from './journal.ts'
import type { Log, LogWatcher } from './log.ts'
import { recordKind, type StoredRecords } from './stored-records.ts'

/** By origin, in order of `seq`. */
export const CORRECTIONS = recordKind<Correction[]>('clock-corrections')
const UNSET_CLOCK = recordKind<UnsetClock>('unset-clock')
/** For each origin. An archive is corrected at once, so older ones matter to nobody. */
export const MAX_CORRECTIONS = 128
/** A wall clock that moves this far against the monotonic one has been stepped. */
const STEP_MS = 100
const CHECK_MS = 250

/** What to add to the times of an origin's uncertain entries past `after` and up to `through`. */
export interface Correction {
  after: number
  through: number
  byMs: number
}

/** From past `after` until the next period, the wall clock was `leadMs` ahead of the monotonic one. */
interface Period {
  after: number
  leadMs: number
}

interface UnsetClock {
  origin: string
  periods: Period[]
  /** The machine's uptime runs on while the gateway restarts, so a later run in the same boot can date these too. */
  boot?: { id: string; uptimeLeadMs: number } | undefined
}

/** Dates the entries that were made before their gateway's clock was set. The log keeps them as they were written. */
export class TrueTimes implements LogWatcher {
  readonly events = new EventEmitter<{ corrected: [origin: string, isOwn: boolean] }>()
  private readonly byOrigin: Map<string, Correction[]>
  private periods: Period[] = []

  constructor(
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly clock: Clock,
    records: StoredRecords,
  ) {
    this.byOrigin = new Map(records.all(CORRECTIONS))
    log.watch(this)
    const unset = records.get(UNSET_CLOCK, '')
    if (unset) this.resume(unset)
  }

  origins(): Iterable<string> {
    return this.byOrigin.keys()
  }

  correctionsOf(origin: string): readonly Correction[] {
    return this.byOrigin.get(origin) ?? []
  }

  /** The entry with its true time, if that is known. */
  dated(entry: Entry): Entry {
    if (!entry.extras?.timeUncertain) return entry
    const { origin, seq, time } = entry
    const correction = this.correctionsOf(origin).find(({ after, through }) => seq > after && seq <= through)
    if (!correction) return entry
    const { timeUncertain: _, ...extras } = entry.extras
    return { ...entry, time: correctedTime(time, correction), extras }
  }

  /** Only an origin adds to its list, so the one that reaches further is the newer. Returns whether it was news. */
  merge(origin: string, corrections: Correction[]): boolean {
    if ((corrections.at(-1)?.through ?? 0) <= (this.correctionsOf(origin).at(-1)?.through ?? 0)) return false
    this.byOrigin.set(origin, corrections)
    this.journal.save(CORRECTIONS, origin, () => corrections)
    this.events.emit('corrected', origin, origin === this.log.origin)
    return true
  }

  revealed({ extras, origin, seq, time, enteredMs }: Entry): void {
    if (!extras?.timeUncertain || origin !== this.log.origin) return
    const leadMs = time - enteredMs
    const last = this.periods.at(-1)
    if (last && Math.abs(leadMs - last.leadMs) < STEP_MS) return
    if (!last) this.checkLater()
    this.periods = [...this.periods, { after: seq - 1, leadMs }].slice(-MAX_CORRECTIONS)
    this.journal.save(UNSET_CLOCK, '', () => ({ origin, periods: this.periods, boot: this.boot() }))
  }

  private resume({ origin, periods, boot }: UnsetClock): void {
    const present = this.boot()
    if (origin !== this.log.origin || !boot || boot.id !== present?.id || periods.length === 0) {
      this.journal.remove(UNSET_CLOCK, '')
      return
    }
    const offMs = present.uptimeLeadMs - boot.uptimeLeadMs
    this.periods = periods.map(({ after, leadMs }) => ({ after, leadMs: leadMs + offMs }))
    this.checkLater()
  }

  private boot(): UnsetClock['boot'] {
    const uptime = this.clock.uptime?.()
    return uptime && { id: uptime.boot, uptimeLeadMs: uptime.ms - this.clock.monotonicMs() }
  }

  private checkLater(): void {
    this.clock.after(CHECK_MS, () => (this.clock.isUncertain?.() ? this.checkLater() : this.correct()))
  }

  private correct(): void {
    const { log, clock, periods } = this
    const trueLeadMs = clock.wallMs() - clock.monotonicMs()
    const added = periods.map(({ after, leadMs }, index) => ({
      after,
      through: periods[index + 1]?.after ?? log.head(log.origin),
      byMs: Math.abs(trueLeadMs - leadMs) < STEP_MS ? 0 : Math.round(trueLeadMs - leadMs),
    }))
    this.periods = []
    this.journal.remove(UNSET_CLOCK, '')
    this.merge(log.origin, [...this.correctionsOf(log.origin), ...added].slice(-MAX_CORRECTIONS))
  }
}

export function correctedTime(time: number, { byMs }: Correction): number {
  return Math.max(-ENDS_OF_TIME_MS, Math.min(ENDS_OF_TIME_MS, time + byMs))
}
