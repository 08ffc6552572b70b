import { expect, test } from 'vitest'
import { Random } from '../../simulator/random.ts'
import { simulate } from '../../simulator/simulation.ts'

const NEAR = { near: ['truck-*', 'truck-*'], distance: '200m' }

/** A depot of two members, with a van on an uplink to each. */
function fleet(rule) {
  const site = simulate({ mesh: ['office', 'yard'], uplinks: { east: 'office', west: 'yard' } }).run(4000)
  site.gateway('office').core.registry.set('rules', 'it', rule)
  const desk = site.run(3000).client('desk').connect('office').subscribe('waypost/event/#', 2)
  const trucks = [site.client('truck-1').connect('east'), site.client('truck-2').connect('west')]
  const goTo = (index, metres) =>
    trucks[index].publish('$me/location', JSON.stringify({ lat: metres / 111_195, lon: 0 })) && site.run(1500)
  const events = () => desk.received.map((payload) => JSON.parse(payload))
  return { site, trucks, goTo, events, states: () => events().map(({ state }) => state) }
}

function countReports(site) {
  const count = { reports: 0 }
  for (const name of ['office', 'yard']) {
    const { network } = site.gateway(name).core
    const receive = network.receive.bind(network)
    network.receive = (message, peer) => {
      if (peer.kind === 'child')
        count.reports += message.entries?.filter(({ topic }) => /truck/.test(topic)).length ?? 0
      receive(message, peer)
    }
  }
  return count
}

test.each([1, 2])('two vans give the events of a judge who sees every position, from few of them: route %i', (seed) => {
  const { site, goTo, states } = fleet(NEAR)
  const count = countReports(site)
  const random = new Random(seed)
  const [at, expected] = [[0, 3000], []]
  for (let step = 0; step < 400; step++) {
    const index = step % 2
    if (step > 1) at[index] += (Math.floor(step / 200) === index ? 1 : -1) * random.between(5, 35)
    goTo(index, at[index])
    const [apartM, isRaised] = [Math.abs(at[0] - at[1]), expected.at(-1) === 'raised']
    if (step > 0 && (isRaised ? apartM > 220 : apartM <= 200)) expected.push(isRaised ? 'cleared' : 'raised')
  }
  expect(expected.length).toBeGreaterThanOrEqual(4)
  expect(states()).toEqual(expected)
  expect(count.reports).toBeLessThan(400 / 3)
})

test('a pair outlasts a short outage and a restart of the depot, and is cleared when a van stays away', () => {
  const { site, goTo, events, states } = fleet(NEAR)
  goTo(0, 0)
  goTo(1, 100)
  site.cut('office', 'east').run(5000).heal().run(40_000)
  site.crash('yard').run(2000).start('yard').run(40_000)
  expect(states()).toEqual(['raised'])

  site.cut('office', 'east').run(40_000)
  expect(events().at(-1)).toMatchObject({ state: 'cleared', uncertain: true })
  site.heal().run(10_000)
  expect(states()).toEqual(['raised', 'cleared', 'raised'])
})

test("compare takes each side from a van's own messages", () => {
  const side = (topic) => ({ topic, of: 'celsius' })
  const { site, trucks, events } = fleet({ compare: { left: side('truck/1'), right: side('truck/2'), by: 5 } })
  const count = countReports(site)
  const say = (index, celsius) =>
    trucks[index].publish(`truck/${index + 1}`, JSON.stringify({ celsius })) && site.run(500)
  say(1, 20)
  for (const celsius of [2, 2.1, 2.2, 2.1, 2, 2.3, 2.2, 2.4]) say(0, celsius)
  expect(count.reports).toBeLessThan(5)
  for (const celsius of [26, 24]) say(0, celsius)
  expect(events().map(({ state, difference }) => [state, difference])).toEqual([
    ['raised', 6],
    ['cleared', 4],
  ])
})
