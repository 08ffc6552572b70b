import { expect, test } from 'vitest'
import type { Simulation } from '../../simulator/simulation.ts'
import { site } from './roaming-site.ts'

const MESH = ['hall', 'lounge', 'stairs']

/** The hall holds the handset's CONNECT while it waits for its links, and would not notice the handset giving it up. */
function giveUpAtHall(home: Simulation, cleanStart = false, first = 'stairs') {
  const handset = home.client('handset').connect(first).subscribe('$me/notices').subscribe('alarm/#')
  home.run(2000).crash('hall').run(5000).cut('hall', 'lounge').start('hall').run(700).waits = false
  handset.connect('hall', { cleanStart })
  home.run(20).waits = true
  return handset
}

function evictions({ history }: Simulation) {
  return history.filter((each) => each.type === 'closed' && each.client === 'handset' && each.by === 'gateway')
}

test.each([
  ['a member', 'stairs', false],
  ['a member, though it was a clean start', 'stairs', true],
  ['a child', 'van', false],
])('a CONNECT given up at a starting gateway leaves the newer connection at %s', (_, next, cleanStart) => {
  const home = site({ mesh: MESH, uplinks: { van: 'stairs' } })
  const handset = giveUpAtHall(home, cleanStart)

  handset.connect(next)
  home.heal().settle().publish('hall', 'alarm/fire', 'one').settle()

  expect(evictions(home)).toEqual([])
  expect(handset.received).toEqual(['one'])
})

test('a CONNECT given up at a starting gateway makes no second version, with a gap of its own in the past', () => {
  const home = site({ mesh: MESH, relaying: false })
  home.publish('lounge', 'door', 'old')
  const handset = giveUpAtHall(home)

  handset.connect('lounge')
  home.waits = false
  handset.subscribe('$past/1h/door')
  home.run(1500).heal().settle()

  expect(evictions(home)).toEqual([])
  expect(handset.received).toContain('old')
  expect(handset.received.join()).not.toContain('lounge')
})

test.each([
  ['answers', 'stairs'],
  ['is out of reach', 'lounge'],
])(
  'a CONNECT that a starting gateway has held takes the session from an older connection whose gateway %s',
  (_, first) => {
    const home = site({ mesh: MESH, relaying: false })
    const handset = giveUpAtHall(home, false, first)

    home.run(930)

    expect([handset.connected, handset.sessionPresent]).toEqual([true, true])
  },
)

test('a clean start is not refused for a CONNECT that lost long ago at a gateway that is out of reach', () => {
  const home = site({ mesh: ['hall', 'lounge'], uplinks: { van: 'lounge', wagon: 'van' }, linkDelayMs: 20 })
  const handset = home.client('handset').connect('wagon').subscribe('alarm/#')
  home.run(2000).stall('hall', 'lounge').waits = false
  handset.connect('hall')
  home.run(3).waits = true
  handset.drop().connect('wagon')
  // The lounge has heard of the winner by now, so only the wagon is told of the loser.
  home.run(200).heal().run(4000).crash('lounge').run(5000)

  handset.drop().connect('van', { cleanStart: true })
  home.run(2000)

  expect(handset.connected).toBe(true)
})
