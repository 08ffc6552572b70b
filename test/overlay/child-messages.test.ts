import { expect, test } from 'vitest'
import { isDeliverable } from '../../gateway/endpoint/deliverable.ts'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { encodeMessage } from '../../gateway/transport/message-codec.ts'
import { decodeChildMessage } from '../../gateway/transport/shapes/child-messages.ts'

const decode = (message) =>
  decodeChildMessage(message instanceof Uint8Array ? message : encodeMessage(message, 0), 0, isDeliverable)

const entry = { origin: 'van@1', seq: 1, time: 0, enteredMs: 0, topic: 'a', qos: 1, retain: false, publisher: 'p' }
const retained = (changes) => ({ type: 'retained', entries: [{ ...entry, payload: Buffer.of(), ...changes }] })
const want = (filter) => ({ type: 'want', version: 1, add: [{ topic: 'a', ...filter }], remove: [] })
const nested = (depth) => (depth === 0 ? { type: 'literal', value: true } : { type: 'not', operand: nested(depth - 1) })
const subscription = { text: 'a', options: { qos: 1 }, began: {}, tokens: [], spans: [{ begins: {} }] }
const lists = { unsubscribed: [], sources: [], awaited: [], subscriptions: [subscription] }
const copy = { id: 'c', holder: 'van@1', visits: {}, absorbed: {}, acknowledged: {}, qos2Block: 0, ...lists }
const answer = (changes) => ({
  ...{ type: 'copy-answer', from: 'van@1', to: 'hq@1', hops: 0, client: { id: 'c' } },
  copy: { ...copy, expiryMs: Number.POSITIVE_INFINITY, takenMs: 0, leftMs: 1, ...changes },
})

test('every kind of condition and a full envelope are accepted', () => {
  const condition = parseCondition(
    "not a.b is null and (c + 1) * 2 between 1 and 1e3 or $topic like 'x%' or d in (1, 'e', true) or $time > f",
  )
  const extras = { properties: Buffer.of(3, 0, 1, 65), expiresAfterMs: 1000 }
  for (const message of [want({ condition }), retained({ extras, location: { lat: 1, lon: 2 } }), answer({})]) {
    expect(decode(message)).toMatchObject(message)
  }
})

const corrected = (table, byMs) => ({
  ...{ type: 'records', table, entries: [] },
  values: [{ origin: 'van@1', corrections: [{ after: 0, through: 1, byMs }] }],
})

test.each([
  ['an unknown type', { type: 'constructor' }, 'type is unknown'],
  ['what only members say', { type: 'member', channel: 'tracks', body: [] }, 'type is unknown'],
  ['an unknown field', { type: 'synced', hops: 0 }, 'synced is not valid'],
  ['a CBOR tag', Uint8Array.of(0xd8, 28, 0x81, 0xd8, 29, 0), 'not plain CBOR'],
  ['a length that is a lie', Uint8Array.of(0x9a, 255, 255, 255, 255), 'cut short'],
  ['a deep condition', want({ condition: nested(600) }), 'nested more than'],
  ['a large condition', want({ condition: { type: 'literal', value: 'x'.repeat(3e6) } }), 'condition is not valid'],
  ['half a condition', want({ condition: { type: 'not' } }), 'condition.operand'],
  ['half an area', want({ area: { type: 'places' } }), 'area.places'],
  ['an origin of __proto__', retained({ origin: '__proto__' }), 'entries.0.origin'],
  ['a frontier with __proto__', { type: 'begun', id: 1, frontier: JSON.parse('{"__proto__":1}') }, 'frontier'],
  ['an endless frontier', { type: 'begun', id: 1, frontier: { 'van@1': 1 / 0 } }, 'frontier.van@1'],
  ['a wildcard in a topic', retained({ topic: 'a/#' }), 'entries.0.topic'],
  ['a time that is no date', retained({ time: 1e300 }), 'entries.0.time'],
  ['broken properties', retained({ extras: { properties: Buffer.of(3, 9) } }), 'not valid MQTT'],
  ['registry records', { type: 'records', table: 'registry', values: [], entries: [] }, 'records.table'],
  ['a correction as a session', corrected('sessions', 1), 'of another table'],
  ['an endless correction', corrected('clock-corrections', 1 / 0), 'records.values.0'],
  ['a bad subscription', answer({ subscriptions: [{ ...subscription, text: '$where/(/a' }] }), 'subscriptions.0.text'],
  ["another user's session", answer({ user: 'admin' }), 'speaks of another'],
])('%s is refused', (_, message, cause) => {
  expect(() => decode(message)).toThrow(cause)
})
