import { closeSync, openSync } from 'node:fs'
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite'
import type { Prune } from '../log/store.ts'
import { checksum } from './checksum.ts'
import { type RunPage, RunTable } from './run-table.ts'
import { Damage } from './salvage/damage.ts'
import { PAGE_BYTES, prepareSchema } from './schema.ts'
import { Scrubber } from './scrub/scrubber.ts'
import { fromColumn, isTextColumn, toColumn } from './text-column.ts'

/** The running time is saved with a commit this often at most, since it costs a page. */
export const RUNNING_TIME_STEP_MS = 10_000
/** A checkpoint takes three syncs, and holds up the commits behind it. */
const CHECKPOINT_BYTES = 8 << 20
const RECORD_PAGE_BYTES = 256 << 10

export interface EncodedRecord {
  kind: string
  key: string
  value: Uint8Array | undefined
}

/** What is there of the first `count` rows that were asked for. */
export interface RecordPage {
  records: EncodedRecord[]
  count: number
}

export interface EncodedBatch {
  runs: { origin: string; run: Uint8Array; replaces?: boolean }[]
  records: EncodedRecord[]
  prunes: Prune[]
  runningMs: number
}

/** One SQLite file. It blocks, so it belongs in the worker thread. */
export class Database {
  readonly scrubber: Scrubber
  // Statements do not keep their database alive.
  private readonly sqlite: DatabaseSyncInstance
  private readonly runs: RunTable
  private readonly putRecord: StatementSyncInstance
  private readonly deleteRecord: StatementSyncInstance
  private readonly getRecord: StatementSyncInstance
  private readonly putMeta: StatementSyncInstance
  private readonly raiseHead: StatementSyncInstance
  private readonly allOrigins: StatementSyncInstance
  private readonly walState: StatementSyncInstance
  private originNumbers = new Map<string, number>()
  private savedRunningMs = 0

  constructor(file: string, onDamage: (what: string) => void) {
    // SQLite would let everybody read a new file. It gives the WAL the database's permissions.
    closeSync(openSync(file, 'a', 0o600))
    this.sqlite = new DatabaseSync(file)
    this.scrubber = new Scrubber(this.sqlite, file, PAGE_BYTES, (on) => this.setAutomaticCheckpoints(on))
    try {
      prepareSchema(this.sqlite, file)
      this.runs = new RunTable(this.sqlite, onDamage)
      this.putRecord = this.sqlite.prepare(
        'INSERT INTO records VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET checksum = ?3, value = ?4',
      )
      this.deleteRecord = this.sqlite.prepare('DELETE FROM records WHERE kind = ? AND key = ?')
      this.getRecord = this.sqlite.prepare('SELECT * FROM records WHERE rowid = ?')
      this.putMeta = this.sqlite.prepare('INSERT OR REPLACE INTO meta VALUES (?, ?)')
      this.raiseHead = this.sqlite.prepare('UPDATE origins SET head = ?2 WHERE number = ?1 AND head < ?2')
      this.allOrigins = this.sqlite.prepare('SELECT number, id, head FROM origins')
      this.walState = this.sqlite.prepare('PRAGMA wal_checkpoint(NOOP)')
      this.setAutomaticCheckpoints(true)
      this.loadOrigins()
    } catch (error) {
      this.sqlite.close()
      throw error
    }
  }

  meta(key: 'origin' | 'runningMs'): unknown {
    const row = this.sqlite.prepare('SELECT value FROM meta WHERE key = ?').get(key) as { value: unknown } | undefined
    return isTextColumn(row?.value) ? fromColumn(row.value) : row?.value
  }

  /** Each with the last `seq` that is or was held of it. */
  origins(): OriginRow[] {
    return originsOf(this.allOrigins.all()).map((row) => ({
      ...row,
      head: Math.max(row.head, this.runs.lastSeq(row.number)),
    }))
  }

  restoreOrigins(origins: readonly OriginRow[]): void {
    const insert = this.sqlite.prepare('INSERT OR IGNORE INTO origins VALUES (?, ?, ?)')
    this.transaction(() => {
      for (const { number, id, head } of origins) insert.run(number, toColumn(id), head)
    })
    this.loadOrigins()
  }

  records(): EncodedRecord[] {
    return recordsIn(this.sqlite)
  }

  /** Checks every record, and holds one at a time. */
  *eachRecord(): Iterable<EncodedRecord & { id: number }> {
    for (const row of this.sqlite.prepare('SELECT rowid AS id, * FROM records ORDER BY rowid').iterate())
      yield { id: row.id, ...recordOf(row) }
  }

  record(id: number): EncodedRecord | undefined {
    const [row] = this.getRecord.all(id) as Record<string, unknown>[]
    return row && recordOf(row)
  }

  /** Reads the whole file. It finds spoilt pages that a search would pass over in silence. */
  checkStructure(): void {
    const [result] = this.sqlite.prepare('PRAGMA quick_check(1)').all() as { quick_check: string }[]
    if (result?.quick_check !== 'ok') throw new Damage('waypost.db has a malformed page')
  }

