import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { bthome, numberedPress } from '../support/bthome-frames.ts'
import { ANY_CONSOLE_PORT, basic, callConsole } from '../support/console-client.ts'
import { parseJsonLines } from '../support/corpus.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

const ADDRESS = 'c4:7c:8d:6a:10:01'

/** A pager service, which answers with `status`. */
async function startPager() {
  const pager = { status: 200, calls: [], url: '' }
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()))
    pager.calls.push({ body, key: request.headers['idempotency-key'], status: pager.status })
    response.writeHead(pager.status).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close())
  pager.url = `http://127.0.0.1:${server.address().port}/call?token=hush`
  return pager
}

const siteWith = (webhook) => ({
  places: {
    'home.ground': { kind: 'floor' },
    'home.ground.bed': { label: 'Room 1', doors: ['home.ground.corridor'] },
    'home.ground.corridor': { doors: ['home.ground.lounge'] },
    'home.ground.lounge': { doors: ['home.ground.kitchen'] },
    'home.ground.kitchen': {},
    'home.first': { kind: 'floor' },
    'home.first.office': {},
  },
  receivers: {
    // A client with no location of its own must not count as being here.
    ...Object.fromEntries(['hall', 'east', 'west'].map((name) => [name, { place: 'home.ground.bed' }])),
    r0: { place: 'home.ground.bed' },
    r1: { place: 'home.ground.corridor' },
    r2: { place: 'home.ground.lounge' },
  },
  devices: { pendant: { address: ADDRESS } },
  archive: {},
  rules: {
    call: {
      when: { topic: 'waypost/button/+' },
      alert: [
        { to: 'staff-*', nearest: 2 },
        { to: 'staff-*', area: 'floor', after: '4s' },
        { to: 'staff-*', after: '6s', webhook },
      ],
    },
  },
})

