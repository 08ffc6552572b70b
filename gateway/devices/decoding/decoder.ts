import { decodeAdvertisement } from '../../../device-profiles/ble.ts'
import { decodeSensorMessage, MAX_SENSOR_MESSAGE_BYTES } from '../../../device-profiles/mqtt.ts'
import { type Decoded, DecodeError } from '../../../device-profiles/reading.ts'
import type { RadioProfile, RadioReport } from '../../../device-profiles/remote-radios.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import { PlaceError } from '../../places/place-error.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { PairedDevice } from '../paired-devices.ts'
import { type SiteProfiles, siteProfiles } from './site-profiles.ts'

const utf8 = new TextDecoder()

/** Reads what devices send with the site's profiles. What cannot be read gives a warning, and nothing else. */
export class Decoder {
  readonly #warnings: ThrottledWarnings
  #profiles: SiteProfiles
  /** Most advertisements are the same as the one before. */
  #latest = new WeakMap<PairedDevice, { data: Buffer; decoded: Decoded | undefined }>()

  constructor(registry: Registry, warnings: ThrottledWarnings) {
    this.#warnings = warnings
    this.#profiles = siteProfiles(registry.all('profiles'))
    registry.onChange(({ kind }) => {
      if (kind === 'profiles') this.#profiles = siteProfiles(registry.all('profiles'))
      this.#latest = new WeakMap()
    })
  }

  advertisement(device: PairedDevice, address: string, data: Uint8Array): Decoded | undefined {
    const latest = this.#latest.get(device)
    if (latest?.data.equals(data)) return latest.decoded
    const decoded = this.attempt(device.name, () =>
      decodeAdvertisement({ address, data, key: device.key }, this.#profiles.ble),
    )
    if (decoded) this.#latest.set(device, { data: Buffer.from(data), decoded })
    return decoded
  }

  sensorMessage({ name, definition }: PairedDevice, topic: string, payload: Uint8Array): Decoded | undefined {
    const { profile = '', quantity } = definition
    return this.attempt(name, () => decodeSensorMessage(profile, payload, { topic, quantity }, this.#profiles.mqtt))
  }

  radioMessage(receiver: string, profile: RadioProfile, topic: string, payload: Uint8Array): RadioReport | undefined {
    if (payload.length === 0 || payload.length > MAX_SENSOR_MESSAGE_BYTES) return undefined
    try {
      return profile.read(utf8.decode(payload), topic)
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error
      // The cause would quote the message, which may be about a passer-by.
      this.#warnings.warn(`radio ${receiver}`, `receiver "${receiver}" sent something that is not a JSON object`)
      return undefined
    }
  }

  attempt<Result>(device: string, read: () => Result): Result | undefined {
    try {
      return read()
    } catch (error) {
      if (!(error instanceof DecodeError || error instanceof PlaceError)) throw error
      this.#warnings.warn(device, `device "${device}" sent something unreadable: ${error.message}`)
      return undefined
    }
  }
}
