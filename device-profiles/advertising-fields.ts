import type { FrameSource } from './ble-profile.ts'
import { DecodeError } from './reading.ts'

/** The most that extended advertising can carry. */
export const MAX_ADVERTISEMENT_BYTES = 1650

const SERVICE_DATA = 0x16
const MANUFACTURER_DATA = 0xff

export type DataField = FrameSource & { bytes: Uint8Array }

export interface AdvertisingFields {
  dataFields: DataField[]
  /** Set when a last field that carries no data, such as the name, is cut short. What came before it is sound. */
  flaw?: DecodeError
}

/** Picks the manufacturer and service data out of an advertising payload. */
export function splitAdvertisement(data: Uint8Array): AdvertisingFields {
  if (data.length > MAX_ADVERTISEMENT_BYTES) {
    throw new DecodeError(`an advertisement has at most ${MAX_ADVERTISEMENT_BYTES} bytes, not ${data.length}`)
  }
  const dataFields: DataField[] = []
  let at = 0
  while (at < data.length) {
    // Padding has length zero. Step over it: a scan response may have been appended after it.
    const length = data[at] ?? 0
    const field = data.subarray(at + 1, at + 1 + length)
    const [type, idLow, idHigh] = field
    const carriesData = type === SERVICE_DATA || type === MANUFACTURER_DATA
    if (field.length < length) {
      const flaw = new DecodeError(
        `the advertisement is cut short: the field at byte ${at} declares ${length} bytes and has ${field.length}`,
      )
      if (carriesData) throw flaw
      return { dataFields, flaw }
    }
    if (carriesData && idLow !== undefined && idHigh !== undefined) {
      const id = idLow | (idHigh << 8)
      const bytes = field.subarray(3)
      dataFields.push(type === SERVICE_DATA ? { service: id, bytes } : { manufacturer: id, bytes })
    }
    at += 1 + length
  }
  return { dataFields }
}
