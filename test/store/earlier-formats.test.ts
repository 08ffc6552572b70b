import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { Core } from '../../gateway/broker/core.ts'
import { defaultLimits } from '../../gateway/broker/limits.ts'
import { SystemClock } from '../../gateway/runtime/system-clock.ts'
import { ArchiveFile, EVERYTHING } from '../../gateway/store/archive/archive-file.ts'
import { SqliteStore } from '../../gateway/store/sqlite-store.ts'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { command } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

// A gateway wrote each of these folders. They are never written again: a new format gets a new one beside them.
const formats = ['format-2']

function unpacked(format) {
  const [fixture, folder] = [join('test/store', format), temporaryFolder()]
  mkdirSync(join(folder, 'data'), { mode: 0o700 })
  for (const name of readdirSync(fixture)) {
    writeFileSync(join(folder, 'data', name.replace(/\.gz$/, '')), gunzipSync(readFileSync(join(fixture, name))))
  }
  return folder
}

const cases = formats.flatMap((format) => ['whole', 'after its header is lost'].map((state) => [format, state]))

test.each(cases)('a data folder in %s opens %s', async (format, state) => {
  const folder = unpacked(format)
  const database = join(folder, 'data', 'waypost.db')
  if (state !== 'whole') writeFileSync(database, readFileSync(database).fill(0, 0, 512))
  const gateway = await startGateway({ folder })
  const login = { username: 'ann', password: 'not a secret' }
  const handset = await stockClient(gateway.url, { ...login, clientId: 'handset', clean: false })
  expect(handset.connack.sessionPresent).toBe(true)
  await handset.subscribeAsync('mode', { qos: 1 })
  await (await stockClient(gateway.url)).publishAsync('fridge/temperature', '4', { qos: 1 })
  await handset.publishAsync('knock', '2', { qos: 1 })
  await eventually(() => {
    expect(['door/front', 'mode', 'alarm/knock'].map(handset.texts)).toEqual([['open'], ['night'], ['twice']])
    expect(handset.bodies('reading/fridge')).toMatchObject([{ temperature: 4, place: 'home.hall' }])
  })
  const users = JSON.parse((await command(gateway, 'user', 'list', '--json')).stdout)
  expect(users).toMatchObject([{ name: 'ann', ids: ['handset'] }])
  await gateway.stop()

  const archive = new ArchiveFile(join(gateway.data, 'archive.db'))
  const { entries } = archive.search({ filters: [{ topic: '#' }], after: [0, '', 0], toMs: 8e15 })
  const { records } = archive.extent()
  archive.close()
  expect(records).toBe(1)
  expect(entries).toMatchObject([{ topic: 'door/front', publisher: 'sensor', location: { place: 'home.hall' } }])
})

test('an archive of format 1 gets the digests that a new one with its records has, and is taken to be whole', async () => {
  const folder = unpacked('format-2')
  const [migrated, fresh] = [join(folder, 'data', 'archive.db'), join(folder, 'fresh.db')].map(
    (file) => new ArchiveFile(file),
  )
  const { entries } = migrated.copy(EVERYTHING, 0)
  fresh.add(entries, 0)
  const all = { first: 0, end: 2 ** 40, shift: 0 }
  expect(migrated.digests(all)).toEqual([{ ...fresh.digests(all)[0], count: 1 }])
  for (const file of [migrated, fresh]) file.close()

  const gateway = await startGateway({ folder })
  await eventually(async () => expect((await command(gateway, 'status')).stdout).toContain('Archive: 1 record'))
  await gateway.stop()
  const archive = new ArchiveFile(join(gateway.data, 'archive.db'))
  const [{ origin, ranges }] = archive.state().coverage
  archive.close()
  expect(origin).toBe(entries[0].origin)
  expect(ranges).toContainEqual(expect.objectContaining({ after: 0, fromMs: entries[0].time }))
})

// Version 0.1.0 had 24 presses, and its webhook took the first, second and fifth. A pair was raised under a `near` rule.
test('calls that waited for a webhook in version 0.1.0 are made once, and its pairs are kept', async () => {
  const folder = join(unpacked('format-2-rules'), 'data')
  const made = []
  async function run(until) {
    const { store, stored } = await SqliteStore.open(folder, console, 'hall')
    const clock = new SystemClock(() => store.runningMs())
    const history = { sizeBytes: 1e6, ageMs: 1e9 }
    const settings = { name: 'hall', history, buffers: { ...history, messages: 100 }, limits: defaultLimits }
    const post = ({ body }, _, done) => made.push(JSON.parse(body).events[0].payload.n) && setImmediate(done)
    const records = [...stored.records]
    const core = new Core(settings, { store, stored, clock, logger: console, post })
    await eventually(() => until())
    await new Promise((resolve) => core.stop(resolve))
    clock.stop()
    await store.close()
    return records
  }
  await run(() => expect(made).toHaveLength(21))
  const records = await run(() => {})

  expect(made).toEqual([3, 4, ...Array.from({ length: 19 }, (_, index) => 6 + index)])
  expect(records.filter(({ kind, value }) => kind === 'session' && value.id.includes('webhook'))).toEqual([])
  expect(records.filter(({ kind }) => kind === 'rule-track')).toMatchObject([
    { key: 'close/truck\0walker', value: ['truck\0walker', { state: { raised: true } }] },
  ])
})

// Version 0.1.0 raised three calls for the nearest of the staff. The first was answered, and the third found nobody.
const RAISED_MS = Date.parse('2027-01-01T03:18:28Z')

async function startLater(folder, laterMs) {
  const shift = join(folder, 'clock-shift')
  writeFileSync(shift, `${RAISED_MS + laterMs - Date.now()}`)
  const env = { SOAK_CLOCK_FILE: shift, NODE_OPTIONS: `--import ${resolve('soak/shifted-clock.js')}` }
  return startGateway({ folder, env })
}

const openAlerts = async (gateway) => JSON.parse((await command(gateway, 'alerts', '--json')).stdout)

test('calls that were open in version 0.1.0 ring again, and stay answered after a restart', async () => {
  const gateway = await startLater(unpacked('format-2-alerts'), 60_000)
  const handset = await stockClient(gateway.url, { clientId: 'staff-2' })
  await handset.subscribeAsync('$me/alerts', { qos: 1 })
  const calls = (state) => handset.bodies('$me/alerts').filter((alert) => alert.state === state)
  await eventually(() => expect(calls('raised').map(({ events }) => events[0].payload.n)).toEqual([2, 3]))

  for (const { id } of calls('raised')) await handset.publishAsync('$me/alerts', JSON.stringify({ id }), { qos: 1 })
  await eventually(() => expect(calls('cleared')).toHaveLength(2))
  await gateway.stop()
  await gateway.start()
  expect(await openAlerts(gateway)).toEqual([])
})

test('those that are days old do not', async () => {
  expect(await openAlerts(await startLater(unpacked('format-2-alerts'), 2 * 86_400_000))).toEqual([])
})
