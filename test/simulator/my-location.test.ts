import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const places = { a: { doors: ['b'] }, b: { doors: ['c'] }, c: { doors: ['d'] }, d: {} }
const settings = { site: { places, receivers: {}, devices: {}, rules: {} } }
const mesh = ['hall', 'lounge', 'stairs']

function follower(site, at = 'hall', qos = 1) {
  const handset = site.client('handset').connect(at).publish('$me/location', '{"place":"a"}')
  handset.subscribe('$me/location').subscribe('$near/room@myLoc/alarm/#', qos)
  const story = () =>
    handset.arrivals.map(({ topic, payload }) =>
      topic === '$me/location' ? `in ${JSON.parse(payload).place}` : payload,
    )
  return { handset, story, enter: (place) => handset.publish('$me/location', JSON.stringify({ place })) }
}

const alarm = (site, at, room, name = room, qos = 1) => site.publish(at, `$at/${room}/alarm/x`, name, qos)

test.each(['b', 'd'])('a move from a to %s is told between the alarms of the two, with none missing', (room) => {
  const site = simulate({ mesh, settings, linkDelayMs: 40 })
  alarm(site, 'stairs', 'c').settle()
  const { story, enter } = follower(site)
  site.settle().waits = false
  for (let n = 0; n < 40; n++) {
    if (n === 20) enter(room)
    alarm(alarm(site, 'stairs', 'a', `a${n}`), 'stairs', room, `${room}${n}`).run(10)
  }
  site.settle()

  const told = story().indexOf(`in ${room}`)
  const [before, after] = [story().slice(1, told), story().slice(told + 1)]
  expect(before).toEqual(before.map((_, n) => `a${n}`))
  expect(after).toEqual(after.map((_, n) => `${room}${40 - after.length + n}`))
  expect(before.length).toBeGreaterThan(12)
  expect(after.length).toBeGreaterThanOrEqual(20)
})

test('a move to the next room needs no catch-up, even across two slow links', () => {
  const fetches = []
  const tap = ({ type }) => void (type === 'fetch' && fetches.push(type))
  const site = simulate({ mesh, uplinks: { van: 'lounge' }, settings, linkDelayMs: 200, tap })
  alarm(site, 'van', 'd').settle()
  const { story, enter } = follower(site, 'hall', 0)
  site.settle()
  fetches.length = 0
  for (const room of ['b', 'c', 'd']) {
    enter(room)
    alarm(site, 'van', room, room, 0).run(450)
    expect(story().at(-1)).toBe(room)
    site.run(5000)
  }
  expect(fetches).toEqual([])
})

test('what was published in a room just before a jump to it is not delivered', () => {
  const site = simulate({ mesh, settings })
  alarm(site, 'stairs', 'c').settle()
  const { story, enter } = follower(site)
  alarm(site.run(3100), 'stairs', 'd', 'before').run(50)
  enter('d')
  alarm(site, 'stairs', 'd', 'after').settle()
  expect(story()).toEqual(['in a', 'in d', 'after'])
})

test('a move that has been told outlives its gateway', () => {
  const site = simulate({ mesh, settings })
  const { handset, story, enter } = follower(site)
  enter('d')
  while (!story().includes('in d')) site.run(1)
  alarm(site.crash('hall'), 'stairs', 'd').run(1500)
  handset.connect('lounge')
  site.settle()
  expect(story()).toContain('d')
})

test('a room that is entered gives its retained messages, after the news of the move', () => {
  const site = simulate({ mesh, uplinks: { van: 'lounge' }, settings })
  site.publish('van', '$at/d/alarm/x', 'standing', 1, true).settle()
  const { story, enter } = follower(site)
  enter('d')
  site.settle()
  expect(story()).toEqual(['in a', 'in d', 'standing'])
})

test.each([
  ['hall', 'lounge'],
  ['lounge', 'hall'],
])('after both restart, the report that the %s took in a partition reaches the %s', (near, far) => {
  const site = simulate({ mesh: ['hall', 'lounge'], settings })
  const { handset, story, enter } = follower(site, near)
  site.settle().cut('hall', 'lounge').run(6000)
  enter('d')
  site.run(3000).crash('hall').crash('lounge').start('hall').start('lounge').run(8000)
  site.heal('hall', 'lounge').settle()
  handset.connect(far)
  site.settle()

  expect(story().at(-1)).toBe('in d')
})
