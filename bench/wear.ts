import { setTimeout as sleep } from 'node:timers/promises'
import mqtt, { type MqttClient } from 'mqtt'
import { Random } from '../simulator/random.ts'
import type { Broker } from './brokers.ts'
import { startMesh } from './mesh.ts'
import { printTable } from './table.ts'

const BADGES = 200
const SENSORS = 100
const HANDSETS = 12
const ROOMS = 12
const STAY_SECONDS = 300
const SENSOR_PERIOD_SECONDS = 10
const WARM_UP_SECONDS = 15
/** Whole minutes, since a sensor gives a reading in each. */
const MEASURED_SECONDS = 60 * Number(process.env.WAYPOST_WEAR_MINUTES ?? 3)
const names = ['hall', 'lounge', 'stairs']

const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index)
const roomName = (room: number): string => `home.ground.room-${room}`
const addressOf = (kind: string, index: number): string => `c4:7c:8d:6a:${kind}:${index.toString(16).padStart(2, '0')}`

const site = {
  places: Object.fromEntries(
    range(ROOMS).map((room) => [roomName(room), { doors: room > 0 ? [roomName(room - 1)] : [] }]),
  ),
  receivers: Object.fromEntries(range(ROOMS).map((room) => [`radio-${room}`, { place: roomName(room) }])),
  devices: Object.fromEntries([
    ...range(BADGES).map((index) => [
      `badge-${index}`,
      { address: addressOf('01', index), ...(index < HANDSETS && { carriedBy: `handset-${index}` }) },
    ]),
    ...range(SENSORS).map((index) => [
      `sensor-${index}`,
      { address: addressOf('02', index), place: roomName(index % ROOMS) },
    ]),
  ]),
  rules: { warm: { when: { topic: 'waypost/reading/+', where: 'temperature > 30' }, for: '10min', per: 'device' } },
}

/** What each gateway of a busy care home writes to its disk, as the kernel counts it. */
export async function benchmarkWear(): Promise<void> {
  console.log(`  ${BADGES} badges, ${SENSORS} sensors, ${HANDSETS} handsets, a desk and a rule; ${MEASURED_SECONDS} s.`)
  const gateways = await startMesh(names, site)
  const clients: MqttClient[] = []
  const connect = async (at: number, clientId: string, clean: boolean): Promise<MqttClient> => {
    const { port } = gateways[at % gateways.length] as Broker
    clients.push(await mqtt.connectAsync(`mqtt://127.0.0.1:${port}`, { clientId, clean, reconnectPeriod: 0 }))
    return clients.at(-1) as MqttClient
  }
  try {
    const radios = await Promise.all(names.map((name, at) => connect(at, `radios of ${name}`, true)))
    for (const index of range(HANDSETS)) {
      const handset = await connect(index, `handset-${index}`, false)
      await handset.subscribeAsync(['$near/room@myLoc/alarm/#', 'waypost/button/#', '$me/alerts'], { qos: 1 })
    }
    const desk = await connect(0, 'desk', false)
    const heard = { readings: 0, moves: 0 }
    desk.on('message', (topic) => heard[topic.startsWith('waypost/reading/') ? 'readings' : 'moves']++)
    await desk.subscribeAsync(['waypost/reading/#', 'waypost/location/#', 'waypost/event/#'], { qos: 1 })

    const random = new Random(1)
    await advertise(radios, random, 0, WARM_UP_SECONDS)
    Object.assign(heard, { readings: 0, moves: 0 })
    const before = gateways.map((gateway) => gateway.writtenBytes())
    await advertise(radios, random, WARM_UP_SECONDS, WARM_UP_SECONDS + MEASURED_SECONDS)
    const perDay = (gateway: Broker, at: number): string =>
      (((gateway.writtenBytes() - (before[at] as number)) / MEASURED_SECONDS) * 86_400e-9).toFixed(2)
    printTable([
      ['', ...names],
      ['GB a day', ...gateways.map(perDay)],
    ])
    console.log(`  The desk, at ${names[0]}, got ${heard.readings} readings and ${heard.moves} locations.`)
    if (
      heard.readings < (SENSORS * MEASURED_SECONDS) / 90 ||
      heard.moves < (BADGES * MEASURED_SECONDS) / STAY_SECONDS / 2
    )
      throw new Error('the site did not do its work')
  } finally {
    await Promise.all(clients.map((client) => client.endAsync(true)))
    await Promise.all(gateways.map((gateway) => gateway.stop()))
  }
}

/** A badge advertises each second, and is heard in its room and the next ones. */
async function advertise(radios: MqttClient[], random: Random, from: number, until: number): Promise<void> {
  const hear = (room: number, sighting: object): unknown =>
    radios[room % radios.length]?.publish(`waypost/sighting/radio-${room}`, JSON.stringify(sighting))
  const startMs = performance.now()
  for (let tenth = from * 10; tenth < until * 10; tenth++) {
    await sleep(Math.max(0, startMs + (tenth - from * 10) * 100 - performance.now()))
    const second = tenth / 10
    for (let badge = tenth % 10; badge < BADGES; badge += 10) {
      const step = (badge + Math.floor(second / STAY_SECONDS + badge / BADGES)) % (2 * ROOMS - 2)
      const room = step < ROOMS ? step : 2 * ROOMS - 2 - step
      for (const near of [room - 1, room, room + 1].filter((each) => each >= 0 && each < ROOMS)) {
        const rssi = Math.round((near === room ? -60 : -78) + random.between(-4, 4))
        hear(near, { address: addressOf('01', badge), rssi })
      }
    }
    // Each changes by a degree once a minute, at a moment of its own.
    const sensor = tenth % (SENSOR_PERIOD_SECONDS * 10)
    const centidegrees = Buffer.alloc(2)
    centidegrees.writeInt16LE(2100 + (Math.floor((second + sensor * 0.6) / 60) % 2) * 100)
    const data = `0716d2fc4402${centidegrees.toString('hex')}`
    hear(sensor % ROOMS, { address: addressOf('02', sensor), rssi: -65, data })
  }
}