  walFrames(): number {
    return (this.walState.all() as { log: number }[])[0]?.log ?? 0
  }

  /** Afterwards the WAL holds nothing that the database lacks. */
  checkpoint(): void {
    this.scrubber.cancel()
    this.sqlite.exec('PRAGMA wal_checkpoint(FULL)')
  }

  /** While they are off, nothing is written to the database's own file. */
  setAutomaticCheckpoints(on: boolean): void {
    if (!this.sqlite.isOpen) return
    this.sqlite.exec(`PRAGMA wal_autocheckpoint = ${on ? CHECKPOINT_BYTES / PAGE_BYTES : 0}`)
  }

  /** Makes `origin` this gateway's own. The one before it, if any, is closed at `formerHead`. */
  adopt(origin: string, former?: { origin: string; head: number }): void {
    this.transaction(() => {
      if (former) this.raiseHead.run(this.numberOf(former.origin), former.head)
      this.numberOf(origin)
      this.putMeta.run('origin', toColumn(origin))
    })
  }

  commit({ runs, records, prunes, runningMs }: EncodedBatch): void {
    this.transaction(() => {
      let changed = runs.length + records.length > 0
      for (const { origin, run, replaces } of runs) this.runs[replaces ? 'replace' : 'add'](this.numberOf(origin), run)
      for (const { kind, key, value } of records) {
        if (value) this.putRecord.run(toColumn(kind), toColumn(key), checksum(value), value)
        else this.deleteRecord.run(toColumn(kind), toColumn(key))
      }
      for (const prune of prunes) {
        const number = this.originNumbers.get(prune.origin)
        if (number === undefined || !this.runs.prune(number, prune)) continue
        this.raiseHead.run(number, prune.through)
        changed = true
      }
      if (changed && runningMs - this.savedRunningMs >= RUNNING_TIME_STEP_MS) this.saveRunningTime(runningMs)
    })
  }

  read(origin: string, after: number, through: number): RunPage {
    return this.runs.read(this.originNumbers.get(origin) ?? 0, after, through)
  }

  pick(origin: string, seqs: readonly number[]): RunPage {
    return this.runs.pick(this.originNumbers.get(origin) ?? 0, seqs)
  }

  saveRunningTime(runningMs: number): void {
    this.putMeta.run('runningMs', runningMs)
    this.savedRunningMs = runningMs
  }

  /** Leaves one whole, unlocked file. `close` cannot: the library finishes it only once the statements are collected. */
  release(): void {
    this.sqlite.exec('PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; PRAGMA schema_version')
  }

  close(): void {
    this.sqlite.close()
    this.scrubber.close()
  }

  private transaction(work: () => void): void {
    this.sqlite.exec('BEGIN')
    try {
      work()
      this.sqlite.exec('COMMIT')
    } catch (error) {
      // SQLite rolls back by itself after some errors, a full disk among them.
      if (this.sqlite.isTransaction) this.sqlite.exec('ROLLBACK')
      this.loadOrigins()
      throw error
    }
  }

  private loadOrigins(): void {
    this.originNumbers = new Map(originsOf(this.allOrigins.all()).map(({ id, number }) => [id, number]))
  }

  private numberOf(origin: string): number {
    let number = this.originNumbers.get(origin)
    if (number === undefined) {
      const insert = this.sqlite.prepare('INSERT INTO origins (id, head) VALUES (?, 0)')
      number = Number(insert.run(toColumn(origin)).lastInsertRowid)
      this.originNumbers.set(origin, number)
    }
    return number
  }
}

export interface OriginRow {
  number: number
  id: string
  head: number
}

/** Decodes rows of the table of origins. */
export function originsOf(rows: unknown[]): OriginRow[] {
  return (rows as (Omit<OriginRow, 'id'> & { id: unknown })[]).map(({ number, id, head }) => {
    if (!isTextColumn(id)) throw new Damage('the table of origins is malformed')
    return { number, id: fromColumn(id), head }
  })
}

/** In the order in which they were first written. */
export function recordsIn(sqlite: DatabaseSyncInstance): EncodedRecord[] {
  const rows = sqlite.prepare('SELECT * FROM records ORDER BY rowid').all() as Record<string, unknown>[]
  return rows.map(recordOf)
}

/** One bounded page of the rows. */
export function recordPage(ids: readonly number[], read: (id: number) => EncodedRecord | undefined): RecordPage {
  const page: RecordPage = { records: [], count: 0 }
  for (let bytes = 0; page.count < ids.length && bytes < RECORD_PAGE_BYTES; ) {
    const record = read(ids[page.count++] as number)
    if (!record) continue
    page.records.push(record)
    bytes += record.key.length + (record.value?.length ?? 0)
  }
  return page
}

function recordOf({ kind, key, value, checksum: expected }: Record<string, unknown>): EncodedRecord {
  const isSound = isTextColumn(kind) && isTextColumn(key) && value instanceof Uint8Array && checksum(value) === expected
  if (!isSound) throw new Damage('a record fails its checksum')
  return { kind: fromColumn(kind), key: fromColumn(key), value }
}
