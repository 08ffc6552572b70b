import fc from 'fast-check'
import { entryOf } from '../../gateway/log/entry.ts'

const awkward = ['\0', '\ud800', '\udc00', '\ufffd', '\ufeff', '\u2028', '\n', '/', "'", '%', '1', 'a', 'é', '🚪']
const pieces = fc.array(fc.constantFrom(...awkward), { maxLength: 3 }).map((some) => some.join(''))

/** Many of these differ only past a NUL, or in a lone surrogate. */
export const text = fc.oneof(
  { weight: 8, arbitrary: pieces },
  { weight: 2, arbitrary: fc.string({ unit: 'binary' }) },
  { weight: 2, arbitrary: fc.constantFrom('__proto__', '__proto_', 'constructor', 'toJSON', '1.0', '01') },
  // Past the lengths at which CBOR's encoder, a page and a 16-bit length change their ways.
  {
    weight: 1,
    arbitrary: fc.tuple(fc.constantFrom(70, 1100, 70_000), pieces).map(([length, end]) => 'k'.repeat(length) + end),
  },
)

const bytes = fc.uint8Array({ maxLength: 20 })
// As in JSON, zero has no sign.
const number = fc.oneof(fc.maxSafeInteger(), fc.integer(), fc.double()).map((value) => value + 0)

export const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, number, bytes, fc.constantFrom(null, true, false)),
    fc.array(tie('member'), { maxLength: 3 }),
    fc.array(fc.tuple(text, tie('member')), { maxLength: 3 }).map(Object.fromEntries),
    fc.array(fc.tuple(text, tie('member')), { maxLength: 2 }).map((entries) => new Map(entries)),
    fc.array(text, { maxLength: 2 }).map((members) => new Set(members)),
  ),
  member: fc.option(tie('value'), { nil: undefined }),
}))

export const record = fc.record({ kind: fc.oneof(fc.constantFrom('a', 'a/'), text), key: text, value })

/** What MQTT allows: UTF-8 of up to 65,535 bytes. */
const mqttText = fc.oneof(
  { weight: 20, arbitrary: fc.string({ unit: 'binary' }) },
  { weight: 1, arbitrary: fc.constantFrom('€'.repeat(21_845), '\ufeffa') },
)

const draft = fc.record({
  topic: mqttText,
  publisher: mqttText,
  payload: fc.oneof(
    bytes,
    bytes,
    bytes,
    fc.constantFrom(900, 20_000).map((length) => new Uint8Array(length).fill(7)),
  ),
  qos: fc.constantFrom(0, 1, 2),
  retain: fc.boolean(),
  location: fc.option(fc.record({ place: fc.string({ unit: 'binary' }), x: number }), { nil: undefined }),
  extras: fc.option(fc.record({ properties: bytes, expiresAfterMs: number }), { nil: undefined }),
})

export function entry(origin, seq) {
  return fc.tuple(draft, origin, seq, number, number).map((parts) => entryOf(...parts))
}

/** For comparing: a Buffer is as good as a Uint8Array, and the order of keys and their being an object's own count. */
export function outline(value) {
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString('hex') }
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(outline)
  if (value instanceof Map) return { map: outline([...value]) }
  if (value instanceof Set) return { set: outline([...value]) }
  return { object: outline(Object.entries(value)) }
}
