import { expect, test } from 'vitest'
import { DEFAULT_TAIL_BYTES, Tail } from '../../gateway/log/tail.ts'

/** How many of 10,000 small entries stay in memory. */
function keptOf({ qos, everyMs }) {
  const tail = new Tail(DEFAULT_TAIL_BYTES)
  for (let seq = 1; seq <= 10_000; seq++) {
    tail.push({ origin: 'hall', seq, qos, enteredMs: seq * everyMs, topic: 'a', payload: new Uint8Array(8) }, seq - 1)
  }
  return 10_000 - tail.wholeAfter('hall')
}

test.each([
  { qos: 1, everyMs: 1, kept: 6000 },
  { qos: 0, everyMs: 1, kept: 10_000 },
  { qos: 0, everyMs: 8, kept: 7501 },
  { qos: 0, everyMs: 1000, kept: 6000 },
])('at QoS $qos, one each $everyMs ms, $kept entries are kept', ({ kept, ...flow }) => {
  expect(keptOf(flow)).toBe(kept)
})
