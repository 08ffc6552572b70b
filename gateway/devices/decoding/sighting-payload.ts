import { normaliseAddress } from '../../../device-profiles/address.ts'

const MAX_PAYLOAD_BYTES = 8192
/** The most that an extended advertisement holds. */
const MAX_DATA_BYTES = 1650
const MIN_RSSI = -127
const MAX_RSSI = 20

export interface HeardAdvertisement {
  address: string
  /** dBm. */
  rssi: number
  data?: Uint8Array | undefined
}

const utf8 = new TextDecoder()

/** Controllers report 127 when they could not measure. */
export function isMeasured(rssi: number): boolean {
  return rssi >= MIN_RSSI && rssi <= MAX_RSSI
}

/** Reads what a remote radio published. A problem never quotes the payload, which may describe a passer-by. */
export function parseSighting(payload: Uint8Array): HeardAdvertisement | { problem: string } {
  if (payload.length > MAX_PAYLOAD_BYTES) return { problem: `a sighting may have at most ${MAX_PAYLOAD_BYTES} bytes` }
  let fields: Record<string, unknown>
  try {
    fields = Object(JSON.parse(utf8.decode(payload)))
  } catch {
    return { problem: 'a sighting must be JSON: {"address", "rssi", "data"?}' }
  }
  const { rssi, data } = fields
  const address = typeof fields.address === 'string' ? normaliseAddress(fields.address) : undefined
  if (address === undefined) return { problem: '"address" must be a Bluetooth address: six bytes in hex' }
  if (typeof rssi !== 'number' || !(isMeasured(rssi) || rssi === 127)) {
    return { problem: `"rssi" must be a number from ${MIN_RSSI} to ${MAX_RSSI} dBm` }
  }
  if (data === undefined || data === null) return { address, rssi }
  if (typeof data !== 'string' || data.length > 2 * MAX_DATA_BYTES || !/^([0-9a-f]{2})*$/i.test(data)) {
    return { problem: `"data" must be the advertising payload in hex, at most ${MAX_DATA_BYTES} bytes` }
  }
  return { address, rssi, data: Buffer.from(data, 'hex') }
}
