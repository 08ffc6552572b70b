import { execFile } from 'node:child_process'
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { useFolder } from '../../gateway/cli/use-folder.ts'
import { loadConfig } from '../../gateway/config/load-config.ts'
import { bthome, encryptedBthome, numberedPress, PRESS } from '../support/bthome-frames.ts'
import { eventually, program, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const okafor = { address: 'c4:7c:8d:6a:10:01', label: 'Adaeze Nwosu', key: '7475a4a77584401780ffc3ee62dd353c' }
const oka = { address: 'c4:7c:8d:6a:10:02', label: 'Mr Bell' }
const TRACES = new RegExp(['okafor', ...Object.values(okafor)].join('|'), 'g')
const site = {
  places: { lounge: {} },
  receivers: { radio: { place: 'lounge' } },
  devices: { okafor, oka },
  archive: {},
  rules: {
    call: {
      when: { topic: 'waypost/button/+' },
      alert: [{ to: 'staff' }],
      publish: [{ topic: 'pager/{device}', payload: '{label} is calling', retain: true }],
    },
  },
}
const config = { homeassistant: { discovery: true } }

function tracesIn(path) {
  const names = statSync(path).isDirectory() ? readdirSync(path, { recursive: true }) : ['']
  const files = names.map((name) => join(path, name)).filter((file) => statSync(file).isFile())
  return files.flatMap((file) =>
    [...new Set(readFileSync(file, 'latin1').match(TRACES))].map((text) => `${file}: ${text}`),
  )
}

let presses = 0

/** Presses both pendants, and waits for both calls. */
async function pressBoth(gateway) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync('waypost/event/call', { qos: 1 })
  const frames = [
    { address: okafor.address, data: encryptedBthome(okafor, ++presses, PRESS) },
    { address: oka.address, data: bthome(numberedPress(presses)) },
  ]
  for (const frame of frames)
    await client.publishAsync('waypost/sighting/radio', JSON.stringify({ ...frame, rssi: -50 }))
  await eventually(() => expect(client.bodies().filter(({ state }) => state === 'raised')).toHaveLength(2))
  await client.endAsync()
}

async function succeed(gateway, ...args) {
  const { code, stdout, stderr } = await command(gateway, ...args)
  expect(code, stderr).toBe(0)
  return stdout
}

async function expectPresses(gateway, publishers) {
  const lines = (await succeed(gateway, 'history', 'waypost/button/#', '--json')).trim().split('\n')
  expect(lines.map((line) => JSON.parse(line)).flatMap(({ publisher }) => publisher ?? [])).toEqual(publishers)
  return lines
}

const expectFinished = (gateway) =>
  eventually(async () => {
    const [{ members }] = JSON.parse(await succeed(gateway, 'erasures', '--json'))
    expect(members.filter(({ done }) => !done)).toEqual([])
  }, 40_000)

const expectArchived = (gateway) =>
  eventually(() => expect(tracesIn(gateway.data).join()).toMatch(/archive\.db(-wal)?: Adaeze/))

test('a mesh erases a device, at a member that was off too, and again after an older backup is restored', async () => {
  const hall = await startMember('hall', {}, { site, config })
  const [lounge, stairs] = await Promise.all(
    ['lounge', 'stairs'].map((name) => startMember(name, { mesh: [hall.address] })),
  )
  const all = [hall, lounge, stairs]
  for (const each of all)
    await expectPeers(
      each,
      all.flatMap(({ name }) => (name === each.name ? [] : name)),
    )
  const session = { clientId: 'away', clean: false }
  const away = await stockClient(lounge.url, session)
  await away.subscribeAsync(['waypost/button/+', '$me/notices'], { qos: 1 })
  await away.endAsync()
  for (const each of all) await pressBoth(each)
  for (const each of all) await expectArchived(each)
  const old = join(lounge.folder, 'old.backup')
  await succeed(lounge, 'backup', old)
  await stairs.kill()
  writeFileSync(join(stairs.data, 'damaged-1.db'), okafor.label)

  const told = await succeed(hall, 'erase', 'okafor', '--yes')
  expect(told).toContain('Erased "okafor" at hall, lounge.')
  expect(told).toContain('Not yet at stairs.')
  expect(told).toContain('site.yaml at hall still lists it.')
  expect([hall, lounge].flatMap(({ data }) => tracesIn(data))).toEqual([])
  expect(await succeed(lounge, 'status')).toContain('An erasure has yet to be finished at stairs')
  const fresh = join(hall.folder, 'new.backup')
  await succeed(hall, 'backup', fresh)
  expect(tracesIn(fresh)).toEqual([])

  await stairs.start()
  await expectFinished(hall)
  expect(all.flatMap(({ data }) => tracesIn(data))).toEqual([])
  expect(await expectPresses(stairs, ['oka', 'oka', 'oka'])).toHaveLength(3)
  const back = await stockClient(stairs.url, session)
  await back.caughtUp()
  expect(back.bodies().map(({ device }) => device)).toEqual(['oka', 'oka', 'oka'])

  // On a new card, so that only the other members know of the erasure.
  await lounge.stop()
  const card = { data: join(lounge.folder, 'card') }
  writeFileSync(lounge.configFile, readFileSync(lounge.configFile, 'utf8').replace('data: data', 'data: card'))
  await succeed(lounge, 'restore', old)
  expect(tracesIn(card.data)).not.toEqual([])
  await lounge.start({ data: 'card' })
  await expectFinished(lounge)
  expect([hall, card, stairs].flatMap(({ data }) => tracesIn(data))).toEqual([])
  await expectPresses(lounge, ['oka', 'oka', 'oka'])
  for (const { log } of all) expect(log).not.toContain('damaged:')
})

