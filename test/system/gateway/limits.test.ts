import { expect, test } from 'vitest'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const subscribing = (filter) => (client) => client.subscribeAsync(filter)
const publishing = (topic, payload, options) => (client) => client.publishAsync(topic, payload, { qos: 1, ...options })
const connecting = (_client, url) => stockClient(url, { protocolVersion: 5 })

test.each([
  ['topicDepth', 3, publishing('a/b/c', ''), publishing('a/b/c/d', '')],
  ['topicDepth', 3, subscribing('$where/a = 1/a/b/c'), subscribing('a/b/c/d')],
  ['conditionLength', 5, subscribing('$where/a = 1/#'), subscribing('$where/a = 10/#')],
  ['conditionNesting', 2, subscribing('$where/((a = 1))/#'), subscribing('$where/(((a = 1)))/#')],
  ['likeCost', 3, subscribing("$where/a like '%xy'/#"), subscribing("$where/a like '%wxyz'/#")],
  ['subscriptions', 2, subscribing(['a', 'b']), subscribing('c')],
  ['retainedSize', 2000, publishing('a', 'x', { retain: true }), publishing('b', 'x'.repeat(2000), { retain: true })],
  ['sessions', 2, connecting, connecting],
  ['connections', 2, connecting, connecting],
])('past limits.%s of %i, the refusal names it', async (name, limit, within, beyond) => {
  const gateway = await startGateway({ config: { limits: { [name]: limit } } })
  const client = await stockClient(gateway.url, { protocolVersion: 5 })
  await within(client, gateway.url)
  await expect(beyond(client, gateway.url)).rejects.toThrow()
  await eventually(() => expect(gateway.log).toContain(`the limit ${name} is ${limit}`))
})

test('an MQTT 5 client is told limits.keepAlive', async () => {
  const gateway = await startGateway({ config: { limits: { keepAlive: '20s' } } })
  const client = await stockClient(gateway.url, { protocolVersion: 5, keepalive: 600 })
  expect(client.connack.properties.serverKeepAlive).toBe(20)
})

test('the deepest and largest that the ceilings allow is delivered', async () => {
  const limits = { packetSize: '10MB', topicDepth: 512, conditionLength: 16_384, conditionNesting: 128 }
  const gateway = await startGateway({ config: { limits } })
  const client = await stockClient(gateway.url)
  const topic = `${'a/'.repeat(511)}a`
  const conditions = [
    `${'('.repeat(128)}a = 1${')'.repeat(128)}`,
    `a${'*1'.repeat(8190)}=1`,
    `a=1${' or a=2'.repeat(2340)}`,
    `a=1${' and a=1'.repeat(2047)}`,
  ]
  await client.subscribeAsync([...conditions.map((condition) => `$where/${condition}/${topic}`), 'big'], { qos: 1 })
  await client.publishAsync(topic, '{"a":1}', { qos: 1 })
  await client.publishAsync('big', Buffer.alloc(9_999_900, 'x'), { qos: 1 })
  await client.caughtUp()
  expect(client.texts().map((text) => text.length)).toEqual([7, 7, 7, 7, 9_999_900])
})

test('a lower limits.absence makes room at a gateway that abandoned sessions have filled', async () => {
  const gateway = await startGateway({ config: { limits: { sessions: 1 } } })
  await (await stockClient(gateway.url, { clientId: 'lost', clean: false })).endAsync()
  await expect(stockClient(gateway.url)).rejects.toThrow()

  await gateway.stop()
  await gateway.start({ limits: { sessions: 1, absence: '1s' } })
  await eventually(() => expect(gateway.log).toContain('The session of client "lost" has ended'))
  expect((await stockClient(gateway.url)).connected).toBe(true)
})

test('an MQTT 5 client that asks for more is told limits.absence', async () => {
  const gateway = await startGateway({ config: { limits: { absence: '1h' } } })
  const granted = async (sessionExpiryInterval) => {
    const client = await stockClient(gateway.url, { protocolVersion: 5, properties: { sessionExpiryInterval } })
    return client.connack.properties.sessionExpiryInterval
  }
  expect([await granted(3600), await granted(3601), await granted(0xffff_ffff)]).toEqual([undefined, 3600, 3600])
})
