import { expect, test } from 'vitest'
import { PendingRequests } from '../../gateway/base/pending-requests.ts'
import { manualClock } from '../support/manual-clock.ts'

function setUp() {
  const clock = manualClock()
  const pending = PendingRequests.numbered(clock)
  const ended = []
  const ask = (to) => {
    let sentId = 0
    const send = (id) => {
      sentId = id
    }
    pending.start({ request: { to }, timeoutMs: 1000, send, done: (answer) => ended.push([to, answer]) })
    return sentId
  }
  const answer = (id, from) => pending.answer(id, `from ${from}`, ({ to }) => to === from)
  return { clock, pending, ended, ask, answer }
}

test('a request takes the first answer of the gateway that was asked, and no other', () => {
  const { clock, pending, ended, ask, answer } = setUp()
  const id = ask('hall')
  for (const from of ['lounge', 'hall', 'hall']) answer(id, from)
  clock.advance(2000)
  expect(ended).toEqual([['hall', 'from hall']])
  expect(pending.size).toBe(0)
})

test('a request ends once, when its peer goes away or its time is up', () => {
  const { clock, pending, ended, ask, answer } = setUp()
  const [toHall, toLounge] = [ask('hall'), ask('lounge')]
  pending.endWhere(({ to }) => to === 'lounge')
  clock.advance(999)
  expect(ended).toEqual([['lounge', undefined]])
  clock.advance(1)
  answer(toHall, 'hall')
  answer(toLounge, 'lounge')
  expect(ended).toEqual([
    ['lounge', undefined],
    ['hall', undefined],
  ])
})
