import { once } from 'node:events'
import { connect } from 'node:net'
import { generate } from 'mqtt-packet'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const handset = (gateway) => stockClient(gateway.url, { clientId: 'handset', clean: false })
const will = (payload) => ({ topic: 'gone', payload, qos: 1 })

test('overlapping subscriptions give one delivery for each prefix, at its highest QoS', async () => {
  const client = await stockClient((await startGateway()).url)
  await client.subscribeAsync({
    'a/#': { qos: 0 },
    'a/+': { qos: 2 },
    '$where/value > 1/a/b': { qos: 1 },
    '$where/value > 1/#': { qos: 0 },
  })
  await client.publishAsync('a/b', '5', { qos: 2 })
  await eventually(() => expect(client.texts('a/b').length).toBeGreaterThanOrEqual(2))
  await client.unsubscribeAsync('$where/value > 1/#')
  await client.caughtUp()
  expect(client.received.map(({ topic, qos }) => `${topic} ${qos}`).sort()).toEqual(['$where/value > 1/a/b 1', 'a/b 2'])
})

test('publishing to a prefix or under waypost/ reaches nobody and earns a notice', async () => {
  const client = await stockClient((await startGateway()).url)
  await client.subscribeAsync(['a', '$where/value > 1/a', 'waypost/button/#', '$me/notices'], { qos: 1 })
  const topics = ['$where/value > 1/a', 'waypost/button/b', '$at/home/waypost/button/b']
  for (const topic of topics) await client.publishAsync(topic, '5', { qos: 1 })
  await client.caughtUp()
  expect(client.bodies()).toMatchObject(topics.map((topic) => ({ type: 'bad-publish', topic })))
})

test('retained messages survive a restart, unless they were cleared', async () => {
  const gateway = await startGateway()
  const sensor = await stockClient(gateway.url)
  await sensor.publishAsync('state/a', 'old', { qos: 1, retain: true })
  await sensor.publishAsync('state/a', 'new', { qos: 0, retain: true })
  await sensor.publishAsync('state/b', 'cleared', { qos: 1, retain: true })
  await sensor.publishAsync('state/b', '', { qos: 1, retain: true })
  await gateway.stop()
  await gateway.start()
  const client = await stockClient(gateway.url)
  await client.subscribeAsync('state/#', { qos: 1 })
  await client.caughtUp()
  expect(client.received).toMatchObject([{ topic: 'state/a', text: 'new', retain: true }])
})

test('a retained message does not overtake the backlog of a client that subscribes again', async () => {
  const gateway = await startGateway()
  const leaving = await handset(gateway)
  await leaving.subscribeAsync('state', { qos: 1 })
  await leaving.endAsync()
  const sensor = await stockClient(gateway.url)
  // More than can be in flight at once.
  const values = Array.from({ length: 3000 }, (_, index) => `${index}`)
  await Promise.all(values.map((value) => sensor.publishAsync('state', value, { qos: 1, retain: true })))
  const back = await handset(gateway)
  await back.subscribeAsync('state', { qos: 1 })
  await back.caughtUp()
  expect(back.texts()).toEqual([...values, '2999'])
  expect(back.received.at(-1).retain).toBe(true)
})

test('a will follows a lost connection or a killed gateway, but not a goodbye or a takeover', async () => {
  const gateway = await startGateway()
  const watcher = await handset(gateway)
  await watcher.subscribeAsync('gone', { qos: 1 })
  await (await stockClient(gateway.url, { will: will('goodbye') })).endAsync()
  await stockClient(gateway.url, { clientId: 'twin', will: will('taken over') })
  await stockClient(gateway.url, { clientId: 'twin', will: will('killed') })
  const lost = await stockClient(gateway.url, { will: will('lost') })
  lost.stream.destroy()
  await eventually(() => expect(watcher.texts()).toContain('lost'))
  await watcher.caughtUp()
  expect(watcher.texts()).toEqual(['lost'])

  await gateway.kill()
  await gateway.start()
  const back = await handset(gateway)
  await back.caughtUp()
  expect(back.texts('gone')).toEqual(['killed'])
})

test('a client that is silent past its keep-alive is closed, and its will is published', async () => {
  const gateway = await startGateway()
  const watcher = await stockClient(gateway.url)
  await watcher.subscribeAsync('gone', { qos: 1 })
  const socket = connect(gateway.port, '127.0.0.1').resume()
  onTestFinished(() => socket.destroy())
  socket.write(generate({ cmd: 'connect', clientId: 'silent', keepalive: 1, will: will('silent') }))
  await once(socket, 'close')
  await eventually(() => expect(watcher.texts()).toEqual(['silent']))
  await eventually(() => expect(gateway.log).toMatch(/"silent".*keep-alive/))
})

test('an MQTT 3.1 client publishes and receives at each QoS', async () => {
  const client = await stockClient((await startGateway()).url, { protocolId: 'MQIsdp', protocolVersion: 3 })
  await client.subscribeAsync('a', { qos: 2 })
  for (const qos of [0, 1, 2]) await client.publishAsync('a', `${qos}`, { qos })
  await eventually(() => expect(client.received).toMatchObject([0, 1, 2].map((qos) => ({ text: `${qos}`, qos }))))
})
