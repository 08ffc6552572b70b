import { once } from 'node:events'
import { createServer } from 'node:net'
import { Aedes } from 'aedes'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { startMosquitto } from '../support/mosquitto.ts'
import { expectLog } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const texts = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`)
const bridged = (url, settings) => startGateway({ config: { adapters: { brokers: [{ url, ...settings }] } } })

async function publishAll(url, topic, payloads) {
  const client = await stockClient(url)
  await Promise.all(payloads.map((payload) => client.publishAsync(topic, payload, { qos: 1 })))
  await client.endAsync()
}

async function subscriber(url, filter, options) {
  const client = await stockClient(url, options)
  if (!client.connack.sessionPresent) await client.subscribeAsync(filter, { qos: 1 })
  return client
}

/** A broker that speaks MQTT 3 only. */
async function startOldBroker() {
  const broker = await Aedes.createBroker()
  const server = createServer(broker.handle)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => broker.close(() => server.close()))
  return { url: `mqtt://127.0.0.1:${server.address().port}` }
}

test.each([
  ['5', startMosquitto],
  ['3.1.1', startOldBroker],
])('with MQTT %s, a topic that is bridged both ways makes no loop', async (version, startBroker) => {
  const broker = await startBroker()
  const gateway = await bridged(broker.url, { in: ['both/#'], out: ['both/#'] })
  await expectLog(gateway, `connected with MQTT ${version}`)
  const sides = [await subscriber(gateway.url, 'both/#'), await subscriber(broker.url, 'both/#')]

  const sent = ['same', 'same', 'same', 'last from here', 'last from there']
  for (const [index, payload] of sent.entries()) {
    await sides[[0, 1, 0, 0, 1][index]].publishAsync('both/ways', payload, { qos: 1 })
    for (const side of sides) await eventually(() => expect(side.texts().length).toBeGreaterThan(index))
  }
  for (const side of sides) expect(side.texts()).toEqual(sent)
})

test('both directions catch up after the broker was down, and after the gateway was killed', async () => {
  const broker = await startMosquitto()
  const gateway = await bridged(broker.url, { in: ['zigbee2mqtt/#'], out: ['alarm/#'] })
  await expectLog(gateway, 'connected with MQTT')
  const resuming = { clientId: 'resuming', clean: false }
  await (await subscriber(broker.url, 'alarm/#', resuming)).endAsync()
  await (await subscriber(gateway.url, 'zigbee2mqtt/#', resuming)).endAsync()

  await broker.stop()
  await publishAll(gateway.url, 'alarm/fire', texts('out', 200))
  await gateway.kill()
  await broker.start()
  await publishAll(broker.url, 'zigbee2mqtt/boiler', texts('in', 200))
  await gateway.start()

  const [there, here] = [await stockClient(broker.url, resuming), await stockClient(gateway.url, resuming)]
  await eventually(() => expect(there.texts()).toEqual(texts('out', 200)))
  await eventually(() => expect(here.texts()).toEqual(texts('in', 200)))
})

test("a password stays out of the log, no client can take the bridge's session, and it ends with its setting", async () => {
  const broker = await startMosquitto()
  const gateway = await bridged(broker.url.replace('//', '//pi:hunter2@'), { out: ['#'] })
  await expectLog(gateway, 'connected with MQTT')
  const clientId = `$waypost/bridge/hall/${broker.url}`
  await expect(stockClient(gateway.url, { clientId, clean: false })).rejects.toThrow('Identifier rejected')
  expect(gateway.log).not.toContain('hunter2')

  await gateway.stop()
  await gateway.start({ adapters: {} })
  const health = await subscriber(gateway.url, 'waypost/gateway/hall')
  await eventually(() => expect(health.bodies().at(-1).sessions).toBeLessThan(2))
  expect(health.bodies().at(-1).buffered).toBe(0)
})
