import { describe, expect, test } from 'vitest'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'
import { addUser } from '../../support/user-command.ts'

const WARD = 'ward/door'
const OFFICE = 'office/door'
const READING = 'waypost/reading/fridge'
const LOCATION = 'waypost/location/trolley'
const SIGHTING = 'waypost/sighting/porch'
const topics = [WARD, OFFICE, READING, LOCATION, SIGHTING]
const ordinary = [WARD, OFFICE]
const allButSightings = [...ordinary, READING, LOCATION]

const table = [
  { who: 'admin', reads: topics, writes: topics },
  { who: 'handset', reads: allButSightings, writes: ordinary },
  { who: 'service', reads: allButSightings, writes: ordinary },
  { who: 'sensor', reads: [], writes: [...ordinary, SIGHTING] },
  { who: 'anonymous', reads: allButSightings, writes: [...ordinary, SIGHTING] },
  { who: 'admin --read ward/# --write waypost/reading/+', reads: [WARD], writes: [READING] },
  { who: 'handset --read ward/+ --read waypost/sighting/# --write office/#', reads: [WARD], writes: [OFFICE] },
  { who: 'service --read waypost/# --write waypost/# --write ward/#', reads: [READING, LOCATION], writes: [WARD] },
  { who: 'sensor --read # --write waypost/#', reads: allButSightings, writes: [SIGHTING] },
  { who: 'sensor --read waypost/sighting/+ --write +/door', reads: [SIGHTING], writes: ordinary },
]

const site = { places: { hall: {} }, receivers: { hall: { place: 'hall' } } }
/** It is also a valid sighting, so that only rights can stop it. */
const payloadFor = (way) => JSON.stringify({ address: 'c4:7c:8d:6a:10:07', rssi: -60, way })
const stored = (allowed) => allowed.filter((topic) => topic !== SIGHTING)

function topicsSent(client, way, prefix = '') {
  const sent = client.received.filter(({ topic, text }) => text === payloadFor(way) && topic.startsWith(prefix))
  return topics.filter((topic) => sent.some((message) => message.topic === prefix + topic))
}

/** `$me/location` needs no rights, and comes through the log behind everything published before. */
async function roundTrip(client) {
  const before = client.texts('$me/location').length
  await client.subscribeAsync('$me/location', { qos: 1 })
  await eventually(() => expect(client.texts('$me/location').length).toBeGreaterThan(before))
}

async function leaveWills(gateway, login, prefix, way) {
  for (const topic of topics) {
    const will = { topic: prefix + topic, payload: payloadFor(way), qos: 1 }
    const clientId = `will ${way} ${topic}`
    const client = await stockClient(gateway.url, { ...login, clientId, will, protocolVersion: 5 })
    // The gateway publishes the will before it closes its side.
    await client.endAsync(false, { reasonCode: 4 })
  }
}

describe.each(table)('$who', ({ who, reads, writes }) => {
  test('reads and writes its own topics, and no others, by every way there is', async () => {
    const gateway = await startGateway({ site })
    const [role, ...flags] = who.split(' ')
    const [root, login] = await Promise.all([
      addUser(gateway, 'root', 'admin'),
      role === 'anonymous' ? {} : addUser(gateway, 'subject', role, ...flags),
    ])
    const admin = await stockClient(gateway.url, { ...root, clientId: 'trolley', protocolVersion: 5 })
    await admin.publishAsync('$me/location', '{"place":"hall"}', { qos: 1 })
    const publishAll = async (client, way, options = {}, prefix = '') => {
      for (const topic of topics) {
        await client.publishAsync(prefix + topic, payloadFor(way), { qos: 1, ...options }).catch((error) => {
          expect(error.code).toBe(0x87)
        })
      }
    }
    const reader = async (filters, options = {}) => {
      const client = await stockClient(gateway.url, { ...login, ...options })
      await client.subscribeAsync(filters, { qos: 1 })
      return client
    }

    const prefixes = ['', '$where/rssi < 0/', '$near/hall/', '$near/room@myLoc/', '$near/hall/$where/rssi < 0/']
    const live = []
    for (const prefix of prefixes) live.push({ prefix, client: await reader(`${prefix}#`) })
    live.push({ prefix: '', client: await reader(topics) })
    live.push({ prefix: '', client: await reader(['+/+', '+/+/+'], { protocolVersion: 5 }) })
    live.push({ prefix: '', client: await reader('$share/group/#', { protocolVersion: 5 }) })
    const following = reader('$near/room@myLoc(trolley)/#', { protocolVersion: 5 })
    if (reads.includes(LOCATION)) live.push({ prefix: '$near/room@myLoc(trolley)/', client: await following })
    else await expect(following).rejects.toThrow(/Not authorized/)
    const away = { ...login, clientId: 'away', clean: false }
    await (await reader('#', away)).endAsync()

    await publishAll(admin, 'retained', { retain: true })
    await leaveWills(gateway, root, '', 'will')
    await publishAll(admin, 'live')
    for (const { prefix, client } of live) {
      await roundTrip(client)
      await eventually(() => expect(topicsSent(client, 'live', prefix), `live on ${prefix}`).toEqual(reads))
      expect(topicsSent(client, 'will', prefix), `wills on ${prefix}`).toEqual(reads)
    }
    const back = await stockClient(gateway.url, away)
    await roundTrip(back)
    expect(topicsSent(back, 'live'), 'buffered').toEqual(stored(reads))
    for (const prefix of prefixes) {
      const late = await reader(`${prefix}#`)
      await roundTrip(late)
      expect(topicsSent(late, 'retained', prefix), `retained on ${prefix}`).toEqual(stored(reads))
    }

    await admin.subscribeAsync('#', { qos: 1 })
    const v3 = await stockClient(gateway.url, login)
    const v5 = await stockClient(gateway.url, { ...login, protocolVersion: 5 })
    const ways = {
      'QoS 0': (way) => publishAll(v3, way, { qos: 0 }),
      'QoS 1': (way) => publishAll(v3, way),
      'QoS 2': (way) => publishAll(v3, way, { qos: 2 }),
      'MQTT 5': (way) => publishAll(v5, way),
      'location property': (way) => publishAll(v5, way, { properties: { userProperties: { location: 'hall' } } }),
      $at: (way) => publishAll(v3, way, {}, '$at/hall/'),
      'own will': (way) => leaveWills(gateway, login, '', way),
      '$at will': (way) => leaveWills(gateway, login, '$at/hall/', way),
      'own retained': (way) => publishAll(v3, way, { retain: true }),
    }
    for (const [way, write] of Object.entries(ways)) await write(way)
    await admin.caughtUp()
    for (const way of Object.keys(ways)) expect(topicsSent(admin, way), way).toEqual(writes)
    const witness = await stockClient(gateway.url, root)
    await witness.subscribeAsync('#', { qos: 1 })
    await witness.caughtUp()
    expect(topicsSent(witness, 'own retained'), 'what stays retained').toEqual(stored(writes))
  }, 60_000)
})
