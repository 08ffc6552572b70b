import { normaliseAddress } from './address.ts'
import { JsonFields } from './json-fields.ts'
import { type Decoded, toQuantities } from './reading.ts'

/** What another product's node says of one device that it has heard. */
export interface RadioReport {
  address: string
  rssi: number
  /** The advertisement, as far as it can be rebuilt. */
  data?: Uint8Array | undefined
  /** `uuid/major/minor`, where the node gives that and not the advertisement. */
  ibeacon?: string | undefined
  /** The node's own reading, where it gives no advertisement. */
  decoded?: Decoded | undefined
}

export interface RadioProfile {
  names: readonly string[]
  /** Where the node of that name usually reports. */
  topicOf(node: string): string
  anyNode: string
  /** Gives `undefined` for a message that is no sighting. Throws `DecodeError`. */
  read(payload: string, topic: string): RadioReport | undefined
}

/** For a device that a node knows only by its beacon identity. */
const NO_ADDRESS = '00:00:00:00:00:00'
const FIELD_TYPES = { name: 0x09, serviceData16: 0x16, manufacturerData: 0xff }

const espresense: RadioProfile = {
  names: ['espresense'],
  topicOf: (node) => `espresense/devices/+/${node.toLowerCase().replaceAll(' ', '_')}`,
  anyNode: 'espresense/devices/#',
  read(payload, topic) {
    const fields = new JsonFields(payload)
    const id = fields.string('id') ?? topic.split('/').at(-2) ?? ''
    const [, uuid, major, minor] = /^ibeacon:([0-9a-f-]{36})-(\d+)-(\d+)$/i.exec(id) ?? []
    const ibeacon = uuid && `${uuid.toLowerCase()}/${Number(major)}/${Number(minor)}`
    const address = normaliseAddress(fields.string('mac') ?? id.replace(/^known:/, '')) ?? (ibeacon && NO_ADDRESS)
    const rssi = fields.number('rssi')
    if (!address || rssi === undefined) return undefined
    const quantities = {
      temperature: fields.number('temp'),
      humidity: fields.number('rh'),
      battery: fields.number('batt'),
    }
    return { address, rssi, ibeacon, decoded: decodedAs('espresense', quantities) }
  },
}

const theengs: RadioProfile = {
  names: ['theengs', 'openmqttgateway'],
  topicOf: (node) => `+/${node}/BTtoMQTT/#`,
  anyNode: '+/+/BTtoMQTT/#',
  read(payload) {
    const fields = new JsonFields(payload)
    const address = normaliseAddress(fields.string('id') ?? '')
    const rssi = fields.number('rssi')
    if (!address || rssi === undefined) return undefined
    const uuid = /^(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})$/
      .exec(fields.string('uuid') ?? '')
      ?.slice(1)
      .join('-')
    const quantities = {
      temperature: fields.number('tempc'),
      humidity: fields.number('hum'),
      pressure: fields.number('pres'),
      battery: fields.number('batt'),
      voltage: fields.number('volt'),
      illuminance: fields.number('lux'),
      moisture: fields.number('moi'),
      co2: fields.number('co2'),
      pm25: fields.number('pm25'),
      pm10: fields.number('pm10'),
      open: fields.boolean('open'),
      motion: fields.boolean('motion'),
      leak: fields.boolean('leak'),
    }
    return {
      address,
      rssi,
      data: rebuiltAdvertisement(fields),
      ibeacon: uuid && `${uuid.toLowerCase()}/${fields.number('major')}/${fields.number('minor')}`,
      decoded: decodedAs('theengs', quantities),
    }
  },
}

export const radioProfiles: readonly RadioProfile[] = [espresense, theengs]
export const radioProfileNames: readonly string[] = radioProfiles.flatMap(({ names }) => names)

function decodedAs(profile: string, raw: Parameters<typeof toQuantities>[0]): Decoded | undefined {
  const quantities = toQuantities(raw)
  return Object.keys(quantities).length > 0 ? { profile, quantities } : undefined
}

function rebuiltAdvertisement(fields: JsonFields): Uint8Array | undefined {
  const hex = (text = ''): Buffer => Buffer.from(/^([0-9a-f]{2})+$/i.test(text) ? text : '', 'hex')
  const field = (type: number, bytes: Buffer): Buffer[] =>
    bytes.length > 0 && bytes.length < 255 ? [Buffer.from([bytes.length + 1, type]), bytes] : []
  const service = hex(
    /^(?:0x|0000)?([0-9a-f]{4})(?:-0000-1000-|$)/i.exec(fields.string('servicedatauuid') ?? '')?.[1],
  ).reverse()
  const serviceData = hex(fields.string('servicedata'))
  const parts = [
    ...field(FIELD_TYPES.manufacturerData, hex(fields.string('manufacturerdata'))),
    ...(service.length > 0 && serviceData.length > 0
      ? field(FIELD_TYPES.serviceData16, Buffer.concat([service, serviceData]))
      : []),
  ]
  if (parts.length === 0) return undefined
  return Buffer.concat([...parts, ...field(FIELD_TYPES.name, Buffer.from(fields.string('name') ?? ''))])
}
