import { closeSync, openSync, readdirSync, readFileSync, writeFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from '@photostructure/sqlite'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ArchiveStore } from '../../gateway/store/archive/archive-store.ts'
import { temporaryFolder } from '../support/gateway-process.ts'

const entryAt = (time, text = '') => ({
  ...{ origin: 'hall@1', seq: time, time, topic: 'a', publisher: 'p', payload: Buffer.from(text.padEnd(100)) },
  timeUncertain: false,
})
const everything = { filters: [{ topic: '#' }], after: [0, '', -1], toMs: 1e9 }
const timesIn = async (store) => (await store.ask('search', everything)).entries.map(({ time }) => time)

function open(folder, restartMs = 0) {
  const onSetAside = vi.fn()
  const store = new ArchiveStore(join(folder, 'archive.db'), onSetAside, restartMs)
  onTestFinished(() => store.close())
  return { store, onSetAside }
}

test('a thread that dies is replaced, with all that it had written, but not once the archive is closed', async () => {
  const { store } = open(temporaryFolder())
  await store.ask('add', [entryAt(1)], 0)
  expect(await timesIn(store)).toEqual([1])
  const dying = store.worker.terminate()
  await expect(store.ask('add', [entryAt(2)], 0)).rejects.toThrow('its thread has died')
  await dying
  await store.ask('add', [entryAt(2)], 0)
  expect(await timesIn(store)).toEqual([1, 2])
  await store.close()
  await expect(timesIn(store)).rejects.toThrow('it is closed')
})

test('a thread that dies young is not replaced at once', async () => {
  const { store } = open(temporaryFolder(), 3_600_000)
  await timesIn(store)
  await store.worker.terminate()
  await expect(timesIn(store)).rejects.toThrow('its thread has died')
})

test('damage among the oldest entries does not let the archive outgrow its size, nor damaged copies pile up', async () => {
  const folder = temporaryFolder()
  const file = join(folder, 'archive.db')
  const first = open(folder).store
  await first.ask('add', [entryAt(0, 'oldest'), ...Array.from({ length: 2000 }, (_, at) => entryAt(at + 1))], 0)
  await first.close()
  const bytes = readFileSync(file)
  const descriptor = openSync(file, 'r+')
  // Page 2 is the root, and may keep a copy from when it was the only page.
  writeSync(descriptor, Buffer.alloc(4096), 0, 4096, bytes.indexOf('oldest', 2 * 4096) & ~4095)
  closeSync(descriptor)
  for (const name of ['9', '9-wal', '10', '11']) writeFileSync(`${file}.damaged-${name}`, '')

  const { store, onSetAside } = open(folder)
  const prune = (sizeBytes) => store.ask('prune', { ageMs: 1e9, sizeBytes, wallMs: 0, runningMs: 0 })
  await expect(prune(1e9)).rejects.toThrow('malformed')
  expect(onSetAside).not.toHaveBeenCalled()
  await expect(prune(100_000)).rejects.toThrow('malformed')
  await store.ask('add', [entryAt(5000)], 0)
  expect(await timesIn(store)).toEqual([5000])
  const copies = readdirSync(folder).filter((name) => /damaged-(\d+|9-wal)$/.test(name))
  expect(copies.map((name) => join(folder, name)).sort()).toEqual(
    [`${file}.damaged-10`, `${file}.damaged-11`, onSetAside.mock.calls[0][0]].sort(),
  )
})

test('an archive whose schema is spoilt, though it still parses, is set aside too', async () => {
  const folder = temporaryFolder()
  const file = join(folder, 'archive.db')
  const first = open(folder).store
  await first.ask('add', [entryAt(1)], 0)
  await first.close()
  writeFileSync(file, readFileSync(file, 'latin1').replace('location TEXT', 'location,TEXT'), 'latin1')

  const { store, onSetAside } = open(folder)
  await expect(store.ask('add', [entryAt(2)], 0)).rejects.toThrow('has 10 columns')
  expect(onSetAside).toHaveBeenCalledOnce()
  await store.ask('add', [entryAt(2)], 0)
  expect(await timesIn(store)).toEqual([2])
})

test('a failure to open leaves no lock behind, so each try meets the true cause', async () => {
  const folder = temporaryFolder()
  const later = new DatabaseSync(join(folder, 'archive.db'))
  later.exec('PRAGMA journal_mode = WAL; PRAGMA user_version = 99')
  later.close()
  const { store, onSetAside } = open(folder)
  for (let tries = 0; tries < 3; tries++) await expect(timesIn(store)).rejects.toThrow('is in format 99')
  expect(onSetAside).not.toHaveBeenCalled()
})
