import type { DatabaseSyncInstance } from '@photostructure/sqlite'
import { StoreError } from './store-error.ts'

export const FORMAT_VERSION = 2

/** A run's row id is its origin's number above its last `seq`, so the table needs no index. */
export const SEQ_BITS = 44

/** A commit writes whole pages, and most change a few small rows. So small pages halve the wear on a card. */
export const PAGE_BYTES = 1024
/** Where SQLite puts the tables of `SCHEMA`. A salvage needs them when the first page is lost. */
export const ROOT_PAGES = { meta: 2, origins: 3, records: 6 }

const SCHEMA = `
  CREATE TABLE meta (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
  CREATE TABLE origins (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, head INTEGER NOT NULL);
  CREATE TABLE runs (id INTEGER PRIMARY KEY, first INTEGER NOT NULL, count INTEGER NOT NULL,
                     checksum INTEGER NOT NULL, entries BLOB NOT NULL);
  CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL,
                        PRIMARY KEY (kind, key));
  PRAGMA user_version = ${FORMAT_VERSION};`

export function refuseLaterFormat(version: number, file: string, latest: number = FORMAT_VERSION): void {
  if (version > latest) {
    throw new StoreError(
      `${file} is in format ${version}, and this release reads up to format ${latest}. Install a newer Waypost.`,
    )
  }
}

/** Makes an empty database a store, and refuses one that a later release has written. */
export function prepareSchema(database: DatabaseSyncInstance, file: string): void {
  // Exclusive locking keeps the WAL's index in memory: one file less to be damaged or to need space.
  database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = ${PAGE_BYTES}; PRAGMA cell_size_check = ON`)
  // An unreadable file fails here, before there is a statement that would keep it open.
  database.exec('PRAGMA schema_version')
  const version = (database.prepare('PRAGMA user_version').get() as { user_version: number }).user_version
  refuseLaterFormat(version, file)
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 12582912')
  if (version === 0) database.exec(`BEGIN; ${SCHEMA} COMMIT`)
}
