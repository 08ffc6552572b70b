import { readBareValue, STATES } from '../../../device-profiles/bare-value.ts'
import type { Frame, IntegerLayout } from '../../../device-profiles/frame.ts'
import type { RawQuantities } from '../../../device-profiles/reading.ts'
import { type FieldDefinition, type Literal, lookupKey } from '../../site/profile-definition.ts'

export function layoutOf({ type = 'uint8' }: FieldDefinition): IntegerLayout {
  return {
    sizeBytes: Number(/\d+/.exec(type)) / 8,
    signed: type.startsWith('int'),
    order: type.endsWith('le') ? 'le' : 'be',
  }
}

export function bitsOf({ bits }: FieldDefinition): { low: number; count: number } | undefined {
  if (bits === undefined) return undefined
  const [low = 0, high = low] = bits.split('-').map(Number)
  return { low, count: high - low + 1 }
}

export function readFrameField(name: string, field: FieldDefinition, frame: Frame): RawQuantities[string] {
  if (field.offset === undefined) return field.value
  const layout = layoutOf(field)
  if (field.type?.startsWith('float')) return convert(name, field, frame.float32(field.offset, layout.order))
  const { low, count } = bitsOf(field) ?? { low: 0, count: layout.sizeBytes * 8 }
  const unsigned = Math.floor(frame.integer(field.offset, { ...layout, signed: false }) / 2 ** low) % 2 ** count
  // Data sheets give the mark of a signed field as 0x8000 as often as -32768.
  if (field.unavailable?.includes(unsigned)) return undefined
  return convert(name, field, layout.signed && unsigned >= 2 ** (count - 1) ? unsigned - 2 ** count : unsigned)
}

export function readJsonField(name: string, field: FieldDefinition, json: unknown): RawQuantities[string] {
  if (field.path === undefined) return field.value
  let value = json
  for (const step of field.path.split('.')) {
    value =
      typeof value === 'object' && value !== null && Object.hasOwn(value, step) ? Reflect.get(value, step) : undefined
  }
  const isLiteral = typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)
  return isLiteral ? convert(name, field, value as Literal) : undefined
}

function convert(name: string, field: FieldDefinition, raw: Literal | undefined): RawQuantities[string] {
  if (raw === undefined) return undefined
  const { unavailable, map, scale = 1, add = 0 } = field
  const key = lookupKey(raw)
  if (unavailable?.some((mark) => lookupKey(mark) === key)) return undefined
  if (map) return Object.hasOwn(map, key) ? map[key] : undefined
  if (STATES.includes(name)) return typeof raw === 'number' ? raw !== 0 : readBareValue(name, String(raw))[name]
  const value = typeof raw === 'string' ? readBareValue(name, raw)[name] : raw
  if (typeof value !== 'number') return value
  return Number.isFinite(value * scale + add) ? value * scale + add : undefined
}
