import { checksum } from '../checksum.ts'
import type { EncodedRecord, OriginRow } from '../database.ts'
import { ENTERED_OFFSET, splitRun, viewOf } from '../entry-run.ts'
import { PAGE_BYTES, ROOT_PAGES, refuseLaterFormat, SEQ_BITS } from '../schema.ts'
import { fromColumn, isTextColumn } from '../text-column.ts'
import { PageReader, type RawRow } from './page-reader.ts'

/** What can be read of a damaged database, but for its entries, which may not fit in memory. */
export interface Remains {
  origins: OriginRow[]
  records: EncodedRecord[]
  runningMs: number
}

/** `known` stands in for a lost table of origins. Each run that passes its checksum goes to `onRun`. */
export function readRemains(
  path: string,
  known: readonly OriginRow[],
  onRun: (origin: string, run: Uint8Array) => void = () => {},
): Remains {
  const reader = new PageReader(path, PAGE_BYTES)
  try {
    refuseLaterFormat(reader.version ?? 0, path)
    const origins = originsIn(reader, known)
    const records = new Map<string, EncodedRecord & { id: bigint }>()
    let runningMs = savedRunningMs(reader)
    // A deleted entry that comes back does no harm. A deleted record, such as a user, must stay deleted.
    const free = reader.freePages()
    const recordPages = reader.pagesUnder(ROOT_PAGES.records)
    for (let page = 2; page <= reader.pageCount; page++) {
      if (free?.has(page)) continue
      for (const row of reader.rowsOn(page)) {
        const [kind, key] = row.columns
        const bytes = verifiedBytes(row)
        if (!bytes) continue
        if (isTextColumn(kind) && isTextColumn(key)) {
          const record = { id: row.id, kind: fromColumn(kind), key: fromColumn(key), value: new Uint8Array(bytes) }
          if (free || recordPages.has(page)) records.set(JSON.stringify([record.kind, record.key]), record)
          continue
        }
        const origin = origins.get(Number(row.id >> BigInt(SEQ_BITS)))
        const last = splitRun(bytes).at(-1)
        if (!origin || !last) continue
        origin.head = Math.max(origin.head, last.seq)
        runningMs = Math.max(runningMs, viewOf(last.bytes).getFloat64(ENTERED_OFFSET, true))
        onRun(origin.id, bytes)
      }
    }
    const inOrder = [...records.values()].sort((a, b) => Number(a.id - b.id)).map(({ id: _, ...record }) => record)
    return { origins: [...origins.values()], records: inOrder, runningMs }
  } finally {
    reader.close()
  }
}

/** Runs and records both end in a checksum and the bytes that it covers. */
function verifiedBytes({ columns }: RawRow): Uint8Array | undefined {
  const bytes = columns.at(-1)
  return bytes instanceof Uint8Array && checksum(bytes) === columns.at(-2) ? bytes : undefined
}

function originsIn(reader: PageReader, known: readonly OriginRow[]): Map<number, OriginRow> {
  const origins = new Map(known.map((origin) => [origin.number, { ...origin }]))
  for (const page of reader.pagesUnder(ROOT_PAGES.origins)) {
    for (const row of reader.rowsOn(page)) {
      const number = Number(row.id)
      const [, id, head] = row.columns
      if (!isTextColumn(id) || typeof head !== 'number' || !(head >= 0 && head < 2 ** SEQ_BITS)) continue
      const noted = origins.get(number)
      origins.set(number, { number, id: noted?.id ?? fromColumn(id), head: Math.max(head, noted?.head ?? 0) })
    }
  }
  return origins
}

function savedRunningMs(reader: PageReader): number {
  const value = [...reader.rowsOn(ROOT_PAGES.meta)].find(({ columns }) => columns[0] === 'runningMs')?.columns[1]
  return Number.isFinite(value) ? (value as number) : 0
}
