import { expect, test } from 'vitest'
import { startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

test('$where delivers only what matches, on its prefix', async () => {
  const client = await stockClient((await startGateway()).url)
  await client.subscribeAsync('$where/temperature > 8/fridge/#', { qos: 1 })
  for (const payload of ['{"temperature":8}', '{"temperature":9}', '{}', '{broken']) {
    await client.publishAsync('fridge/1', payload, { qos: 1 })
  }
  await client.caughtUp()
  expect(client.received).toMatchObject([{ topic: '$where/temperature > 8/fridge/1', text: '{"temperature":9}' }])
})

test('a bad prefix fails alone in SUBACK, with a notice, and the connection stays', async () => {
  const client = await stockClient((await startGateway()).url)
  const suback = new Promise((resolve) => client.on('packetreceive', (packet) => packet.granted && resolve(packet)))
  client.subscribe(['$where/temperature >/a', '$me/notices'], { qos: 1 }, () => {})
  expect((await suback).granted).toEqual([0x80, 1])
  await client.caughtUp()
  expect(client.bodies()).toMatchObject([{ type: 'bad-subscription', filter: '$where/temperature >/a' }])
})
