import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { ArchiveFile } from '../../gateway/store/archive/archive-file.ts'
import { temporaryFolder } from '../support/gateway-process.ts'

const entryAt = (time, payload = Buffer.alloc(100)) => ({
  ...{ origin: 'hall@1', seq: time, time, topic: 'a', publisher: 'p', payload },
  timeUncertain: false,
})
const between = (fromMs, toMs) => ({ filters: [{ topic: '#' }], after: [fromMs, '', -1], toMs })

function archiveOf(count) {
  const archive = new ArchiveFile(join(temporaryFolder(), 'archive.db'))
  onTestFinished(() => archive.close())
  archive.add(
    Array.from({ length: count }, (_, time) => entryAt(time)),
    0,
  )
  return archive
}

test('a search gives just its stretch of time, and what was added twice once', () => {
  const archive = archiveOf(5000)
  archive.add([entryAt(2001), entryAt(6000, new Uint8Array(0))], 0)
  expect(archive.search(between(2000, 2003)).entries.map(({ time }) => time)).toEqual([2000, 2001, 2002])
  expect(archive.search(between(6000, 6001)).entries).toMatchObject([{ payload: new Uint8Array(0) }])
})

test('past its size it gives up the oldest, and says how far', () => {
  const archive = archiveOf(5000)
  while (archive.prune({ ageMs: 1e9, sizeBytes: 400_000, wallMs: 0, runningMs: 0 }));
  const { entries } = archive.search(between(0, 5000))
  const { records, prunedThroughMs } = archive.extent()
  expect(records).toBe(entries.length)
  expect(entries.length).toBeGreaterThan(1000)
  expect(entries.length).toBeLessThan(4000)
  expect([entries[0].time, entries.at(-1).time]).toEqual([prunedThroughMs + 1, 4999])
})

test('a wall clock that jumps ahead ages nothing', () => {
  const archive = archiveOf(100)
  expect(archive.prune({ ageMs: 50, sizeBytes: 1e9, wallMs: 1e12, runningMs: 10 })).toBe(false)
  archive.prune({ ageMs: 50, sizeBytes: 1e9, wallMs: 100, runningMs: 100 })
  expect(archive.search(between(0, 100)).entries[0].time).toBe(50)
})

test('young entries from a clock that was years behind do not keep the old ones from going', () => {
  const archive = archiveOf(0)
  const YEAR_MS = 365 * 86_400_000
  const misdated = Array.from({ length: 3000 }, (_, time) => entryAt(time))
  archive.add([entryAt(50 * YEAR_MS)], 0)
  archive.add([...misdated, entryAt(52 * YEAR_MS)], 2 * YEAR_MS)
  const pruneAt = (years) => {
    const limits = { ageMs: YEAR_MS, sizeBytes: 1e9, wallMs: (50 + years) * YEAR_MS, runningMs: years * YEAR_MS }
    for (let minute = 0; minute < 3; minute++) while (archive.prune(limits));
    return archive.search(between(0, 60 * YEAR_MS)).entries.map(({ time }) => time)
  }
  expect(pruneAt(2).slice(2999)).toEqual([2999, 52 * YEAR_MS])
  expect(pruneAt(4)).toEqual([])
})
