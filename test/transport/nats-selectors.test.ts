import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { matches } from '../../gateway/filters/filter.ts'
import { merged } from '../../gateway/filters/merge.ts'
import { channelSubject, routedSubject, subjectsFor } from '../../gateway/transport/nats/channels.ts'
import { fieldId } from '../../gateway/transport/nats/selectors.ts'
import { subjectMatches } from '../../simulator/memory-cluster.ts'

const paths = [['depot'], ['job', 'kind'], ['value']]
const slots = paths.map(fieldId)
const byDepot = { 'job/#': [['depot']] }
const entryOf = (fields, location, topic = 'job/new') => ({
  ...{ origin: 'oak@1', topic, location, publisher: 'desk', time: 0 },
  payload: Buffer.from(typeof fields === 'string' ? fields : JSON.stringify(fields)),
})
const where = (text, topic = 'job/#') => ({ topic, condition: parseCondition(text) })
const near = (...places) => ({ topic: 'job/#', area: { type: 'places', places } })
const reads = (subjects, subject) => subjects.some((pattern) => subjectMatches(pattern, subject))

const some = (...values) => fc.constantFrom(...values)
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 })
const field = some('depot', 'job.kind', 'value', '`job.kind`', '$place')
const literal = some("'a'", "'1'", '1', '1.0', '0', '-0', '100cm', 'true', 'null', "'oak'", "'elm.hall'")
const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 3 },
    fc.tuple(field, some('=', '=', '=', '!=', '>='), literal).map((parts) => parts.join(' ')),
    fc.tuple(literal, field).map((parts) => parts.join(' = ')),
    fc.tuple(fc.oneof(field, literal), literal, fc.oneof(literal, field)).map(([a, b, c]) => `${a} in (${b}, ${c})`),
    some('depot', 'depot is null', 'depot = value'),
    fc
      .tuple(tie('condition'), some('and', 'or', 'and not'), tie('condition'))
      .map(([a, by, b]) => `(${a}) ${by} (${b})`),
  ),
}))
const place = some('oak', 'oak.hall', 'elm.hall', 'elm.yard', 'van')
const places = fc.array(place, { maxLength: 2 })
const area = fc.oneof(
  fc.record({ type: some('places'), places }),
  some({ type: 'circle', lat: 1, lon: 1, radiusM: 10 }),
  fc.record({
    ...{ type: some('parts'), places, touched: places, holders: places, onGlobe: some([]) },
    onFloors: some([], [], [{ floor: '', rings: [[[0, 0]]], reachM: 5 }]),
  }),
)
const filter = fc.record({
  topic: some('job/#', 'job/new', '+/new', '#'),
  condition: maybe(condition.map((text) => parseCondition(text))),
  area: fc.option(area, { nil: undefined, freq: 2 }),
})
const value = some('"a"', '"1"', '1', '1e0', '-0', 'true', 'null', '[1]', '{}')
const payload = fc.oneof(
  value,
  fc.tuple(value, value, value).map(([a, b, c]) => `{"depot":${a},"job":{"kind":${b}},"job.kind":${c}}`),
)
const location = fc
  .tuple(maybe(place), places, some({}, { x: 0, y: 0 }, { lat: 1, lon: 1 }))
  .map(([place, alsoIn, point]) => ({ place, alsoIn, ...point }))
const entry = fc.tuple(payload, maybe(location), some('job/new', 'job', 'door/new')).map((parts) => entryOf(...parts))
/** Each site may know only some of the slots. */
const knownSlots = fc.subarray(slots).map((known) => slots.map((id) => (known.includes(id) ? id : undefined)))
const sending = fc.tuple(entry, fc.dictionary(some('job/#', '#'), fc.subarray(paths)), some(slots, slots, []))

test('a site reads every message that its filters match, whatever the sender routes by', () => {
  const counts = { matched: 0, spared: 0 }
  const check = (filters, known, posts) => {
    for (const table of [filters, merged(filters)]) {
      const subjects = subjectsFor(table, known)
      expect(subjects.length).toBeLessThanOrEqual(48)
      for (const [entry, routeBy, sendersSlots] of posts) {
        const isRead = reads(subjects, routedSubject(entry, routeBy, sendersSlots))
        const isPlainRead = reads(subjects, channelSubject(entry.topic, entry.origin))
        if (filters.some((each) => matches(each, entry))) {
          counts.matched++
          expect([isRead, isPlainRead]).toEqual([true, true])
        } else if (isPlainRead && !isRead) counts.spared++
      }
    }
  }
  const filters = fc.array(filter, { minLength: 1, maxLength: 3 })
  const posts = fc.array(sending, { minLength: 20, maxLength: 20 })
  fc.assert(fc.property(filters, fc.oneof(some(slots), knownSlots), posts, check), { seed: 5, numRuns: 500 })
  expect(Math.min(counts.matched, counts.spared)).toBeGreaterThan(500)
})

test.each([
  ['a value', [where("depot = 'd7'")], [7]],
  ['a list', [where("depot in ('d1', 'd2') and value is null")], [1, 2]],
  ['a place', [near('d7.yard')], [7]],
  ['$place', [where("$place = 'd3.yard'")], [3]],
  ['a place or a value', [near('d4'), where("'d5' = depot", 'job/new')], [4, 5]],
  ['a place and a value', [{ ...near('d4', 'd5'), ...where("depot in ('d5', 'd6')") }], [5]],
  ['a value, beside all of another topic', [where("depot = 'd7'"), { topic: 'job/old' }], [7]],
])('a site that selects by %s is sent nothing else', (_, filters, expected) => {
  const subjects = subjectsFor(filters, slots)
  const isSent = (entry) => reads(subjects, routedSubject(entry, byDepot, slots))
  const depots = Array.from({ length: 20 }, (_, index) => index)

  expect(depots.filter((at) => isSent(entryOf({ depot: `d${at}` }, { place: `d${at}.yard` })))).toEqual(expected)
  expect(isSent(entryOf({}))).toBe(false)
})

test.each([{ afterLoss: true }, { lost: 'topic' }])(
  'word of a loss reaches every reader of the topic: %o',
  (relayed) => {
    const subject = routedSubject({ ...entryOf({ depot: 'd1' }), extras: { relayed } }, byDepot, slots)

    expect(reads(subjectsFor([{ ...near('d7'), ...where("depot = 'd7'") }], slots), subject)).toBe(true)
  },
)

test('a site that selects too much takes its costliest channels whole', () => {
  const values = (count, topic) => Array.from({ length: count }, (_, at) => where(`depot = ${at}`, topic))
  const kept = [...values(20, 'a'), ...values(1, 'c')]

  expect(subjectsFor(values(5000, 'a'), slots)).toEqual(subjectsFor([{ topic: 'a' }], slots))
  expect(subjectsFor([...kept, ...values(25, 'b')], slots)).toEqual(subjectsFor([...kept, { topic: 'b' }], slots))
})
