import { closeSync, openSync } from 'node:fs'
import { DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite'
import { type Filter, matches } from '../../filters/filter.ts'
import type { Message } from '../../filters/message.ts'
import { refuseLaterFormat } from '../schema.ts'
import { fromColumn, type TextColumn, toColumn } from '../text-column.ts'

const FORMAT_VERSION = 1
const PAGE_BYTES = 4096
const ROWS_READ_AT_ONCE = 5000
const FOUND_BYTES_AT_ONCE = 1 << 20
const ROWS_PRUNED_AT_ONCE = 2000

/** In order of time, so that a stretch of time is a stretch of the file. The key also drops what comes twice. */
const SCHEMA = `
  CREATE TABLE entries (time INTEGER NOT NULL, origin TEXT NOT NULL, seq INTEGER NOT NULL, topic TEXT NOT NULL,
    publisher TEXT NOT NULL, location TEXT, payload BLOB NOT NULL, uncertain INTEGER NOT NULL, stored INTEGER NOT NULL,
    PRIMARY KEY (time, origin, seq)) WITHOUT ROWID;
  CREATE TABLE meta (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
  PRAGMA user_version = ${FORMAT_VERSION};`

export interface ArchivedEntry extends Message {
  origin: string
  seq: number
  timeUncertain: boolean
}

export type ArchivePosition = [time: number, origin: string, seq: number]

type RowKey = [time: number, origin: TextColumn, seq: number]

const START: RowKey = [Number.MIN_SAFE_INTEGER, '', 0]

export interface ArchiveQuery {
  filters: Filter[]
  after: ArchivePosition
  /** Exclusive. */
  toMs: number
}

export interface ArchivePage {
  entries: ArchivedEntry[]
  /** Where to go on from, if there may be more. */
  next?: ArchivePosition | undefined
  /** How many rows were looked at. */
  rowsRead: number
  /** Up to this time, entries have been given up to the limits. */
  prunedThroughMs?: number | undefined
}

export interface ArchiveLimits {
  ageMs: number
  sizeBytes: number
  wallMs: number
  runningMs: number
}

type Row = Pick<ArchivedEntry, 'time' | 'seq' | 'payload'> & {
  origin: TextColumn
  topic: TextColumn
  publisher: TextColumn
  location: string | null
  uncertain: number
  stored: number
}

/** The archive's database. Each call does a bounded amount of work. */
export class ArchiveFile {
  private readonly sqlite: DatabaseSyncInstance
  /** Rows dated by a clock that was behind come first, and must not hide the truly old ones from `prune`. */
  private prunesAfter: RowKey = START

  constructor(file: string) {
    closeSync(openSync(file, 'a', 0o600))
    this.sqlite = new DatabaseSync(file)
    try {
      this.sqlite.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = ${PAGE_BYTES}`)
      const version = formatOf(this.sqlite)
      refuseLaterFormat(version, file, FORMAT_VERSION)
      this.sqlite.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608')
      if (version === 0) this.sqlite.exec(`BEGIN; ${SCHEMA} COMMIT`)
    } catch (error) {
      this.sqlite.close()
      throw error
    }
  }

  add(entries: readonly ArchivedEntry[], runningMs: number): void {
    const insert = this.sqlite.prepare('INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)')
    this.atomically(() => {
      for (const { time, origin, seq, topic, publisher, location, payload, timeUncertain } of entries) {
        const place = location ? JSON.stringify(location) : null
        // An empty buffer would be bound as NULL.
        const bytes = payload.length > 0 ? payload : ''
        insert.run(
          Math.round(time),
          toColumn(origin),
          seq,
          toColumn(topic),
          toColumn(publisher),
          place,
          bytes,
          Number(timeUncertain),
          Math.round(runningMs),
        )
      }
    })
  }

  search({ filters, after, toMs }: ArchiveQuery): ArchivePage {
    const select = this.sqlite.prepare(
      'SELECT * FROM entries WHERE (time, origin, seq) > (?, ?, ?) AND time < ? ORDER BY time, origin, seq',
    )
    const pruned = this.sqlite.prepare("SELECT value FROM meta WHERE key = 'pruned'").get() as
      | { value: number }
      | undefined
    const page: ArchivePage = { entries: [], rowsRead: 0, prunedThroughMs: pruned?.value }
    let bytes = 0
    for (const row of select.iterate(after[0], toColumn(after[1]), after[2], toMs) as Iterable<Row>) {
      const entry = entryIn(row)
      if (filters.some((filter) => matches(filter, entry))) {
        page.entries.push(entry)
        bytes += entry.payload.length + entry.topic.length
      }
      if (++page.rowsRead === ROWS_READ_AT_ONCE || bytes > FOUND_BYTES_AT_ONCE)
        return { ...page, next: [entry.time, entry.origin, entry.seq] }
    }
    return page
  }

  /** Returns whether there may be more to do. Age needs both clocks to agree, so a jump of the wall clock takes nothing. */
  prune({ ageMs, sizeBytes, wallMs, runningMs }: ArchiveLimits): boolean {
    const isFull = (this.pragma('page_count') - this.pragma('freelist_count')) * PAGE_BYTES > sizeBytes
    const oldest = this.sqlite.prepare(
      'SELECT time, origin, seq, stored FROM entries WHERE (time, origin, seq) > (?, ?, ?) ORDER BY time, origin, seq LIMIT ?',
    )
    const rows = oldest.all(
      ...(isFull ? START : this.prunesAfter),
      isFull ? Math.min(ROWS_PRUNED_AT_ONCE, Math.ceil(sizeBytes / 100_000)) : ROWS_PRUNED_AT_ONCE,
    ) as unknown as Row[]
    const due = rows.filter(({ time, stored }) => isFull || (wallMs - time > ageMs && runningMs - stored > ageMs))
    const remove = this.sqlite.prepare('DELETE FROM entries WHERE time = ? AND origin = ? AND seq = ?')
    const last = rows[ROWS_PRUNED_AT_ONCE - 1]
    this.prunesAfter = !isFull && last && wallMs - last.time > ageMs ? [last.time, last.origin, last.seq] : START
    if (due.length === 0) return false
    this.atomically(() => {
      for (const { time, origin, seq } of due) remove.run(time, origin, seq)
      const note = "INSERT INTO meta VALUES ('pruned', ?1) ON CONFLICT DO UPDATE SET value = max(value, ?1)"
      this.sqlite.prepare(note).run((due.at(-1) as Row).time)
    })
    return true
  }

  close(): void {
    this.sqlite.close()
  }

  private pragma(name: string): number {
    return (this.sqlite.prepare(`PRAGMA ${name}`).get() as Record<string, number>)[name] as number
  }

  private atomically(change: () => void): void {
    this.sqlite.exec('BEGIN')
    try {
      change()
      this.sqlite.exec('COMMIT')
    } catch (error) {
      if (this.sqlite.isTransaction) this.sqlite.exec('ROLLBACK')
      throw error
    }
  }
}

function entryIn({ time, origin, seq, topic, publisher, location, payload, uncertain }: Row): ArchivedEntry {
  return {
    time,
    origin: fromColumn(origin),
    seq,
    topic: fromColumn(topic),
    publisher: fromColumn(publisher),
    location: location ? JSON.parse(location) : undefined,
    payload: payload.length > 0 ? payload : new Uint8Array(0),
    timeUncertain: uncertain === 1,
  }
}

/** Prepares no statement: if opening then failed, that would keep the file locked until it was collected. */
function formatOf(sqlite: DatabaseSyncInstance): number {
  let version = 0
  sqlite.function('note_format', (found: number) => {
    version = found
    return null
  })
  sqlite.exec('SELECT note_format(user_version) FROM pragma_user_version')
  return version
}
