import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { resumingClient } from '../support/resuming-client.ts'
import { firstFault, handsetsOfEachKind } from '../support/roaming-handset.ts'
import { startMesh } from '../support/site-process.ts'

const mesh = ['hall', 'lounge', 'stairs']
const HOPS = 30

/** Each gateway gets a publisher, which counts on `load/<gateway>` as fast as it is acknowledged. */
async function startLoad(gateways) {
  const publishers = gateways.map(({ name, port }) => ({ name, port, client: resumingClient(`publisher-${name}`) }))
  for (const { name, port, client } of publishers) {
    await client.connect(port)
    client.startPublishing(`load/${name}`, 2, 2)
  }
  /** Gives how many were published on each topic. */
  return async function finish() {
    for (const { client } of publishers) client.stopPublishing()
    for (const { client } of publishers) await eventually(() => expect(client.completed).toBe(client.published))
    return publishers.map(({ name, client }) => [`load/${name}`, client.published])
  }
}

async function hopAbout(handset, gateways) {
  for (let hop = 1; hop <= HOPS; hop++) {
    const goal = handset.count + 20
    await eventually(() => expect(handset.count, `${handset.id} before hop ${hop}`).toBeGreaterThan(goal))
    if (hop % 4 > 0) await handset.settle()
    await handset.leave(hop % 2 === 0)
    // Round the mesh one way, and then the other.
    const next = gateways[(hop <= HOPS / 2 ? hop : 2 * hop) % mesh.length]
    expect(await handset.connect(next), `${handset.id} at hop ${hop}`).toBe(true)
  }
}

test('stock clients of MQTT 3.1.1 and 5, at QoS 1 and 2, each hop 30 times under load', async () => {
  const gateways = await startMesh(...mesh)
  const handsets = handsetsOfEachKind()
  for (const handset of handsets) {
    await handset.connect(gateways[0])
    await handset.subscribe('load/#')
  }
  const finish = await startLoad(gateways)

  await Promise.all(handsets.map((handset) => hopAbout(handset, gateways)))

  for (const [topic, count] of await finish()) {
    for (const handset of handsets) await handset.expectAll(topic, count)
  }
})

test('at QoS 2 a client hops 30 times under load, receiving and publishing, and nothing repeats', async () => {
  const gateways = await startMesh(...mesh)
  const [handset, desk] = [resumingClient('handset'), resumingClient('desk')]
  await handset.connect(gateways[0].port)
  await handset.subscribe('load/#', 2)
  await desk.connect(gateways[2].port)
  await desk.subscribe('report', 2)
  const finish = await startLoad(gateways)
  handset.startPublishing('report', 2, 4)
  const receivedCount = () => Object.values(handset.received).reduce((sum, numbers) => sum + numbers.length, 0)

  for (let hop = 1; hop <= HOPS; hop++) {
    const [received, completed] = [receivedCount(), handset.completed]
    await eventually(() => expect(receivedCount() > received + 20 && handset.completed > completed).toBe(true))
    const connack = await handset.connect(gateways[hop % mesh.length].port)
    expect(connack, `hop ${hop}`).toMatchObject({ sessionPresent: true })
  }

  handset.stopPublishing()
  for (const [topic, count] of await finish()) {
    await eventually(() => expect(handset.received[topic].at(-1), topic).toBe(count - 1), 60_000)
    expect(firstFault(handset.received[topic], count), topic).toBeUndefined()
  }
  await eventually(() => expect(handset.completed).toBe(handset.published))
  await eventually(() => expect(new Set(desk.received.report).size).toBe(handset.published))
  // A publisher that moves is ordered only within each gateway.
  const reports = desk.received.report.toSorted((a, b) => a - b)
  expect(firstFault(reports, handset.published)).toBeUndefined()
})
