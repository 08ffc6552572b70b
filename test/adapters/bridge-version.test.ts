import { once } from 'node:events'
import { createServer, Socket } from 'node:net'
import { generate, parser } from 'mqtt-packet'
import { expect, onTestFinished, test } from 'vitest'
import { startBridge } from '../../adapters/mqtt/start-bridge.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { eventually } from '../support/gateway-process.ts'

test('a bridge keeps to MQTT 5 through an outage, and subscribes again if it does have to fall back', async () => {
  const sockets = []
  const subscribedWith = []
  let speaks = () => true
  const server = createServer((socket) => {
    const packets = parser()
    let protocolVersion = 0
    const send = (packet) => socket.write(generate(packet, { protocolVersion }))
    sockets.push(socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {}))
    packets.on('packet', (packet) => {
      protocolVersion ||= packet.protocolVersion
      if (!speaks(protocolVersion)) socket.destroy()
      else if (packet.cmd === 'connect') send({ cmd: 'connack', reasonCode: 0, returnCode: 0, sessionPresent: true })
      else if (packet.cmd === 'subscribe') {
        subscribedWith.push(protocolVersion)
        send({ cmd: 'suback', messageId: packet.messageId, granted: [1] })
      }
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const host = { ...adapterHost(), attach: () => ({ drained() {}, detach() {} }) }
  const bridge = startBridge({ url: `mqtt://127.0.0.1:${server.address().port}`, clientId: 'hall', in: ['a/#'] }, host)
  onTestFinished(() => bridge.stop().then(() => server.close()))
  const connectsWith = (...versions) =>
    eventually(() => expect(host.log.info.map((line) => line.split(' ').pop())).toEqual(versions))
  await connectsWith('5')

  // As a proxy does while the broker behind it restarts.
  speaks = () => sockets.length > 2
  sockets.at(-1).destroy()
  await host.retry()
  await host.retry()
  await connectsWith('5', '5')

  speaks = (version) => version === 4
  sockets.at(-1).destroy()
  for (let tries = 0; tries <= 20; tries++) await host.retry()
  await connectsWith('5', '5', '3.1.1')
  expect(subscribedWith).toEqual([5, 5, 4])
})

test.each(['connect', 'subscribe'])(
  'a bridge subscribes in a new session, though the answer to %s was lost',
  async (cutAt) => {
    let session: string[] | undefined
    let cutting = false
    let latest = new Socket()
    const server = createServer((socket) => {
      const packets = parser()
      latest = socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {})
      packets.on('packet', ({ cmd, messageId, subscriptions }) => {
        const sessionPresent = session !== undefined
        session ??= []
        if (cutting && cmd === cutAt) {
          cutting = false
          return socket.destroy()
        }
        if (cmd === 'subscribe') session.push(subscriptions[0].topic)
        const answer =
          cmd === 'connect'
            ? { cmd: 'connack', reasonCode: 0, sessionPresent }
            : { cmd: 'suback', messageId, granted: [1] }
        socket.write(generate(answer, { protocolVersion: 5 }))
      })
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    const host = { ...adapterHost(), attach: () => ({ drained() {}, detach() {} }) }
    const bridge = startBridge(
      { url: `mqtt://127.0.0.1:${server.address().port}`, clientId: 'hall', in: ['a/#'] },
      host,
    )
    onTestFinished(() => bridge.stop().then(() => server.close()))
    const hasConnected = (times) => eventually(() => expect(host.log.info).toHaveLength(times))
    await hasConnected(1)

    // The broker restarts with nothing kept.
    session = undefined
    cutting = true
    latest.destroy()
    await host.retry()
    await host.retry()
    await hasConnected(2)
    expect(session).toEqual(['a/#'])

    latest.destroy()
    await host.retry()
    await hasConnected(3)
    expect(session).toEqual(['a/#'])
  },
)
