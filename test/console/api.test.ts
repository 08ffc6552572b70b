import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { MAX_PLAN_IMAGE_BYTES } from '../../gateway/site/plan-image.ts'
import { ANY_CONSOLE_PORT, basic, callConsole } from '../support/console-client.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

const site = {
  places: { 'home.hall': { label: 'Hall' }, 'home.lounge': {} },
  receivers: { hall: { place: 'home.hall', offset: -4 } },
  devices: {
    fridge: { address: 'a4:c1:38:05:8e:e9', key: '7475a4a77584401780ffc3ee62dd353c', place: 'home.hall' },
    'say "hi"\\': { address: 'a4:c1:38:05:8e:ea', place: 'home.lounge' },
  },
}
const as = (gateway, user) => (route, body) => callConsole(gateway, route, basic(user), body)
const png = (bytes) => Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), randomBytes(bytes - 8)])

test('each user sees what it could read over MQTT', async () => {
  const gateway = await startGateway({ config: { ...ANY_CONSOLE_PORT }, site })
  const users = await Promise.all([
    addUser(gateway, 'ann', 'admin'),
    addUser(gateway, 'cook', 'service', '--read', 'waypost/device/fridge', '--read', 'menu/#'),
    addUser(gateway, 'probe', 'sensor'),
  ])
  const [admin, cook, probe] = users.map((user) => as(gateway, user))
  const all = await admin('GET /api/devices')
  expect(all.body.devices[0]).toMatchObject({ address: site.devices.fridge.address, place: 'home.hall' })
  expect(`${all.bytes}`).not.toContain(site.devices.fridge.key)
  const { devices } = (await cook('GET /api/devices')).body
  expect(devices.map(({ name, place, address }) => [name, place, address])).toEqual([['fridge', null, undefined]])
  expect((await admin('GET /api/locations')).body.objects).toHaveLength(2)
  expect((await cook('GET /api/locations')).body.objects).toEqual([])
  expect((await cook('GET /api/gateways')).body.gateways).toEqual([])
  expect((await cook('GET /metrics')).status).toBe(403)
  expect((await probe('GET /api/plan')).status).toBe(403)
  expect((await probe('GET /api/devices')).body.devices).toEqual([])

  const watch = (await cook('POST /api/watch', { filters: ['#'] })).body
  const client = await stockClient(gateway.url)
  for (const topic of ['wages/cook', 'menu/today']) await client.publishAsync(topic, 'soup', { qos: 1 })
  expect((await probe('POST /api/watch/next', watch)).status).toBe(404)
  const topics = []
  while (!topics.includes('menu/today')) {
    topics.push(...(await cook('POST /api/watch/next', watch)).body.messages.map(({ topic }) => topic))
  }
  expect(topics.filter((topic) => topic !== 'waypost/device/fridge')).toEqual(['menu/today'])
  expect((await cook('POST /api/watch', { filters: ['$where/a >/#'] })).status).toBe(400)

  const metrics = (await admin('GET /metrics')).body.trimEnd().split('\n')
  expect(metrics).toContain('waypost_device_online{device="say \\"hi\\"\\\\"} 0')
  expect(metrics).toContain('# TYPE waypost_dropped_messages_total counter')
  for (const line of metrics) expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [\d.]+)$/)
})

test('edits keep the other settings, cannot break the site, and outlast a power cut', async () => {
  const gateway = await startGateway({ config: { ...ANY_CONSOLE_PORT }, site })
  const admin = as(gateway, await addUser(gateway, 'ann', 'admin'))
  const draw = (name, outline) => admin('PUT /api/places', { name, settings: { outline } })
  const square = JSON.parse('[[0, 0], [4, 0], [4, 4], [0, 4]]')
  expect((await draw('home.hall', [square[0], square[2], square[1], square[3]])).status).toBe(409)
  expect((await draw('home.hall', square.slice(2))).body.error).toContain('at least three corners')
  expect((await draw('myLoc', square)).status).toBe(400)
  expect((await admin('DELETE /api/places', { name: 'home.hall' })).body.error).toContain('receivers.hall.place')
  expect((await admin('PUT /api/receivers', { name: 'hall', settings: { place: 'attic' } })).status).toBe(409)
  expect((await admin('PUT /api/devices', { name: 'x', settings: { address: 'nope' } })).body.error).toMatch(/^address/)
  expect((await admin('POST /api/handsets', { name: 'ann', replace: true })).status).toBe(409)
  await draw('home.hall', square)
  await admin('PUT /api/receivers', { name: 'hall', settings: { x: 1, y: 2 } })
  await gateway.kill()
  await gateway.start()
  const { places, radios } = (await admin('GET /api/plan')).body
  expect(places).toContainEqual({ name: 'home.hall', label: 'Hall', kind: 'room', floor: 'home', outline: square })
  expect(radios).toEqual([{ name: 'hall', place: 'home.hall', floor: 'home', x: 1, y: 2, isGateway: true }])
})

test("a floor's image reaches the other members, and each lists the others' sessions", async () => {
  const hall = await startMember('hall', {}, { config: ANY_CONSOLE_PORT, site })
  const mqtt = { listen: ['mqtt://127.0.0.1:0', 'ws://127.0.0.1:0'] }
  const lounge = await startMember('lounge', { mesh: [hall.address] }, { config: { ...ANY_CONSOLE_PORT, mqtt } })
  const user = await addUser(hall, 'ann', 'admin')
  const [atHall, atLounge] = [as(hall, user), as(lounge, user)]
  await expectPeers(hall, ['lounge'])

  const upload = (bytes) =>
    atHall('PUT /api/plan/image', { floor: 'home', data: bytes.toString('base64'), width: 20, height: 10 })
  expect((await upload(png(MAX_PLAN_IMAGE_BYTES + 1))).status).toBe(413)
  expect((await upload(Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>'))).status).toBe(400)
  const image = png(MAX_PLAN_IMAGE_BYTES)
  expect((await upload(image)).status).toBe(200)
  await eventually(async () =>
    expect((await atLounge('GET /api/plan/image?floor=home')).bytes.equals(image)).toBe(true),
  )

  const away = await stockClient(lounge.url, { clientId: 'away', clean: false })
  await away.subscribeAsync('alarm/#', { qos: 1 })
  await away.endAsync()
  await (await stockClient(hall.url, { clientId: 'bell' })).publishAsync('alarm/fire', 'now', { qos: 1 })
  await eventually(async () =>
    expect((await atHall('GET /api/sessions')).body.sessions).toMatchObject([
      { client: 'bell', gateway: 'hall', connected: true, persistent: false },
      { client: 'away', gateway: 'lounge', connected: false, backlog: 1, subscriptions: ['alarm/#'] },
    ]),
  )
  await eventually(async () =>
    expect((await atHall('GET /api/handsets/servers')).body.servers).toEqual([lounge.urls[1]]),
  )
  lounge.signal('SIGSTOP')
  expect((await atHall('GET /api/sessions')).body.unanswered).toEqual(['lounge'])
})
