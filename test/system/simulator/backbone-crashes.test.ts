import { expect, test } from 'vitest'
import { alarm, chain, holders, listener, meshes, story } from '../../simulator/chain-of-sites.ts'

test.each(['oak1', 'oak3', 'elm1', 'elm2'])(
  'a crash of %s at any step of a handover loses nothing',
  (victim) => {
    for (let step = 1, reached = true; reached; step++) {
      const sites = chain({ meshes: [['oak1', 'oak3'], meshes[1]] })
      const handset = listener(sites, 'oak3').disconnect()
      alarm(alarm(sites, 'oak3', 'one'), 'elm1', 'two').run(1500).waits = false
      let steps = 0
      sites.callTap = () => steps++
      handset.connect('elm2')
      reached = sites.timeline.run(1000, () => steps >= 2 * step - 1)
      sites.crash(victim).run(1000).start(victim).waits = true
      if (!handset.connected) handset.connect('elm2')
      alarm(sites.settle(), 'oak1', 'three').run(1000)

      expect([step, new Set(story(handset)), holders(sites)]).toEqual([
        step,
        new Set(['one', 'two', 'three']),
        ['elm2'],
      ])
      if (!reached) expect(step).toBeGreaterThan(6)
    }
  },
  30_000,
)
