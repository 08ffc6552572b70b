import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { matches } from '../../gateway/filters/filter.ts'
import { FilterIndex } from '../../gateway/filters/matching/filter-index.ts'
import { LevelTrie } from '../../gateway/filters/matching/level-trie.ts'
import { BoxTree } from '../../gateway/places/box-tree.ts'
import { area, condition, local, message, optional, topicFilter } from './arbitraries.ts'

const parsed = condition.map((text) => parseCondition(text))
const anyTopic = fc.constant('#')

test.each([
  ['topics', { topic: fc.oneof(topicFilter, topicFilter, anyTopic) }],
  ['conditions', { topic: anyTopic, condition: parsed }],
  ['areas', { topic: anyTopic, area }],
  ['all three', { topic: fc.oneof(topicFilter, anyTopic), condition: optional(parsed), area: optional(area) }],
])('over %s, the index agrees with testing each filter, while filters come and go', (_, parts) => {
  const step = fc.record({ add: fc.record({ ...parts, local }), at: fc.nat(40), remove: fc.nat(40), message })
  let matchCount = 0
  fc.assert(
    fc.property(fc.array(step, { minLength: 60, maxLength: 60 }), (steps) => {
      const index = new FilterIndex()
      const filters = new Map()
      for (const { add, at, remove, message } of steps) {
        index.add(add, at)
        filters.set(at, add)
        index.remove(remove)
        filters.delete(remove)
        const expected = [...filters.keys()].filter((key) => matches(filters.get(key), message))
        expect(index.match(message).sort()).toEqual(expected.sort())
        expect(index.size).toBe(filters.size)
        matchCount += expected.length
      }
    }),
    { seed: 3, numRuns: 100, endOnFailure: true },
  )
  expect(matchCount).toBeGreaterThan(3000)
})

test('a search among 10,000 boxes added in order compares with few of them', () => {
  const tree = new BoxTree()
  for (let i = 0; i < 10_000; i++) tree.add([i, i + 0.5], i)
  for (let i = 0; i < 10_000; i += 97) {
    let comparisons = 0
    const counted = { valueOf: () => ++comparisons && i }
    const found = new Set()
    tree.collectOverlapping([counted, counted], found)
    expect([...found]).toEqual([i])
    expect(comparisons).toBeLessThan(200)
  }
})

test('deleting from a trie frees the nodes that nothing else needs', () => {
  const trie = new LevelTrie()
  trie.getOrCreate(['a'], () => 1)
  trie.getOrCreate(['a', 'b', 'c'], () => 2)
  trie.delete(['a', 'b', 'c'])
  expect(trie.children.get('a')).toMatchObject({ value: 1, children: new Map() })
  trie.delete(['a'])
  expect(trie.isEmpty).toBe(true)
})