test("a call widens step by step past its gateway's death, is answered, and stays on record", async ({ annotate }) => {
  const pager = await startPager()
  const hall = await startMember('hall', {}, { site: siteWith(pager.url), config: ANY_CONSOLE_PORT })
  const others = await Promise.all(['east', 'west'].map((name) => startMember(name, { mesh: [hall.address] })))
  const gateways = [hall, ...others]
  for (const gateway of gateways) {
    await expectPeers(
      gateway,
      ['east', 'hall', 'west'].filter((name) => name !== gateway.name),
    )
  }
  const { body } = await callConsole(hall, 'GET /api/rules', basic(await addUser(hall, 'ann', 'admin')))
  const owner = gateways.find(({ name }) => name === body.rules[0].gateway)
  const [first, second] = gateways.filter((gateway) => gateway !== owner)

  const witness = await stockClient(owner.url)
  await witness.subscribeAsync('waypost/location/+')
  async function handset(clientId, gateway, place) {
    const client = await stockClient(gateway.url, { clientId, clean: false })
    await client.subscribeAsync('$me/alerts', { qos: 1 })
    if (!place) return client
    await client.publishAsync('$me/location', JSON.stringify({ place: `home.${place}` }), { qos: 1 })
    await eventually(() => expect(witness.bodies(clientId)).toMatchObject([{ place: `home.${place}` }]))
    return client
  }
  // By name, the furthest would come first.
  const nowhere = await handset('staff-a', first)
  const upstairs = await handset('staff-b', second, 'first.office')
  const kitchen = await handset('staff-c', first, 'ground.kitchen')
  const lounge = await handset('staff-d', second, 'ground.lounge')
  const corridor = await handset('staff-e', first, 'ground.corridor')
  const visitor = await handset('visitor', second, 'ground.bed')
  const desk = await stockClient(second.url)
  await desk.subscribeAsync('waypost/event/call', { qos: 1 })
  const steps = () => desk.bodies().flatMap(({ step, to }) => (step ? [[step, to.sort()]] : []))

  const radios = await Promise.all(gateways.map(({ url }) => stockClient(url)))
  const pressedMs = performance.now()
  for (const [index, radio] of radios.entries()) {
    const sighting = { address: ADDRESS, rssi: -50 - 20 * index, data: bthome(numberedPress(1)) }
    radio.publish(`waypost/sighting/r${index}`, JSON.stringify(sighting))
  }
  const raised = { rule: 'call', state: 'raised', place: 'home.ground.bed', placeLabel: 'Room 1' }
  await eventually(() => expect([corridor.bodies(), lounge.bodies()]).toMatchObject([[raised], [raised]]))
  await annotate(`The nearest two had it after ${Math.round(performance.now() - pressedMs)} ms.`)
  const [{ id }] = corridor.bodies()
  await visitor.publishAsync('$me/alerts', JSON.stringify({ id }), { qos: 1 })
  await eventually(async () => {
    const { stdout } = await command(first, 'history', 'waypost/event/call')
    expect(stdout).toContain('"step":1')
  })

  await owner.kill()
  await upstairs.endAsync(true)
  await eventually(() => expect(pager.calls).toMatchObject([{ body: { alert: id, step: 3, placeLabel: 'Room 1' } }]))
  const roamed = await stockClient(first.url, { clientId: 'staff-b', clean: false })
  const staff = [nowhere, roamed, kitchen, lounge, corridor]
  await eventually(() => expect(roamed.bodies()).toMatchObject([raised]))
  await roamed.publishAsync('$me/alerts', JSON.stringify({ id }), { qos: 1 })
  const cleared = { id, state: 'cleared', by: 'staff-b' }
  for (const client of staff) await eventually(() => expect(client.bodies()).toMatchObject([raised, cleared]))
  expect(steps()).toEqual([
    [1, ['staff-d', 'staff-e']],
    [2, ['staff-c']],
    [3, ['staff-a', 'staff-b']],
  ])
  expect(visitor.received).toEqual([])

  rmSync(owner.data, { recursive: true })
  const record = async (filter) =>
    parseJsonLines((await command(second, 'history', filter, '--json')).stdout).flatMap(({ payload }) =>
      payload ? JSON.parse(payload) : [],
    )
  expect(await record('waypost/button/#')).toMatchObject([{ device: 'pendant', action: 'press' }])
  expect(await record('waypost/event/#')).toMatchObject([
    { id, state: 'raised' },
    { step: 1 },
    { step: 2 },
    { step: 3 },
    { alert: id, state: 'cleared', by: 'staff-b' },
  ])
})

test('a webhook is called again across a restart, with one id, and no client sees or forges its calls', async () => {
  const pager = await startPager()
  pager.status = 503
  const gateway = await startGateway({ site: { rules: { leak: { when: { topic: 'leak' }, webhook: pager.url } } } })
  const client = await stockClient(gateway.url, { protocolVersion: 5 })
  await client.subscribeAsync('$waypost/#', { qos: 1 }).catch(() => {})
  await expect(client.publishAsync('$waypost/answer', '{}', { qos: 1 })).rejects.toThrow('Topic Name invalid')
  await expect(client.publishAsync('$me/alerts', 'yes', { qos: 1 })).rejects.toThrow('Payload format invalid')
  await client.publishAsync('leak', '{"room":"laundry"}', { qos: 1 })
  await eventually(() => expect(pager.calls.length).toBeGreaterThan(1))
  expect((await command(gateway, 'status')).stdout).toContain('failed: it answered 503')
  expect(client.received).toEqual([])
  await gateway.kill()
  pager.status = 200
  await gateway.start()
  await eventually(() => expect(pager.calls.at(-1).status).toBe(200))
  const [{ body }] = pager.calls
  expect(body).toMatchObject({ rule: 'leak', events: [{ payload: { room: 'laundry' } }] })
  for (const call of pager.calls) expect(call).toMatchObject({ body, key: body.id })
  expect(gateway.log).not.toContain('hush')
})
