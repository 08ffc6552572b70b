import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { count, listener, mesh, numbers, past } from './counted-past.ts'

const HOUR_MS = 3_600_000

const notices = ({ arrivals }) =>
  arrivals.filter(({ topic }) => topic === '$me/notices').map(({ payload }) => JSON.parse(payload))

test.each([
  ['4', numbers(9, 12)],
  ['0', []],
  ['100', numbers(1, 12)],
  ['5500ms', numbers(8, 12)],
  ['3,5500ms', numbers(10, 12)],
  ['9,5500ms', numbers(8, 12)],
  ['3,local', [4, 8, 12]],
  ['4,site', [8, 9, 10, 12]],
])('$past/%s gives its part of what entered at four gateways, by time, and then live', (bound, expected) => {
  const site = count(simulate({ mesh, uplinks: { van: 'lounge' } }), [...mesh, 'van'], 12)
  const handset = listener(site).subscribe(`$past/${bound}/door/#`)
  site.publish('van', 'door/back', '13').settle()

  expect(past(handset)).toEqual([...expected, 13])
  expect(notices(handset)).toEqual([])
})

test('QoS 0 has a past while it is in memory, also for a subscription at QoS 0', () => {
  const site = count(simulate({ mesh }), mesh, 5, { qos: 0 })
  const handset = listener(site).subscribe('$past/3/door/#', 0)
  site.settle()
  expect(past(handset)).toEqual([3, 4, 5])
})

test('only what matches is counted, and a retained message comes once', () => {
  const site = count(simulate({ mesh }), mesh, 9).publish('stairs', 'door/back', '2', 1, true)
  const handset = listener(site).subscribe('$past/3/$where/value < 5/door/#')
  site.settle()
  expect(past(handset)).toEqual([3, 4, 2])
})

test('subscribing again does not repeat the past', () => {
  const site = count(simulate({ mesh }), mesh, 3)
  const handset = listener(site).subscribe('$past/2/door/#').subscribe('$past/2/door/#')
  site.settle()
  handset.connect('lounge').subscribe('$past/2/door/#')
  site.settle()
  expect(past(handset)).toEqual([2, 3])
})

test('a gateway that cannot be reached is named in a notice, since it may have more than its second copy', () => {
  const site = count(simulate({ mesh }), mesh, 6).crash('stairs').settle()
  const handset = listener(site).subscribe('$past/3/door/#')
  site.settle()
  expect(past(handset)).toEqual([4, 5, 6])
  expect(notices(handset)).toMatchObject([{ type: 'gap', cause: 'unreachable', gateways: 'stairs' }])
})

test('one that falls silent in the middle holds up live messages for seconds only', () => {
  const site = count(simulate({ mesh, relaying: false }), mesh, 3).stall('hall', 'stairs')
  const handset = listener(site).subscribe('$past/3/door/#')
  site.publish('lounge', 'door/back', '4').run(6000)
  expect(past(handset)).toEqual([1, 2, 3, 4])
  expect(notices(handset)).toMatchObject([{ cause: 'unreachable', gateways: 'stairs' }])
})

test.each([
  ['2', [7, 8], []],
  ['5', [7, 8], ['history']],
  ['30s', [7, 8], []],
  ['2h', [7, 8], ['history']],
])('after retention, $past/%s says whether it is cut short', (bound, expected, causes) => {
  const settings = { history: { sizeBytes: 1e6, ageMs: 60_000 }, tailBytes: 1 }
  const site = count(simulate({ mesh: ['hall', 'lounge'], settings }), ['lounge'], 6).run(200_000)
  site.publish('lounge', 'door/front', '7').publish('lounge', 'door/front', '8')
  const handset = listener(site).subscribe(`$past/${bound}/door/#`)
  site.settle()
  expect(past(handset)).toEqual(expected)
  expect(notices(handset).map(({ cause }) => cause)).toEqual(causes)
})

test('an age counts the time that a gateway was off, and not a jump of its clock while it runs', () => {
  const site = count(simulate({ mesh: ['hall'] }), ['hall'], 2)
    .crash('hall')
    .run(HOUR_MS)
    .start('hall')
    .run(1000)
  site.publish('hall', 'door/front', '3').jumpClock('hall', 1000 * HOUR_MS)
  const handset = listener(site).subscribe('$past/10min/door/#')
  site.settle()
  expect(past(handset)).toEqual([3])
})

