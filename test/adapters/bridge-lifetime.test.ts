import { once } from 'node:events'
import { createServer, Socket } from 'node:net'
import { generate, parser } from 'mqtt-packet'
import { expect, onTestFinished, test } from 'vitest'
import { type Remote, startBridge } from '../../adapters/mqtt/start-bridge.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { eventually } from '../support/gateway-process.ts'

const HOUR_MS = 3_600_000

/** A bridge to an MQTT 3.1.1 broker that sends only what it is told to. */
async function bridged(filters, refused = new Set()) {
  const granted = []
  const taken = []
  let latest = new Socket()
  let remote: Remote
  const send = (packet) => latest.write(generate(packet))
  const server = createServer((socket) => {
    const packets = parser()
    latest = socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {})
    packets.on('packet', ({ cmd, protocolVersion, messageId, subscriptions: [{ topic }] = [{}] }) => {
      if (protocolVersion === 5) socket.destroy()
      else if (cmd === 'connect') send({ cmd: 'connack', returnCode: 0, sessionPresent: true })
      else if (cmd === 'subscribe') {
        if (!refused.has(topic)) granted.push(topic)
        send({ cmd: 'suback', messageId, granted: [refused.has(topic) ? 128 : 1] })
      }
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const host = {
    ...adapterHost(),
    attach(connected) {
      remote = connected
      return { drained() {}, detach() {} }
    },
    take({ payload }, done) {
      taken.push(payload.toString())
      if (payload.toString() === 'slow') host.clock.advance(HOUR_MS)
      done()
    },
  }
  const bridge = startBridge({ url: `mqtt://127.0.0.1:${server.address().port}`, clientId: 'hall', in: filters }, host)
  onTestFinished(() => bridge.stop().then(() => server.close()))
  const reaches = (state) => eventually(() => expect(bridge.status().state).toBe(state))
  await host.retry()
  await reaches('running')
  return {
    host,
    granted,
    sendOut: (text) => remote.publish({ topic: 'lamp', payload: Buffer.from(text), qos: 0, retain: false }, () => {}),
    /** Gives those that the bridge has taken in. */
    async sendIn(...texts) {
      for (const payload of [...texts, 'end']) send({ cmd: 'publish', topic: 'lamp', payload })
      await eventually(() => expect(taken).toContain('end'))
      return taken.splice(0).slice(0, -1)
    },
    async breakFor(ms) {
      latest.destroy()
      await reaches('missing')
      await eventually(() =>
        expect([...host.timers].some(({ dueMs }) => dueMs < host.clock.monotonicMs() + 20_000)).toBe(true),
      )
      host.clock.advance(ms)
      await reaches('running')
    },
  }
}

test('an echo that never came does not swallow the same message from the broker much later', async () => {
  const { host, sendOut, sendIn } = await bridged(['lamp'])
  sendOut('on')
  for (let minutes = 0; minutes < 16; minutes += 4) {
    host.clock.advance(240_000)
    sendOut('on')
    expect(await sendIn('on')).toEqual([])
  }
  expect(await sendIn('on')).toEqual(['on'])
})

test('an echo is still expected after a long outage, and behind a long backlog', async () => {
  const { sendOut, sendIn, breakFor } = await bridged(['lamp'])
  sendOut('on')
  await breakFor(HOUR_MS)
  expect(await sendIn('slow', 'on')).toEqual(['slow'])
})

test('a subscription that the broker has refused is asked for again, and no other', async () => {
  const refused = new Set(['door'])
  const { host, granted, breakFor } = await bridged(['door', 'lamp'], refused)
  await host.retry()
  await eventually(() => expect(host.timers.size).toBe(1))
  await breakFor(20_000)
  refused.clear()
  await host.retry()

  await eventually(() => expect(granted).toEqual(['lamp', 'door']))
  expect(host.log.warn.filter((line) => line.includes('refused'))).toHaveLength(1)
})
