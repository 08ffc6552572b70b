import { expect } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

export const numbers = (first, count) => Array.from({ length: count }, (_, index) => `${first + index}`)
export const handset = (gateway) => stockClient(gateway.url, { clientId: 'handset', clean: false })
export const publishAll = (client, topic, payloads) =>
  Promise.all(payloads.map((payload) => client.publishAsync(topic, payload, { qos: 1 })))
export const loggedDrops = ({ log }) =>
  [...log.matchAll(/A gap for client "handset"\. (\d+) message/g)].reduce((sum, [, count]) => sum + Number(count), 0)

export async function withHandsetAway(config) {
  const gateway = await startGateway({ config })
  const leaving = await handset(gateway)
  await leaving.subscribeAsync(['door', '$me/notices'], { qos: 1 })
  await leaving.endAsync()
  const sensor = await stockClient(gateway.url)
  await sensor.subscribeAsync('waypost/gateway/hall')
  const reported = (messages) =>
    eventually(() => expect(sensor.bodies('/hall').at(-1).gaps).toMatchObject({ messages }))
  return { gateway, sensor, reported }
}
