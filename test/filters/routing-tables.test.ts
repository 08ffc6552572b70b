import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { covers, keyOf } from '../../gateway/filters/cover.ts'
import { FilterSet } from '../../gateway/filters/filter-set.ts'
import { merged, widened, withoutCovered } from '../../gateway/filters/merge.ts'
import { kinds, lost, seeded } from './generated-tables.ts'

test.each(kinds)('over %s, each filter is still covered by the table that is made from it', (_, tables) => {
  // A gateway whose link comes back asks again for whatever it cannot find in the table that its peer holds.
  const recognised = (table) => {
    const held = new FilterSet(merged(withoutCovered(table)))
    const uncovered = withoutCovered(table).filter((filter) => !held.covering(filter, Number.POSITIVE_INFINITY))
    expect(uncovered).toEqual([])
  }
  fc.assert(fc.property(tables, recognised), seeded(300))
})

test.each(kinds)('over %s, a widened table is never narrower, and keeps to its limit', (_, tables) => {
  const wider = (table, limit) => {
    const wide = widened(table, limit)
    expect(lost(table, wide)).toBeUndefined()
    // `#` and `$s/#` cannot be joined.
    expect(wide.length).toBeLessThanOrEqual(Math.max(limit, 2))
  }
  fc.assert(fc.property(tables, fc.nat(5), wider), seeded(150))
})

test.each(kinds)('over %s, a set finds a cover just when it holds one, as filters come and go', (_, tables) => {
  const agrees = (added, probes, removals) => {
    const set = new FilterSet(added)
    const model = new Map(added.map((filter) => [keyOf(filter), filter]))
    for (const filter of [...added.slice(0, removals), probes[0]]) {
      set.delete(structuredClone(filter))
      model.delete(keyOf(filter))
    }
    expect([...set.values()].map(keyOf).sort()).toEqual([...model.keys()].sort())
    expect(set.size).toBe(model.size)
    for (const probe of [...probes, ...added]) {
      const found = set.covering(probe, Number.POSITIVE_INFINITY)
      expect(set.has(probe)).toBe(model.has(keyOf(probe)))
      expect(found !== undefined).toBe([...model.values()].some((member) => covers(member, probe)))
      if (found) expect(model.has(keyOf(found)) && covers(found, probe)).toBe(true)
    }
  }
  fc.assert(fc.property(tables, tables, fc.nat(3), agrees), seeded(150))
})

const on = (topic) => ({ topic })
const where = (text, topic = 'reading/#') => ({ topic, condition: parseCondition(text) })
const within = (...places) => ({ topic: 'alarm/#', area: { type: 'places', places } })
const circle = (lat, radiusM) => ({ topic: 'van', area: { type: 'circle', lat, lon: 0, radiusM } })

test.each([
  [on('alarm/#'), on('alarm'), on('alarm/+/hall'), within('home')],
  [where('t > 5'), where('t > 8'), where('t between 6 and 7', 'reading/fridge'), where('t in (6, 9) and b < 20')],
  [within('home.ground'), within('home.ground.hall'), within('home.ground.hall', 'home.ground.lounge')],
  [circle(51.5, 1000), circle(51.501, 500)],
])('covering leaves only the widest: table %#', (widest, ...others) => {
  expect(withoutCovered([...others, widest])).toEqual([widest])
})

test('of two filters that cover each other, one stays', () => {
  expect(withoutCovered([where('t = 1'), where('t in (1)')])).toHaveLength(1)
})

test('merging joins places, and joins equalities into lists of bounded length', () => {
  expect(merged([within('b'), within('a'), within('c', 'a')])).toEqual([within('a', 'b', 'c')])
  expect(merged([where("d = 'x'"), where("d = 'y'")])).toEqual([where("d in ('x', 'y')")])
  const table = merged(Array.from({ length: 200 }, (_, number) => where(`d = ${number}`)))
  expect(table.map((filter) => filter.condition.options.length)).toEqual([64, 64, 64, 8])
})

test('widening gives up conditions first, and then one topic level after another', () => {
  const table = [where('t > 1', 'a/b/c'), where('t < 0', 'a/b/c'), on('a/b/d'), on('a/e/f'), on('g/h')]
  const topics = (limit) => widened(table, limit).map(({ topic }) => topic)
  expect(widened(table, 5)).toEqual(table)
  expect([4, 3, 2, 1].map(topics)).toEqual([
    ['a/b/c', 'a/b/d', 'a/e/f', 'g/h'],
    ['a/b/#', 'a/e/#', 'g/h'],
    ['a/#', 'g/#'],
    ['#'],
  ])
})

test.each(kinds)('over %s, a table of local filters stays local', (_, tables) => {
  const stays = (mixed, limit) => {
    const table = mixed.map((filter) => ({ ...filter, local: true }))
    for (const filter of widened(merged(withoutCovered(table)), limit)) expect(filter.local).toBe(true)
  }
  fc.assert(fc.property(tables, fc.nat(4), stays), seeded(50))
})

test('only a local filter has the flag in its key', () => {
  expect(keyOf({ topic: 'a', local: undefined })).toBe('["a",null,null]')
  expect(keyOf({ topic: 'a', local: true })).toBe('["a",null,null,true]')
})
