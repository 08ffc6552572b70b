import { setTimeout as sleep } from 'node:timers/promises'
import type { Fault } from './fault-plan.ts'
import type { GatewayProcess } from './gateway-process.ts'
import type { Network } from './network.ts'
import type { Recording } from './recording.ts'
import { until } from './until.ts'

/** SQLite writes over its old WAL, so a full disk is felt only when a file has to grow. */
const DISK_FELT_WITHIN_MS = 20_000

export interface Site {
  gateways: readonly GatewayProcess[]
  network: Network
  recording: Recording
}

/** Resolves once every fault has been mended. */
export async function inflictFaults(plan: readonly Fault[], site: Site): Promise<void> {
  /** A gateway is not killed while it is dead, nor its disk filled while it is full. */
  const turns = new Map<string, Promise<void>>()
  await Promise.all(
    plan.map(async (fault) => {
      await sleep(fault.atMs)
      const target = 'gateway' in fault ? `${fault.kind} ${fault.gateway}` : `${fault.atMs}`
      const turn = (turns.get(target) ?? Promise.resolve()).then(() => inflict(fault, site))
      turns.set(target, turn)
      await turn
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
  } else if (fault.kind === 'SIGKILL') {
    if (!(await gateway.kill())) return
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
