import { expect, test } from 'vitest'
import { Random } from '../../../simulator/random.ts'
import { simulate } from '../../../simulator/simulation.ts'
import { evictions } from '../../simulator/site-hops.ts'

test('a client that hangs up before it moves on is never refused and always finds its session, however soon', () => {
  // At 202 and 273 it leaves a site whose members are still passing its session between them.
  for (const seed of [202, 273, ...Array.from({ length: 30 }, (_, index) => index + 1)]) {
    const random = new Random(seed)
    const speeds = { linkDelayMs: random.pick([2, 10, 40]), syncMs: random.pick([1, 20]) }
    const meshes = [['oak', 'annex'], ['elm'], ['ash']]
    const sites = simulate({ meshes, carriers: ['oak', 'elm', 'ash'], seed, ...speeds })
    const handset = sites.client('handset').connect('oak').subscribe('a/#')
    for (let hop = 0; hop < 14; hop++) {
      sites.run(random.pick([0, 0, 5, 20, 80])).waits = false
      handset.disconnect()
      sites.run(random.pick([3, 3, 10])).waits = true
      handset.connect(random.pick(meshes.flat()))
      const { present } = sites.history.findLast(({ type }) => type === 'connack')
      expect([seed, hop, handset.connected, present]).toEqual([seed, hop, true, true])
    }
    expect(evictions(sites.run(3000))).toEqual([])
  }
})
