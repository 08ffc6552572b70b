import { cpSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { entryOf } from '../../../gateway/log/entry.ts'
import { change, draft, faults, filled, garbage, open, PAGE, records } from '../../store/filled-store.ts'
import { eventually, startGateway, temporaryFolder } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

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
