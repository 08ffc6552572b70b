import { z } from 'zod'
import { decimal, list, named, oneOf, scalar, section, text } from './setting-schemas.ts'

/** A length byte also counts the field's type. */
const MAX_FRAME_BYTES = 254
const INTEGER = /^[+-]?(0x[0-9a-f]{1,8}|0b[01]{1,32})$/i

export const FIELD_TYPES = [
  'uint8',
  'int8',
  'uint16le',
  'uint16be',
  'int16le',
  'int16be',
  'uint24le',
  'uint24be',
  'int24le',
  'int24be',
  'uint32le',
  'uint32be',
  'int32le',
  'int32be',
  'float32le',
  'float32be',
] as const

export type Literal = number | boolean | string

export interface FieldDefinition {
  offset?: number
  type?: (typeof FIELD_TYPES)[number]
  /** `low-high`, where 0 is the least significant. */
  bits?: string
  path?: string
  value?: Literal
  scale?: number
  add?: number
  unavailable?: Literal[]
  /** By `lookupKey`. */
  map?: Record<string, Literal>
}

export interface ProfileMatch {
  /** `0x` and four hex digits, like `service`. */
  manufacturer?: string
  service?: string
  length?: number
  /** Lower-case hex. */
  prefix?: string
  name?: string
}

export interface ProfileExample {
  data?: string
  payload?: string
  reading: Record<string, Literal>
}

/** A sensor format that the site describes itself: BLE if it has `match`, otherwise JSON on MQTT. */
export interface ProfileDefinition {
  match?: ProfileMatch
  fields: Record<string, FieldDefinition>
  examples?: ProfileExample[]
}

function parseLiteral(written: string): Literal {
  if (/^(true|false)$/i.test(written)) return written.toLowerCase() === 'true'
  if (INTEGER.test(written)) return Number(written.replace(/^[+-]/, '')) * (written.startsWith('-') ? -1 : 1)
  return /^[+-]?\d{1,15}(\.\d+)?$/.test(written) ? Number(written) : written
}

/** One spelling for `0x01`, `1` and `"1"`, and for `ON` and `on`. */
export function lookupKey(value: Literal): string {
  return String(parseLiteral(String(value))).toLowerCase()
}

const literal = scalar('a number, a word, true or false', parseLiteral)

function byteCount(least: number): z.ZodType<number> {
  return scalar(`a whole number from ${least} to ${MAX_FRAME_BYTES}`, (written) => {
    const value = parseLiteral(written)
    return typeof value === 'number' && Number.isInteger(value) && value >= least && value <= MAX_FRAME_BYTES
      ? value
      : undefined
  })
}

function hexId(id: number): string | undefined {
  return id <= 0xffff ? `0x${id.toString(16).padStart(4, '0')}` : undefined
}

// 0499 could be either hex or decimal.
const companyId = scalar('a company id such as 0x0499 (hex needs its 0x)', (written) =>
  /^(0x[0-9a-f]{1,4}|0|[1-9]\d{0,4})$/i.test(written) ? hexId(Number(written)) : undefined,
)

const serviceId = scalar('a 16-bit UUID in hex, such as 0x181a', (written) => {
  const [, short, long] =
    /^(?:(?:0x)?([0-9a-f]{4})|0000([0-9a-f]{4})-0000-1000-8000-00805f9b34fb)$/i.exec(written) ?? []
  const digits = short ?? long
  return digits && hexId(Number.parseInt(digits, 16))
})

const hexBytes = scalar('bytes in hex, two digits each', (written) => {
  const digits = written.replace(/\b0x|[\s:-]/gi, '').toLowerCase()
  return /^([0-9a-f]{2})+$/.test(digits) ? digits : undefined
})

const bitRange = scalar('a bit from 0 to 31, or a range such as 4-7', (written) => {
  if (!/^\d+( *[-–] *\d+)?$/.test(written)) return undefined
  const ends = written.split(/[-–]/).map(Number)
  return Math.max(...ends) < 32 ? `${Math.min(...ends)}-${Math.max(...ends)}` : undefined
})

const jsonPath = scalar('a path such as sensors.0.temp', (written) => {
  const path = written.replace(/\[(\d+)\]/g, '.$1').replace(/^\$?\./, '')
  return path.split('.').includes('') ? undefined : path
})

const quantityName = scalar('a name of letters and digits, such as temperature or pm25', (written) =>
  /^[a-z]\w{0,63}$/i.test(written) ? written : undefined,
)

const field = section({
  offset: byteCount(0).optional().describe('BLE: where the value starts in the frame, from 0.'),
  type: oneOf(FIELD_TYPES)
    .optional()
    .describe('BLE: how it is stored. Default `uint8`.')
    .meta({ title: 'a type such as int16le' }),
  bits: bitRange.optional().describe('BLE: only these bits of it; 0 is the least significant.'),
  path: jsonPath.optional().describe('MQTT: where the value is in the JSON.'),
  value: literal.optional().describe('A constant, for a frame that means something by being sent.'),
  scale: decimal('a number').optional().describe('Multiplies the value.'),
  add: decimal('a number').optional().describe('Added after scaling.'),
  unavailable: list(literal).optional().describe('Raw values that mean "no reading".'),
  map: named(
    literal.describe('What this raw value means. Values that are not listed are left out.'),
    scalar('a value', lookupKey),
  ).optional(),
})

const match = section({
  manufacturer: companyId.optional().describe('The frame follows this id in the manufacturer data.'),
  service: serviceId.optional().describe('The frame follows this UUID in the service data.'),
  length: byteCount(1).optional().describe('The bytes in the frame.'),
  prefix: hexBytes.optional().describe('What the frame begins with.'),
  name: text.optional().describe('The advertised name, or its start and then `*`.'),
})

const example = section({
  data: hexBytes.optional().describe('BLE: a whole advertising payload.'),
  // JSON that is pasted in without quotes is also YAML.
  payload: z
    .preprocess((input) => (typeof input === 'object' && input !== null ? JSON.stringify(input) : input), text)
    .optional()
    .describe('MQTT: a message.'),
  reading: named(literal.describe('What it must decode to, checked when the file is read.')),
})

export const profileSchema: z.ZodType<ProfileDefinition> = section({
  match: match.optional(),
  fields: named(field, quantityName),
  examples: list(example).optional(),
})
