import { once } from 'node:events'
import { connect } from 'node:net'
import { generate } from 'mqtt-packet'
import { expect, test } from 'vitest'
import { configFile, node, oneLine, run } from '../../gateway/node-process.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test('a busy port or a locked data folder is one line and exit code 1, and the first gateway runs on', async () => {
  const gateway = await startGateway()
  expect(await run(`data: data\nmqtt: { listen: "${gateway.url}" }`)).toEqual(
    oneLine(1, `${gateway.url}: the port is in use`),
  )
  expect(await run(`data: ${gateway.data}\nmqtt: { listen: "mqtt://127.0.0.1:0" }`)).toEqual(
    oneLine(1, `${gateway.data} is in use`),
  )
  await (await stockClient(gateway.url)).caughtUp()
})

test.each(['SIGTERM', 'SIGINT'])('%s exits with 0 while a client is connected', async (signal) => {
  const gateway = await startGateway()
  await stockClient(gateway.url, { clean: false })
  expect(await gateway.stop(signal)).toBe(0)
})

test('a malformed packet closes only its own connection, and the log says why', async () => {
  const gateway = await startGateway()
  const bystander = await stockClient(gateway.url)
  await bystander.subscribeAsync('a')
  const causes = {
    '30ffffffff01': 'a packet length runs past four bytes',
    '30ffffff7f': 'a packet is too large',
    '36050001610001': 'a PUBLISH has QoS 3',
    '3003000961': 'a PUBLISH is shorter than its topic',
    '30030001ff': 'a topic is not valid UTF-8',
    '820400010009': 'it sent a malformed packet',
    f000: 'a connected client may not send a packet of type 15',
  }
  async function expectClosed(bytes, logged) {
    const socket = connect(gateway.port, '127.0.0.1').resume()
    socket.write(bytes)
    await once(socket, 'close')
    await eventually(() => expect(gateway.log).toContain(logged))
  }
  for (const [hex, cause] of Object.entries(causes)) {
    const bytes = Buffer.concat([generate({ cmd: 'connect', clientId: hex }), Buffer.from(hex, 'hex')])
    await expectClosed(bytes, `"${hex}" at 127.0.0.1 was disconnected: ${cause}`)
  }
  await expectClosed(generate({ cmd: 'pingreq' }), 'its first packet is not an MQTT CONNECT')
  await bystander.caughtUp()
  expect(bystander.received).toEqual([])
})

test('with anonymous: never, even a loopback client is refused', async () => {
  const gateway = await startGateway({ config: { mqtt: { anonymous: 'never' } } })
  await expect(stockClient(gateway.url)).rejects.toMatchObject({ code: 5 })
  await eventually(() => expect(gateway.log).toContain('mqtt.anonymous is "never"'))
})

const exitWhileClosing = `
    const { prototype } = (await import('node:worker_threads')).Worker
    const post = prototype.postMessage
    prototype.postMessage = function (request, transfer) {
      post.call(this, request, transfer)
      if (request.type === 'close') queueMicrotask(() => process.exit(1))
    }
    await gateway.stop()`

test.each([
  ['process.exit', 'process.exit(1)'],
  ['an uncaught error', 'throw new Error("fault")'],
  ['process.exit while its store is closing', exitWhileClosing],
])('a program that ends by %s leaves no damage', async (_how, end) => {
  const script = `
    import mqtt from 'mqtt'
    import { startGateway } from './dist/index.js'
    const logger = { debug() {}, info() {}, warn: console.log, error: console.log }
    const gateway = await startGateway({ config: process.argv[1], logger })
    const client = await mqtt.connectAsync(gateway.urls[0], { clientId: 'a', clean: false })
    await client.publishAsync('a', 'b', { qos: 1 })
    console.log(client.connackPacket.sessionPresent)
    ${end}`
  const config = configFile('name: hall\ndata: data\nmqtt: { listen: "mqtt://127.0.0.1:0" }')
  expect(await node('--input-type=module', '-e', script, config)).toMatchObject({ code: 1, stdout: 'false\n' })
  expect(await node('--input-type=module', '-e', script, config)).toMatchObject({ code: 1, stdout: 'true\n' })
})
