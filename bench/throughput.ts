import {
  type Broker,
  findProgram,
  needProgram,
  startFlashMq,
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
const flashMqSettings = [1, 2].flatMap((threads) => [true, false].map((noDelay) => ({ threads, noDelay })))
const SYNC_DELAY_MS = 30
/** Half of what Node takes by itself on a board with 512 MB. */
export const smallHeap = ['--max-old-space-size=128', '--max-semi-space-size=4']

/** Waypost syncs to disk. The others do not, and aedes and NATS lack MQTT 5. */
export function compareBrokers(work: Work): Promise<void> {
  return inBothVersions(work, async (load, enter) => {
    enter(await startWaypost())
    if (load.protocolVersion === 4) enter(await startStockAedes())
    if (load.protocolVersion === 4 && isInstalled('nats-server')) enter(await startNatsMqtt())
    if (findProgram('flashmq')) enter(await fastest(flashMqSettings, startFlashMq, load))
    else console.log('  FlashMQ is left out: there is no flashmq on the PATH.')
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
      const ceiling = (load.subscribers * publisherWindow * 1000) / SYNC_DELAY_MS
      enter(await startWaypost({ wrapper }), `Syncs ${SYNC_DELAY_MS} ms longer`, ceiling)
      enter(await startWaypost({ nodeFlags: smallHeap }), 'Heap of 128 MB')
      if (isInstalled('mosquitto')) enter(await fastestMosquitto(load))
    })
  }
}

async function inBothVersions(
  work: Work,
  start: (load: Load, enter: (brokers: Broker | Broker[], name?: string, ceiling?: number) => void) => Promise<void>,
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
      await start(load, (started, name, ceiling) => {
        const brokers = [started].flat()
        entrants.push({ name: name ?? (brokers[0] as Broker).name, brokers, ceiling })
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

function fastestMosquitto(load: Load): Promise<Broker> {
  return fastest(load.qos > 0 ? mosquittoWindows : mosquittoWindows.slice(0, 1), startMosquitto, load)
}

async function fastest<Setting>(
  settings: Setting[],
  start: (setting: Setting) => Promise<Broker>,
  load: Load,
): Promise<Broker> {
  let best = { setting: settings[0] as Setting, rate: 0 }
  for (const setting of settings.length > 1 ? settings : []) {
    const broker = await start(setting)
    const { rate } = await warmUp({ name: broker.name, brokers: [broker] }, load).finally(broker.stop)
    if (rate > best.rate) best = { setting, rate }
  }
  return start(best.setting)
}
