import { expect, test } from 'vitest'
import { parseDurationMs } from '../../gateway/filters/duration.ts'

test('each unit is read', () => {
  const durations = ['500ms', '30s', '10min', '1.5h', '7d']
  expect(durations.map(parseDurationMs)).toEqual([500, 30_000, 600_000, 5_400_000, 604_800_000])
})

test.each(['', '10', '5m', '-1s', 's', '1e3s', '99999999999999999d'])('%j is no duration', (text) => {
  expect(parseDurationMs(text)).toBeUndefined()
})
