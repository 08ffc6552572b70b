import { expect, test } from 'vitest'
import { holds } from '../../gateway/filters/conditions/condition-evaluator.ts'
import {
  FilterError,
  isSubscriptionPrefix,
  parseSubscriptionFilter,
} from '../../gateway/filters/subscription-filter.ts'
import { exampleMessage } from './example-message.ts'

test.each(['a/+/#', '$me/location', '$nearby/a/b', 'a/$where/b/c'])('%s is a plain filter', (text) => {
  expect(parseSubscriptionFilter(text)).toEqual({ text, prefix: '', topic: text })
  expect(isSubscriptionPrefix(text)).toBe(false)
})

test.each(['$where', '$near/a/b', '$past/1/a', '$share/g/a'])('%s starts with a prefix', (topic) => {
  expect(isSubscriptionPrefix(topic)).toBe(true)
})

test('prefixes come in any order and are kept as typed, without $share', () => {
  const prefix = '$past/10,15min,site/$where/open  /$near/room@myLoc/'
  expect(parseSubscriptionFilter(`$share/staff/${prefix}alarm/#`)).toEqual({
    text: `$share/staff/${prefix}alarm/#`,
    share: 'staff',
    prefix,
    topic: 'alarm/#',
    past: { count: 10, ageMs: 900_000, reach: 'site' },
    condition: { type: 'field', path: ['open'] },
    area: { extent: { type: 'kind', kind: 'room' }, position: { type: 'myLoc' } },
  })
})

test.each(["device like 'fridge%'", "device like 'fridge%25'", 't %2B 1 = 9 %2F 3', "$topic = 'a%2Fb'"])(
  'escapes in %s are undone',
  (text) => {
    const { condition } = parseSubscriptionFilter(`$where/${text}/#`)
    expect(holds(condition, exampleMessage({ device: 'fridge-1', t: 2 }))).toBe(true)
  },
)

test.each([
  ['', 'empty'],
  ['$where', '$where/<condition>/<topic filter>'],
  ['$near/hall', '$near/<area>/<topic filter>'],
  ['$near/hall/', '$near/<area>/<topic filter>'],
  ['$share//a', '$share/<group>/<topic filter>'],
  ['$where/a + 1 > 2/b', '%2B'],
  ['$where/a/$where/b/c', 'only once'],
  ['$where/a/$share/g/c', 'must come before'],
  ["$where/a = '\0'/c", 'NUL'],
  ['$where/a/b#', 'whole last level'],
  ['$near/myLoc/a', 'needs an extent'],
  ['$past/soon/a', 'not a count'],
  ['$past/local/a', 'needs a count'],
  ['$past/1,2/a', 'at most one count'],
  ['a/'.repeat(64), 'topicDepth is 64'],
])('%j is refused', (text, cause) => {
  expect(() => parseSubscriptionFilter(text)).toThrow(FilterError)
  expect(() => parseSubscriptionFilter(text)).toThrow(cause)
})
