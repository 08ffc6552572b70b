import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { resumingClient } from '../support/resuming-client.ts'
import { stockClient } from '../support/stock-client.ts'

const upTo = (count) => Array.from({ length: count }, (_, number) => number)

/** A short account of the first departure from 0, 1, 2… in place of a diff of many thousand lines. */
function firstFault(numbers, count) {
  const at = upTo(Math.max(count, numbers.length)).find((index) => index >= count || numbers[index] !== index)
  return at === undefined ? undefined : `at ${at} of ${count}: ${numbers.slice(Math.max(0, at - 2), at + 4)}`
}

test('5,000 acknowledged messages for a subscriber that is away survive SIGKILL, in order', async () => {
  const gateway = await startGateway()
  const session = { clientId: 'away', clean: false }
  const leaving = await stockClient(gateway.url, session)
  await leaving.subscribeAsync('count', { qos: 1 })
  await leaving.endAsync()
  const publisher = await stockClient(gateway.url)
  await Promise.all(upTo(5000).map((number) => publisher.publishAsync('count', String(number), { qos: 1 })))

  await gateway.kill()
  await gateway.start()
  const back = await stockClient(gateway.url, session)
  await back.caughtUp()

  expect(back.connack.sessionPresent).toBe(true)
  expect(firstFault(back.bodies('count'), 5000)).toBeUndefined()
})

test.each([1, 2])('SIGKILL at random moments under load loses nothing and doubles no QoS 2: seed %i', async (seed) => {
  // The buffers are wide so that no machine is fast enough to fill the absent subscriber's.
  const gateway = await startGateway({ config: { buffers: { messages: 10_000_000, size: '2GB' } } })
  const publishers = [1, 2].map((qos) => ({ qos, topic: `load/${qos}`, client: resumingClient(`publisher-${qos}`) }))
  const subscribers = [
    { name: 'live-1', qos: 1, attendsEvery: 1 },
    { name: 'live-2', qos: 2, attendsEvery: 1 },
    { name: 'fitful-2', qos: 2, attendsEvery: 3 },
  ].map((subscriber) => ({ ...subscriber, client: resumingClient(subscriber.name) }))
  for (const { client } of [...subscribers, ...publishers]) await client.connect(gateway.port)
  for (const { client, qos } of subscribers) await client.subscribe('load/#', qos)
  for (const { client, topic, qos } of publishers) client.startPublishing(topic, qos, 32)

  async function crashAndResume(attending) {
    await gateway.kill()
    await gateway.start()
    const connacks = await Promise.all([...attending, ...publishers].map(({ client }) => client.connect(gateway.port)))
    expect(connacks.map(({ sessionPresent }) => sessionPresent)).not.toContain(false)
  }

  const moments = fc.noBias(fc.record({ afterProgress: fc.boolean(), delayMs: fc.nat(300) }))
  for (const [round, { afterProgress, delayMs }] of fc.sample(moments, { seed, numRuns: 8 }).entries()) {
    // The other kills come early, while the sessions are still resuming.
    if (afterProgress || round === 0) {
      const goals = publishers.map(({ client }) => ({ client, goal: client.completed + 100 }))
      for (const { client, goal } of goals) await eventually(() => expect(client.completed).toBeGreaterThan(goal))
    }
    await sleep(afterProgress ? delayMs : delayMs / 10)
    await crashAndResume(subscribers.filter(({ attendsEvery }) => (round + 1) % attendsEvery === 0))
  }
  for (const { client } of publishers) client.stopPublishing()
  await crashAndResume(subscribers)
  for (const { client } of publishers) await eventually(() => expect(client.completed).toBe(client.published))
  await (await stockClient(gateway.url)).publishAsync('load/end', '0', { qos: 2 })

  for (const subscriber of subscribers) {
    const { received } = subscriber.client
    await eventually(() => expect(received['load/end'], subscriber.name).toBeDefined(), 60_000)
    for (const { topic, qos, client } of publishers) {
      const numbers = Math.min(qos, subscriber.qos) === 2 ? received[topic] : [...new Set(received[topic])]
      expect(firstFault(numbers, client.published), `${topic} to ${subscriber.name}`).toBeUndefined()
    }
  }
})
