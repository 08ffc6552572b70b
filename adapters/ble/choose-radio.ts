import { openBluezRadio } from './bluez-radio.ts'
import { type Kernel, KernelRadio } from './kernel-radio.ts'
import type { Radio, ScanContext } from './radio.ts'
import { openUartRadio } from './uart-radio.ts'

export interface BleOptions {
  driver: 'hci' | 'uart' | 'bluez' | 'auto'
  device?: string | undefined
  baud?: number | undefined
}

/** Opens the radio with the driver named. `auto` chooses anew each time, since BlueZ may have come or gone. */
export class RadioChoice {
  /** For health. `why` is there once `auto` has chosen. */
  chosen: { driver: BleOptions['driver']; why?: string }
  readonly #options: BleOptions
  readonly #kernelRadio: KernelRadio

  constructor(options: BleOptions, kernel?: Kernel) {
    const { driver, device } = options
    this.#options = options
    this.#kernelRadio = new KernelRadio({ device, optional: driver === 'auto' }, kernel)
    this.chosen = { driver }
  }

  async open(context: ScanContext): Promise<Radio> {
    const { driver, device, baud } = this.#options
    if (driver === 'auto') return this.#choose(context)
    if (driver === 'bluez') return openBluezRadio(device, context)
    if (driver === 'hci') return this.#kernelRadio.open(context)
    if (!device) throw new Error('the uart driver needs a device, such as /dev/ttyACM0')
    return openUartRadio(device, baud, context)
  }

  /** Call once, after the last radio is closed. */
  release(): void {
    this.#kernelRadio.release()
  }

  async #choose(context: ScanContext): Promise<Radio> {
    const { device, baud } = this.#options
    const { events } = context
    const using = (driver: BleOptions['driver'], why: string): ScanContext => {
      this.chosen = { driver, why }
      const reason = `(driver ${driver}, because ${why})`
      const working = (description: string): void => events.working(`${description} ${reason}`)
      return { ...context, events: { ...events, working, lost: (cause) => events.lost(`${cause} ${reason}`) } }
    }
    if (device?.startsWith('/')) return openUartRadio(device, baud, using('uart', 'the device is a serial port'))
    this.chosen = { driver: 'auto' }
    const radio = await this.#kernelRadio.find()
    // BlueZ comes first: the hci driver would reset the radio under it and under every program that it serves.
    return openBluezRadio(radio, using('bluez', `BlueZ manages ${radio}`)).catch((error: Error) =>
      this.#kernelRadio.open(using('hci', error.message)),
    )
  }
}
