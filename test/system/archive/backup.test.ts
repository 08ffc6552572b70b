import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { emptyMachine } from '../../cli/empty-machine.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { publishAt, upTo } from '../../support/roaming-handset.ts'
import { command } from '../../support/site-process.ts'

const site = { archive: { topics: ['door/#'] } }

async function history(gateway, ...options) {
  const { stdout } = await command(gateway, 'history', 'door/#', '--json', ...options)
  const lines = stdout.split('\n').flatMap((line) => (line ? JSON.parse(line) : []))
  return { texts: lines.flatMap(({ payload }) => payload ?? []), gaps: lines.flatMap(({ message }) => message ?? []) }
}

const records = async (gateway) =>
  JSON.parse((await command(gateway, 'status', '--json')).stdout).health.archive.records

test('a backup brings the archive to a new machine, and the time since it was taken is a gap', async () => {
  const gateway = await startGateway({ site })
  const texts = upTo(300).map((number) => `${number}`.padEnd(2000, '.'))
  await publishAt(gateway, 'door/front', texts.slice(0, -1))
  const to = new Date(Date.now() + 1).toISOString()
  await eventually(async () => expect(await records(gateway)).toBe(299))
  await publishAt(gateway, 'door/front', texts.slice(-1))
  const file = join(gateway.folder, 'backup')
  expect(await command(gateway, 'backup', file)).toMatchObject({ code: 0 })
  await publishAt(gateway, 'door/front', ['since'])
  await gateway.stop()

  const machine = emptyMachine()
  expect((await command(machine, 'restore', file)).stdout).toContain('Its archive is restored too.')
  const restored = await startGateway({ folder: machine.folder, site })
  expect(await history(restored)).toEqual({ texts, gaps: [expect.stringContaining('entered at hall between')] })
  expect(await records(restored)).toBe(300)
  expect((await history(restored, '--to', to)).gaps).toEqual([])

  // On the old machine, the archive that is there keeps what it has taken since.
  expect(await command(gateway, 'restore', file, '--force')).toMatchObject({ code: 0 })
  await gateway.start()
  expect((await history(gateway)).texts).toEqual([...texts, 'since'])
})

test("a killed gateway's backup has its archive, which replaces a damaged one, and is itself checked", async () => {
  const gateway = await startGateway({ site })
  await publishAt(gateway, 'door/front', ['to be spoilt'])
  await eventually(async () => expect(await records(gateway)).toBe(1))
  await gateway.kill()
  const file = join(gateway.folder, 'backup')
  expect(await command(gateway, 'backup', file)).toMatchObject({ code: 0 })
  writeFileSync(join(gateway.data, 'archive.db'), 'x'.repeat(8192))
  expect(await command(gateway, 'restore', file, '--force')).toMatchObject({ code: 0 })
  await gateway.start()
  await eventually(async () => expect(await records(gateway)).toBe(1))
  expect(gateway.log).not.toContain('damaged')

  const bytes = readFileSync(file)
  bytes.write('CREATE TABLE DIGESTS', bytes.lastIndexOf('CREATE TABLE digests'))
  writeFileSync(file, bytes)
  const machine = emptyMachine()
  expect((await command(machine, 'restore', file)).stderr).toContain('a part of its archive fails its checksum')
  expect(readdirSync(machine.folder)).toEqual([])
})

test('a backup made by version 0.1.0 restores, and its log is archived', async () => {
  const machine = emptyMachine()
  const file = join(machine.folder, 'backup')
  writeFileSync(file, gunzipSync(readFileSync('test/store/backup-0.1.0.gz')))
  expect(await command(machine, 'restore', file)).toMatchObject({ code: 0 })
  const gateway = await startGateway({ folder: machine.folder, site })
  await eventually(async () => expect(await records(gateway)).toBe(1))
  expect(await history(gateway)).toEqual({ texts: ['open'], gaps: [expect.stringContaining('entered at hall before')] })
})

test('a damaged archive is set aside, and begun anew from the log', async () => {
  const gateway = await startGateway({ site })
  await publishAt(gateway, 'door/front', ['open'])
  await gateway.stop()
  rmSync(join(gateway.data, 'archive.db-wal'), { force: true })
  writeFileSync(join(gateway.data, 'archive.db'), 'x'.repeat(8192))
  await gateway.start()
  await eventually(async () => expect(await records(gateway)).toBe(1))
  expect(gateway.log).toContain('The archive was damaged')
  expect(await history(gateway)).toEqual({ texts: ['open'], gaps: [] })
})
