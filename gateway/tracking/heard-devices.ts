import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { isMeasured } from '../devices/decoding/sighting-payload.ts'
import type { PressSighting, Sighting } from '../devices/observation.ts'
import type { Location } from '../places/location.ts'
import type { Registry } from '../site/registry/registry.ts'
import { Calibrator } from './calibration/calibrator.ts'
import { SILENCE_DBM } from './locator/radio-map.ts'
import { siteModelOf } from './locator/site-model.ts'
import { TrackedDevice } from './tracked-device.ts'

const MAX_UNLISTED_RECEIVERS = 100

interface HeardDevicesOptions {
  registry: Registry
  clock: Clock
  logger: Logger
  /** The device's location has changed between sightings: it is lost, for one. */
  onChange(device: string): void
}

/** Where radios put the devices that this gateway tracks. The only caller of the locator; the registry bounds it. */
export class HeardDevices {
  readonly calibrator: Calibrator
  readonly #ports: HeardDevicesOptions
  readonly #warnings: ThrottledWarnings
  readonly #devices = new Map<string, TrackedDevice>()
  /** Receivers that have been warned of. */
  readonly #unlisted = new Set<string>()

  constructor(options: HeardDevicesOptions) {
    this.#ports = options
    this.calibrator = new Calibrator(options.registry, options.clock)
    this.#warnings = new ThrottledWarnings(options.logger, options.clock)
  }

  /** `undefined` once it is lost. */
  locationOf(device: string): Location | undefined {
    return this.#devices.get(device)?.location
  }

  awaitsCoordinates(device: string): boolean {
    return this.#devices.get(device)?.awaitsCoordinates === true
  }

  /** The place of a press, unless no radio that locates has heard it. If it `mayMove` the device, that is there now. */
  press(device: string, copies: readonly PressSighting[], mayMove: boolean): string | undefined {
    const site = siteModelOf(this.#ports.registry)
    const heard = copies.flatMap(({ receiver, rssi, atMs }) => {
      const { place, offset = 0 } = site.receiver(receiver) ?? {}
      if (place === undefined) return []
      // Marked as a press's, since a copy stands in for a sighting that is late or lost.
      const dbm = isMeasured(rssi) ? rssi + offset - this.calibrator.correctionDb(receiver) : SILENCE_DBM
      return { receiver, dbm, atMs, press: '' }
    })
    return heard.length === 0 ? undefined : this.#track(device).press(heard, mayMove)
  }

  /** `atMs` is when it was heard, on this gateway's monotonic clock. Returns whether the sighting counted. */
  sight({ device, receiver, rssi, press }: Sighting, atMs: number): boolean {
    const { place, offset = 0, ignore } = this.#ports.registry.get('receivers', receiver) ?? {}
    if (place === undefined && !ignore) this.#warnOfUnplaced(receiver)
    if (place === undefined || ignore) return false
    this.calibrator.hear(device, receiver, rssi + offset, atMs)
    this.#track(device).sight(receiver, place, rssi + offset - this.calibrator.correctionDb(receiver), atMs, press)
    return true
  }

  /** Starts from where the device was before a restart or a takeover. */
  assume(device: string, location: Location): void {
    if (location.place !== undefined) this.#track(device).assume(location)
  }

  drop(device: string): void {
    this.#devices.get(device)?.stop()
    this.#devices.delete(device)
    this.calibrator.drop(device)
  }

  receiverChanged(receiver: string): void {
    for (const device of this.#devices.values()) device.forgetReceiver(receiver)
  }

  stop(): void {
    for (const device of this.#devices.values()) device.stop()
    this.calibrator.calibrations.writeAll()
  }

  #track(name: string): TrackedDevice {
    const { registry, clock, onChange } = this.#ports
    const device =
      this.#devices.get(name) ??
      new TrackedDevice({
        clock,
        site: () => siteModelOf(registry),
        silentAfterMs: () => registry.get('devices', name)?.silentAfterMs,
        onChange: () => onChange(name),
      })
    this.#devices.set(name, device)
    return device
  }

  /** A misspelt receiver would otherwise locate nothing, silently. One that is listed without a place is meant so. */
  #warnOfUnplaced(receiver: string): void {
    const known = this.#unlisted.has(receiver) || this.#ports.registry.get('receivers', receiver) !== undefined
    if (known || this.#unlisted.size >= MAX_UNLISTED_RECEIVERS) return
    this.#unlisted.add(receiver)
    const name = JSON.stringify(receiver)
    this.#warnings.warn(
      `receiver ${name}`,
      `receiver ${name} is not under "receivers" in the site, so it locates nothing`,
    )
  }
}
