import { randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { loadConfig } from '../gateway/config/load-config.ts'
import { RunningGateway } from '../gateway/runtime/running-gateway.ts'
import { Random } from '../simulator/random.ts'
import { printTable } from './table.ts'

const BADGES = 500
const ROOMS = 12
const ROOM_M = 5
const RADIOS_IN_RANGE = 4
const STAY_SECONDS = 30
const WARM_UP_SECONDS = 8
const MEASURED_SECONDS = 30
const SLOTS_A_SECOND = 50
const SLOT_MS = 1000 / SLOTS_A_SECOND
const MIN_PLACED = 0.9

const roomName = (room: number): string => `home.ground.room-${room}`
const middleM = (room: number): number => (room + 0.5) * ROOM_M
const hex = (value: number): string => value.toString(16).padStart(4, '0')
const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index)
const badges = range(BADGES).map((index) => ({
  name: `badge-${index}`,
  address: `c4:7c:8d:6a:${hex(index).replace(/^../, '$&:')}`,
  data: Buffer.from(`0201061aff4c000215${'e2'.repeat(16)}0001${hex(index)}c5`, 'hex'),
}))

/** Feeds real gateways from where their radios would, and takes the processor time of all their threads. */
export async function benchmarkTracking(): Promise<void> {
  console.log(`  ${BADGES} badges, one advertisement a second, ${RADIOS_IN_RANGE} radios each, ${MEASURED_SECONDS} s.`)
  const rows = [['gateways', '% of one core, all together', '% in the right room']]
  for (const gateways of [1, 4]) {
    const { cores, placed } = await measure(gateways)
    rows.push([String(gateways), (100 * cores).toFixed(1), (100 * placed).toFixed(1)])
    if (placed < MIN_PLACED) throw new Error(`only ${placed} of the badges ended in the right room`)
  }
  printTable(rows)
}

async function measure(gatewayCount: number): Promise<{ cores: number; placed: number }> {
  const scratch = resolve('node_modules/.cache/waypost-bench')
  mkdirSync(scratch, { recursive: true })
  const folder = mkdtempSync(join(scratch, 'tracking-'))
  const gateways: RunningGateway[] = []
  try {
    writeFileSync(join(folder, 'site.yaml'), JSON.stringify(site()))
    const secret = randomBytes(24).toString('hex')
    for (const index of range(gatewayCount)) gateways.push(await start(folder, `gateway-${index}`, secret, gateways))
    const random = new Random(1)
    await advertise(gateways, random, 0, WARM_UP_SECONDS)
    if (gateways.some(({ core }) => core.mesh.linked().length < gatewayCount - 1)) throw new Error('no full mesh')
    const [before, startMs] = [process.cpuUsage(), performance.now()]
    const endSecond = WARM_UP_SECONDS + MEASURED_SECONDS
    await advertise(gateways, random, WARM_UP_SECONDS, endSecond)
    const { user, system } = process.cpuUsage(before)
    const cores = (user + system) / 1000 / (performance.now() - startMs)
    const still = range(BADGES).filter((badge) => roomOf(badge, endSecond) === roomOf(badge, endSecond - 8))
    const isPlaced = (badge: number): boolean =>
      gateways.every(({ core }) => core.tracker.locate(`badge-${badge}`)?.place === roomName(roomOf(badge, endSecond)))
    return { cores, placed: still.filter(isPlaced).length / still.length }
  } finally {
    await Promise.all(gateways.map((gateway) => gateway.stop()))
    rmSync(folder, { recursive: true, force: true })
  }
}

/** A row of rooms with a radio in the middle of each. */
function site(): object {
  const outline = (room: number): number[][] => {
    const [left, right] = [room * ROOM_M, (room + 1) * ROOM_M]
    return [left, right, right, left].map((x, corner) => [x, corner < 2 ? 0 : ROOM_M])
  }
  const rooms = range(ROOMS).map((room) => [
    roomName(room),
    { outline: outline(room), doors: room > 0 ? [roomName(room - 1)] : [] },
  ])
  return {
    places: { 'home.ground': { kind: 'floor' }, ...Object.fromEntries(rooms) },
    receivers: Object.fromEntries(
      range(ROOMS).map((room) => [`radio-${room}`, { place: roomName(room), x: middleM(room), y: ROOM_M / 2 }]),
    ),
    devices: Object.fromEntries(badges.map(({ name, address }) => [name, { address }])),
  }
}

function start(folder: string, name: string, secret: string, others: RunningGateway[]): Promise<RunningGateway> {
  const file = join(folder, `${name}.yaml`)
  const mesh = others.map(({ overlayAddress }) => `127.0.0.1:${overlayAddress?.port}`)
  const network = { mqtt: { listen: 'mqtt://127.0.0.1:0' }, overlay: { listen: '127.0.0.1:0', secret, mesh } }
  writeFileSync(file, JSON.stringify({ name, data: name, site: 'site.yaml', console: false, ...network }))
  const quiet = (): void => {}
  return RunningGateway.start(loadConfig(file).config, { debug: quiet, info: quiet, warn: quiet, error: console.error })
}

/** Each badge walks up and down the row, and they move at different times. */
function roomOf(badge: number, second: number): number {
  const step = (badge + Math.floor((second + badge) / STAY_SECONDS)) % (2 * ROOMS - 2)
  return step < ROOMS ? step : 2 * ROOMS - 2 - step
}

async function advertise(gateways: RunningGateway[], random: Random, from: number, untilSecond: number): Promise<void> {
  const startMs = performance.now()
  for (let slot = 0; slot < (untilSecond - from) * SLOTS_A_SECOND; slot++) {
    await sleep(Math.max(0, startMs + slot * SLOT_MS - performance.now()))
    for (let badge = slot % SLOTS_A_SECOND; badge < BADGES; badge += SLOTS_A_SECOND) {
      const { address, data } = badges[badge] as (typeof badges)[number]
      const room = roomOf(badge, from + Math.floor(slot / SLOTS_A_SECOND))
      const first = Math.min(Math.max(0, room - 1), ROOMS - RADIOS_IN_RANGE)
      for (let radio = first; radio < first + RADIOS_IN_RANGE; radio++) {
        const distanceM = Math.hypot((radio - room) * ROOM_M, 1.5)
        const rssi = Math.round(-59 - 25 * Math.log10(distanceM) + random.between(-5, 5))
        gateways[radio % gateways.length]?.core.devices.hear(`radio-${radio}`, { address, rssi, data })
      }
    }
  }
}
