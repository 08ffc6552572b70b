/** Something stored is not as it was written. */
export class Damage extends Error {}

const SQLITE_CORRUPT = 11
const SQLITE_CONSTRAINT = 19
const SQLITE_NOTADB = 26
/** With fixed statements, these come only from a spoilt schema or header. */
const SQLITE_ERROR = 1
const SQLITE_IOERR_READ = 266
const SQLITE_IOERR_CORRUPTFS = 8458
/** The library gives no code with an error that it meets while reading rows. */
const READ_DAMAGE = /database disk image is malformed|malformed database schema|file is not a database|disk I\/O error/

/** Whether trying again cannot help, as it can with a full disk. */
export function isDamage(error: unknown): boolean {
  const { errcode = 0, sqliteExtendedCode = errcode } = error as { errcode?: number; sqliteExtendedCode?: number }
  return (
    error instanceof Damage ||
    (errcode === 0 && READ_DAMAGE.test((error as Error).message)) ||
    [SQLITE_ERROR, SQLITE_CORRUPT, SQLITE_CONSTRAINT, SQLITE_NOTADB].includes(errcode & 255) ||
    [SQLITE_IOERR_READ, SQLITE_IOERR_CORRUPTFS].includes(sqliteExtendedCode)
  )
}
