import { createHash } from 'node:crypto'

/** SQLite checks its structure but not its content, so a zeroed sector inside a row would pass for data. */
export function checksum(bytes: Uint8Array): number {
  return createHash('sha1').update(bytes).digest().readUInt32LE()
}