test('with myLoc, each place that is entered gives its past, and nothing comes twice', () => {
  const site = simulate({ mesh })
  const alarm = (room, n) => site.publish('stairs', `$at/${room}/alarm/x`, String(n)).run(20)
  for (const n of numbers(1, 6)) alarm(n % 2 ? 'kitchen' : 'garden', n)
  const handset = listener(site)
    .publish('$me/location', '{"place":"kitchen"}')
    .subscribe('$past/2/$near/room@myLoc/alarm/#')
  const enter = (place) => handset.publish('$me/location', JSON.stringify({ place })) && site.run(200)
  alarm('kitchen', 7)
  enter('garden')
  alarm('kitchen', 8)
  enter('kitchen')
  site.settle()
  const alarms = handset.arrivals.filter(({ topic }) => topic.endsWith('alarm/x')).map(({ payload }) => +payload)
  expect(alarms).toEqual([3, 5, 7, 4, 6, 8])
})

test('a gateway that withdraws a topic while it is asked for the past still gives its part', () => {
  const site = count(simulate({ mesh, delayBetween: () => 100 }), ['lounge'], 3)
  const handset = listener(site)
  let asked = false
  site.tap = ({ type }) => {
    asked ||= type === 'recall'
  }
  site.waits = false
  handset.subscribe('$past/3/door/#')
  site.timeline.run(5000, () => asked)
  // Only a withdrawal moves `quietAfter`. It is put into the announcement of a new topic, which can be timed.
  site.tap = (message, from) =>
    message.type === 'announce' && from === 'lounge'
      ? { ...message, origins: message.origins.map((origin) => ({ ...origin, quietAfter: origin.quietAfter + 1 })) }
      : undefined
  site.publish('lounge', 'window/left', 'open').settle()

  expect(past(handset)).toEqual([1, 2, 3])
  expect(notices(handset)).toEqual([])
})

test('a past that has been counted goes with the session, to a gateway that cannot ask for it', () => {
  const site = count(simulate({ mesh, relaying: false }), ['lounge'], 6, { qos: 2 }).cut('stairs', 'lounge')
  const handset = site.client('handset').connect('hall', { window: 1 }).subscribe('$me/notices')
  site.waits = false
  handset.subscribe('$past/4/door/#', 2)
  site.timeline.run(5000, () => handset.arrivals.length > 0)
  handset.connect('stairs')
  site.run(10_000)

  expect(past(handset)).toEqual([3, 4, 5, 6])
  expect(notices(handset)).toEqual([])
})

test('a client that moves before a slow gateway has answered gets no more than it asked for', () => {
  const delayBetween = (a, b) => ([a, b].includes('stairs') ? 300 : 1)
  const site = simulate({ mesh, delayBetween }).run(5000)
  const handset = listener(site)
  for (const n of numbers(1, 6)) site.publish('stairs', 'door/front', String(n)).run(n === 1 ? 5000 : 10)
  site.waits = false
  handset.subscribe('$past/2/door/#')
  site.run(10)
  handset.connect('lounge')
  site.run(10_000)
  expect(past(handset)).toEqual([5, 6])
})

test.each([-HOUR_MS, HOUR_MS])('the past is counted and ordered by age when a clock is %i ms out', (byMs) => {
  const site = count(simulate({ mesh }).jumpClock('lounge', byMs), mesh, 9)
  const handset = listener(site).subscribe('$past/5/door/#')
  site.settle()
  expect(past(handset)).toEqual(numbers(5, 9))
})

test.each([-HOUR_MS, HOUR_MS])('an age keeps its length at a next gateway whose clock is %i ms out', (byMs) => {
  const site = simulate({ mesh }).jumpClock('lounge', byMs)
  const handset = listener(site)
  count(site, ['stairs'], 9).waits = false
  handset.subscribe('$past/3500ms/door/#')
  site.timeline.run(10, () => site.gateway('hall').core.sessions.get('handset').subscriptions.size === 2)
  handset.connect('lounge')
  site.run(10_000)
  expect(past(handset)).toEqual([7, 8, 9])
})
