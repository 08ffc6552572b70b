import { Buffer } from 'node:buffer'
import { closeSync, constants, fdatasyncSync, openSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { checksum } from './checksum.ts'
import type { OriginRow } from './database.ts'
import { ReadableFile } from './salvage/readable-file.ts'
import type { WalPosition } from './wal-file.ts'

const MAX_BYTES = 1 << 20

export interface Progress {
  origins: OriginRow[]
  runningMs: number
  /** Absent when the database holds everything without its WAL. */
  wal?: WalPosition | undefined
  /** Entries were lost while running, so the next start is a new origin. */
  lostEntries?: boolean
}

/**
 * How far the database has got, noted outside it after each commit. It is not synced, so it may be behind but is never
 * ahead: a database that holds less has lost something.
 */
export class ProgressFile {
  private readonly path: string
  private descriptor: number | undefined

  constructor(folder: string) {
    this.path = join(folder, 'progress')
  }

  read(): Progress | undefined {
    const [, sum, json = ''] = /^(\d+) ([^\n]*)\n/.exec(ReadableFile.head(this.path, MAX_BYTES).toString()) ?? []
    return Number(sum) === checksum(Buffer.from(json)) ? JSON.parse(json) : undefined
  }

  write(progress: Progress, { sync = false } = {}): void {
    const json = JSON.stringify(progress)
    try {
      this.descriptor ??= openSync(this.path, constants.O_WRONLY | constants.O_CREAT, 0o600)
      writeSync(this.descriptor, `${checksum(Buffer.from(json))} ${json}\n`, 0)
      if (sync) fdatasyncSync(this.descriptor)
    } catch {
      // The commit has succeeded, and a note that is behind is allowed for.
    }
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
    this.descriptor = undefined
  }
}
