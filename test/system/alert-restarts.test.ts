import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { bthome, numberedPress } from '../support/bthome-frames.ts'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const ADDRESS = 'c4:7c:8d:6a:10:07'
const WIDEN_MS = 12_000
const NAMES = ['hall', 'lounge', 'stairs']

async function startPager() {
  const keys = []
  const server = createServer((request, response) => {
    keys.push(request.headers['idempotency-key'])
    response.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const site = {
    places: { 'room-7': {} },
    receivers: { radio: { place: 'room-7' } },
    devices: { pendant: { address: ADDRESS } },
    rules: {
      call: {
        when: { topic: 'waypost/button/+' },
        publish: { topic: 'bell', payload: '{event.id}' },
        webhook: `http://127.0.0.1:${server.address().port}/`,
        alert: [{ to: 'staff' }, { to: 'manager', after: `${WIDEN_MS / 1000}s` }],
      },
    },
  }
  return { keys, site }
}

async function startSite(site, optionsOf = () => ({})) {
  const first = await startMember('hall', {}, { site, ...optionsOf('hall') })
  const start = (name) => startMember(name, { mesh: [first.address] }, optionsOf(name))
  const gateways = [first, ...(await Promise.all(NAMES.slice(1).map(start)))]
  for (const gateway of gateways)
    await expectPeers(
      gateway,
      NAMES.filter((name) => name !== gateway.name),
    )
  return gateways
}

async function handset(gateway, clientId) {
  const client = await stockClient(gateway.url, { clientId, clean: false })
  if (!client.connack.sessionPresent) await client.subscribeAsync('$me/alerts', { qos: 1 })
  const idsOf = (state) => client.bodies().flatMap((alert) => (alert.state === state ? alert.id : []))
  const answer = (id) => client.publishAsync('$me/alerts', JSON.stringify({ id }), { qos: 1 })
  return { idsOf, answer }
}

/** Gives the id of the alert that reaches `staff`. */
async function press(gateway, staff, packetId) {
  const known = staff.idsOf('raised')
  const radio = await stockClient(gateway.url)
  radio.publish(
    'waypost/sighting/radio',
    JSON.stringify({ address: ADDRESS, rssi: -50, data: bthome(numberedPress(packetId)) }),
  )
  await eventually(() => expect(staff.idsOf('raised')).toHaveLength(known.length + 1))
  return staff.idsOf('raised').at(-1)
}

async function pastOf(gateway, topic) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync(`$past/100/${topic}`, { qos: 1 })
  await client.caughtUp()
  return client.texts(topic)
}

/** Two calls are answered and a third is open when `interrupt` comes. It gives the gateway that is back first. */
async function expectToGoOn(gateways, keys, interrupt, bringBackTheRest = async () => {}) {
  const before = await handset(gateways.at(-1), 'staff')
  await handset(gateways[0], 'manager')
  const ids = []
  for (const packetId of [1, 2, 3]) ids.push(await press(gateways[0], before, packetId))
  for (const id of ids.slice(0, 2)) await before.answer(id)
  await eventually(() => expect([before.idsOf('cleared').length, keys.length]).toEqual([2, 3]))
  // A call to a webhook may repeat until its answer is on every disk.
  await sleep(1000)

  const first = await interrupt()
  const [staff, manager] = [await handset(first, 'staff'), await handset(first, 'manager')]
  await eventually(() => expect(staff.idsOf('raised')).toEqual([ids[2]]))
  await bringBackTheRest()
  await eventually(() => expect(manager.idsOf('raised')).toEqual([ids[2]]))
  await manager.answer(ids[2])
  await eventually(() => expect(staff.idsOf('cleared')).toContain(ids[2]))

  const recordOf = async () => (await pastOf(first, 'waypost/event/call')).map((text) => JSON.parse(text))
  await eventually(async () => expect((await recordOf()).map(({ id }) => id)).toContain(`${ids[2]}-answer`))
  const record = await recordOf()
  const expected = [...ids.flatMap((id) => [id, `${id}-1`, `${id}-answer`]), `${ids[2]}-2`]
  expect(record.map(({ id }) => id).sort()).toEqual(expected.sort())
  expect([await pastOf(first, 'bell'), keys, staff.idsOf('raised')]).toEqual([ids, ids, [ids[2]]])
  const timeOf = (wanted) => Date.parse(record.find(({ id }) => id === wanted).time)
  return { raisedMs: timeOf(ids[2]), widenedMs: timeOf(`${ids[2]}-2`) }
}

/** A gateway on a busy machine may be back only after the step's time. */
function expectOnTime({ raisedMs, widenedMs }, backMs) {
  expect(widenedMs).toBeGreaterThan(raisedMs + WIDEN_MS - 100)
  expect(widenedMs).toBeLessThan(Math.max(raisedMs + WIDEN_MS, backMs) + 2000)
}

test.each(['SIGTERM', 'SIGKILL'])('an open alert widens on time and is answered after %s', async (signal) => {
  const { keys, site } = await startPager()
  const gateway = await startGateway({ site })
  let backMs = 0
  const times = await expectToGoOn([gateway], keys, async () => {
    await gateway.stop(signal)
    await sleep(3000)
    await gateway.start()
    backMs = Date.now()
    return gateway
  })
  expectOnTime(times, backMs)
})

const orders = NAMES.flatMap((first) => NAMES.filter((name) => name !== first).map((second) => [first, second]))

test.each(orders)('and after a power cut of three gateways, with %s back first and then %s', async (...names) => {
  const { keys, site } = await startPager()
  const gateways = await startSite(site)
  const [first, ...rest] = [...new Set([...names, ...NAMES])].map((name) => gateways[NAMES.indexOf(name)])
  let backMs = 0
  const times = await expectToGoOn(
    gateways,
    keys,
    async () => {
      await Promise.all(gateways.map((gateway) => gateway.kill()))
      await first.start()
      return first
    },
    async () => {
      for (const gateway of rest) await gateway.start()
      backMs = Date.now()
      await expectPeers(
        first,
        rest.map(({ name }) => name),
      )
    },
  )
  expectOnTime(times, backMs)
})

/** From its 200th on, each sync of the store's thread takes 100 s. */
function hangingDisk() {
  const strace = ['strace', '-D', '-f', '--seccomp-bpf', '-o', join(temporaryFolder(), 'syncs')]
  return {
    wrapper: [...strace, '-e', 'trace=fsync,fdatasync', '-e', 'inject=fsync,fdatasync:delay_enter=100s:when=200+'],
  }
}

async function hang(gateway) {
  // The gateway cannot end while its strace holds a thread.
  const tracer = Number(/TracerPid:\s+([1-9]\d*)/.exec(readFileSync(`/proc/${gateway.pid}/status`, 'utf8'))[1])
  onTestFinished(() => void process.kill(tracer, 'SIGKILL'))
  const client = await stockClient(gateway.url)
  const topic = `waypost/gateway/${gateway.name ?? 'hall'}`
  await client.subscribeAsync(topic)
  const write = () => client.publish('filler', '', { qos: 1 }, (error) => error || write())
  write()
  await eventually(() => expect(client.bodies(topic).at(-1)?.diskProblem).toContain('has not finished'), 60_000)
}

test.each(NAMES)('calls get through while the disk of %s hangs, and its status says so', async (name) => {
  const { keys, site } = await startPager()
  const gateways = await startSite(site, (each) => (each === name ? hangingDisk() : {}))
  const hung = gateways[NAMES.indexOf(name)]
  const staff = await handset(hung, 'staff')
  await hang(hung)
  for (const [index, gateway] of gateways.entries()) await press(gateway, staff, index)
  await eventually(() => expect(keys).toEqual(staff.idsOf('raised')))
  expect((await command(hung, 'status')).stdout).toContain('a write has not finished')
})

test('a gateway that is alone rings, pages and takes an answer while its disk hangs', async () => {
  const { keys, site } = await startPager()
  const gateway = await startGateway({ site, ...hangingDisk() })
  await hang(gateway)
  const staff = await handset(gateway, 'staff')
  const id = await press(gateway, staff, 1)
  staff.answer(id).catch(() => {})
  await eventually(() => expect([staff.idsOf('cleared'), keys]).toEqual([[id], [id]]))
})
