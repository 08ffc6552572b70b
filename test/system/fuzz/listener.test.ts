import fc from 'fast-check'
import { generate } from 'mqtt-packet'
import { expect, test, vi } from 'vitest'
import { mutated, rounds, timeoutMs } from '../../fuzz/rounds.ts'
import { counted } from '../../support/packet-client.ts'
import { ownTopic, sharedGateway } from '../../support/shared-gateway.ts'

vi.setConfig({ testTimeout: timeoutMs })
const gateway = sharedGateway({ site: { places: { 'home.hall': {} } } })
const CONNECTIONS_AT_ONCE = 25

function validPackets(protocolVersion) {
  const userProperties = { location: 'home.hall', a: ['1', '2'] }
  const properties = { userProperties, messageExpiryInterval: 5, responseTopic: 'r', correlationData: Buffer.of(1) }
  const limits = { sessionExpiryInterval: 1, receiveMaximum: 2, topicAliasMaximum: 2, maximumPacketSize: 200 }
  const will = { topic: 'f/will', payload: '1', qos: 1, properties: { ...properties, willDelayInterval: 1 } }
  const filters = ['f/#', '$share/g/$where/value > 0/f/+', '$near/room@myLoc/f/#', '$me/#']
  const subscriptions = filters.map((topic, index) => ({ topic, qos: index % 3 }))
  return [
    { cmd: 'connect', protocolVersion, clientId: '', will, properties: limits },
    { cmd: 'connect', protocolVersion, clientId: 'fuzzed', clean: false, will, properties: limits },
    { cmd: 'subscribe', messageId: 1, subscriptions, properties: { subscriptionIdentifier: 300, userProperties } },
    { cmd: 'unsubscribe', messageId: 2, unsubscriptions: filters, properties: { userProperties } },
    { cmd: 'publish', topic: 'f/a', payload: '1', qos: 2, messageId: 1, properties: { ...properties, topicAlias: 1 } },
    { cmd: 'publish', topic: '$at/51.5,0/f/b', payload: '2', qos: 1, messageId: 2, retain: true, properties },
    { cmd: 'publish', topic: '$me/location', payload: '{"place":"home.hall"}' },
    { cmd: 'publish', topic: 'waypost/sighting/hall', payload: '{"address":"c0:00:00:00:00:01","rssi":-60}' },
    ...['puback', 'pubrec', 'pubrel', 'pubcomp'].map((cmd) => ({ cmd, messageId: 1 })),
    { cmd: 'pingreq' },
    { cmd: 'disconnect', reasonCode: 4, properties: { sessionExpiryInterval: 1, reasonString: 'bye' } },
  ].map((packet) => generate(packet, { protocolVersion }))
}

/** A damaged body behind a length that is right, so that the damage gets past the framing. */
function reframed(packets) {
  const bodyOf = (packet) => packet.subarray(packet[1] < 128 ? 2 : 3)
  return fc.oneof(
    ...packets.map((packet) => mutated([bodyOf(packet)]).map((body) => Buffer.of(packet[0], ...counted(body)))),
  )
}

test.each([4, 5])('bad bytes at protocol level %i cost only their own connection', async (version) => {
  const packets = validPackets(version)
  const [connects, others] = [packets.slice(0, 2), packets.slice(2)]
  const noise = fc.uint8Array({ maxLength: 60, size: 'max' })
  const first = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(...connects) },
    reframed(connects),
    mutated(connects),
    noise,
  )
  const later = fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...others.slice(0, -1)) },
    { weight: 4, arbitrary: reframed(others) },
    mutated(others),
    noise,
  )
  const streams = fc.sample(fc.tuple(first, fc.array(later, { maxLength: 8 })), rounds(750))
  // Under `$`, where no damaged filter or topic is likely to land.
  const topic = `$${ownTopic()}`
  const bystander = await gateway.subscriber(version, topic)
  const reader = await gateway.subscriber(5, '$where/value > 0/f/#')
  const answers = new Set()

  for (let at = 0; at < streams.length; at += CONNECTIONS_AT_ONCE) {
    const batch = streams.slice(at, at + CONNECTIONS_AT_ONCE).map(async ([opening, rest]) => {
      const client = gateway.open(version)
      client.acknowledging = false
      client.send(...[opening, ...rest].map((bytes) => Buffer.from(bytes)))
      await client.vanish()
      for (const { cmd } of client.history) answers.add(cmd)
    })
    await Promise.all([...batch, bystander.publish(topic, `${at}`, { qos: 2 })])
    expect(await bystander.texts(), gateway.process.log.slice(-2000)).toEqual([`${at}`])
    expect(gateway.process.log).not.toMatch(/fault in the gateway.*/)
  }
  expect([...answers]).toEqual(expect.arrayContaining(['connack', 'suback', 'unsuback', 'puback', 'pubrec', 'pubcomp']))
  expect((await reader.drain()).length).toBeGreaterThan(0)
})
