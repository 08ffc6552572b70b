import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { dialNats } from '../../gateway/transport/nats/dial-nats.ts'
import { eventually } from '../support/gateway-process.ts'
import { startNats } from '../support/nats.ts'

const origin = 'oak@0123456789ab'
const entryOf = (payload, enteredMs) => ({
  ...{ origin, seq: 1, time: 0, enteredMs, topic: 'photo', payload },
  ...{ qos: 1, retain: false, publisher: 'camera' },
})

function dial(port, clock = { monotonicMs: () => performance.now() }) {
  const settings = { name: 'oak', urls: [`nats://127.0.0.1:${port}`], ageMs: 3_600_000, sizeBytes: 1e7 }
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
  await call('list', { client, revision: 0, listing: { owner: origin, parcels: [] } })

  await eventually(async () => {
    const { posts } = await call('read', { topics: ['photo'], after: 0, through: 1 })
    const agesMs = [clock.monotonicMs() - posts[0].entry.enteredMs, (await call('lookUp', { client })).ageMs]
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
