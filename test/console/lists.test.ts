import { expect, test } from 'vitest'
import { withNews } from '../../gateway/console/pages/pair/steady-list.ts'
import { ANY_CONSOLE_PORT } from '../support/console-client.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'
import { as, site } from './api-site.ts'

async function start(more = {}) {
  const gateway = await startGateway({ config: { ...ANY_CONSOLE_PORT }, site: { ...site, ...more } })
  return { gateway, admin: as(gateway, await addUser(gateway, 'ann', 'admin')) }
}

test('a heard device keeps its row until one is pressed', () => {
  const heard = (...names) => names.map((name) => ({ identity: { address: name[0] }, pressed: name.endsWith('!') }))
  const rounds = [heard('a', 'b', 'c'), heard('d', 'c', 'a'), heard('c!', 'b', 'a'), heard('a', 'b', 'c')]
  const orderAfter = (count) =>
    rounds
      .slice(0, count)
      .reduce(withNews, [])
      .map(({ identity }) => identity.address)
      .join('')
  expect([1, 2, 3, 4].map(orderAfter)).toEqual(['abc', 'abcd', 'cabd', 'cabd'])
})

test('users are added and changed, but the last admin stays', async () => {
  const { gateway, admin } = await start()
  expect((await admin('DELETE /api/users', { name: 'ann' })).body.error).toContain('last admin')
  expect((await admin('PUT /api/users', { name: 'ann', role: 'service' })).body.error).toContain('last admin')
  const bob = { name: 'bob', role: 'service', password: 'first password', read: ['a/#'], write: ['b'], ids: ['desk-*'] }
  expect((await admin('POST /api/users', { ...bob, password: 'short' })).body.error).toContain('8 characters')
  expect((await admin('POST /api/users', { ...bob, read: ['a/#/b'] })).status).toBe(400)
  await admin('POST /api/users', { ...bob, code: true })
  expect((await admin('POST /api/users', bob)).status).toBe(409)
  await admin('PUT /api/users', { name: 'bob', role: 'admin', read: null, password: 'second password' })
  expect((await admin('DELETE /api/users', { name: 'ann' })).status).toBe(200)
  await gateway.kill()
  await gateway.start()
  const usersBy = (password) => as(gateway, { username: 'bob', password })('GET /api/users')
  expect((await usersBy('second password')).body.users).toEqual([
    { name: 'bob', role: 'admin', write: ['b'], ids: ['desk-*'], code: true, password: true },
  ])
  expect((await usersBy('first password')).status).toBe(401)
})

test('a CSV of 2,000 is previewed, and imported whole or not at all', async () => {
  const { admin } = await start()
  const key = 'ab'.repeat(16)
  const rows = Array.from({ length: 2000 }, (_, at) => `C47C8D6A${(0x1000 + at).toString(16)};Zoë ${at};Hall;${key}`)
  const send = (lines, options) => {
    const data = Buffer.from(['MAC;Label;Room;Bind key', ...lines].join('\r\n'), 'latin1').toString('base64')
    return admin('POST /api/devices/import', { file: 'box.csv', data, ...options })
  }
  const count = async () => (await admin('GET /api/devices')).body.devices.length
  expect((await send(rows)).body.error).toMatch(/^box.csv:2: room "Hall" may be/)
  const preview = await send(rows, { rooms: 'worn', dryRun: true })
  expect(preview.body.rows[0]).toMatchObject({ line: 2, name: 'device-6a1000', label: 'Zoë 0', action: 'paired' })
  expect(`${preview.bytes}`).not.toContain(key)
  const faulty = await send([...rows, 'C47C8D6AFFFF;Al;Attic;'], { rooms: 'worn' })
  expect(faulty.body.problems).toMatchObject([{ line: 2002, setting: 'home' }])
  expect(await count()).toBe(2)
  await send(rows, { rooms: 'worn' })
  expect(await count()).toBe(2002)
  const one = await admin('GET /api/device?name=device-6a1000')
  expect(one.body).toMatchObject({ home: 'home.hall', hasKey: true })
  expect(`${one.bytes}`).not.toContain(key)
})

test("a proxy's key outlasts a change and is never shown, and a user sees only what it may read", async () => {
  const { gateway, admin } = await start()
  const key = Buffer.alloc(32, 7).toString('base64')
  await admin('PUT /api/receivers', {
    name: 'proxy',
    settings: { profile: 'esphome', host: new URL(gateway.url).host, key },
  })
  await admin('PUT /api/receivers', { name: 'proxy', settings: { place: 'home.lounge' } })
  const unheard = { name: 'node', settings: { profile: 'minew' } }
  expect((await admin('PUT /api/receivers', unheard)).body.error).toContain('needs the "topic"')
  const { body, bytes } = await admin('GET /api/radios')
  expect(body.radios[1]).toMatchObject({
    receiver: 'proxy',
    online: false,
    settings: { hasKey: true, place: 'home.lounge' },
  })
  expect(`${bytes}`).not.toContain(key)
  const cook = as(
    gateway,
    await addUser(gateway, 'cook', 'service', '--read', 'waypost/+/proxy', '--read', 'waypost/device/fridge'),
  )
  const { radios } = (await cook('GET /api/radios')).body
  expect(radios.map(({ receiver, host, settings }) => [receiver, host, settings])).toEqual([
    ['proxy', undefined, undefined],
  ])
  expect((await cook('GET /api/device?name=fridge')).body).not.toHaveProperty('settings')
  expect((await cook(`GET /api/device?name=${encodeURIComponent('say "hi"\\')}`)).status).toBe(404)
})

test('handsets are listed with their warnings, and a replaced phone is shut out', async () => {
  const rules = {
    call: { when: { topic: 'waypost/button/+' }, alert: [{ to: ['staff-*'] }] },
    kitchen: { when: { topic: 'waypost/button/fridge' }, alert: [{ to: ['cook'] }] },
  }
  const { gateway, admin } = await start({ rules })
  const setUp = async (name, replace) => (await admin('POST /api/handsets', { name, replace })).body
  const [staff, cook] = [await setUp('staff-1'), await setUp('cook')]
  expect([staff.presses, cook.presses, (await setUp('porter')).presses]).toEqual(['all', 'some', 'none'])
  expect((await setUp('staff-l', true)).error).toContain('no handset "staff-l" to replace')
  await admin('PUT /api/devices', { name: 'badge', settings: { address: 'c4:7c:8d:6a:10:07', carriedBy: 'staff-1' } })
  const phone = await stockClient(gateway.url, { clientId: 'staff-1', username: 'staff-1', password: staff.password })
  await phone.subscribeAsync(['$me/alerts', 'waypost/button/#'], { qos: 1 })
  await phone.publishAsync('$me/duty', '{"on":false}', { qos: 1 })
  expect((await admin('GET /api/handsets')).body.handsets).toMatchObject([
    { name: 'staff-1', connected: true, onDuty: false, badges: ['badge'], alerts: ['call'], ringsTwice: true },
    { name: 'cook', connected: false, onDuty: true, alerts: ['kitchen'], ringsTwice: false },
    { name: 'porter', alerts: [] },
  ])
  await setUp('staff-1', true)
  await eventually(() => expect(phone.connected).toBe(false))
})
