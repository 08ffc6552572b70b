import { mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ArchiveFile, type ArchivePosition } from '../gateway/store/archive/archive-file.ts'
import { median } from './median.ts'
import { printTable } from './table.ts'

const DAY_MS = 86_400_000
const ENTRIES_A_DAY = 12_500
const payload = Buffer.from('{"device":"fridge-2","temperature":4.5}')

function addDay(archive: ArchiveFile, day: number): void {
  const entries = Array.from({ length: ENTRIES_A_DAY }, (_, index) => {
    const seq = day * ENTRIES_A_DAY + index
    const time = (seq * DAY_MS) / ENTRIES_A_DAY
    return {
      origin: 'hall@1',
      seq,
      time,
      topic: 'waypost/reading/fridge-2',
      publisher: 'fridge-2',
      payload,
      timeUncertain: false,
    }
  })
  archive.add(entries, 0)
}

function searchMs(archive: ArchiveFile, firstDay: number, days: number): number {
  const startMs = performance.now()
  const query = { filters: [{ topic: 'waypost/reading/#' }], toMs: (firstDay + days) * DAY_MS }
  let found = 0
  for (let after: ArchivePosition | undefined = [firstDay * DAY_MS, '', -1]; after; ) {
    const { entries, next } = archive.search({ ...query, after })
    found += entries.length
    after = next
  }
  if (found !== days * ENTRIES_A_DAY) throw new Error(`${found} entries were found in ${days} days`)
  return performance.now() - startMs
}

export function benchmarkArchive(): void {
  const folder = mkdtempSync(join(tmpdir(), 'waypost-bench-'))
  const file = join(folder, 'archive.db')
  const archive = new ArchiveFile(file)
  try {
    let filled = 0
    const rows = [8, 400].map((days) => {
      for (; filled < days; filled++) addDay(archive, filled)
      const times = [1, 4].map((span) => median([0, 1, 2, 3, 4].map(() => searchMs(archive, days / 2, span))))
      return [days * ENTRIES_A_DAY, statSync(file).size / 1e6, ...times].map((figure) => figure.toFixed(0))
    })
    printTable([['entries', 'MB', 'one day, ms', 'four days, ms'], ...rows])
  } finally {
    archive.close()
    rmSync(folder, { recursive: true })
  }
}
