import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { dialNats } from '../../gateway/transport/nats/dial-nats.ts'
import { eventually } from '../support/gateway-process.ts'
import { startNats, withNats } from '../support/nats.ts'

const origin = 'oak@0123456789ab'
const entryOf = (payload, enteredMs) => ({
  ...{ origin, seq: 1, time: 0, enteredMs, topic: 'photo', payload },
  ...{ qos: 1, retain: false, publisher: 'camera' },
})

function dial(port, clock = { monotonicMs: () => performance.now() }, routeBy = {}) {
  const settings = { name: 'oak', urls: [`nats://127.0.0.1:${port}`], ageMs: 3_600_000, sizeBytes: 1e7, routeBy }
  const parts = { clock, warnings: { warn() {} }, isDeliverable: () => true, onGap() {} }
  return new Promise((resolve, reject) => {
    const opened = (cluster) => {
      onTestFinished(() => cluster.close())
      resolve({ cluster, call: (name, question) => new Promise((done) => cluster.call(name, question, done)) })
    }
    dialNats(settings, parts)({ opened, lost: (reason) => reject(new Error(reason)) })
  })
}

async function listen(onSocket) {
  const server = createServer((socket) => {
    onTestFinished(() => void socket.destroy())
    onSocket(socket.on('error', () => {}))
  })
  onTestFinished(() => void server.close())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server
}

test("the cluster's time is learned again, so that a clock that drifts does not age what is new", async () => {
  const hourMs = 3_600_000
  let driftMs = 0
  const clock = { monotonicMs: () => performance.now() + driftMs }
  const { call } = await dial((await startNats()).port, clock)
  const client = { id: 'handset' }
  driftMs = hourMs
  await call('append', { entries: [entryOf(Buffer.from('new'), 0)], attempt: 0, nowMs: 0 })
  const ownership = { ...client, owner: origin, visits: { [origin]: 1 }, wiped: {}, ended: false, from: [] }
  await call('list', { client, revision: 0, record: { ownership, untold: {} } })

  await eventually(async () => {
    const { posts } = await call('read', { filters: [{ topic: 'photo' }], after: 0, through: 1 })
    const { record, ageMs } = await call('lookUp', { client })
    const agesMs = [clock.monotonicMs() - posts[0].entry.enteredMs, ageMs]
    expect(record.ownership).toEqual(ownership)
    expect(agesMs.map((ms) => Math.floor(Math.abs(ms) / (hourMs / 2)))).toEqual([0, 0])
  })
})

test('a message that fits max_payload is not taken for too large while the client reconnects', async () => {
  const nats = await startNats('max_payload: 4MB')
  const pass = (socket) => socket.pipe(connect(nats.port, '127.0.0.1').on('error', () => {})).pipe(socket)
  const sockets = []
  const relay = await listen((socket) => sockets.push(socket) === 1 && pass(socket))
  const { call } = await dial(relay.address().port)
  sockets[0].destroy()
  await once(relay, 'connection')

  const appending = call('append', { entries: [entryOf(Buffer.alloc(2 << 20), 0)], attempt: 0, nowMs: 0 })
  await new Promise(setImmediate)
  pass(sockets[1])

  expect(await appending).toEqual({ stored: 1, at: 1 })
})

test('a dial that is never greeted leaves no socket open', async () => {
  const silent = await listen((socket) => socket.resume())
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const dialling = dial(silent.address().port)
  const [socket] = await once(silent, 'connection')
  await new Promise(setImmediate)
  vi.runOnlyPendingTimers()
  vi.useRealTimers()

  await expect(dialling).rejects.toThrow('it does not answer')
  await eventually(() => expect(socket.destroyed).toBe(true))
})

