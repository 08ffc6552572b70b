import { expect, test } from 'vitest'
import { parseCondition } from '../../../gateway/filters/conditions/condition-parser.ts'
import { FilterIndex } from '../../../gateway/filters/matching/filter-index.ts'
import { exampleMessage } from '../../filters/example-message.ts'

const where = (text) => ({ condition: parseCondition(text) })

test.each([
  ['equality', (i) => where(`device = 'd${i}'`)],
  ['in', (i) => where(`device in ('d${i}', 'e${i}') and kind in ('probe', 'tag')`)],
  ['between', (i) => where(`n between ${i} and ${i}.5`)],
  ['two bounds', (i) => where(`n > ${i - 1} and not n >= ${i + 1}`)],
  ['like', (i) => where(`serial like 's${i}-%'`)],
  ['a shared equality first', (i) => where(`kind = 'probe' and n between ${i} and ${i}.5`)],
  ['two loose equalities', (i) => where(`row = ${Math.floor(i / 100)} and column = ${i % 100}`)],
  ['a range that all pass first', (i) => where(`column > -${i} and n >= ${i === 7042 ? 0 : 8000 + i}`)],
  ['or', (i) => where(`device = 'd${i}' or n > ${20_000 + i}`)],
  ['a field each', (i) => where(`kind = 'probe' and sensors.s${i} > 0`)],
  ['places', (i) => ({ area: { type: 'places', places: [`home.r${i}`] } })],
  ['one place and a condition', (i) => ({ area: { type: 'places', places: ['home'] }, ...where(`n = ${i}`) })],
  ['circles', (i) => ({ area: { type: 'circle', lat: Math.floor(i / 100), lon: i % 100, radiusM: 500 } })],
])('of 10,000 filters with %s, only the one that matches is tested', (_, partsOf) => {
  const index = new FilterIndex()
  const tested = new Set()
  for (let i = 0; i < 10_000; i++) {
    const { area, condition } = partsOf(i)
    const watched = Object.defineProperty({ topic: 'a/+', condition }, 'area', { get: () => tested.add(i) && area })
    index.add(watched, i)
  }
  tested.clear()
  const payload = {
    device: 'd7042',
    kind: 'probe',
    n: 7042,
    serial: 's7042-1',
    row: 70,
    column: 42,
    sensors: { s7042: 1 },
  }
  expect(index.match(exampleMessage(payload, { location: { place: 'home.r7042', lat: 70, lon: 42 } }))).toEqual([7042])
  expect([...tested]).toEqual([7042])
})
