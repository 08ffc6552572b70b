import { expect, test } from 'vitest'
import { ThrottledWarnings } from '../../gateway/base/throttled-warnings.ts'
import { manualClock } from '../support/manual-clock.ts'

function setUp() {
  const clock = manualClock()
  const lines = []
  return { clock, lines, warnings: new ThrottledWarnings({ warn: (line) => lines.push(line) }, clock) }
}

test('each key warns once a minute and says how much was held back', () => {
  const { clock, lines, warnings } = setUp()
  for (let i = 0; i < 3; i++) warnings.warn('fridge', 'fridge: cut short')
  warnings.warn('boiler', 'boiler: not JSON')
  clock.advance(60_000)
  warnings.warn('fridge', 'fridge: cut short')

  expect(lines).toEqual([
    'fridge: cut short',
    'boiler: not JSON',
    'fridge: cut short (and 2 more since the last warning)',
  ])
})

test('a flood of different keys is throttled too, and leaves room afterwards', () => {
  const { clock, lines, warnings } = setUp()
  for (let i = 0; i < 5000; i++) warnings.warn(`key-${i}`, 'flood')
  expect(lines).toHaveLength(1001)

  clock.advance(60_000)
  warnings.warn('a', 'a')
  warnings.warn('b', 'b')
  expect(lines.slice(1001)).toEqual(['a', 'b'])
})
