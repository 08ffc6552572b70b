import fc from 'fast-check'
import { expect, test } from 'vitest'
import { covers, keyOf } from '../../../gateway/filters/cover.ts'
import { merged, withoutCovered } from '../../../gateway/filters/merge.ts'
import { kinds, lost, seeded } from '../../filters/generated-tables.ts'

test.each(kinds)('over %s, a filter matches whatever one that it covers matches', (_, tables) => {
  let covered = 0
  const sound = (table) => {
    for (const wide of table) {
      expect(covers(wide, structuredClone(wide))).toBe(true)
      for (const narrow of table.filter((each) => keyOf(each) !== keyOf(wide) && covers(wide, each))) {
        expect(lost([narrow], [wide])).toBeUndefined()
        covered++
      }
    }
  }
  fc.assert(fc.property(tables, sound), seeded(300))
  expect(covered).toBeGreaterThan(100)
})

test.each(kinds)('over %s, dropping covered filters and merging change no match', (_, tables) => {
  let shrunk = 0
  const exact = (table) => {
    for (const smaller of [withoutCovered(table), merged(table), merged(withoutCovered(table))]) {
      expect(lost(table, smaller)).toBeUndefined()
      expect(lost(smaller, table)).toBeUndefined()
      expect(smaller.length).toBeLessThanOrEqual(table.length)
      if (smaller.length < table.length) shrunk++
    }
  }
  fc.assert(fc.property(tables, exact), seeded(150))
  expect(shrunk).toBeGreaterThan(100)
})
