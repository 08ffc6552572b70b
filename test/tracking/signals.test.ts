import { expect, test } from 'vitest'
import { Signals } from '../../gateway/tracking/locator/signals.ts'

/** The badge advertises each second, and one receiver hears each stay. Gives how far "hall" has faded at the end. */
function fadeOfHall(...stays) {
  const signals = new Signals()
  let atMs = 0
  for (const [receiver, seconds] of stays) {
    for (let second = 0; second < seconds; second++) {
      atMs += 1000
      signals.hear(receiver, -50, atMs)
    }
  }
  return signals.levels(atMs).find(({ receiver }) => receiver === 'hall').fadeDb
}

test('a receiver that the badge has come back to fades about as fast as one that it visits for the first time', () => {
  expect(fadeOfHall(['hall', 6], ['lounge', 6])).toBe(9)
  expect(fadeOfHall(['hall', 6], ['lounge', 20], ['hall', 6], ['lounge', 6])).toBeGreaterThan(6)
})
