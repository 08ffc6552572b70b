import { existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Database, type EncodedBatch, type OriginRow } from '../database.ts'
import { syncFolder } from '../sync-folder.ts'
import { readRemains } from './readable-remains.ts'

const KEPT_DAMAGED_COPIES = 3
const BATCH_BYTES = 2 << 20

/** Copies what is readable into a new database beside `path`. If that fails, as on a full disk, nothing has changed. */
export function buildReplacement(path: string, known: readonly OriginRow[], runningMs: number): void {
  const building = `${path}.building`
  const discard = (): void => {
    for (const suffix of ['', '-wal', '-journal']) rmSync(building + suffix, { force: true })
  }
  discard()
  try {
    const database = new Database(building, () => {})
    try {
      copyRemains(path, known, database, runningMs)
      database.release()
    } finally {
      database.close()
    }
    renameSync(building, `${path}.salvaged`)
  } finally {
    discard()
  }
}

function copyRemains(path: string, known: readonly OriginRow[], database: Database, runningMs: number): void {
  // The origins keep their numbers, so that a note about the old database is true of the new one.
  const { origins, records, runningMs: foundMs } = readRemains(path, known)
  database.restoreOrigins(origins)
  const runs: EncodedBatch['runs'] = []
  let bytes = 0
  readRemains(path, known, (origin, run) => {
    runs.push({ origin, run })
    bytes += run.length
    if (bytes < BATCH_BYTES) return
    database.commit({ runs: runs.splice(0), records: [], prunes: [], runningMs })
    bytes = 0
  })
  database.commit({ runs, records, prunes: [], runningMs })
  database.saveRunningTime(Math.max(runningMs, foundMs))
}

/** Sets the database aside for its replacement, if there is one. After a crash it goes on where it stopped. */
export function installReplacement(path: string): void {
  if (!existsSync(`${path}.salvaged`)) return
  const folder = dirname(path)
  const copies = readdirSync(folder).flatMap((name) => {
    const number = /^damaged-(\d+)\.db(-wal)?$/.exec(name)?.[1]
    return number === undefined ? [] : { name, number: Number(number) }
  })
  const next = Math.max(0, ...copies.map(({ number }) => number)) + 1
  for (const suffix of ['-wal', '']) {
    if (!statSync(path + suffix, { throwIfNoEntry: false })?.size) continue
    renameSync(path + suffix, join(folder, `damaged-${next}.db${suffix}`))
  }
  syncFolder(folder)
  renameSync(`${path}.salvaged`, path)
  syncFolder(folder)
  for (const { name, number } of copies) if (number <= next - KEPT_DAMAGED_COPIES) rmSync(join(folder, name))
}
