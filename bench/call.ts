import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import mqtt, { type MqttClient } from 'mqtt'
import { Random } from '../simulator/random.ts'
import type { Broker } from './brokers.ts'
import { median } from './median.ts'
import { startMesh } from './mesh.ts'
import { printTable } from './table.ts'

const PRESSES = 30
const ROOMS = 6
const SETTLE_MS = 3000
const PAUSE_MS = 100
const TIMEOUT_MS = 5000
/** A BTHome button's frame. */
const PRESS = '0816d2fc4400013a01'
const names = ['hall', 'lounge', 'stairs']

interface Setting {
  title: string
  /** The device advertises each second. Otherwise it is heard only when pressed, and other badges are about. */
  isBadge?: true
  /** In its own room. The next rooms hear it 20 dB less, and the others not at all. */
  dbm: number
  /** The press goes on air five times, this far apart. Otherwise once. */
  repeatMs?: number
  /** Of every other room's radio. */
  lateMs?: number
  killsOne?: true
}

const settings: Setting[] = [
  { title: 'A badge', isBadge: true, dbm: -65 },
  { title: 'A badge, half the radios 100 ms late', isBadge: true, dbm: -65, lateMs: 100 },
  { title: 'A silent pendant beside a radio', dbm: -50 },
  { title: 'Further off, repeating each 50 ms', dbm: -65, repeatMs: 50 },
  { title: 'The same, half the radios 300 ms late', dbm: -65, repeatMs: 50, lateMs: 300 },
  { title: 'Further off, on air once', dbm: -65 },
  { title: 'A badge, one gateway down', isBadge: true, dbm: -65, killsOne: true },
]

const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index)
const byte = (value: number): string => value.toString(16).padStart(2, '0')
const roomName = (room: number): string => `home.ground.room-${room}`
const addressOf = (device: number): string => `c4:7c:8d:6a:01:${byte(device)}`

const site = {
  places: Object.fromEntries(range(ROOMS).map((room) => [roomName(room), {}])),
  receivers: Object.fromEntries(range(ROOMS).map((room) => [`radio-${room}`, { place: roomName(room) }])),
  devices: Object.fromEntries(
    range(2 * PRESSES).map((device) => [`pendant-${device}`, { address: addressOf(device) }]),
  ),
  rules: { call: { when: { topic: 'waypost/button/+' }, per: 'device', alert: [{ to: 'handset' }] } },
}

/** From the moment that a press is on air until its alert reaches a handset, through three gateway processes. */
export async function benchmarkCall(): Promise<void> {
  console.log(`  ${PRESSES} devices in ${ROOMS} rooms are pressed once each. A room's radio reports over MQTT.`)
  const rows = [['', 'median ms', 'worst ms', 'right room']]
  for (const setting of settings) rows.push([setting.title, ...(await measure(setting))])
  printTable(rows)
}

async function measure({ isBadge, dbm, repeatMs, lateMs = 0, killsOne }: Setting): Promise<string[]> {
  const gateways = await startMesh(names, site)
  const clients: MqttClient[] = []
  const connect = async ({ port }: Broker, clientId: string): Promise<MqttClient> => {
    const client = await mqtt.connectAsync(`mqtt://127.0.0.1:${port}`, { clientId, clean: false, reconnectPeriod: 0 })
    // Otherwise a report may wait 40 ms for the acknowledgement of the one before.
    ;(client.stream as Socket).setNoDelay(true)
    clients.push(client)
    return client
  }
  let advertising: NodeJS.Timeout | undefined
  try {
    const live = killsOne ? gateways.slice(0, -1) : gateways
    const radios = await Promise.all(live.map((gateway, at) => connect(gateway, `radios ${at}`)))
    const handset = await connect(gateways[0] as Broker, 'handset')
    await handset.subscribeAsync('$me/alerts', { qos: 1 })
    if (killsOne) gateways.at(-1)?.signal('SIGKILL')

    const random = new Random(1)
    const advertise = (device: number, data?: string): void => {
      const room = device % ROOMS
      for (const near of [room - 1, room, room + 1].filter((each) => each >= 0 && each < ROOMS)) {
        const rssi = Math.round(dbm - (near === room ? 0 : 20) + random.between(-4, 4))
        const report = JSON.stringify({ address: addressOf(device), rssi, data })
        const radio = radios[near % radios.length] as MqttClient
        setTimeout(() => radio.connected && radio.publish(`waypost/sighting/radio-${near}`, report), near % 2 && lateMs)
      }
    }
    let turn = 0
    const firstBadge = isBadge ? 0 : PRESSES
    advertising = setInterval(() => advertise(firstBadge + (turn++ % PRESSES)), 1000 / PRESSES)
    await sleep(killsOne ? 3 * SETTLE_MS : SETTLE_MS)

    const times: number[] = []
    let right = 0
    for (const device of range(PRESSES)) {
      const [startMs, alert] = [performance.now(), nextAlert(handset)]
      for (const repeat of range(repeatMs ? 5 : 1)) setTimeout(advertise, repeat * (repeatMs ?? 0), device, PRESS)
      if ((await alert).place === roomName(device % ROOMS)) right++
      times.push(performance.now() - startMs)
      await sleep(PAUSE_MS)
    }
    return [median(times).toFixed(0), Math.max(...times).toFixed(0), `${right} of ${PRESSES}`]
  } finally {
    clearInterval(advertising)
    await Promise.all(clients.map((client) => client.endAsync(true)))
    await Promise.all(gateways.map((gateway) => gateway.stop()))
  }
}

function nextAlert(handset: MqttClient): Promise<{ place?: string }> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, TIMEOUT_MS, new Error(`no alert came within ${TIMEOUT_MS} ms of a press`))
    handset.once('message', (_, payload) => {
      clearTimeout(timer)
      resolve(JSON.parse(payload.toString()))
    })
  })
}
