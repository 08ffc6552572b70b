import type { Clock } from '../../gateway/base/clock.ts'
import { dataFields, nameField, servicesField } from './bluez-fields.ts'
import type { HeardAdvertisement } from './radio.ts'
import type { Properties } from './system-bus.ts'

const MAX_DEVICES = 1000
const FORGET_AFTER_MS = 180_000
const SIGNS_OF_USE = ['Paired', 'Bonded', 'Trusted', 'Blocked', 'Connected']
const DATA_PROPERTIES = ['ManufacturerData', 'ServiceData'] as const

interface Device {
  heardMs: number
  /** Removing a device from BlueZ destroys its bond, so one that any program may be using is left there. */
  inUse: boolean
  rssi?: number
  name?: string
  services?: string
}

/**
 * Turns BlueZ's device objects back into advertisements. Neither this list nor BlueZ's grows with the passers-by: the
 * device that was heard longest ago leaves both.
 */
export class BluezDevices {
  /** By object path, the least recently heard first. */
  readonly #devices = new Map<string, Device>()
  readonly #clock: Clock
  readonly #removeFromBluez: (path: string) => void

  constructor(clock: Clock, removeFromBluez: (path: string) => void) {
    this.#clock = clock
    this.#removeFromBluez = removeFromBluez
  }

  /** `properties` are all that it has. */
  added(path: string, properties: Properties): HeardAdvertisement | undefined {
    this.#devices.set(path, { heardMs: 0, inUse: false })
    return this.changed(path, properties)
  }

  changed(path: string, properties: Properties): HeardAdvertisement | undefined {
    const heardMs = this.#clock.monotonicMs()
    const device = this.#devices.get(path) ?? { heardMs, inUse: true }
    device.heardMs = heardMs
    device.inUse ||= SIGNS_OF_USE.some((name) => properties[name]?.value === true)
    if (properties.RSSI) device.rssi = properties.RSSI.value as number
    if (properties.Name) device.name = nameField(properties.Name.value as string)
    if (properties.UUIDs) device.services = servicesField(properties.UUIDs.value as string[])
    // While a scan asks for `DuplicateData`, BlueZ empties these for each packet, so every entry is of the latest.
    const fields = DATA_PROPERTIES.flatMap((name) => (properties[name] ? dataFields(name, properties[name].value) : []))
    this.#devices.delete(path)
    this.#devices.set(path, device)
    this.#trim(heardMs)

    if (device.rssi === undefined || !(properties.RSSI || fields.length > 0)) return undefined
    const data = new Uint8Array(Buffer.from([device.services, ...fields, device.name].join(''), 'hex'))
    return { address: path.slice(-17).replaceAll('_', ':').toLowerCase(), rssi: device.rssi, data }
  }

  removed(path: string): void {
    this.#devices.delete(path)
  }

  #trim(nowMs: number): void {
    for (const [path, device] of this.#devices) {
      if (this.#devices.size <= MAX_DEVICES && nowMs - device.heardMs < FORGET_AFTER_MS) return
      this.#forget(path, device)
    }
  }

  #forget(path: string, { inUse }: Device): void {
    this.#devices.delete(path)
    if (!inUse) this.#removeFromBluez(path)
  }
}