test('a lone gateway finishes after a kill, and erases again after a restore over its own folder', async () => {
  const hall = await startGateway({ site, config: { ...config } })
  const listener = await stockClient(hall.url)
  await listener.subscribeAsync('homeassistant/+/waypost_okafor/#')
  await pressBoth(hall)
  await expectArchived(hall)
  const old = join(hall.folder, 'old.backup')
  await succeed(hall, 'backup', old)

  const interrupted = command(hall, 'erase', 'okafor', '--yes')
  // Home Assistant is told to drop its entities.
  await eventually(() => expect(listener.texts().filter((text) => text === '')).toHaveLength(3))
  await eventually(async () => expect(await succeed(hall, 'erasures')).toContain('WAITS FOR'))
  await hall.kill()
  expect(await interrupted).toMatchObject({ code: 1, stderr: expect.stringContaining('the erasure is recorded') })
  await hall.start()
  await expectFinished(hall)
  expect(tracesIn(hall.data)).toEqual([])

  await hall.stop()
  expect(await succeed(hall, 'restore', old, '--force')).toContain('is erased again when the gateway starts')
  await hall.start()
  await expectPresses(hall, ['oka'])
  await expectFinished(hall)
  expect(tracesIn(hall.data)).toEqual([])
  expect(readdirSync(hall.data)).toContain('before-1')

  await succeed(hall, 'pair', 'okafor', '--address', okafor.address, '--key', okafor.key, '--no-check')
  await pressBoth(hall)
  await hall.stop()
  await hall.start()
  expect((await succeed(hall, 'history', 'waypost/button/okafor')).match(/"label":"[^"]*"/g)).toEqual([
    '"label":"okafor"',
  ])
})

test('the command checks the name, asks first, and works on the folder of a stopped gateway', async () => {
  const hall = await startGateway({ site })
  await pressBoth(hall)
  await expectArchived(hall)
  const onTerminal = (answer) =>
    new Promise((resolve) => {
      const line = `'${process.execPath}' '${program}' erase okafor --config '${hall.configFile}'`
      const child = execFile('script', ['-qec', line, '/dev/null'], (error, stdout) =>
        resolve({ code: error?.code ?? 0, stdout }),
      )
      child.stdout.on('data', (text) => text.includes('[y/N]') && child.stdin.write(`${answer}\r`))
    })

  const mistyped = await command(hall, 'erase', 'okafro', '--yes')
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "okafor"?') })
  expect(await command(hall, 'erase', 'okafor')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('add --yes'),
  })
  expect(await onTerminal('')).toMatchObject({ code: 1, stdout: expect.stringContaining('"okafor" (Adaeze Nwosu)') })
  expect(await succeed(hall, 'erasures')).toBe('No device has been erased.\n')

  await succeed(hall, 'unpair', 'okafor')
  await hall.stop()
  expect(await onTerminal('y')).toMatchObject({ code: 0, stdout: expect.stringContaining('Erased "okafor" at hall.') })
  expect(tracesIn(hall.data)).toEqual([])
  await hall.start()
  await expectPresses(hall, ['oka'])
  expect(await succeed(hall, 'erase', 'okafor')).toContain('Erased "okafor" at hall.')
  expect(JSON.parse(await succeed(hall, 'erasures', '--json'))).toHaveLength(1)
})

