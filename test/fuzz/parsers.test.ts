import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { NmeaDecoder } from '../../adapters/gps/nmea-decoder.ts'
import { bleProfiles, decodeAdvertisement } from '../../device-profiles/ble.ts'
import { DecodeError } from '../../device-profiles/reading.ts'
import { holds } from '../../gateway/filters/conditions/condition-evaluator.ts'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { FilterError, parseSubscriptionFilter } from '../../gateway/filters/subscription-filter.ts'
import { overlaps } from '../../gateway/places/area.ts'
import { parseArea } from '../../gateway/places/area-spec.ts'
import { checkArea } from '../../gateway/places/check-area.ts'
import { PlaceError } from '../../gateway/places/place-error.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { resolveArea } from '../../gateway/places/resolve-area.ts'
import { exampleMessage } from '../filters/example-message.ts'
import { gga, nmea, rmc } from '../support/nmea.ts'
import { mutated, rounds, timeoutMs } from './rounds.ts'

vi.setConfig({ testTimeout: timeoutMs })

/** Every input is either used or refused with the parser's own error, and some are of each kind. */
function fuzz(inputs, refusals, use) {
  const outcomes = new Set()
  const property = fc.property(inputs, (input) => {
    try {
      use(input)
      outcomes.add('used')
    } catch (error) {
      if (!refusals.some((refusal) => error instanceof refusal)) throw error
      outcomes.add('refused')
    }
  })
  fc.assert(property, rounds(3000))
  expect(outcomes.size).toBe(2)
}

function texts(examples, words, separator) {
  const word = fc.constantFrom(...words.split(' '), '__proto__', 'constructor', '1e999', '😀')
  return fc.oneof(
    mutated(examples).map(String),
    fc.array(word).map((list) => list.join(separator)),
    fc.tuple(word, word, fc.nat(2000)).map(([a, b, times]) => `${a}${separator}${b}${separator}`.repeat(times)),
    fc.string({ unit: 'binary' }),
  )
}

const conditions = [
  "not (a.b > -1.5e3 or `c d` in ('x', 2)) and $place like 'h_!%%' escape '!'",
  "a * 2 % 3 not between 1 and 9 or b is not null or $time < '2030-01-31T08:00:00Z'",
  'a = 1',
]
const areas = ['home.*.hall', 'floor@home.ground.hall', 'room@myLoc(badge-7)', '500m@51.5,-0.12', '2km@myLoc']

test('conditions', () => {
  const words =
    "a a.b value $time $topic ( ) , ' ` 'x%' 1 - + * / % = < >= and or not in between like escape is null true"
  const messages = [{ a: 1, b: 'x' }, { a: { b: [] } }, '7', Buffer.of(255)].map((payload) => exampleMessage(payload))
  fuzz(texts(conditions, words, ' '), [FilterError], (text) => {
    const condition = parseCondition(text)
    for (const message of messages) expect(holds(condition, message)).toBeTypeOf('boolean')
  })
})

test('areas', () => {
  const places = new PlaceTree({ 'home.ground': { kind: 'floor' }, 'home.ground.hall': {} })
  const here = { place: 'home.ground.hall', lat: 51.5, lon: -0.12 }
  fuzz(texts(areas, 'home ground . * @ , ( ) myLoc room floor m km 5 - 91 0', ''), [PlaceError], (text) => {
    const spec = parseArea(text)
    checkArea(spec, places)
    expect(overlaps(resolveArea(spec, places, here), here)).toBeTypeOf('boolean')
  })
})

test('whole filters', () => {
  const filters = areas.map((area) => `$share/g/$near/${area}/$where/a %2B 1 > 2/x/+/#`)
  fuzz(
    texts(filters, '$share $near $where $past $me 1h home a>1 % %2F + #', '/'),
    [FilterError, PlaceError],
    (text) => {
      expect(parseSubscriptionFilter(text).text).toBe(text)
    },
  )
})

test('advertisements', () => {
  const examples = bleProfiles.flatMap((profile) => profile.examples.map(({ data }) => Buffer.from(data, 'hex')))
  const inputs = fc.oneof(mutated(examples), fc.uint8Array({ maxLength: 255, size: 'max' }))
  fuzz(inputs, [DecodeError], (data) => {
    const decoded = decodeAdvertisement({ address: 'c0:00:00:00:00:01', data: Buffer.from(data) })
    const numbers = Object.values(decoded?.quantities ?? {}).filter((value) => typeof value === 'number')
    expect(numbers.filter((value) => !Number.isFinite(value))).toEqual([])
  })
})

test('NMEA: fixes stay on the globe, and good sentences after noise are understood', () => {
  const bodies = [rmc('120000.00'), gga('120001.00')]
  const chunk = fc.oneof(
    // With a right checksum, so that the damage reaches the fields.
    mutated(bodies).map((body) => nmea(body.toString())),
    mutated(bodies.map((body) => nmea(body))),
    fc.uint8Array({ maxLength: 300, size: 'max' }),
  )
  const property = fc.property(fc.array(chunk, { maxLength: 5 }), (chunks) => {
    const fixes = []
    const decoder = new NmeaDecoder({ onFix: (fix) => fixes.push(fix), onMalformed: () => {} })
    for (const each of [...chunks, '\r\n', nmea(rmc('130000.00', { lat: '1000.000' }))])
      decoder.push(Buffer.from(each).toString('latin1'))
    decoder.end()
    expect(fixes.filter(({ lat, lon }) => !(Math.abs(lat) <= 90 && Math.abs(lon) <= 180))).toEqual([])
    expect(fixes.at(-1).lat).toBe(10)
  })
  fc.assert(property, rounds(2000))
})
