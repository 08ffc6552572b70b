import { normaliseAddress } from '../../device-profiles/address.ts'
import { decodeAdvertisement } from '../../device-profiles/ble.ts'
import { decodeSensorMessage, mqttProfileNames } from '../../device-profiles/mqtt.ts'
import { owntracks } from '../../device-profiles/owntracks.ts'
import { type Decoded, DecodeError } from '../../device-profiles/reading.ts'
import { escapeLevel } from '../filters/topic.ts'
import type { Clock } from '../log/clock.ts'
import type { Logger } from '../log/logger.ts'
import type { Publish } from '../log/publication.ts'
import { ThrottledWarnings } from '../log/throttled-warnings.ts'
import { Bulletin } from '../overlay/bulletin.ts'
import type { Mesh } from '../overlay/mesh.ts'
import type { Location } from '../places/location.ts'
import { PlaceError } from '../places/place-error.ts'
import type { Registry } from '../site/registry.ts'
import { placeAmongBeacons } from './heard-beacons.ts'
import { ibeaconIdentity } from './ibeacon-identity.ts'
import type { Observation } from './observation.ts'
import { ObservationRelay } from './observation-relay.ts'
import { readOwnTracksFix } from './owntracks-fix.ts'
import { type PairedDevice, PairedDevices } from './paired-devices.ts'
import type { LastPublished } from './reading-pacer.ts'
import { type HeardAdvertisement, parseSighting } from './sighting-payload.ts'

const utf8 = new TextDecoder()

export interface DevicesOptions {
  mesh: Mesh
  registry: Registry
  clock: Clock
  logger: Logger
  publish: Publish
  /** Of devices that this gateway owns, oldest first. */
  onObservations(observations: readonly Observation[]): void
  locate(object: string): Location | undefined
}

/**
 * Turns what radios hear and MQTT sensors publish into sightings and readings. An advertisement is read by the device's
 * owner, a sensor's message where it enters. Unpaired devices leave no trace.
 */
export class Devices {
  readonly #ports: DevicesOptions
  readonly #paired: PairedDevices
  readonly #warnings: ThrottledWarnings
  readonly #relay: ObservationRelay
  readonly #published: Bulletin<LastPublished[]>
  #stopped = false

  constructor(options: DevicesOptions) {
    this.#ports = options
    this.#paired = new PairedDevices(options.registry)
    this.#warnings = new ThrottledWarnings(options.logger, options.clock)
    const { mesh, clock } = options
    const onObservations = (observations: Observation[]): void => this.#digest(observations)
    this.#relay = new ObservationRelay({ mesh, clock, warnings: this.#warnings, onObservations })
    this.#published = new Bulletin(mesh, clock, {
      channel: 'readings',
      keys: () => [...this.#paired.names()].filter((name) => mesh.owns(name)),
      read: (name): LastPublished[] | undefined => {
        const published = this.#paired.named(name)?.pacer.lastPublished(clock.monotonicMs())
        return published?.length ? published : undefined
      },
      onItem: (name, published) => this.#paired.named(name)?.pacer.learn(published, clock.monotonicMs()),
    })
  }

  hear(receiver: string, { address: spelling, rssi, data }: HeardAdvertisement): void {
    const address = normaliseAddress(spelling)
    if (this.#stopped || address === undefined) return
    const device = this.#paired.find('address', address) ?? this.#recogniseBeacon(data)
    if (!device) return
    const heard = { receiver, address, rssi, data }
    this.#relay.take({ device: device.name, atMs: this.#ports.clock.monotonicMs(), heard })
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
    const reading = this.#decode(device, () => {
      const decoded = decodeSensorMessage(profile, payload)
      if (profile === owntracks.name && payload.length > 0) this.#takeOwnTracks(device, payload)
      return decoded
    })
    if (reading) this.#publish(device, reading)
  }

  /** Where a handset is that hears these beacons, and was at `now`. Throws `PlaceError`. */
  placeAmong(beacons: unknown, now: string | undefined): string | undefined {
    return placeAmongBeacons(beacons, this.#paired, now)
  }

  stop(): void {
    this.#stopped = true
    this.#relay.stop()
  }

  #digest(observations: readonly Observation[]): void {
    // The sightings come first, so that a reading has the place that they lead to.
    this.#ports.onObservations(observations)
    for (const { device: name, atMs, heard } of observations) {
      const device = this.#paired.named(name)
      if (!heard?.data || !device || device.pacer.hasPassed(atMs)) continue
      const { receiver, address, data } = heard
      const reading = this.#decode(device, () => decodeAdvertisement({ address, data, key: device.key }))
      if (!reading || device.copies.isLate(receiver, JSON.stringify(reading), atMs)) continue
      if (!device.pacer.admit(reading, atMs)) continue
      this.#publish(device, reading)
      this.#published.post(name, 'soon')
    }
  }

  #takeOwnTracks({ name }: PairedDevice, payload: Uint8Array): void {
    const fix = readOwnTracksFix(JSON.parse(utf8.decode(payload)))
    if (fix) this.#relay.take({ device: name, atMs: this.#ports.clock.monotonicMs(), fix })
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
      if (!(error instanceof DecodeError || error instanceof PlaceError)) throw error
      this.#warnings.warn(name, `device "${name}" sent something unreadable: ${error.message}`)
      return undefined
    }
  }

  #publish({ name }: PairedDevice, { profile, quantities }: Decoded): void {
    const location = this.#ports.locate(name)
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
