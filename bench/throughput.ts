import {
  type Broker,
  findProgram,
  needProgram,
  startMosquitto,
  startNatsMqtt,
  startStockAedes,
  startWaypost,
} from './brokers.ts'
import { type Load, payloadBytes, publisherWindow } from './load.ts'
import { startMesh } from './mesh.ts'
import { type Entrant, race, rounds, warmUp } from './race.ts'

type Work = Omit<Load, 'protocolVersion'>

const mosquittoWindows = [20, 100, 1000]
const SYNC_DELAY_MS = 30
/** Half of what Node takes by itself on a board with 512 MB. */
export const smallHeap = ['--max-old-space-size=128', '--max-semi-space-size=4']

/** Waypost syncs to disk. The others do not, and only Mosquitto speaks MQTT 5 too. */
export function compareBrokers(work: Work): Promise<void> {
  return inBothVersions(work, async (load, enter) => {
    enter(await startWaypost())
    if (load.protocolVersion === 4) enter(await startStockAedes())
    if (load.protocolVersion === 4 && isInstalled('nats-server')) enter(await startNatsMqtt())
    if (isInstalled('mosquitto')) enter(await fastestMosquitto(load))
  })
}

export function benchmarkTwoGateways(work: Work): Promise<void> {
  return inBothVersions(work, async (_, enter) => {
    enter(await startMesh(['first', 'second']), 'Two gateways')
    enter(await startWaypost(), 'One gateway')
  })
}

export async function benchmarkSmallBoard(works: Work[]): Promise<void> {
  const syncs = 'fsync,fdatasync'
  const delay = `inject=${syncs}:delay_exit=${SYNC_DELAY_MS * 1000}`
  const wrapper = [
    needProgram('strace'),
    '-D',
    '-f',
    '--seccomp-bpf',
    '-o',
    '/dev/null',
    '-e',
    `trace=${syncs}`,
    '-e',
    delay,
  ]
  for (const work of works) {
    await inBothVersions(work, async (load, enter) => {
      enter(await startWaypost({ wrapper }), `Syncs ${SYNC_DELAY_MS} ms longer`)
      enter(await startWaypost({ nodeFlags: smallHeap }), 'Heap of 128 MB')
      if (isInstalled('mosquitto')) enter(await fastestMosquitto(load))
    })
  }
}

async function inBothVersions(
  work: Work,
  start: (load: Load, enter: (brokers: Broker | Broker[], name?: string) => void) => Promise<void>,
): Promise<void> {
  for (const protocolVersion of [4, 5] as const) {
    const load = { ...work, protocolVersion }
    const entrants: Entrant[] = []
    const inFlight = load.qos > 0 ? `, ${publisherWindow} in flight` : ''
    console.log(
      `  MQTT ${protocolVersion === 4 ? '3.1.1' : '5'}, ${load.publishers} to ${load.subscribers} at QoS ${load.qos}, ` +
        `${payloadBytes} bytes${inFlight}; median of ${rounds} rounds after a warm-up`,
    )
    try {
      await start(load, (started, name) => {
        const brokers = [started].flat()
        entrants.push({ name: name ?? (brokers[0] as Broker).name, brokers })
      })
      await race(entrants, load)
    } finally {
      await Promise.all(entrants.flatMap(({ brokers }) => brokers.map((broker) => broker.stop())))
    }
  }
}

function isInstalled(program: string): boolean {
  if (!findProgram(program)) console.log(`  ${program} is left out. On Debian: apt install ${program}`)
  return findProgram(program) !== undefined
}

async function fastestMosquitto(load: Load): Promise<Broker> {
  let best = { window: mosquittoWindows[0] as number, rate: 0 }
  for (const window of load.qos > 0 ? mosquittoWindows : []) {
    const broker = await startMosquitto(window)
    const { rate } = await warmUp({ name: broker.name, brokers: [broker] }, load).finally(broker.stop)
    if (rate > best.rate) best = { window, rate }
  }
  return startMosquitto(best.window)
}