// The client waits before it reconnects only if the connection is young.
test.each([0, 400])('nor does one whose server stops greeting when it reconnects after %i ms', async (upMs) => {
  const nats = await startNats()
  const sockets = []
  const relay = await listen((socket) => {
    if (sockets.push(socket) > 1) socket.resume()
    else socket.pipe(connect(nats.port, '127.0.0.1').on('error', () => {})).pipe(socket)
  })
  const { cluster } = await dial(relay.address().port)
  await sleep(upMs)
  const connecting = once(relay, 'connection').then(() => connect(nats.port, '127.0.0.1').on('error', () => {}))
  sockets[0].destroy()
  const bystander = await connecting
  cluster.close()

  await eventually(() => expect(sockets[1].destroyed).toBe(true))
  expect(bystander.destroyed).toBe(false)
  bystander.destroy()
})

const subjectsIn = async ({ streams }) => (await streams.info('WAYPOST', { deleted_details: false })).config.subjects
const job = (seq, depot) => ({ ...entryOf(Buffer.from(JSON.stringify({ depot })), 0), seq })
const seqsFor = async (call, text) => {
  const filters = [{ topic: 'photo', condition: parseCondition(text) }]
  return (await call('read', { filters, after: 0, through: 99 })).posts.map(({ entry }) => entry.seq)
}

test('a stream of 0.1.0 stays plain while that version uses it, and then shuts it out before it filters', async () => {
  const nats = await startNats()
  const timers = new Set()
  const after = (_, action) => timers.add(action) && (() => timers.delete(action))
  const clock = { monotonicMs: () => performance.now(), after }
  const runTimers = async () => {
    for (const action of [...timers]) timers.delete(action) && action()
    await sleep(30)
  }
  await withNats([nats], async (manager) => {
    await manager.streams.add({ name: 'WAYPOST', subjects: ['waypost.channel.>', 'waypost.id.0123'] })
    const { cluster, call } = await dial(nats.port, clock, { photo: [['depot']] })
    const send = (seq) => call('append', { entries: [job(seq, 'north')], attempt: 0, nowMs: 0 })
    for (let round = 0; round < 8; round++) {
      // As a carrier of 0.1.0 asks.
      await manager.streams.info('WAYPOST')
      await sleep(30)
      await runTimers()
    }
    await send(1)
    expect(await subjectsIn(manager)).toContain('waypost.id.0123')

    for (let step = 0; step < 5; step++) await runTimers()
    await eventually(async () => expect(await subjectsIn(manager)).toContain('waypost.fenced.0123'))
    expect(await subjectsIn(manager)).not.toContain('waypost.id.0123')
    await send(2)
    await eventually(() => expect(timers.size).toBe(1))
    await runTimers()
    await eventually(async () => expect(await subjectsIn(manager)).toContain('waypost.routed.0123'))
    await call('end', {})
    await send(3)

    const later = await dial(nats.port)
    expect(later.cluster.origin).toBe(cluster.origin)
    expect(await seqsFor(later.call, "depot = 'north'")).toEqual([1, 2, 3])
    expect(await seqsFor(later.call, "depot = 'south'")).toEqual([1, 2])
    expect(await later.call('lastOf', { origin })).toEqual({ seq: 3 })
    const warning = { ...job(4, 'north'), extras: { relayed: { origin, seq: 4, afterLoss: true } } }
    await call('append', { entries: [warning], attempt: 0, nowMs: 0 })
    expect(await later.call('lastOf', { origin })).toEqual({ seq: 4 })
  })
})

test('sites that name fields at once get a slot each while there are any, and keep it without the bucket', async () => {
  const nats = await startNats()
  await dial(nats.port)
  const fields = [...'abcdefghij']
  const sites = await Promise.all(fields.map((field) => dial(nats.port, undefined, { photo: [[field]] })))
  await withNats([nats], async (manager) => {
    const slots = async () => (await subjectsIn(manager)).filter((subject) => subject.startsWith('waypost.slot.'))
    await eventually(async () => {
      for (const { call } of sites) await call('end', {})
      expect(new Set((await slots()).map((subject) => subject.split('.')[3])).size).toBe(8)
    })
    const before = await slots()
    await manager.streams.delete('KV_waypost-sessions')
    await dial(nats.port, undefined, { photo: [['k']] })
    expect(await slots()).toEqual(before)
  })
})
