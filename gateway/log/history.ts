import type { Clock } from '../base/clock.ts'
import { type Filter, matches } from '../filters/filter.ts'
import { type Entry, sizeOf } from './entry.ts'
import { seqAt } from './frontier.ts'
import type { Log } from './log.ts'
import type { Retention } from './retention.ts'
import type { Page } from './store.ts'
import type { TrueTimes } from './true-times.ts'

const PAGE_BYTES = 128 << 10
const PAGE_ENTRIES = 1024
/** How much of the log one answer reads while it finds nothing. */
const MAX_READS = 32
/** The log is read forwards only, so it is searched backwards in windows of about this many entries. */
const WINDOW_ENTRIES = 2048

/** The matching entries of one origin past `after` and up to `through`. */
export interface HistoryQuery {
  origin: string
  filter: Filter
  after: number
  through: number
  /** Reads from the newest end. A `count` of 0 only finds where the entries become too old. */
  newest?: { count: number; ageMs?: number | undefined } | undefined
}

/** Ascending entries, complete past `after` and up to `through`. */
export interface HistoryPage {
  entries: Entry[]
  after: number
  through: number
  /** Nothing is left in the direction of reading. */
  last: boolean
  /** Retention has taken part of the range: the age of the newest entry that may have gone. */
  expiredAgeMs?: number | undefined
}

/** Searches what this gateway's log still holds, a bounded page at a time. */
export class History {
  private readonly startedMs: number

  constructor(
    private readonly log: Pick<Log, 'head' | 'inMemoryAfter' | 'read'>,
    private readonly retention: Pick<Retention, 'expired' | 'expiredAgeMs'>,
    private readonly trueTimes: TrueTimes,
    private readonly clock: Clock,
  ) {
    this.startedMs = clock.monotonicMs()
  }

  read(query: HistoryQuery, done: (page: HistoryPage) => void): void {
    const { origin, newest } = query
    const kept = Math.min(seqAt(this.retention.expired, origin), this.log.inMemoryAfter(origin))
    const after = Math.max(query.after, kept)
    const through = Math.max(after, Math.min(query.through, this.log.head(origin)))
    const expiredAgeMs = kept > query.after ? this.retention.expiredAgeMs : undefined
    const range = { ...query, after, through }
    if (!newest) {
      this.forwards(range, MAX_READS, (page) => done({ ...page, after, expiredAgeMs }))
      return
    }
    this.backwards(range, WINDOW_ENTRIES, MAX_READS, (page) => {
      const missesSome = page.last && page.after === after && (expiredAgeMs ?? 0) <= (newest.ageMs ?? Number.MAX_VALUE)
      done({ ...page, expiredAgeMs: missesSome ? expiredAgeMs : undefined })
    })
  }

  private readDated(origin: string, after: number, done: (page: Page) => void): void {
    this.log.read(origin, after, (page) =>
      done({ ...page, entries: page.entries.map((entry) => this.trueTimes.dated(entry)) }),
    )
  }

  private forwards(query: HistoryQuery, readsLeft: number, done: (page: HistoryPage) => void): void {
    const { origin, filter, after } = query
    this.readDated(origin, after, (page) => {
      const found = page.entries.filter((entry) => entry.seq <= query.through && matches(filter, entry))
      const entries = firstPage(found, PAGE_ENTRIES)
      const through = entries.length < found.length ? (entries.at(-1) as Entry).seq : page.through
      const last = through >= query.through
      if (entries.length > 0 || last || readsLeft === 1) done({ entries, after, through, last })
      else this.forwards({ ...query, after: through }, readsLeft - 1, done)
    })
  }

  private backwards(query: HistoryQuery, width: number, readsLeft: number, done: (page: HistoryPage) => void): void {
    const { origin, filter, through } = query
    const { count = 0, ageMs = Number.POSITIVE_INFINITY } = query.newest ?? {}
    const start = Math.max(query.after, through - width)
    let after = start
    let last = start === query.after
    let entries: Entry[] = []
    let seen = 0
    const readFrom = (seq: number): void =>
      this.readDated(origin, seq, (page) => {
        const read = page.entries.filter((entry) => entry.seq <= through)
        seen += read.length
        const tooOld = read.findLast((entry) => this.ageOf(entry) > ageMs)
        if (tooOld) [after, last] = [tooOld.seq, true]
        const candidates = count > 0 ? entries.concat(read.filter((entry) => matches(filter, entry))) : []
        const found = candidates.filter((entry) => entry.seq > after)
        entries = firstPage(found.toReversed(), Math.min(count, PAGE_ENTRIES)).reverse()
        if (entries.length < found.length) [after, last] = [(entries[0] as Entry).seq - 1, false]

        if (page.through < through) readFrom(page.through)
        else if (entries.length > 0 || last || readsLeft === 1) done({ entries, after, through, last })
        // A restart leaves a hole in the numbers, which a wider window crosses sooner.
        else this.backwards({ ...query, through: after }, seen === 0 ? width * 2 : WINDOW_ENTRIES, readsLeft - 1, done)
      })
    readFrom(start)
  }

  /** The entry, with the time that this gateway was off added to its age. */
  aged(entry: Entry): Entry {
    if (entry.enteredMs > this.startedMs) return entry
    return { ...entry, enteredMs: this.clock.monotonicMs() - this.ageOf(entry) }
  }

  /** Monotonic time stands still while the gateway is off, so for older entries the wall clock has a say too. */
  private ageOf({ enteredMs, time }: Entry): number {
    const runningAgeMs = this.clock.monotonicMs() - enteredMs
    return enteredMs > this.startedMs ? runningAgeMs : Math.max(runningAgeMs, this.clock.wallMs() - time)
  }
}

/** At least one entry, if there is any. */
function firstPage(entries: readonly Entry[], count: number): Entry[] {
  const page: Entry[] = []
  let bytes = 0
  for (const entry of entries) {
    if (page.length === count || bytes >= PAGE_BYTES) break
    page.push(entry)
    bytes += sizeOf(entry)
  }
  return page
}
