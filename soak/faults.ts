import { setTimeout as sleep } from 'node:timers/promises'
import type { Fault } from './fault-plan.ts'
import type { GatewayProcess } from './gateway-process.ts'
import type { Network } from './network.ts'
import type { Recording } from './recording.ts'
import { until } from './until.ts'

/** SQLite writes over its old WAL, so a full disk is felt only when a file has to grow. */
const DISK_FELT_WITHIN_MS = 20_000

/** After a fault, a mesh takes this long to have two copies of everything again. */
const HEALING_MS = 10_000
/** The members save their copies within a second. */
const SPARED_MS = 1500
/** So that even the first destruction has something to lose. */
const TRAFFIC_MS = 1000

export interface Site {
  gateways: readonly GatewayProcess[]
  network: Network
  recording: Recording
}

/** Resolves once every fault has been mended. */
export async function inflictFaults(plan: readonly Fault[], site: Site): Promise<void> {
  /** A gateway is not killed while it is dead, nor its disk filled while it is full. */
  const turns = new Map<string, Promise<void>>()
  /** Only a healthy mesh has a gateway destroyed: that waits for the faults before it, and those after it wait. */
  let healed: Promise<unknown> = sleep(TRAFFIC_MS)
  let replaced: Promise<void> = Promise.resolve()
  await Promise.all(
    plan.map(async (fault) => {
      await sleep(fault.atMs)
      if (fault.kind === 'destruction') {
        replaced = healed.then(() => inflict(fault, site)).then(() => sleep(Math.max(0, SPARED_MS - fault.forMs)))
        return replaced
      }
      const target = 'gateway' in fault ? `${fault.kind} ${fault.gateway}` : `${fault.atMs}`
      const turn = Promise.all([replaced, turns.get(target)]).then(() => inflict(fault, site))
      turns.set(target, turn)
      if (fault.kind !== 'broken link') healed = Promise.all([healed, turn.then(() => sleep(HEALING_MS))])
      return turn
    }),
  )
}

async function inflict(fault: Fault, { gateways, network, recording }: Site): Promise<void> {
  const { atMs: _planned, ...line } = fault
  recording.add('faults', line)
  if ('impairment' in fault) {
    await network.impair(fault.impairment)
    await sleep(fault.forMs)
    return network.mend(fault.impairment)
  }
  const gateway = gateways.find(({ name }) => name === fault.gateway) as GatewayProcess
  if (fault.kind === 'clock jump') {
    recording.record({ type: 'clock-jump', gateway: gateway.name })
    gateway.shiftClock(fault.shiftMs)
  } else if (fault.kind !== 'full disk') {
    if (!(await gateway.kill())) return
    if (fault.kind === 'destruction') {
      recording.record({ type: 'wipe', gateway: gateway.name })
      await gateway.disk.erase()
    }
    await sleep(fault.forMs)
    await gateway
      .start()
      .catch(({ message }: Error) => recording.add('mishaps', { kind: 'gateway died', detail: message }))
  } else {
    recording.record({ type: 'disk-full', gateway: gateway.name })
    await gateway.disk.fill()
    await Promise.all([sleep(fault.forMs), until(() => gateway.diskFails, DISK_FELT_WITHIN_MS).then(() => sleep(1000))])
    await gateway.disk.free()
    recording.record({ type: 'disk-freed', gateway: gateway.name })
  }
}
