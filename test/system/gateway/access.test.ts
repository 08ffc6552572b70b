import { describe, expect, test, vi } from 'vitest'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { expectPeers, inviteChild, startChild, startMember } from '../../support/site-process.ts'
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

test('the same rights hold at another member, behind an uplink, and under $me', async () => {
  const rules = { call: { when: { topic: 'press' }, alert: [{ to: '*' }] } }
  const devices = { fridge: { address: 'a4:c1:38:05:8e:e9' }, trolley: { address: 'a4:c1:38:05:8e:ea' } }
  const hall = await startMember('hall', {}, { site: { ...site, devices, rules } })
  const root = await addUser(hall, 'root', 'admin')
  const logins = []
  for (const [row, { who }] of table.entries())
    logins.push(who === 'anonymous' ? {} : await addUser(hall, `user-${row}`, ...who.split(' ')))
  const shared = logins.flatMap(({ username }) => (username ? ['--user', username] : []))
  const key = await inviteChild(hall, 'van', '--topic', 'ward/#', '--topic', 'waypost/#', ...shared)
  const [lounge, van] = await Promise.all([
    startMember('lounge', { mesh: [hall.address] }),
    startChild('van', hall.address, key),
  ])
  await expectPeers(hall, ['lounge', 'van'])
  const admin = await stockClient(hall.url, { ...root, protocolVersion: 5 })
  await admin.subscribeAsync('#', { qos: 1 })
  const publishAll = async (client, way, options = {}) => {
    for (const topic of topics) await client.publishAsync(topic, payloadFor(way), { qos: 1, ...options })
  }

  const only = (crossing) => (allowed) => allowed.filter((topic) => crossing.includes(topic))
  const places = [
    { gateway: lounge, down: only(topics), up: only(topics) },
    // The invitation leaves out the office and sightings, and a child cannot speak for its parent's devices.
    { gateway: van, down: only([WARD, READING, LOCATION]), up: only([WARD]) },
  ]
  const cases = places.flatMap((place) =>
    table.map((rights, row) => ({ ...place, ...rights, login: logins[row], name: `${place.gateway.name} ${row}` })),
  )
  const forEachCase = (step) => Promise.all(cases.map(step))
  const subscriber = async ({ gateway, login }, filters, options = {}) => {
    const client = await eventually(() => stockClient(gateway.url, { ...login, ...options }))
    await client.subscribeAsync(filters, { qos: 1 })
    return client
  }
  const away = ({ name }) => ({ clientId: `away ${name}`, clean: false })
  await forEachCase(async (each) => (await subscriber({ ...each, gateway: hall }, '#', away(each))).endAsync())
  const live = await forEachCase((each) => subscriber(each, '#'))
  const own = await forEachCase(async (each) => {
    const client = await subscriber(each, '$me/#')
    const rule = { any: topics.map((topic) => ({ topic, where: "way = 'ruled'" })) }
    await client.publishAsync('$me/rules/all', JSON.stringify(rule), { qos: 1 })
    return client
  })
  await publishAll(admin, 'kept', { retain: true })
  await admin.publishAsync('press', '', { qos: 1 })
  const back = await forEachCase((each) => stockClient(each.gateway.url, { ...each.login, ...away(each) }))
  const [late, past] = await Promise.all(['#', '$past/1h/#'].map((all) => forEachCase((each) => subscriber(each, all))))
  const writers = await forEachCase(({ gateway, login }) => stockClient(gateway.url, login))
  await forEachCase(({ name }, index) => publishAll(writers[index], name))

  const found = () =>
    cases.map(({ name, who }, index) => {
      const quoted = own[index].bodies('$me/rules/all').map(({ events }) => events[0].topic)
      return {
        case: `${name} ${who}`,
        live: topicsSent(live[index], 'kept'),
        roamed: topicsSent(back[index], 'kept'),
        retained: topicsSent(late[index], 'kept'),
        past: stored(topicsSent(past[index], 'kept', '$past/1h/')),
        ruled: stored(topics).filter((topic) => quoted.includes(topic)),
        alerted: own[index].texts('$me/alerts').length > 0,
        written: topicsSent(admin, name),
      }
    })
  const expected = cases.map(({ name, who, gateway, reads, writes, down, up }) => ({
    case: `${name} ${who}`,
    live: down(reads),
    roamed: down(stored(reads)),
    retained: down(stored(reads)),
    past: down(stored(reads)),
    ruled: down(stored(reads)),
    // Each row that may read `waypost/reading/…` may read `waypost/event/…`. Alerts stay in the mesh.
    alerted: gateway === lounge && reads.includes(READING),
    written: up(writes),
  }))
  // A client's rule takes a moment to start at the member that runs it.
  await vi.waitFor(
    async () => {
      await publishAll(admin, 'ruled')
      expect(found()).toEqual(expected)
    },
    { timeout: 30_000, interval: 500 },
  )
  for (const client of [admin, ...live, ...back, ...late, ...past, ...own]) await roundTrip(client)
  expect(found()).toEqual(expected)
})
