import { expect, test } from 'vitest'
import { runSeed } from '../../../simulator/run-seed.ts'
import { trace } from '../../../simulator/trace.ts'

const GROUP = 50

test.each([1, 51, 101, 151, 201, 251])('the 50 seeds from %i keep the guarantees', { timeout: 300_000 }, (first) => {
  const failures = []
  let deliveries = 0
  for (let seed = first; seed < first + GROUP; seed++) {
    const { violations, totals } = runSeed(seed)
    deliveries += totals.deliveries
    if (violations[0]) failures.push({ seed, ...violations[0] })
  }

  expect(failures).toEqual([])
  expect(deliveries).toBeGreaterThan(10 * GROUP)
})

test('the other seeds on a backbone keep the guarantees', { timeout: 300_000 }, () => {
  const races = [
    210, 221, 224, 270, 345, 415, 432, 546, 784, 886, 1095, 1097, 1885, 2174, 2786, 3102, 3383, 3508, 6229, 6313, 6660,
    7795, 7903, 8626,
  ]
  const seeds = [...Array.from({ length: 38 }, (_, index) => 15 + index), ...races]
  const verdicts = seeds.map((seed) => ({ seed, ...runSeed(seed, undefined, true) }))

  expect(verdicts.flatMap(({ seed, violations: [first] }) => (first ? { seed, ...first } : []))).toEqual([])
  expect(verdicts.reduce((sum, { totals }) => sum + totals.handovers, 0)).toBeGreaterThan(100)
})

test('a seed gives the same history, logs and link messages twice, and another seed does not', {
  timeout: 60_000,
}, () => {
  for (const seed of [1, 2, 3, 4, 5]) {
    const { lines } = trace(seed)
    expect(trace(seed + 5).lines.slice(1)).not.toEqual(lines.slice(1))
    expect(trace(seed).lines).toEqual(lines)
  }
})
