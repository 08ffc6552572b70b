import { connect, type MqttClient } from 'mqtt'
import { type GatewayProcess, MQTT_PORT } from './gateway-process.ts'
import type { Recording } from './recording.ts'

const ADVERTISING_MS = 1000
/** In advertisements: how long a badge stays in a room, and a fridge warm or cold. */
const STAY = 6
const SPELL = 3

const devicesNamed = (kind: string, group: number): { name: string; address: string }[] =>
  Array.from({ length: 5 }, (_, index) => ({ name: `${kind}-${index}`, address: `c4:7c:8d:6a:0${group}:0${index}` }))
const badges = devicesNamed('badge', 1)
const fridges = devicesNamed('fridge', 2)

const reading = (where: string): object => ({ topic: 'waypost/reading/+', where })
const rules = {
  'badge-moved': { when: { topic: 'waypost/location/+' } },
  'fridge-warm': { when: reading('temperature > 8'), for: '1s', per: 'device' },
  'fridge-cooled': {
    sequence: [reading('temperature > 8'), reading('temperature < 8')],
    within: '1min',
    per: 'device',
  },
}

/** Each must have a message every few seconds. */
export const SOURCES = [
  ...badges.map(({ name }) => `waypost/location/${name}`),
  ...fridges.map(({ name }) => `waypost/reading/${name}`),
  ...Object.keys(rules).map((name) => `waypost/event/${name}`),
]

/** site.yaml: a room for each gateway, with a remote radio in it. */
export function siteOf(rooms: readonly string[], calls: Record<'devices' | 'rules', object>): object {
  return {
    places: Object.fromEntries(rooms.map((room) => [room, {}])),
    receivers: Object.fromEntries(rooms.map((room) => [`radio-${room}`, { place: room }])),
    devices: {
      ...Object.fromEntries([...badges, ...fridges].map(({ name, address }) => [name, { address }])),
      ...calls.devices,
    },
    rules: { ...rules, ...calls.rules },
  }
}

export function stockClient({ machine }: GatewayProcess, clientId: string): MqttClient {
  // It connects again by itself.
  return connect({ host: machine.address, port: MQTT_PORT, clientId, queueQoSZero: false }).on('error', () => {})
}

/** A BTHome advertisement, in hex. */
function temperatureFrame(celsius: number): string {
  const value = Buffer.alloc(2)
  value.writeInt16LE(celsius * 100)
  return `0716d2fc4002${value.toString('hex')}`
}

/** Badges walk from room to room, and fridges warm and cool. Each is heard in its room, and faintly in the next. */
export function startRadios(gateways: readonly GatewayProcess[]): void {
  const radios = gateways.map((gateway) => stockClient(gateway, `radio-${gateway.name}`))
  const advertise = (room: number, address: string, data?: string): void => {
    for (const [step, rssi] of [-50, -85].entries()) {
      const radio = radios[(room + step) % radios.length] as MqttClient
      radio.publish(`waypost/sighting/${radio.options.clientId}`, JSON.stringify({ address, rssi, data }), () => {})
    }
  }
  let tick = 0
  setInterval(() => {
    tick++
    for (const [index, { address }] of badges.entries()) advertise(index + Math.floor((tick + index) / STAY), address)
    for (const [index, { address }] of fridges.entries()) {
      advertise(index, address, temperatureFrame(Math.floor((tick + index) / SPELL) % 2 === 0 ? 4 : 10))
    }
  }, ADVERTISING_MS)
}

/** Records what radios and rules produce. */
export async function startDesk(gateway: GatewayProcess, recording: Recording): Promise<void> {
  const desk = stockClient(gateway, 'desk')
  desk.on('message', (topic, _payload, { retain }) => retain || recording.add('outputs', { topic }))
  await desk.subscribeAsync(SOURCES, { qos: 1 })
}
