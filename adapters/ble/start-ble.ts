import type { Clock } from '../../gateway/log/clock.ts'
import type { Logger } from '../../gateway/log/logger.ts'
import { ThrottledWarnings } from '../../gateway/log/throttled-warnings.ts'
import type { Adapter } from '../adapter.ts'
import { type Connection, type ConnectionEvents, keepConnected } from '../keep-connected.ts'
import { KernelRadio } from './kernel-radio.ts'
import type { HeardAdvertisement, ScanContext } from './scan.ts'
import { openUartRadio } from './uart-radio.ts'

export type { HeardAdvertisement }

export interface BleOptions {
  /** `auto` is `uart` when `device` is a path, and otherwise `hci`. */
  driver: 'hci' | 'uart' | 'auto'
  device?: string | undefined
  baud?: number | undefined
}

export interface BleHost {
  clock: Clock
  logger: Logger
  onAdvertisement(advertisement: HeardAdvertisement): void
}

/** Scans without pause and passes on every advertisement and scan response, from paired devices or not. */
export function startBle({ driver: chosen, device, baud }: BleOptions, host: BleHost): Adapter {
  const driver = chosen === 'auto' ? (device?.startsWith('/') ? 'uart' : 'hci') : chosen
  const kernelRadio = new KernelRadio({ device, optional: chosen === 'auto' })
  const warnings = new ThrottledWarnings(host.logger, host.clock)
  const figures = { driver, advertisements: 0, malformed: 0 }

  function onAdvertisement(advertisement: HeardAdvertisement): void {
    figures.advertisements += 1
    try {
      host.onAdvertisement(advertisement)
    } catch (error) {
      warnings.warn('advertisement', `BLE: an advertisement could not be handled: ${(error as Error).message}`)
    }
  }

  function onMalformed(cause: string): void {
    figures.malformed += 1
    warnings.warn('malformed', `BLE: ignored a malformed packet from the controller: ${cause}`)
  }

  async function connect(events: ConnectionEvents): Promise<Connection> {
    const context: ScanContext = { clock: host.clock, events, onAdvertisement, onMalformed }
    if (driver === 'hci') return kernelRadio.open(context)
    if (!device) throw new Error('the uart driver needs a device, such as /dev/ttyACM0')
    return openUartRadio(device, baud, context)
  }

  const adapter = keepConnected({ label: 'BLE', connect, figures: () => figures }, host)
  return { status: adapter.status, stop: () => adapter.stop().then(() => kernelRadio.release()) }
}
