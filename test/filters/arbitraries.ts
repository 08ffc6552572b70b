import fc from 'fast-check'
import { exampleMessage } from './example-message.ts'

// Small vocabularies, so that filters and messages often meet, also exactly at a bound.
const long = 'x'.repeat(100)
const value = fc.oneof(
  fc.constantFrom(-1, 0, 1, 1 + Number.EPSILON, 2),
  fc.constantFrom('', 'a', 'ab', 'b', '\uffff', `${long}a`, `${long}b`, true, false, null),
)
const literal = value.map((chosen) => (typeof chosen === 'string' ? `'${chosen}'` : String(chosen)))
const name = fc.constantFrom('a', 'a', 'a', 'b', 'b', 'c.d', 'value', '$topic', '$place', '(a + 1)')
const operator = fc.constantFrom('=', '!=', '<', '<=', '>', '>=')
const phrase = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '))
export const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      phrase(name, operator, fc.oneof(literal, literal, name)),
      phrase(literal, operator, name),
      phrase(name, 'between', literal, 'and', literal),
      phrase(name, 'in (', fc.array(literal, { minLength: 1, maxLength: 12 }), ')'),
      phrase(name, 'like', fc.constantFrom("'a%'", "'a_'", "'%b'", "'ab'", `'${long}a%'`, "'!a%' escape '!'")),
      phrase(name, 'is null'),
      fc.constantFrom('a', 'b'),
    ),
    phrase('(', tie('condition'), fc.constantFrom('and', 'or'), tie('condition'), ')'),
    phrase('not', tie('condition')),
  ),
}))

export const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 })
const place = fc.constantFrom('h', 'h.g', 'h.g.a', 'h.g.ab', 'h.g-x', 'h.f.a', `${long}.a`, `${long}.b`)
const coordinates = { lat: fc.constantFrom(0, 0.001, 90), lon: fc.constantFrom(0, 0.001, 179.9995, -180) }
export const area = fc.oneof(
  fc.constant({ type: 'nowhere' }),
  fc.record({ type: fc.constant('places'), places: fc.array(place, { minLength: 1, maxLength: 3 }) }),
  fc.record({ type: fc.constant('circle'), ...coordinates, radiusM: fc.constantFrom(0, 100, 112, 2e7) }),
)
const topicOf = (...levels) =>
  fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 3 }).map((chosen) => chosen.join('/') || '/')
export const topicFilter = fc
  .tuple(topicOf('a', 'b', '', '$s', '+', '+'), fc.constantFrom('', '/#'))
  .map((two) => two.join(''))
export const local = fc.constantFrom(undefined, true)
export const message = fc
  .tuple(
    fc.oneof(value, ...Array(4).fill(fc.record({ a: optional(value), b: value, c: fc.record({ d: value }) }))),
    fc.record({
      topic: topicOf('a', 'b', '', '$s'),
      extras: fc.constantFrom(undefined, { volatile: true }, { relayed: { origin: 'hall@far', seq: 1 } }),
      location: optional(fc.record({ place: optional(place), ...coordinates, accuracy: fc.constantFrom(0, 20) })),
    }),
  )
  .map(([payload, envelope]) => exampleMessage(payload, envelope))
