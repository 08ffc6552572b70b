import { expect, test } from 'vitest'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const BADGE = 'c4:7c:8d:6a:10:07'
const ROOMS = { hall: 'home.ground.hall', lounge: 'home.ground.lounge', bedroom: 'home.first.bedroom' }
const ROOM_ALARMS = '$near/room@myLoc/alarm/#'
const site = {
  places: {
    'home.ground': { kind: 'floor' },
    'home.first': { kind: 'floor' },
    ...Object.fromEntries(Object.values(ROOMS).map((place) => [place, {}])),
  },
  receivers: Object.fromEntries(Object.entries(ROOMS).map(([name, place]) => [name, { place }])),
  devices: {
    'badge-7': { address: BADGE, carriedBy: 'handset-7' },
    boiler: { topic: 'zigbee2mqtt/boiler', profile: 'zigbee2mqtt', place: ROOMS.lounge },
  },
}

/** The building's radios and alarms. */
async function building(gateway) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync('waypost/location/badge-7', { qos: 1 })
  const publish = (topic, text) => client.publishAsync(topic, text, { qos: 1 })
  return {
    publish,
    async walkTo(room) {
      while (client.bodies('badge-7').at(-1)?.place !== ROOMS[room]) {
        for (const receiver of Object.keys(ROOMS)) {
          const rssi = receiver === room ? -45 : -90
          await publish(`waypost/sighting/${receiver}`, JSON.stringify({ address: BADGE, rssi }))
        }
      }
    },
    async alarmEverywhere(label) {
      for (const [room, place] of Object.entries(ROOMS)) await publish(`$at/${place}/alarm/fire`, `${room} ${label}`)
    },
  }
}

async function handset(gateway, filters = [], clientId = 'handset-7') {
  const client = await stockClient(gateway.url, { clientId, clean: false })
  for (const filter of filters) await client.subscribeAsync(filter, { qos: 1 })
  return client
}

/** Alarms and changes of place, in the order they came. */
async function story(client) {
  await client.caughtUp()
  return client.received
    .filter(({ topic }) => !topic.startsWith('$marker/'))
    .map(({ topic, text }) => (topic === '$me/location' ? `at ${JSON.parse(text).place}` : text))
}

async function home(firstRoom) {
  const gateway = await startGateway({ site })
  const house = await building(gateway)
  if (firstRoom) await house.walkTo(firstRoom)
  return { gateway, house }
}

test("a handset gets the alarms of its badge's room and no others, before and after the badge moves", async () => {
  const { gateway, house } = await home('lounge')
  const client = await handset(gateway, [ROOM_ALARMS, '$me/location'])
  await house.alarmEverywhere(1)
  await house.walkTo('bedroom')
  await house.alarmEverywhere(2)
  await house.publish(`$at/${ROOMS.bedroom}/chatter`, 'not an alarm')

  expect(await story(client)).toEqual([`at ${ROOMS.lounge}`, 'lounge 1', `at ${ROOMS.bedroom}`, 'bedroom 2'])
  expect(client.texts('$near/room@myLoc/alarm/fire')).toEqual(['lounge 1', 'bedroom 2'])
})

test('floor@myLoc takes in every room of the floor, with nothing lost or doubled by a move within it', async () => {
  const { gateway, house } = await home('lounge')
  const client = await handset(gateway, ['$near/floor@myLoc/alarm/#'])
  await house.alarmEverywhere(1)
  await house.walkTo('hall')
  await house.alarmEverywhere(2)
  await house.walkTo('bedroom')
  await house.alarmEverywhere(3)
  expect(await story(client)).toEqual(['hall 1', 'lounge 1', 'hall 2', 'lounge 2', 'bedroom 3'])
})

test('a message is where $at says, or else where its publisher is', async () => {
  const { gateway, house } = await home('lounge')
  const carrier = await handset(gateway)
  const watcher = await stockClient(gateway.url)
  await watcher.subscribeAsync([`$near/${ROOMS.lounge}/call`, `$near/${ROOMS.hall}/call`], { qos: 1 })
  await carrier.publishAsync('call', 'from the badge', { qos: 1 })
  await carrier.publishAsync(`$at/${ROOMS.hall}/call`, 'placed', { qos: 1 })
  await carrier.publishAsync(`$at/${ROOMS.bedroom}/call`, 'elsewhere', { qos: 1 })
  await house.publish('call', 'from the gateway')
  await watcher.caughtUp()

  expect(watcher.texts(`$near/${ROOMS.lounge}/call`)).toEqual(['from the badge'])
  expect(watcher.texts(`$near/${ROOMS.hall}/call`)).toEqual(['placed', 'from the gateway'])
})

test('a client with no badge is at the gateway until it says where it is on $me/location', async () => {
  const { gateway, house } = await home()
  const client = await handset(gateway, [ROOM_ALARMS, '$me/location'], 'tablet')
  const bystander = await handset(gateway, ['$me/location'], 'bystander')
  await house.alarmEverywhere(1)
  await client.publishAsync('$me/location', JSON.stringify({ place: ROOMS.bedroom }), { qos: 1 })
  await house.alarmEverywhere(2)

  expect(await story(client)).toEqual([`at ${ROOMS.hall}`, 'hall 1', `at ${ROOMS.bedroom}`, 'bedroom 2'])
  expect(await story(bystander)).toEqual([`at ${ROOMS.hall}`])
})

test.each([
  { during: 'no restart', signal: undefined },
  { during: 'a restart', signal: 'SIGTERM' },
  { during: 'a crash', signal: 'SIGKILL' },
])('a handset that was away gets the alarms of where its badge was at the time, across $during', async ({ signal }) => {
  let { gateway, house } = await home('lounge')
  const leaving = await handset(gateway, [ROOM_ALARMS, '$me/location'])
  await leaving.caughtUp()
  await leaving.endAsync()
  await house.alarmEverywhere(1)
  await house.walkTo('bedroom')
  await house.alarmEverywhere(2)
  if (signal) {
    await gateway.stop(signal)
    await gateway.start()
    house = await building(gateway)
  }
  await house.alarmEverywhere(3)
  await house.walkTo('hall')
  await house.alarmEverywhere(4)
  const back = await handset(gateway)
  await house.alarmEverywhere(5)

  expect(back.connack.sessionPresent).toBe(true)
  expect(await story(back)).toEqual([
    'lounge 1',
    `at ${ROOMS.bedroom}`,
    'bedroom 2',
    'bedroom 3',
    `at ${ROOMS.hall}`,
    'hall 4',
    'hall 5',
  ])
})

test("a zigbee2mqtt sensor's readings reach a handset only while it is in the sensor's room", async () => {
  const { gateway, house } = await home('bedroom')
  const client = await handset(gateway, ['$near/room@myLoc/$where/temperature > 50/waypost/reading/#'])
  const report = (temperature) => house.publish('zigbee2mqtt/boiler', JSON.stringify({ temperature, linkquality: 90 }))
  await report(60)
  await house.walkTo('lounge')
  await report(40)
  await report(70)
  await eventually(() => expect(client.received).not.toEqual([]))
  await client.caughtUp()

  expect(client.bodies('waypost/reading/boiler')).toMatchObject([
    { device: 'boiler', profile: 'zigbee2mqtt', place: ROOMS.lounge, temperature: 70 },
  ])
})
