import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ownTopic, sharedGateway } from '../support/shared-gateway.ts'

const gateway = sharedGateway({ site: { places: { attic: {}, cellar: {} } } })

const filterSets = [
  [['', '#', { qos: 1 }]],
  [['', 'a', { qos: 0, rap: true }]],
  [['', '+', { qos: 1, properties: { subscriptionIdentifier: 7 } }]],
  [['$where/n > 1/', 'a', { qos: 1 }]],
  [['$near/attic/', '#', { qos: 1 }]],
  [
    ['', 'a', { qos: 0 }],
    ['$where/n = 2/', '#', { qos: 1 }],
  ],
]
const often = (usual, ...others) => fc.constantFrom(...Array(3 * others.length).fill(usual), ...others)
const message = fc.record({
  to: often('a', 'b', 'at the attic', 'move to the attic', 'move to the cellar', 'refused'),
  n: fc.integer({ min: 0, max: 3 }),
  qos: often(1, 0),
  retain: often(false, true),
  properties: often(undefined, { contentType: 'text/plain' }),
})

function packetOf({ to, n, ...options }, root, index) {
  const [, place] = /^move to the (.*)/.exec(to) ?? []
  const topics = { 'at the attic': `$at/attic/${root}/a`, refused: 'waypost/reading/forged' }
  const topic = place ? '$me/location' : (topics[to] ?? `${root}/${to}`)
  const payload = JSON.stringify(place ? { place } : { n, index })
  return { cmd: 'publish', topic, payload, messageId: index + 100, ...options }
}

/** What each set of filters brings, and how the publisher is answered. */
async function outcome(messages, send) {
  const root = ownTopic()
  const subscribers = await Promise.all(filterSets.map(() => gateway.connect(5)))
  for (const [index, filters] of filterSets.entries())
    for (const [prefix, rest, options] of filters)
      await subscribers[index].subscribe(`${prefix}${root}/${rest}`, options)
  const publisher = await gateway.connect(5)
  const packets = messages.map((each, index) => packetOf(each, root, index))
  await send(publisher, packets)
  await publisher.publish(ownTopic(), '')
  const brief = ({ topic, text, qos, retain, properties }) => [
    ...[topic.replace(root, ''), text, qos, retain],
    ...[properties?.contentType, properties?.subscriptionIdentifier, properties?.userProperties?.place],
  ]
  const received = await Promise.all(subscribers.map(async (client) => (await client.drain()).map(brief)))
  const answers = publisher.history.filter(({ cmd }) => cmd === 'puback').map(({ reasonCode }) => reasonCode)
  for (const client of [publisher, ...subscribers]) client.socket.destroy()
  return { received, answers }
}

test('messages that arrive in one read fare as they do one by one', async () => {
  const inOneWrite = (client, packets) => client.send(...packets)
  const oneByOne = async (client, packets) => {
    for (const packet of packets) {
      client.send(packet)
      await (packet.qos > 0 ? client.next('puback') : client.ping())
    }
  }
  let deliveries = 0
  const property = fc.asyncProperty(fc.array(message, { minLength: 40, maxLength: 40 }), async (messages) => {
    const expected = await outcome(messages, oneByOne)
    expect(await outcome(messages, inOneWrite)).toEqual(expected)
    deliveries += expected.received.filter((each) => each.length > 0).length
  })
  await fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true })

  expect(deliveries).toBeGreaterThan(5 * filterSets.length)
})
