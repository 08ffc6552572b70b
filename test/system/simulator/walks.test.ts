import { expect, test } from 'vitest'
import { playWalk } from '../../../simulator/walk.ts'
import { checkWalk } from '../../../simulator/walk-checker.ts'

const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1)

test('random walks have no blackout, and give what flooding would', { timeout: 300_000 }, () => {
  for (const seed of seeds(Number(process.env.WAYPOST_WALKS ?? 30))) {
    const { faults, owed } = checkWalk(playWalk(seed))
    expect.soft(faults, `seed ${seed}`).toEqual([])
    expect(owed).toBeGreaterThan(20)
  }
})

test('the oracle finds the blackout of gateways that do not catch up after a jump', { timeout: 60_000 }, () => {
  const withoutCatchUp = (site) => {
    site.tap = (message) => (message.type === 'page' ? { ...message, entries: [] } : undefined)
  }
  const faults = seeds(6).flatMap((seed) => checkWalk(playWalk(seed, withoutCatchUp)).faults)
  expect(faults).toContainEqual(expect.stringContaining('blackout'))
})
