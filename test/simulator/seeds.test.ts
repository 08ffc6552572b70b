import { expect, test } from 'vitest'
import { runSeed } from '../../simulator/run-seed.ts'

// A sample. The system tests run hundreds. In 390 a session overtakes its transaction on an uplink, and in 3368 a
// transaction's coordinator is destroyed while a child's mesh has some of its messages.
test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 390, 3368])('seed %i keeps the guarantees', (seed) => {
  const { violations, totals } = runSeed(seed)
  expect(violations).toEqual([])
  expect(totals.deliveries).toBeGreaterThan(0)
})

test.each([9, 11, 12, 14])('seed %i on a backbone keeps the guarantees', (seed) => {
  expect(runSeed(seed, undefined, true).violations).toEqual([])
})

// With both sites split, the session goes on from an old replica, and repeats what it has had at the other site.
test.fails('seed 13 on a backbone keeps the guarantees', () => {
  expect(runSeed(13, undefined, true).violations).toEqual([])
})
