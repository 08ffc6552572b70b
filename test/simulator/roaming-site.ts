import { expect, onTestFinished } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

export const forgetful = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }

export function site(layout) {
  const simulation = simulate(layout)
  onTestFinished(() => expect(simulation.logs.filter(({ level }) => level === 'error')).toEqual([]))
  return simulation
}
