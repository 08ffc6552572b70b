import type { Properties } from './system-bus.ts'

const SERVICE_UUIDS_16 = 0x03
const COMPLETE_NAME = 0x09
const MANUFACTURER_DATA = 0xff
/** By the bytes in the UUID. */
const SERVICE_DATA: Record<number, number> = { 2: 0x16, 4: 0x20, 16: 0x21 }
const MAX_FIELD_BYTES = 254
const BASE_UUID = /^(?:0000)?(.{4}|.{8})-0000-1000-8000-00805f9b34fb$/

export function fullUuid(short: number): string {
  return `${short.toString(16).padStart(8, '0')}-0000-1000-8000-00805f9b34fb`
}

/** The manufacturer or service data of a device as advertising fields again, in hex. */
export function dataFields(property: 'ManufacturerData' | 'ServiceData', entries: unknown): string[] {
  return Object.entries(entries as Properties).map(([key, entry]) => {
    const data = Buffer.from(entry?.value as Uint8Array)
    if (property === 'ManufacturerData') return field(MANUFACTURER_DATA, Buffer.of(+key & 0xff, +key >> 8), data)
    const uuid = uuidBytes(key)
    return field(SERVICE_DATA[uuid.length] as number, uuid, data)
  })
}

export function nameField(name: string): string {
  return field(COMPLETE_NAME, Buffer.from(name))
}

export function servicesField(uuids: string[]): string {
  const short = uuids.map(uuidBytes).filter(({ length }) => length === 2)
  return short.length > 0 ? field(SERVICE_UUIDS_16, ...short) : ''
}

function uuidBytes(uuid: string): Buffer {
  return Buffer.from(BASE_UUID.exec(uuid)?.[1] ?? uuid.replaceAll('-', ''), 'hex').reverse()
}

function field(type: number, ...parts: Buffer[]): string {
  const content = Buffer.concat(parts)
  return content.length > MAX_FIELD_BYTES ? '' : Buffer.of(content.length + 1, type, ...content).toString('hex')
}
