import { normaliseAddress } from '../../device-profiles/address.ts'
import { decodeAdvertisement } from '../../device-profiles/ble.ts'
import { decodeSensorMessage, mqttProfileNames } from '../../device-profiles/mqtt.ts'
import { type Decoded, DecodeError } from '../../device-profiles/reading.ts'
import { escapeLevel } from '../filters/topic.ts'
import type { Clock } from '../log/clock.ts'
import type { Logger } from '../log/logger.ts'
import type { Publish } from '../log/publication.ts'
import { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Location } from '../places/location.ts'
import type { Registry } from '../site/registry.ts'
import { ibeaconIdentity } from './ibeacon-identity.ts'
import { type PairedDevice, PairedDevices } from './paired-devices.ts'
import { type HeardAdvertisement, isMeasured, parseSighting } from './sighting-payload.ts'

export interface Sighting {
  device: string
  receiver: string
  /** dBm, before the receiver's offset. */
  rssi: number
}

export interface DevicesOptions {
  registry: Registry
  clock: Clock
  logger: Logger
  publish: Publish
  onSighting(sighting: Sighting): void
  locate(object: string): Location | undefined
}

/** Turns what radios hear and MQTT sensors publish into sightings and readings. Unpaired devices leave no trace. */
export class Devices {
  readonly #ports: DevicesOptions
  readonly #paired: PairedDevices
  readonly #warnings: ThrottledWarnings
  #stopped = false

  constructor(options: DevicesOptions) {
    this.#ports = options
    this.#paired = new PairedDevices(options.registry)
    this.#warnings = new ThrottledWarnings(options.logger, options.clock)
  }

  hear(receiver: string, { address: spelling, rssi, data }: HeardAdvertisement): void {
    const address = normaliseAddress(spelling)
    if (this.#stopped || address === undefined) return
    const device = this.#paired.find('address', address) ?? this.#recogniseBeacon(data)
    if (!device) return
    // The sighting comes first, so that the reading has the place that it leads to.
    if (isMeasured(rssi)) this.#ports.onSighting({ device: device.name, receiver, rssi })

    const reading = data && this.#decode(device, () => decodeAdvertisement({ address, data, key: device.key }))
    if (!reading) return
    const nowMs = this.#ports.clock.monotonicMs()
    if (device.copies.isLate(receiver, JSON.stringify(reading), nowMs)) return
    if (device.pacer.admit(reading, nowMs)) this.#publish(device, reading)
  }

  /** Takes the payload of `waypost/sighting/<receiver>`. Returns the cause if it is malformed. */
  takeSighting(receiver: string, payload: Uint8Array): string | undefined {
    const sighting = parseSighting(payload)
    if ('problem' in sighting) return sighting.problem
    this.hear(receiver, sighting)
    return undefined
  }

  /** Takes every message that a client publishes. */
  observe(topic: string, payload: Uint8Array): void {
    const device = this.#paired.find('topic', topic)
    const profile = device?.definition.profile
    // A profile that is not built was warned of when the site was read.
    if (!device || this.#stopped || profile === undefined || !mqttProfileNames.includes(profile)) return
    const reading = this.#decode(device, () => decodeSensorMessage(profile, payload))
    if (reading) this.#publish(device, reading)
  }

  stop(): void {
    this.#stopped = true
  }

  #recogniseBeacon(data: Uint8Array | undefined): PairedDevice | undefined {
    if (!data || !this.#paired.hasBeacons) return undefined
    const identity = ibeaconIdentity(data)
    return identity === undefined ? undefined : this.#paired.find('ibeacon', identity)
  }

  #decode({ name }: PairedDevice, decode: () => Decoded | undefined): Decoded | undefined {
    try {
      return decode()
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error
      this.#warnings.warn(name, `device "${name}" sent something unreadable: ${error.message}`)
      return undefined
    }
  }

  #publish({ name, definition }: PairedDevice, { profile, quantities }: Decoded): void {
    const location = definition.place === undefined ? this.#ports.locate(name) : { place: definition.place }
    const time = new Date(this.#ports.clock.wallMs()).toISOString()
    const envelope = { device: name, profile, time, place: location?.place ?? null }
    this.#ports.publish({
      topic: `waypost/reading/${escapeLevel(name)}`,
      // The envelope leads, and no quantity can overwrite it.
      body: { ...envelope, ...quantities, ...envelope },
      qos: 1,
      publisher: name,
      location,
    })
  }
}
