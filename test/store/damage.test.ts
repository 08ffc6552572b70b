import { createHash } from 'node:crypto'
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { entryOf } from '../../gateway/log/entry.ts'
import { SqliteStore } from '../../gateway/store/sqlite-store.ts'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

const PAGE = 4096
const garbage = (outputLength) => createHash('shake256', { outputLength }).digest()
const change = (file, edit) => writeFileSync(file, edit(readFileSync(file)))
const faults = {
  zeroed: (file) => change(file, (bytes) => Buffer.alloc(bytes.length || PAGE)),
  garbage: (file) => change(file, (bytes) => garbage(bytes.length || PAGE)),
  truncated: (file) => change(file, (bytes) => bytes.subarray(0, bytes.length / 2)),
  torn: (file) => change(file, (bytes) => bytes.fill(0, bytes.length >> 1)),
  missing: (file) => rmSync(file),
}

async function open(folder) {
  const { store, stored } = await SqliteStore.open(folder, { error() {} })
  onTestFinished(() => store.close())
  const commit = (batch) =>
    new Promise((resolve) => store.commit({ entries: [], records: [], prunes: [], ...batch }, resolve))
  async function seqsOf(origin) {
    const seqs = []
    for (let after = 0; after < 1000; ) {
      const page = await new Promise((resolve) => store.read(origin, after, 1000, resolve))
      seqs.push(...page.entries.map(({ seq }) => seq))
      after = page.through
    }
    return seqs
  }
  return { store, stored, commit, seqsOf }
}

const draft = (bytes) => ({ topic: 'door', payload: Buffer.alloc(bytes, 1), qos: 1, retain: false, publisher: 'p' })
const records = (kind, value) => Array.from({ length: 30 }, (_, index) => ({ kind, key: `${index}`, value }))

/** 30 entries and 30 records, with 30 more deleted. `crashed` is the folder as a kill would leave it. */
async function filled() {
  const [stopped, crashed] = [temporaryFolder(), temporaryFolder()]
  const { store, stored, commit } = await open(stopped)
  const { origin } = stored
  store.reserve(0)
  await commit({ records: [...records('kept', 'k'.repeat(400)), ...records('deleted', 'd'.repeat(600))] })
  for (let seq = 1; seq <= 30; seq++) {
    await commit({ entries: [entryOf(draft(seq === 9 ? 9000 : 500), origin, seq, 0, 0)] })
  }
  const runningMs = store.runningMs()
  await commit({ records: records('deleted', undefined) })
  cpSync(stopped, crashed, { recursive: true })
  await store.close()
  return { stopped, crashed, origin, runningMs }
}

const cases = ['waypost.db', 'waypost.db-wal', 'origin', 'lock', 'progress'].flatMap((file) =>
  Object.keys(faults).map((fault) => [file, fault]),
)

test.each(cases)('after a crash with %s %s, the store opens, and any loss is loud', async (file, fault) => {
  const { crashed, origin, runningMs } = await filled()
  faults[fault](join(crashed, file))
  const { store, stored, commit, seqsOf } = await open(crashed)
  const held = await seqsOf(origin)
  if (file === 'waypost.db-wal') {
    expect(store.damage).toContain('MAY HAVE BEEN LOST')
    expect(stored.origin).not.toBe(origin)
    expect(held.length > 0).toBe(fault === 'torn' || fault === 'truncated')
  } else {
    // The WAL still holds every page of entries.
    expect(held).toHaveLength(30)
    expect(stored.records).toHaveLength(30)
  }
  expect(store.runningMs()).toBeGreaterThan(runningMs)
  expect(await commit({ records: records('later', 1) })).toBeUndefined()
  await store.close()
  const again = await open(crashed)
  expect([again.store.damage, again.stored.origin]).toEqual([undefined, stored.origin])
  expect(await again.seqsOf(origin)).toEqual(held)
})

test('a crash alone is no damage, but losing the last commit is, though it held no entry', async () => {
  const { crashed, origin } = await filled()
  const torn = temporaryFolder()
  cpSync(crashed, torn, { recursive: true })
  change(join(torn, 'waypost.db-wal'), (bytes) => bytes.subarray(0, -1))
  expect((await open(torn)).store.damage).toContain('has lost commits')
  const { store, stored } = await open(crashed)
  expect([store.damage, stored.origin]).toEqual([undefined, origin])
})

test.each([
  ['zeros', 0, Buffer.alloc(PAGE)],
  ['garbage', 0, garbage(PAGE)],
  ['a zeroed last sector', PAGE - 512, Buffer.alloc(512)],
])('%s in any one page costs only the rows on it', { timeout: 120_000 }, async (_name, offset, bytes) => {
  const { stopped, origin } = await filled()
  for (let at = 0; at < statSync(join(stopped, 'waypost.db')).size; at += PAGE) {
    const folder = temporaryFolder()
    cpSync(stopped, folder, { recursive: true })
    change(join(folder, 'waypost.db'), (file) =>
      file.fill(bytes, Math.min(at + offset, file.length), Math.min(at + PAGE, file.length)),
    )
    const { store, stored, commit, seqsOf } = await open(folder)
    const page = `page ${at / PAGE + 1}`
    const kept = (await seqsOf(origin)).length + stored.records.length
    expect(kept, page).toBeGreaterThanOrEqual(50)
    expect(kept === 60 || store.damage !== undefined, page).toBe(true)
    expect(
      stored.records.filter(({ kind }) => kind !== 'kept'),
      page,
    ).toEqual([])
    expect(await commit({ records: records('later', 'l'.repeat(900)) }), page).toBeUndefined()
    await store.close()
    if (kept === 60) continue
    const again = await open(folder)
    expect(again.stored.origin, page).not.toBe(origin)
    await again.store.close()
  }
})

