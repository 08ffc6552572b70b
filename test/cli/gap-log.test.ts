import { expect, test } from 'vitest'
import { GapLog } from '../../gateway/broker/gap-log.ts'

test('a gap that is held back is logged with its count once the quiet minute is over', () => {
  const lines = []
  let nowMs = 0
  const log = new GapLog({ warn: (line) => lines.push(line) }, { monotonicMs: () => nowMs })
  for (const count of [2, 3, 4]) {
    log.note('handset', { cause: 'size', count })
    log.write('due')
  }
  expect(lines).toEqual([expect.stringContaining('"handset". 2 messages')])
  for (nowMs of [60_000, 120_000]) log.write('due')
  expect(lines.slice(1)).toEqual([expect.stringContaining('"handset". 7 messages')])
})

test('past a thousand clients, gaps are counted together', () => {
  const lines = []
  const log = new GapLog({ warn: (line) => lines.push(line) }, { monotonicMs: () => 0 })
  for (let client = 0; client < 1005; client++) log.note(`${client}`, { cause: 'age', count: 1 })
  log.write('due')
  expect(lines.slice(1000)).toEqual([expect.stringContaining('further clients. 5 messages')])
})
