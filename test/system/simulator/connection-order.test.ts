import { expect, test } from 'vitest'
import { check } from '../../../simulator/checker.ts'
import { Random } from '../../../simulator/random.ts'
import { evidenceOf } from '../../../simulator/run-seed.ts'
import { simulate } from '../../../simulator/simulation.ts'

function violationsOfHastyClient(seed) {
  const random = new Random(~seed)
  const layout = random.pick([{ mesh: ['a', 'b', 'c'] }, { mesh: ['a', 'b'], uplinks: { v: 'a', w: 'b' } }])
  const site = simulate({ ...layout, seed, linkDelayMs: 40, syncMs: random.pick([1, 20]) })
  const gateways = [...site.gateways.keys()]
  const handset = site.client('handset').connect('a').subscribe('alarm/#')
  site.run(500).waits = false

  for (let moves = 0; moves < 8; moves++) {
    handset.connect(random.pick(gateways), { cleanStart: random.chance(0.08) })
    site.run(random.between(1, random.pick([10, 60, 200])))
  }
  site.run(1500).waits = true
  if (!handset.connected) handset.connect('a')
  const { violations } = check(evidenceOf(site.run(1500)))
  return violations.filter(({ kind }) => kind !== 'unsettled').map(({ kind, detail }) => `${seed} ${kind}: ${detail}`)
}

test('a connection never loses to an earlier one that its gateway had heard of', () => {
  const seeds = Array.from({ length: 80 }, (_, index) => index + 1)

  expect(seeds.flatMap(violationsOfHastyClient)).toEqual([])
})

test('a connection is not refused for older ones that a broken link has kept from its gateway', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'], relaying: false })
  const handset = home.client('handset').connect('lounge').subscribe('alarm/#')
  home.run(1000).cut('hall', 'stairs')
  handset.connect('hall').connect('hall').connect('hall')
  home.run(1000)

  handset.connect('stairs')

  expect(handset.connected).toBe(true)
  expect(handset.sessionPresent).toBe(true)
})

test('quick hops between two members do not lose track of the van that has the session', () => {
  for (let seed = 1; seed <= 25; seed++) {
    const random = new Random(seed)
    const delayBetween = (child) => (child === 'van' ? 150 : 10)
    const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot' }, delayBetween, seed })
    const handset = fleet.client('handset').connect('office').subscribe('job').connect('van')
    fleet.publish('van', 'job', 'one').run(1000).waits = false

    for (let hop = 0; hop < 6; hop++) {
      handset.connect(hop % 2 ? 'depot' : 'office')
      fleet.run(random.between(3, 16))
    }
    fleet.run(2000)

    expect([seed, ...handset.received]).toEqual([seed, 'one'])
  }
})
