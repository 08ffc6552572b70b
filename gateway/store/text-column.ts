import { Buffer } from 'node:buffer'

/** The SQLite binding cuts text at a NUL, and UTF-8 has no way to write half of a surrogate pair. */
const SPOILT_AS_TEXT = /[\0\p{Cs}]/u

/** A string as SQLite holds it. A BLOB never equals a TEXT, so no two strings share a column value. */
export type TextColumn = string | Uint8Array

/** Text that would not come back as it was is kept as a BLOB of UTF-16. */
export function toColumn(text: string): TextColumn {
  return SPOILT_AS_TEXT.test(text) ? Buffer.from(text, 'utf16le') : text
}

export function fromColumn(column: TextColumn): string {
  return typeof column === 'string' ? column : Buffer.from(column).toString('utf16le')
}

export function isTextColumn(column: unknown): column is TextColumn {
  return typeof column === 'string' || column instanceof Uint8Array
}
