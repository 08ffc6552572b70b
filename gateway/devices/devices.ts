import { normaliseAddress } from '../../device-profiles/address.ts'
import type { Decoded } from '../../device-profiles/reading.ts'
import type { RadioReport } from '../../device-profiles/remote-radios.ts'
import type { Logger } from '../base/logger.ts'
import { ThrottledWarnings } from '../base/throttled-warnings.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { Advertisers } from './advertisers.ts'
import { Decoder } from './decoding/decoder.ts'
import { FrameCounters } from './decoding/frame-counters.ts'
import { KeyProblems } from './decoding/key-problems.ts'
import { UnreadMessages } from './decoding/unread-messages.ts'
import { placeAmongBeacons } from './heard-beacons.ts'
import type { Observation } from './observation.ts'
import { ObservationRelay } from './observation-relay.ts'
import { type PairedDevice, PairedDevices } from './paired-devices.ts'
import { Gathering } from './presses/gathering.ts'
import { Presses, type PressesOptions } from './presses/presses.ts'
import { DeviceStatuses, type StatusesOptions } from './readings/device-statuses.ts'
import { Readings } from './readings/readings.ts'
import { Receivers, type ReceiversPorts } from './receivers/receivers.ts'
import { RemoteRadios } from './remote-radios.ts'
import { MqttSensors } from './sensors/mqtt-sensors.ts'

interface DevicesOptions extends PressesOptions, StatusesOptions, ReceiversPorts {
  retained: ReceiversPorts['retained']
  logger: Logger
  /** Of devices that this gateway owns, oldest first. */
  onObservations(observations: readonly Observation[]): void
  locate: StatusesOptions['lastLocation']
}

export type RadioListener = (receiver: string, report: RadioReport, pairedAs: string | undefined) => void

/**
 * Turns what radios hear and MQTT sensors publish into sightings, readings and presses. What is heard is published by
 * the device's owner, a sensor's message where it enters. Unpaired devices leave no trace.
 */
export class Devices {
  readonly statuses: DeviceStatuses
  readonly receivers: Receivers
  readonly radios: RemoteRadios
  readonly sensors: MqttSensors
  readonly unread: UnreadMessages
  readonly keyProblems: KeyProblems
  /** For pairing: told of everything that this gateway's radios hear. */
  readonly radioListeners = new Set<RadioListener>()
  readonly #ports: DevicesOptions
  readonly #paired: PairedDevices
  readonly #advertisers: Advertisers
  readonly #decoder: Decoder
  readonly #counters: FrameCounters
  readonly #relay: ObservationRelay
  readonly #readings: Readings
  readonly #gathering: Gathering
  readonly #presses: Presses
  #stopped = false

  constructor(options: DevicesOptions, records: StoredRecords) {
    const { mesh, clock, registry, logger } = options
    const warnings = new ThrottledWarnings(logger, clock)
    this.#ports = options
    this.#paired = new PairedDevices(registry)
    this.#advertisers = new Advertisers(this.#paired, registry)
    const hear = this.hear.bind(this)
    this.receivers = new Receivers(options, hear)
    this.radios = new RemoteRadios({ warnings, receivers: this.receivers, hear })
    this.unread = new UnreadMessages(options)
    this.keyProblems = new KeyProblems(options)
    this.#decoder = new Decoder(registry, warnings, this.unread, this.keyProblems)
    this.#counters = new FrameCounters(options, this.#paired, warnings, records)
    this.#relay = new ObservationRelay({ mesh, clock, warnings, onObservations: (due) => this.#digest(due) })
    this.#readings = new Readings(options, this.#paired, this.#counters)
    this.#gathering = new Gathering(registry)
    mesh.onLink(() => this.#gathering.distrustAll())
    const pressParts = { paired: this.#paired, counters: this.#counters, sightings: this.#relay, warnings }
    this.#presses = new Presses(options, { ...pressParts, gathering: this.#gathering }, records)
    this.statuses = new DeviceStatuses(options, this.receivers.statuses)
    const sensorParts = { decoder: this.#decoder, relay: this.#relay, readings: this.#readings, presses: this.#presses }
    this.sensors = new MqttSensors(options, { ...sensorParts, paired: this.#paired }, records)
    registry.onChange(
      ({ kind, name }) => kind === 'devices' && !registry.get(kind, name) && this.#counters.forget(name),
    )
  }

  hear(receiver: string, report: RadioReport): void {
    const { rssi } = report
    const address = normaliseAddress(report.address)
    if (this.#stopped || address === undefined) return
    this.receivers.heard(receiver)
    const atMs = this.#ports.clock.monotonicMs()
    const device = this.#advertisers.recognise(receiver, address, report, atMs)
    for (const listener of this.radioListeners) listener(receiver, { ...report, address }, device?.name)
    if (!device) return

    const data =
      report.data &&
      this.#advertisers.join(device, `${receiver} ${address}`, report.data, atMs, this.#decoder.bleProfiles)
    const decoded =
      (data && this.#decoder.advertisement(device, address, data)) ?? (device.key ? undefined : report.decoded)
    // A radio that decodes for itself may hold the key.
    if (decoded && (device.key || decoded === report.decoded) && hasValues(decoded))
      this.keyProblems.note(device.name, 'fits')
    this.#relay.take({ device: device.name, atMs, heard: { receiver, address, rssi }, decoded })
    if (decoded) this.#presses.hear(device, decoded, { receiver, rssi, atMs })
  }

  /** The paired device that publishes on a topic. */
  onTopic(topic: string): PairedDevice | undefined {
    return this.#paired.onTopic(topic)
  }

  /** Publishes what a device has said when it was asked. */
  tell(name: string, decoded: Decoded): void {
    if (!this.#paired.named(name)) return
    this.#relay.take({ device: name, atMs: this.#ports.clock.monotonicMs(), decoded })
    this.#readings.publish(name, decoded)
  }

  /** The radio that has lately heard the device best. */
  lastHeard(name: string): { receiver: string; address: string } | undefined {
    return this.statuses.vitalsOf(name)?.radio
  }

  /** Where a handset is that hears these beacons, and was at `now`. Throws `PlaceError`. */
  placeAmong(beacons: unknown, now: string | undefined): string | undefined {
    return placeAmongBeacons(beacons, this.#paired, now)
  }

  forgetErased(isErased: (name: string) => boolean): void {
    this.#counters.forgetErased(isErased)
    this.sensors.memory.forgetErased(isErased)
  }

  stop(): void {
    this.#stopped = true
    this.sensors.stop()
    this.#relay.stop()
    this.#presses.stop()
    this.statuses.stop()
    this.receivers.stop()
  }

  #digest(observations: readonly Observation[]): void {
    // The sightings come first, so that a reading has the place that they lead to.
    this.#ports.onObservations(observations)
    for (const observation of observations) {
      const { device: name, atMs, heard, decoded } = observation
      const device = this.#paired.named(name)
      if (!device) continue
      const genuine = decoded && this.#counters.admitsReading(device, decoded) ? decoded : undefined
      this.statuses.hear(observation, genuine?.quantities)
      if (heard) this.#gathering.note(name, heard.receiver, atMs)
      if (!heard || !genuine) continue
      this.#readings.hear(device, genuine, heard.receiver, atMs)
      this.#presses.hearCount(device, genuine, { ...heard, atMs })
    }
  }
}

/** A device that encrypts its values may still send an iBeacon frame, or an empty one, in the clear. */
function hasValues({ profile, quantities }: Decoded): boolean {
  return profile !== 'ibeacon' && Object.keys(quantities).length > 0
}