test.each(['read', 'commit'])('damage that a %s meets while running is salvaged', async (meeting) => {
  const folder = temporaryFolder()
  const first = await open(folder)
  const { origin } = first.stored
  first.store.reserve(0)
  // Far more than SQLite keeps in memory.
  await first.commit({ entries: Array.from({ length: 900 }, (_, at) => entryOf(draft(30_000), origin, at + 1, 0, 0)) })
  await first.store.close()
  const { store, commit, seqsOf } = await open(folder)
  // In the middle, since the check at the start leaves one end in the cache.
  change(join(folder, 'waypost.db'), (bytes) => bytes.fill(0, 3000 * PAGE, 3030 * PAGE))
  const prunes = [{ origin, after: 390, through: 420, keep: [] }]
  if (meeting === 'commit') expect(await commit({ prunes })).toBeUndefined()
  else await seqsOf(origin)
  expect(store.damage).toContain('MAY HAVE BEEN LOST')
  expect(await commit({ entries: [entryOf(draft(1), origin, 901, 0, 0)] })).toBeUndefined()
  await store.close()
  const again = await open(folder)
  expect(again.stored.origin).not.toBe(origin)
  expect((await again.seqsOf(origin)).filter((seq) => seq <= 390 || seq > 420)).toHaveLength(871)
})

test('the last three damaged databases are kept, and every file is private', async () => {
  const { stopped } = await filled()
  for (let round = 0; round < 5; round++) {
    faults.zeroed(join(stopped, 'waypost.db'))
    await (await open(stopped)).store.close()
  }
  await (await open(stopped)).commit({ records: records('later', 1) })
  const files = readdirSync(stopped)
  expect(files.filter((name) => name.startsWith('damaged'))).toEqual(['damaged-3.db', 'damaged-4.db', 'damaged-5.db'])
  expect(files.filter((name) => statSync(join(stopped, name)).mode & 0o077)).toEqual([])
})

test('a dead worker thread fails commits, and does not hang them', async () => {
  const { store, commit } = await open(temporaryFolder())
  await store.worker.terminate()
  expect((await store.died).message).toContain('thread has died')
  expect((await commit({ records: records('later', 1) })).message).toContain('thread has died')
})

test('a session and a retained message outlive a salvage, and the session hears of its gap', async () => {
  const gateway = await startGateway()
  const resume = () => stockClient(gateway.url, { clientId: 'nurse', clean: false })
  const away = await resume()
  await away.subscribeAsync(['alarm', '$me/#'], { qos: 1 })
  await away.endAsync()
  const publisher = await stockClient(gateway.url)
  await publisher.publishAsync('mode', 'night', { qos: 1, retain: true })
  for (const text of ['one', 'doomed', 'three']) await publisher.publishAsync('alarm', text, { qos: 1 })
  await gateway.stop()
  change(join(gateway.data, 'waypost.db'), (bytes) =>
    bytes.fill(0, 0, PAGE).fill(0, bytes.indexOf('doomed'), bytes.indexOf('doomed') + 6),
  )

  await gateway.start()
  expect(gateway.log).toContain('MAY HAVE BEEN LOST')
  const observer = await stockClient(gateway.url)
  await observer.subscribeAsync(['mode', 'waypost/gateway/hall'])
  await observer.publishAsync('alarm', 'four', { qos: 1 })
  const back = await resume()
  await eventually(() => {
    expect(back.texts('alarm')).toEqual(['one', 'three', 'four'])
    expect(back.texts().join()).toContain('"missing"')
    expect(observer.texts('mode')).toEqual(['night'])
    expect(observer.bodies('hall')[0].storeDamage).toContain('MAY HAVE BEEN LOST')
  })
})

test('a session hears of a loss that no saved backlog lists', async () => {
  const gateway = await startGateway()
  const resume = () => stockClient(gateway.url, { clientId: 'nurse', clean: false })
  const away = await resume()
  await away.subscribeAsync(['alarm', '$me/notices'], { qos: 1 })
  await away.endAsync()
  await gateway.stop()
  await gateway.start()
  await (await stockClient(gateway.url)).publishAsync('alarm', 'doomed', { qos: 1 })
  await gateway.kill()
  change(join(gateway.data, 'waypost.db-wal'), (bytes) => bytes.fill(0))

  await gateway.start()
  const back = await resume()
  await eventually(() => expect(back.bodies()).toMatchObject([{ type: 'gap', cause: 'missing' }]))
})
