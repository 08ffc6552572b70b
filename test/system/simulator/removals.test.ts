import { expect, test } from 'vitest'
import { Random } from '../../../simulator/random.ts'
import { simulate } from '../../../simulator/simulation.ts'

const mesh = ['a', 'b', 'c', 'd']
const KEPT = 2
const STEPS = 60
/** Long enough for a change to be on its gateway's disk. */
const SAVED_MS = 1500

test.each(Array.from({ length: 20 }, (_, index) => index + 1))(
  'seed %i: whatever fails meanwhile, all end with just the users that were made and not removed',
  (seed) => {
    const random = new Random(seed)
    const site = simulate({ mesh, seed, settings: { recentTombstones: KEPT } })
    const registryAt = (name) => site.gateway(name).core?.registry
    for (const name of mesh) registryAt(name).set('gateways', name, { origin: name })
    site.run(2000)
    const expected = new Set()
    const edit = (registry, name) => {
      const held = [...registry.all('users').keys()]
      const removed = held.length > 0 && random.chance(0.45) ? random.pick(held) : undefined
      if (removed) registry.remove('users', removed)
      else registry.set('users', name, { role: 'handset' })
      if (removed) expected.delete(removed)
      else expected.add(name)
    }
    const faults = [
      (name) => site.crash(name),
      (name) => site.start(name),
      (name) => site.start(name),
      (name) => site.cut(name),
      (name) => site.stall(name, random.pick(mesh)),
      (name) => site.heal(name),
      () => site.heal(),
    ]
    for (let step = 0; step < STEPS; step++) {
      random.pick(faults)(random.pick(mesh))
      site.run(random.pick([1, 30, 500, 6000]))
      const registry = registryAt(random.pick(mesh))
      for (let count = registry ? random.below(10) : 0; count > 0; count--) edit(registry, `user-${step}-${count}`)
      site.run(SAVED_MS)
    }
    for (const name of mesh) site.start(name)
    site.heal().settle().settle()

    for (const name of mesh) {
      expect([...registryAt(name).all('users').keys()].sort()).toEqual([...expected].sort())
      expect([...registryAt(name).records()].filter(({ value }) => value === undefined)).toHaveLength(KEPT)
    }
    expect(site.logs.filter(({ level }) => level === 'error')).toEqual([])
  },
)
