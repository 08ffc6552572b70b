import { join } from 'node:path'
import { DatabaseSync } from '@photostructure/sqlite'
import { StoreError } from './store-error.ts'

const SQLITE_BUSY = 5

/** Node has no file locks, so an empty database lends its own, which the system drops when the process dies. */
export function lockFolder(folder: string): () => void {
  const lock = new DatabaseSync(join(folder, 'lock'))
  try {
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE')
  } catch (error) {
    lock.close()
    if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error
    throw new StoreError(`the data folder ${folder} is in use by another Waypost. Stop it, or set another "data".`)
  }
  return () => lock.close()
}
