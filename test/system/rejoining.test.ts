import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { hashPassword } from '../../gateway/auth/password-hash.ts'
import { askRunningGateway } from '../../gateway/cli/ask-gateway.ts'
import { OriginFile } from '../../gateway/store/origin-file.ts'
import { eventually, temporaryFolder } from '../support/gateway-process.ts'
import { persistent, publishAt } from '../support/roaming-handset.ts'
import { command, expectLog, expectPeers, inviteChild, startChild, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const receivers = { hall: { place: 'home.hall', offset: -4 } }
const calibrated = { places: { 'home.hall': {} }, receivers, devices: {}, rules: {} }
const withRule = { ...calibrated, rules: { old: { when: { topic: 'door' }, publish: { topic: 'alarm/door' } } } }
const connect = (gateway, id, more) => stockClient(gateway.url, { ...persistent(id), ...more })

async function succeeds(gateway, ...args) {
  const { code, stdout, stderr } = await command(gateway, ...args)
  expect(code, stderr).toBe(0)
  return stdout
}

const usersAt = async (gateway) => (await askRunningGateway(gateway, 'user list')).map(({ name }) => name)

async function addUser(gateway, username) {
  const passwordHash = await hashPassword(Buffer.from(username))
  await askRunningGateway(gateway, 'user add', { name: username, role: 'handset', passwordHash })
  return { username, password: username }
}

async function subscribeAndLeave(gateway, id) {
  const client = await connect(gateway, id)
  await client.subscribeAsync('alarm/#', { qos: 1 })
  await client.endAsync()
}

/** Connects, waits for `last`, and gives all that came. */
async function collect(gateway, id, last) {
  const client = await connect(gateway, id)
  expect(client.connack.sessionPresent, id).toBe(true)
  await eventually(() => expect(client.texts()).toContain(last))
  await client.caughtUp()
  await client.endAsync()
  return client.texts()
}

const replacements = {
  async 'a restored backup'(target, { backup }) {
    await succeeds(target, 'restore', backup)
    const site = readFileSync(join(target.folder, 'site.yaml'), 'utf8')
    expect(parse(site)).toEqual(withRule)
    return { site }
  },
  async 'a blank replacement'(target, { lounge }) {
    const [, ...pasted] = (await succeeds(lounge, 'gateway', 'invite', 'hall', '--replace')).trim().split(' ')
    await succeeds(target, ...pasted, '--listen', '127.0.0.1', '--no-mdns', '--no-radio')
    return {}
  },
}

test.each(Object.keys(replacements))('%s rejoins its site with nothing confused', async (kind) => {
  const lounge = await startMember('lounge')
  const hall = await startMember('hall', { mesh: [lounge.address] }, { site: withRule })
  await expectPeers(lounge, ['hall'])
  const observer = await stockClient(lounge.url)
  await observer.subscribeAsync(['alarm/#', 'wills/#'], { qos: 1 })
  const leaver = await addUser(hall, 'leaver')
  const stayer = await addUser(hall, 'stayer')
  for (const id of ['mover', 'ended', 'sleeper']) await subscribeAndLeave(hall, id)
  const polite = await connect(hall, 'polite', { will: { topic: 'wills/polite', payload: 'will', qos: 1 } })
  for (const topic of ['state/cleared', 'state/changed', 'state/kept'])
    await publishAt(hall, topic, ['old'], { retain: true })
  await publishAt(hall, 'alarm/a', ['before'])
  const backup = join(hall.folder, 'hall.backup')
  await succeeds(hall, 'backup', backup)

  // The site moves on. The restart takes the old origin's numbers far beyond what the backup knows.
  await polite.endAsync()
  await hall.stop()
  await hall.start()
  await expectPeers(lounge, ['hall'])
  await publishAt(hall, 'alarm/a', ['after'])
  expect(await collect(lounge, 'mover', 'after')).toEqual(['before', 'after'])
  await (await stockClient(lounge.url, { clientId: 'ended' })).endAsync()
  await askRunningGateway(lounge, 'user remove', { name: 'leaver' })
  await publishAt(lounge, 'state/cleared', [''], { retain: true })
  await publishAt(lounge, 'state/changed', ['new'], { retain: true })
  writeFileSync(join(hall.folder, 'site.yaml'), JSON.stringify(calibrated))
  hall.signal('SIGHUP')
  await expectLog(hall, 'Reloaded')
  await eventually(async () => expect(parse(await succeeds(lounge, 'site', 'export'))).toEqual(calibrated))
  await hall.kill()
  await expectPeers(lounge, [])

  const folder = temporaryFolder()
  const target = { folder, configFile: join(folder, 'waypost.yaml') }
  const options = await replacements[kind](target, { backup, lounge })
  const { name, overlay } = parse(readFileSync(target.configFile, 'utf8'))
  const reborn = await startMember(name, { ...overlay, listen: '127.0.0.1:0' }, { folder, ...options })
  await expect(stockClient(reborn.url, leaver), 'from the first moment').rejects.toThrow()
  await expectPeers(reborn, ['lounge'], stayer)
  expect(reborn.log).not.toContain('No other member has answered')
  expect(new OriginFile(reborn.data).read().origin).not.toBe(new OriginFile(hall.data).read().origin)

  await subscribeAndLeave(reborn, 'newcomer')
  await subscribeAndLeave(lounge, 'visitor')
  await publishAt(reborn, 'alarm/a', ['reborn'])
  expect(await collect(reborn, 'mover', 'reborn')).toEqual(['reborn'])
  expect(await collect(lounge, 'newcomer', 'reborn')).toEqual(['reborn'])
  expect(await collect(reborn, 'visitor', 'reborn')).toEqual(['reborn'])
  expect((await collect(lounge, 'sleeper', 'reborn')).sort()).toEqual(['after', 'before', 'reborn'])
  expect((await connect(reborn, 'ended')).connack.sessionPresent).toBe(false)

  const historian = await connect(reborn, 'historian')
  await historian.subscribeAsync('$past/1h/alarm/#', { qos: 1 })
  await publishAt(reborn, 'alarm/a', ['last'])
  await eventually(() => expect(historian.texts()).toEqual(['before', 'after', 'reborn', 'last']))
  expect(await collect(lounge, 'mover', 'last')).toEqual(['last'])
  await eventually(() => expect(observer.texts()).toEqual(['before', 'after', 'reborn', 'last']))
  for (const gateway of [lounge, reborn]) {
    const reader = await stockClient(gateway.url)
    await reader.subscribeAsync('state/#', { qos: 1 })
    await reader.caughtUp()
    expect(reader.received.map(({ topic, text }) => `${topic} ${text}`).sort()).toEqual([
      'state/changed new',
      'state/kept old',
    ])
    expect(await usersAt(gateway)).toEqual(['stayer'])
    expect(parse(await succeeds(gateway, 'site', 'export'))).toEqual(calibrated)
  }
})

test("a lone parent's restore rings the backup's open alert and a van's waiting press, and no other", async () => {
  const site = { rules: { call: { when: { topic: 'press' }, per: 'n', alert: [{ to: 'staff' }] } } }
  const hq = await startMember('hq', {}, { site })
  const van = await startChild('van', hq.address, await inviteChild(hq, 'van'))
  await expectPeers(hq, ['van'])
  const press = (n) => publishAt(van, 'press', [JSON.stringify({ n })])
  async function onDuty() {
    const staff = await stockClient(hq.url, { clientId: 'staff' })
    await staff.subscribeAsync('$me/alerts', { qos: 1 })
    return (keys) => eventually(() => expect(staff.bodies().map(({ key }) => key)).toEqual(keys))
  }
  let expectRung = await onDuty()
  await press('open')
  await expectRung(['open'])
  const backup = join(hq.folder, 'hq.backup')
  await succeeds(hq, 'backup', backup)
  await press('taken')
  await expectRung(['open', 'taken'])
  await eventually(async () => expect((await askRunningGateway(van, 'status')).health.links[0].backlog).toBe(0))
  await hq.kill()
  await press('waiting')
  await succeeds(hq, 'restore', backup, '--force')
  await hq.start()
  expectRung = await onDuty()
  await expectRung(['open', 'waiting'])
})
