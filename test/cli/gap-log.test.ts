import { expect, test } from 'vitest'
import { GapLog } from '../../gateway/broker/gap-log.ts'
import { Health } from '../../gateway/broker/health.ts'

test('a gap that is held back is logged with its count once the quiet minute is over', () => {
  const lines = []
  let nowMs = 0
  const log = new GapLog({ warn: (line) => lines.push(line) }, { monotonicMs: () => nowMs })
  for (const count of [2, 3, 4]) {
    log.note('client "handset"', { cause: 'size', count })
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

test('a link is not called a client', () => {
  const lines = []
  const clock = { monotonicMs: () => 0, soon: (action) => action(), after: () => () => {} }
  const health = new Health('hall', clock, { warn: (line) => lines.push(line.split('.')[0]) }, () => {})
  health.noteLinkGap('link to the backbone', { cause: 'backbone', count: 1 })
  health.noteGap({ id: 'handset' }, { cause: 'age', count: 1 })
  expect(lines).toEqual(['A gap for the link to the backbone', 'A gap for client "handset"'])
})
