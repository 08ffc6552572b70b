import { truncateSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from '@photostructure/sqlite'
import { isDamage } from './salvage/damage.ts'
import { FolderInUseError } from './store-error.ts'

const SQLITE_BUSY = 5

/** Node has no file locks, so an empty database lends its own, which the system drops when the process dies. */
export function lockFolder(folder: string): () => void {
  try {
    return takeLock(folder)
  } catch (error) {
    if (!isDamage(error)) throw error
    // Emptied in place: two gateways must never lock two different files.
    truncateSync(join(folder, 'lock'))
    return takeLock(folder)
  }
}

function takeLock(folder: string): () => void {
  const lock = new DatabaseSync(join(folder, 'lock'))
  try {
    // A journal on disk would need room.
    lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE')
  } catch (error) {
    lock.close()
    if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error
    throw new FolderInUseError(
      `the data folder ${folder} is in use by another Waypost. Stop it, or set another "data".`,
    )
  }
  return () => lock.close()
}
