import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite'
import type { Prune } from '../log/store.ts'
import { checksum } from './checksum.ts'
import { type RunPage, RunTable } from './run-table.ts'
import { prepareSchema } from './schema.ts'

/** The running time is saved with a commit this often at most, since it costs a page. */
const RUNNING_TIME_STEP_MS = 10_000

export interface EncodedRecord {
  kind: string
  key: string
  value: Uint8Array | undefined
}

export interface EncodedBatch {
  runs: { origin: string; run: Uint8Array }[]
  records: EncodedRecord[]
  prunes: Prune[]
  runningMs: number
}

/** One SQLite file. It blocks, so it belongs in the worker thread. */
export class Database {
  // Statements do not keep their database alive.
  private readonly sqlite: DatabaseSyncInstance
  private readonly runs: RunTable
  private readonly putRecord: StatementSyncInstance
  private readonly deleteRecord: StatementSyncInstance
  private readonly putMeta: StatementSyncInstance
  private readonly raiseHead: StatementSyncInstance
  private originNumbers = new Map<string, number>()
  private savedRunningMs = 0

  constructor(
    file: string,
    private readonly onDamage: (what: string) => void,
  ) {
    this.sqlite = new DatabaseSync(file)
    try {
      prepareSchema(this.sqlite, file)
      this.runs = new RunTable(this.sqlite, onDamage)
      this.putRecord = this.sqlite.prepare(
        'INSERT INTO records VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET checksum = ?3, value = ?4',
      )
      this.deleteRecord = this.sqlite.prepare('DELETE FROM records WHERE kind = ? AND key = ?')
      this.putMeta = this.sqlite.prepare('INSERT OR REPLACE INTO meta VALUES (?, ?)')
      this.raiseHead = this.sqlite.prepare('UPDATE origins SET head = ?2 WHERE number = ?1 AND head < ?2')
      this.loadOrigins()
    } catch (error) {
      this.sqlite.close()
      throw error
    }
  }

  meta(key: 'origin' | 'runningMs'): unknown {
    return (this.sqlite.prepare('SELECT value FROM meta WHERE key = ?').get(key) as { value: unknown } | undefined)
      ?.value
  }

  /** The last `seq` that is or was held of each origin. */
  heads(): Record<string, number> {
    const rows = this.sqlite.prepare('SELECT number, id, head FROM origins').all() as OriginRow[]
    return Object.fromEntries(rows.map(({ number, id, head }) => [id, Math.max(head, this.runs.lastSeq(number))]))
  }

  records(): EncodedRecord[] {
    const rows = this.sqlite.prepare('SELECT * FROM records').all() as RecordRow[]
    return rows.flatMap(({ kind, key, value, checksum: expected }) => {
      if (checksum(value) === expected) return { kind, key, value }
      this.onDamage(`the ${kind} record "${key}" fails its checksum`)
      return []
    })
  }

  /** Makes `origin` this gateway's own. The one before it, if any, is closed at `formerHead`. */
  adopt(origin: string, former?: { origin: string; head: number }): void {
    this.transaction(() => {
      if (former) this.raiseHead.run(this.numberOf(former.origin), former.head)
      this.numberOf(origin)
      this.putMeta.run('origin', origin)
    })
  }

  commit({ runs, records, prunes, runningMs }: EncodedBatch): void {
    this.transaction(() => {
      let changed = runs.length + records.length > 0
      for (const { origin, run } of runs) this.runs.add(this.numberOf(origin), run)
      for (const { kind, key, value } of records) {
        if (value) this.putRecord.run(kind, key, checksum(value), value)
        else this.deleteRecord.run(kind, key)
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

  close(): void {
    this.sqlite.close()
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
    const rows = this.sqlite.prepare('SELECT number, id FROM origins').all() as OriginRow[]
    this.originNumbers = new Map(rows.map(({ id, number }) => [id, number]))
  }

  private numberOf(origin: string): number {
    let number = this.originNumbers.get(origin)
    if (number === undefined) {
      number = Number(this.sqlite.prepare('INSERT INTO origins (id, head) VALUES (?, 0)').run(origin).lastInsertRowid)
      this.originNumbers.set(origin, number)
    }
    return number
  }
}

interface OriginRow {
  number: number
  id: string
  head: number
}

interface RecordRow {
  kind: string
  key: string
  checksum: number
  value: Uint8Array
}
