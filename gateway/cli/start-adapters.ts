import type { Adapter } from '../../adapters/adapter.ts'
import type { Clock } from '../log/clock.ts'
import { BridgeSession } from './bridge-session.ts'
import type { Config } from './config/load-config.ts'
import type { Core } from './core.ts'

/** Starts the hardware that the configuration names. Each driver is loaded only if it is used. */
export async function startAdapters(
  { ble, gps, brokers = [] }: Config['adapters'],
  core: Core,
  clock: Clock,
): Promise<Map<string, Adapter>> {
  const { name, logger, devices, tracker } = core
  const adapters = new Map<string, Adapter>()
  if (ble) {
    const { startBle } = await import('../../adapters/ble/start-ble.ts')
    adapters.set('ble', startBle(ble, { clock, logger, onAdvertisement: (heard) => devices.hear(name, heard) }))
  }
  const gpsSource = gps?.gpsd ? { gpsd: gps.gpsd } : gps?.port && { port: gps.port, baud: gps.baud }
  if (gpsSource) {
    const { startGps } = await import('../../adapters/gps/start-gps.ts')
    adapters.set('gps', startGps(gpsSource, { clock, logger, onFix: (fix) => tracker.fix(fix) }))
  }
  const bridges: BridgeSession[] = []
  for (const { url, ca, in: inward = [], out = [] } of brokers) {
    const { brokerName, startBridge } = await import('../../adapters/mqtt/start-bridge.ts')
    const bridge = new BridgeSession(core, brokerName(url), out)
    const { attach, take } = bridge
    bridges.push(bridge)
    const options = { url, ca, clientId: `waypost-${name}`, in: inward }
    adapters.set(brokerName(url), startBridge(options, { clock, logger, attach, take }))
  }
  BridgeSession.endOthers(core, bridges)
  return adapters
}
