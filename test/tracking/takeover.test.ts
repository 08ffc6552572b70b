import { expect, test } from 'vitest'
import { highestRanking } from '../../gateway/overlay/mesh/rendezvous.ts'
import { BADGE, placesIn, SENSOR, trackedSite } from './tracked-site.ts'

const FIVE = ['a', 'b', 'c', 'd', 'e']
const OPEN = '0616d2fc401101'
const SHUT = '0616d2fc401100'
const seeds = [1, 2, 3, 4, 5]
const everywhere = Object.fromEntries(FIVE.map((name) => [name, -70]))

function isolate(site, name, how = 'stall') {
  for (const other of site.gateways.keys()) if (other !== name) site[how](name, other)
}

test('names are shared out evenly, and only those of a member that leaves move', () => {
  const names = Array.from({ length: 5000 }, (_, index) => `badge-${index}`)
  const owners = names.map((name) => highestRanking(FIVE, name))
  for (const member of FIVE) expect(owners.filter((owner) => owner === member).length).toBeGreaterThan(900)
  const moved = names.filter((name, index) => highestRanking(['d', 'c', 'b', 'a'], name) !== owners[index])
  expect(moved).toEqual(names.filter((_, index) => owners[index] === 'e'))
})

test('a badge that three gateways hear has one story, which all of them know', () => {
  const { site, stay, beliefs, listen } = trackedSite()
  const story = listen('b', 'waypost/location/badge')
  for (const room of ['c', 'a', 'b']) {
    stay(room, 10)
    expect(beliefs('badge')).toEqual([room, room, room])
  }
  expect(placesIn(story)).toEqual(['c', 'a', 'b'])

  const alarms = site.client('nurse').connect('a').subscribe('$near/b/alarm')
  site.client('handset').connect('c').publish('alarm', 'help')
  site.run(100)
  expect(alarms.received).toEqual(['help'])
})

test.each(seeds.flatMap((seed) => ['killed', 'silent'].map((death) => ({ seed, death }))))(
  'an owner that is $death is replaced within five seconds (seed $seed)',
  ({ seed, death }) => {
    const { site, stay, ranking, listen } = trackedSite({ seed })
    const [owner, heir, third] = ranking('badge')
    const [story, readings] = ['location', 'reading'].map((kind) => listen(third, `waypost/${kind}/badge`))
    stay(heir, 40)
    site.run(seed * 170)
    if (death === 'silent') isolate(site, owner)
    site.crash(owner)
    site.advertise(BADGE, { [third]: -50 }, OPEN)
    stay(third, 5)
    expect(readings()).toMatchObject([{ open: true }])
    stay(third, 5)
    expect(placesIn(story)).toEqual([heir, third])

    stay(heir, 400)
    site.heal().start(owner)
    stay(heir, 20)
    expect(placesIn(story)).toEqual([heir, third, heir])
    expect(site.gateway(owner).core.mesh.owns('badge')).toBe(true)
    stay(owner, 10)
    expect(placesIn(story)).toEqual([heir, third, heir, owner])
  },
)

test.each(['start', 'wipe'])('a gateway that comes back by a %s learns every place and publishes none', (how) => {
  const { site, stay, ranking, listen, beliefs } = trackedSite()
  const [owner, heir, third] = ranking('badge')
  stay(heir, 10)
  site.crash(owner)
  stay(third, 15)
  site.client('phone').connect(heir).publish('$me/location', '{"lat":51,"lon":1}')
  const story = listen(third, 'waypost/location/badge')
  site[how](owner).start(owner).settle()
  expect(beliefs('badge')).toEqual([third, third, third])
  expect(site.gateway(owner).core.tracker.locate('phone')).toMatchObject({ lat: 51, lon: 1 })
  expect(placesIn(story)).toEqual([third])
})

test('a badge that falls silent with its owner is lost in the end, once', () => {
  const { site, stay, ranking, listen, beliefs } = trackedSite()
  const [owner, heir] = ranking('badge')
  const story = listen(heir, 'waypost/location/badge')
  stay(heir, 5)
  site.crash(owner).run(400_000)
  expect(story()).toMatchObject([{ place: heir }, { place: null, lastPlace: heir }])
  expect(beliefs('badge')).toEqual([undefined, undefined])
})

// The seeds vary the order in which the links come back.
const cutOffs = [0, 2].flatMap((rank) => [1, 2, 3, 4, 5, 6].map((seed) => [rank, seed]))

test.each(cutOffs)('the member of rank %i, cut off, does not tell the site that a badge is lost: %i', (rank, seed) => {
  const { site, stay, ranking, listen, beliefs } = trackedSite({ seed })
  const [cutOff, room] = [ranking('badge')[rank], ranking('badge')[1]]
  const [story, storyThere] = [room, cutOff].map((at) => listen(at, 'waypost/location/badge'))
  stay(room, 5, [room])
  isolate(site, cutOff, 'cut')
  stay(room, 320, [room])
  site.heal()
  stay(room, 10, [room])
  expect(new Set(placesIn(story))).toEqual(new Set([room]))
  expect(placesIn(storyThere)).toEqual([room, null, room])
  expect(beliefs('badge')).toEqual([room, room, room])
  expect(placesIn(listen(cutOff, 'waypost/location/+')).includes(null)).toBe(false)
})

test.each(seeds)('after a partition in which both sides heard the badge, all agree, seed %i', (seed) => {
  const { site, ranking, listen, beliefs, stay } = trackedSite({ seed })
  const [owner, heir, third] = ranking('badge')
  const stories = [owner, heir, third].map((at) => listen(at, 'waypost/location/badge'))
  stay(owner, 5)
  isolate(site, third, 'cut')
  for (let second = 0; second < 30; second++) site.advertise(BADGE, { [owner]: -50, [third]: -80 }).run(1000)
  site.heal()
  stay(owner, 10)
  expect(beliefs('badge')).toEqual([owner, owner, owner])
  expect(stories.map((story) => placesIn(story).at(-1))).toEqual([owner, owner, owner])
})

test.each(seeds)('a reading that five gateways hear is published once, also across takeovers (seed %i)', (seed) => {
  const { site, ranking, listen } = trackedSite({ mesh: FIVE, seed, linkDelayMs: 30 })
  const [owner, , , , last] = ranking('door')
  const readings = listen(last, 'waypost/reading/door')
  const repeat = (frame, times) => {
    for (let time = 0; time < times; time++) site.advertise(SENSOR, everywhere, frame).run(500)
  }
  repeat(OPEN, 3)
  repeat(SHUT, 3)
  isolate(site, owner)
  site.crash(owner)
  // The door swings before anybody has noticed.
  repeat(OPEN, 1)
  repeat(SHUT, 20)
  site.heal().start(owner)
  repeat(SHUT, 20)
  repeat(OPEN, 3)
  expect(readings().map(({ open }) => open)).toEqual([true, false, true, false, true])
})

test('nothing meant for the mesh crosses an uplink', () => {
  const types = new Set()
  const tap = ({ type }, from, to) => void ([from, to].includes('van') && types.add(type))
  trackedSite({ uplinks: { van: 'a' }, tap }).stay('a', 3)
  expect([types.has('hello'), types.has('member'), types.has('settled')]).toEqual([true, false, false])
})
