import fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  escapeLevel,
  topicFilterProblem,
  topicMatches,
  topicProblem,
  unescapeLevel,
} from '../../gateway/filters/topic.ts'

test.each([
  ['a/b', ['a/b'], ['a', 'a/b/', 'a/bc', 'A/b']],
  ['a/#', ['a', 'a/', 'a/b/c'], ['ab', 'b']],
  ['a/+', ['a/b', 'a/'], ['a', 'a/b/c']],
  ['+/+', ['/a', '/', 'a/$b'], ['a', '$me/a']],
  ['a/+/#', ['a/b', 'a/'], ['a']],
  ['#', ['a', '/'], ['$me']],
  ['$me/#', ['$me', '$me/a'], ['me/a']],
])('%s matches %j but not %j', (filter, wanted, unwanted) => {
  expect([...wanted, ...unwanted].filter((topic) => topicMatches(filter, topic))).toEqual(wanted)
})

test('topics are checked', () => {
  const valid = ['a', '/', ' ', '😀', 'a'.repeat(65_535)]
  const invalid = ['', 'a/+', 'a#', 'a\0', '\ud800', 'é'.repeat(32_768)]
  expect([...valid, ...invalid].filter((topic) => !topicProblem(topic))).toEqual(valid)
})

test('topic filters are checked', () => {
  const valid = ['#', '+', '+/a/#', '/+/']
  const invalid = ['', 'a#', '#/a', '#/', 'a+', '++', 'a/\0']
  expect([...valid, ...invalid].filter((filter) => !topicFilterProblem(filter))).toEqual(valid)
})

test('escaping makes one level of any text, and can be undone', () => {
  expect(escapeLevel('a/+#%')).toBe('a%2F%2B%23%25')
  const text = fc.string({ unit: fc.constantFrom(...'/+#%2FB35a') })
  fc.assert(
    fc.property(text, (original) => unescapeLevel(escapeLevel(original)) === original),
    { seed: 1, numRuns: 500 },
  )
})