test("a device goes from a folder of 0.1.0, and another site's erasure is not restored", async () => {
  const folder = temporaryFolder()
  mkdirSync(join(folder, 'data'), { mode: 0o700 })
  for (const name of readdirSync('test/store/format-2'))
    writeFileSync(
      join(folder, 'data', name.replace('.gz', '')),
      gunzipSync(readFileSync(`test/store/format-2/${name}`)),
    )
  const hall = await startGateway({ folder })
  const other = await startGateway({ site: { devices: { fridge: oka } } })
  const backup = join(other.folder, 'other.backup')
  await other.stop()
  await succeed(other, 'backup', backup)
  const held = () =>
    readdirSync(hall.data).filter((name) => /\.db/.test(name) && readFileSync(join(hall.data, name)).includes('fridge'))
  expect(held()).not.toEqual([])
  await succeed(hall, 'erase', 'fridge', '--yes')
  expect(held()).toEqual([])

  await hall.stop()
  await succeed(hall, 'restore', backup, '--force')
  expect(await succeed(hall, 'devices')).toContain('fridge')
})

test('the command says what it cannot find of a device that 0.1.0 unpaired, and names the children that have it', async () => {
  const hall = await startGateway()
  const pair = ['pair', 'cord', '--topic', 'z/okafor', '--profile', 'plain', '--quantity', 'button']
  await succeed(hall, ...pair)
  const client = await stockClient(hall.url)
  await client.publishAsync('z/okafor', 'press', { qos: 1 })
  await client.endAsync()
  await hall.stop()
  await useFolder(loadConfig(hall.configFile).config, async ({ registry }) => {
    const { stamp } = registry.record('devices', 'cord')
    // The tombstone as that version wrote it.
    registry.merge({ kind: 'devices', name: 'cord', value: undefined, stamp: { ...stamp, count: stamp.count + 1 } })
    registry.set('uplinks', 'van', { key: 'a', users: [], devices: ['cord'] })
    registry.set('uplinks', 'lorry', { key: 'b', users: [], devices: ['other'] })
  })

  for (const _ of ['first', 'again']) {
    const told = await succeed(hall, 'erase', 'cord', '--yes')
    expect(told).toMatch(/^Partly erased "cord".*its own MQTT messages.*pair it again/s)
    expect(told).toContain('have their own records: van.')
  }
  expect(tracesIn(hall.data)).not.toEqual([])
  await succeed(hall, ...pair)
  await succeed(hall, 'unpair', 'cord')
  expect(await succeed(hall, 'erase', 'cord', '--yes')).toMatch(/^Erased "cord"/)
  expect(tracesIn(hall.data)).toEqual([])
})

test("the next wearer's press at a member that was off stays in the archives, without the last wearer's label", async () => {
  const hall = await startMember('hall', {}, { site: { ...site, devices: { oka } } })
  const lounge = await startMember('lounge', { mesh: [hall.address] })
  await expectPeers(hall, ['lounge'])
  const pair = (label) =>
    succeed(hall, 'pair', 'p1', '--address', okafor.address, '--key', okafor.key, '--label', label)
  await pair(okafor.label)
  await eventually(async () => expect(await succeed(lounge, 'devices')).toContain('p1'))
  await lounge.stop()
  await succeed(hall, 'erase', 'p1', '--yes')
  await pair('Mr Newman')
  await hall.stop()
  await lounge.start()
  await pressBoth(lounge)
  await expectArchived(lounge)
  await hall.start()
  await expectPeers(hall, ['lounge'])
  await expectFinished(hall)

  for (const each of [hall, lounge]) await each.stop()
  expect([hall, lounge].flatMap(({ data }) => tracesIn(data)).join()).not.toContain(okafor.label)
  expect(readFileSync(join(lounge.data, 'archive.db'), 'latin1')).toContain('"device":"p1","label":"p1"')
})

test("a damaged archive keeps other people's records, and the command says that it has not finished", async () => {
  const hall = await startGateway({ site })
  await pressBoth(hall)
  await expectArchived(hall)
  await hall.stop()
  const file = join(hall.data, 'archive.db')
  const bytes = readFileSync(file)
  // The second page is the root of the records.
  writeFileSync(file, Buffer.from(bytes).fill(255, 4096, 4104))

  const { code, stderr } = await command(hall, 'erase', 'okafor', '--yes')
  expect([code, stderr]).toEqual([1, expect.stringMatching(/is recorded, but cannot be finished yet: archive\.db/)])
  expect(readFileSync(file).includes(oka.label)).toBe(true)
  expect(tracesIn(join(hall.data, 'waypost.db'))).toEqual([])
  rmSync(file)
  await succeed(hall, 'erase', 'okafor')
  expect(tracesIn(hall.data)).toEqual([])
})
