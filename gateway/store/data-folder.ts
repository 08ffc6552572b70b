import { randomBytes } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { gatewayOf, originOf } from '../log/origin.ts'
import { Database, type EncodedRecord } from './database.ts'
import { lockFolder } from './folder-lock.ts'
import { OriginFile, RESERVED_BLOCK } from './origin-file.ts'

export interface Contents {
  origin: string
  heads: Record<string, number>
  records: EncodedRecord[]
  /** How long gateways have run on this folder. Monotonic time goes on from here. */
  runningMs: number
}

/** An open, locked data folder. */
export class DataFolder {
  readonly database: Database
  private readonly unlock: () => void

  constructor(
    private readonly folder: string,
    onDamage: (what: string) => void,
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    this.unlock = lockFolder(folder)
    try {
      this.database = new Database(join(folder, 'waypost.db'), onDamage)
    } catch (error) {
      this.unlock()
      throw error
    }
  }

  contents(gateway: string): Contents {
    const { database } = this
    const { origin, reserved } = this.reservation(gateway)
    const runningMs = Number(database.meta('runningMs') ?? 0)
    return { origin, heads: { ...database.heads(), [origin]: reserved }, records: database.records(), runningMs }
  }

  close(runningMs: number): void {
    try {
      this.database.saveRunningTime(runningMs)
    } finally {
      this.database.close()
      this.unlock()
    }
  }

  /** Unless the database and the origin file agree, nobody knows which `seq`s were used: a new origin starts. */
  private reservation(gateway: string): { origin: string; reserved: number } {
    const file = new OriginFile(this.folder)
    try {
      const held = file.read()
      const former = this.database.meta('origin') as string | undefined
      const formerHead = this.database.heads()[former ?? ''] ?? 0
      if (held && held.origin === former && gatewayOf(former) === gateway && held.reserved >= formerHead) return held
      const fresh = { origin: originOf(gateway, randomBytes(6).toString('hex')), reserved: 0 }
      this.database.adopt(fresh.origin, former ? { origin: former, head: formerHead + RESERVED_BLOCK } : undefined)
      file.write(fresh)
      return fresh
    } finally {
      file.close()
    }
  }
}
