import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { stringify } from 'yaml'
import { Random } from '../simulator/random.ts'
import { Calls, callsOf } from './calls.ts'
import { planFaults } from './fault-plan.ts'
import { inflictFaults, type Site } from './faults.ts'
import { GatewayProcess } from './gateway-process.ts'
import { Handset } from './handset.ts'
import { Network } from './network.ts'
import { SOURCES, siteOf, startDesk, startRadios } from './radios.ts'
import { Recording, type Summary } from './recording.ts'
import { Publisher } from './traffic.ts'
import { until } from './until.ts'

const GATEWAYS = ['hall', 'lounge', 'stairs', 'kitchen', 'garden']
const HANDSETS = 200
/** Handsets that first connect together. All at once would overload the one machine that the gateways share. */
const WAVE = 20
const SETUP_MS = 60_000
const SAMPLE_MS = 2000
/** The last fault may outlast the run by this much. */
const OVERRUN_MS = 30_000
const LAST_CALL_MS = 3000

/** Runs the site and records it. This process must have network and mount namespaces of its own, and exit afterwards. */
export async function play(folder: string, seed: number, durationMs: number): Promise<void> {
  const random = new Random(seed)
  const ownRandom = (): Random => new Random(random.below(2 ** 31))
  const recording = new Recording(folder)
  const settleMs = Math.min(Math.max(durationMs / 2, 12_000), 30_000)
  const callingMs = durationMs + OVERRUN_MS + settleMs
  const site = await startSite(recording, callingMs)
  const { gateways } = site
  startRadios(gateways)
  await startDesk(gateways[0] as GatewayProcess, recording)
  const publishers = gateways.map((each, index) => new Publisher(each, index % 2 === 0 ? 4 : 5, ownRandom(), recording))
  const handsets: Handset[] = []
  while (handsets.length < HANDSETS) {
    for (let left = WAVE; left > 0; left--)
      handsets.push(new Handset(handsets.length, gateways, ownRandom(), recording))
    if (!(await until(() => handsets.every(({ subscribed }) => subscribed), SETUP_MS))) {
      throw new Error('not every handset could subscribe')
    }
  }
  const calls = await Calls.start(gateways, new Random(~seed), recording)

  const beganMs = recording.nowMs
  const cpuBefore = process.cpuUsage()
  const pauses = monitorEventLoopDelay({ resolution: 100 })
  pauses.enable()
  const sample = (): void => {
    for (const gateway of gateways) gateway.sample()
  }
  sample()
  setInterval(sample, SAMPLE_MS)
  for (const handset of handsets) handset.roam()
  calls.play(durationMs, callingMs)
  const over = new AbortController()
  for (const publisher of publishers) void publisher.publishUntil(over.signal)
  await Promise.all([sleep(durationMs), inflictFaults(planFaults(ownRandom(), GATEWAYS, durationMs), site)])

  over.abort()
  for (const handset of handsets) handset.settle()
  // So some calls are made in a site that has recovered, also in a short run.
  await sleep(settleMs - LAST_CALL_MS)
  calls.stop()
  await sleep(LAST_CALL_MS)
  const { user, system } = process.cpuUsage(cpuBefore)
  const own = { ownCpuMs: (user + system) / 1000, longestPauseMs: pauses.max / 1e6 }
  const statuses = await askGateways(site)
  const droppedPackets = await site.network.droppedPackets()
  await recording.finish({
    droppedPackets,
    seed,
    gateways: GATEWAYS,
    sources: SOURCES,
    beganMs,
    endMs: recording.nowMs,
    ...own,
    ...statuses,
  })
}

async function startSite(recording: Recording, callingMs: number): Promise<Site> {
  const network = await Network.create(recording.record)
  const gateways: GatewayProcess[] = []
  for (const name of GATEWAYS) gateways.push(new GatewayProcess(name, await network.addMachine(name), recording))
  writeFileSync(
    join(recording.folder, 'site.yaml'),
    stringify(siteOf(GATEWAYS, callsOf(callingMs)), { aliasDuplicateObjects: false }),
  )
  const secret = randomBytes(32).toString('hex')
  for (const gateway of gateways) await gateway.install(gateways, secret)
  await Promise.all(gateways.map((gateway) => gateway.start()))
  if (!(await until(() => gateways.every(({ met }) => met.size === gateways.length - 1), SETUP_MS))) {
    throw new Error('the gateways did not all link')
  }
  return { gateways, network, recording }
}

async function askGateways({ gateways, recording }: Site): Promise<Pick<Summary, 'sessions' | 'clocksAheadMs'>> {
  const clocksAheadMs: Summary['clocksAheadMs'] = {}
  const sessions = await Promise.all(
    gateways.map(async (gateway) => {
      try {
        const { health, sessions } = await gateway.status()
        clocksAheadMs[gateway.name] = Date.parse(health.time) - Date.now()
        // A status does not list retired versions.
        return sessions.map(({ client }) => ({ gateway: gateway.name, client, retired: false }))
      } catch (error) {
        recording.add('mishaps', { kind: 'no status', detail: `${gateway.name}: ${(error as Error).message}` })
        return []
      }
    }),
  )
  return { sessions: sessions.flat(), clocksAheadMs }
}
