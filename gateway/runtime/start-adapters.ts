import type { Adapter } from '../../adapters/adapter.ts'
import type { Fix } from '../../adapters/gps/fix.ts'
import type { Core } from '../broker/core.ts'
import { DurableSubscriber } from '../broker/durable-subscriber.ts'
import type { Config } from '../config/load-config.ts'
import { BRIDGE_PREFIX, BridgeSession } from '../services/bridge-session.ts'
import { DEFAULT_TRACK_MS, RouteRecorder } from '../tracking/route-recorder.ts'
import type { SystemClock } from './system-clock.ts'

/** Starts the hardware that the configuration names. Each driver is loaded only if it is used. */
export async function startAdapters(
  { ble, gps, brokers = [] }: Config['adapters'],
  core: Core,
  clock: SystemClock,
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
    const ports = { clock, publish: core.publish, complete: tracker.complete.bind(tracker) }
    const route = new RouteRecorder(name, gps?.trackMs ?? DEFAULT_TRACK_MS, ports)
    const onFix = (fix: Fix): void => {
      if (fix.time && clock.wall.hearFromGps(Date.parse(fix.time))) logger.info(`GPS has given the time: ${fix.time}.`)
      tracker.fix(fix)
      route.take(fix)
    }
    adapters.set('gps', startGps(gpsSource, { clock, logger, onFix }))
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
  DurableSubscriber.endOthers(core, BRIDGE_PREFIX, bridges)
  return adapters
}
