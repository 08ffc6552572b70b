import { DecodeError } from './reading.ts'

/** The most that extended advertising can carry. */
const MAX_ADVERTISEMENT_BYTES = 1650

const SERVICE_LISTS = [0x02, 0x03]
const NAMES = [0x08, 0x09]
const SERVICE_DATA = 0x16
const MANUFACTURER_DATA = 0xff

const utf8 = new TextDecoder()

export type DataField = ({ manufacturer: number } | { service: number }) & { bytes: Uint8Array }

export interface AdvertisingFields {
  dataFields: DataField[]
  name: string
  /** The 16-bit UUIDs that the device lists. */
  services: number[]
  /** Set when a last field that carries no data, such as the name, is cut short. What came before it is sound. */
  flaw?: DecodeError
}

/** Picks the name, the services, and the manufacturer and service data out of an advertising payload. */
export function splitAdvertisement(data: Uint8Array): AdvertisingFields {
  if (data.length > MAX_ADVERTISEMENT_BYTES) {
    throw new DecodeError(`an advertisement has at most ${MAX_ADVERTISEMENT_BYTES} bytes, not ${data.length}`)
  }
  const fields: AdvertisingFields = { dataFields: [], name: '', services: [] }
  let at = 0
  while (at < data.length) {
    // Padding has length zero. Step over it: a scan response may have been appended after it.
    const length = data[at] ?? 0
    const field = data.subarray(at + 1, at + 1 + length)
    const [type = 0, idLow, idHigh] = field
    const carriesData = type === SERVICE_DATA || type === MANUFACTURER_DATA
    if (field.length < length) {
      const flaw = new DecodeError(
        `the advertisement is cut short: the field at byte ${at} declares ${length} bytes and has ${field.length}`,
      )
      if (carriesData) throw flaw
      return { ...fields, flaw }
    }
    if (carriesData && idLow !== undefined && idHigh !== undefined) {
      const id = idLow | (idHigh << 8)
      const bytes = field.subarray(3)
      fields.dataFields.push(type === SERVICE_DATA ? { service: id, bytes } : { manufacturer: id, bytes })
    } else if (NAMES.includes(type)) {
      fields.name = utf8.decode(field.subarray(1)).replace(/\0+$/, '')
    } else if (SERVICE_LISTS.includes(type)) {
      for (let low = 1; low + 1 < length; low += 2)
        fields.services.push((field[low] ?? 0) | ((field[low + 1] ?? 0) << 8))
    }
    at += 1 + length
  }
  return fields
}
