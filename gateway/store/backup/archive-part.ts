import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite'
import { checksum } from '../checksum.ts'

const CHUNK_BYTES = 1 << 20

/** Stores the bytes of archive.db in a table of the backup, and returns how many. It leaves the event loop free. */
export async function embedArchive(backupFile: string, archiveFile: string): Promise<number> {
  const source = await open(archiveFile)
  const sqlite = new DatabaseSync(backupFile)
  try {
    // The backup is synced once it is whole.
    sqlite.exec('PRAGMA synchronous = OFF')
    sqlite.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL')
    sqlite.exec('CREATE TABLE archive (start INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, bytes BLOB NOT NULL)')
    const insert = sqlite.prepare('INSERT INTO archive VALUES (?, ?, ?)')
    const buffer = new Uint8Array(CHUNK_BYTES)
    let start = 0
    for (;;) {
      const { bytesRead } = await source.read(buffer, 0, CHUNK_BYTES, start)
      if (bytesRead === 0) break
      const bytes = buffer.subarray(0, bytesRead)
      insert.run(start, checksum(bytes), bytes)
      start += bytesRead
    }
    return start
  } finally {
    sqlite.close()
    await source.close()
  }
}

/** The bytes of the archive, in order. Throws unless they are all there and sound. */
export function* archiveChunks(sqlite: DatabaseSyncInstance, totalBytes: number): Iterable<Uint8Array> {
  const select = sqlite.prepare('SELECT checksum, bytes FROM archive WHERE start = ?')
  for (let start = 0; start < totalBytes; ) {
    const [row] = select.all(start) as { checksum: number; bytes: unknown }[]
    if (!(row?.bytes instanceof Uint8Array) || checksum(row.bytes) !== row.checksum)
      throw new Error('a part of its archive fails its checksum')
    yield row.bytes
    start += row.bytes.length
  }
}

export function writeChunks(file: string, chunks: Iterable<Uint8Array>): void {
  const descriptor = openSync(file, 'w', 0o600)
  try {
    for (const chunk of chunks) writeFileSync(descriptor, chunk)
    fsyncSync(descriptor)
  } finally {
    closeSync(descriptor)
  }
}
