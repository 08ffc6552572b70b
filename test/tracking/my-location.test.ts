import { expect, test } from 'vitest'
import { MAX_SELF_REPORTS } from '../../gateway/tracking/self-reports.ts'
import { trackedHome } from './tracked-home.ts'

const handset = { id: 'handset' }
const report = (tracker, id, location) => tracker.report({ id }, { location, source: 'self' })

/** Follows `myLoc` as a session does: it looks again only when told of a move that concerns it. */
function follow(tracker, client = handset) {
  const places = [tracker.whereIs(client)?.place]
  tracker.onMove(({ carriers, isGateway }) => {
    if (!isGateway && !carriers.includes(client.id) && !carriers.includes(client.user)) return
    const place = tracker.whereIs(client)?.place
    if (place !== places.at(-1)) places.push(place)
  })
  return places
}

test('myLoc is the fresher of badge and self-report, and failing both the gateway', () => {
  const { tracker, advertise, clock } = trackedHome()
  const places = follow(tracker)
  advertise({ lounge: -60 })
  report(tracker, 'handset', { place: 'kitchen' })
  advertise({ lounge: -60 })
  clock.advance(300_000)
  tracker.reports.write({ id: 'handset' })
  expect(places).toEqual(['hall', 'lounge', 'kitchen', 'lounge', 'kitchen', 'hall'])
})

test("a user's badge places all of that user's clients", () => {
  const { tracker, advertise } = trackedHome({ devices: { badge: { carriedBy: 'ada' } } })
  const places = follow(tracker, { id: 'tablet', user: 'ada' })
  advertise({ lounge: -60 })
  expect(places).toEqual(['hall', 'lounge'])
  expect(tracker.whereIs({ id: 'tablet' })).toEqual({ place: 'hall' })
})

test('of two carried devices, the one that moved last counts', () => {
  const { tracker, advertise } = trackedHome({ devices: { spare: { carriedBy: 'handset' } } })
  const places = follow(tracker)
  for (let i = 0; i < 5; i++) {
    advertise({ kitchen: -60 }, { device: 'spare' })
    advertise({ lounge: -60 })
  }
  expect(places).toEqual(['hall', 'kitchen', 'lounge'])
})

test('an unchanged location is the same object', () => {
  const { tracker, advertise } = trackedHome()
  const repeats = [
    () => tracker.fix({ lat: 1, lon: 2 }),
    () => advertise({ lounge: -60 }),
    () => report(tracker, 'handset', { lat: 3, lon: 4 }),
  ]
  for (const repeat of repeats) {
    repeat()
    const first = tracker.whereIs(handset)
    repeat()
    expect(tracker.whereIs(handset)).toBe(first)
  }
})

test('listeners hear of a move before it is published', () => {
  const { tracker, advertise, placesOf } = trackedHome()
  const seen = []
  tracker.onMove((move) => seen.push([move, tracker.locate('badge').place, placesOf('badge')]))
  advertise({ lounge: -60 }, { times: 3 })
  expect(seen).toEqual([[{ object: 'badge', carriers: ['handset'], isGateway: false }, 'lounge', []]])
})

test('coordinates are volatile; only a change of place is durable', () => {
  const { tracker, about } = trackedHome()
  tracker.fix({ lat: 51, lon: 0, speed: 2 })
  tracker.fix({ lat: 52, lon: 0, accuracy: 5, speed: 3 })
  expect(about('hall').at(-1)).toMatchObject({
    qos: 0,
    volatile: true,
    body: { place: 'hall', lat: 52, speed: 3, source: 'gps' },
  })
  expect(tracker.whereIs(handset)).toStrictEqual({ place: 'hall', lat: 52, lon: 0, accuracy: 5 })

  for (const location of [{ lat: 1, lon: 1 }, { place: 'lounge' }, { lat: 1, lon: 1 }])
    report(tracker, 'phone', location)
  expect(about('phone').map(({ qos, body }) => [qos, body.place])).toEqual([
    [0, null],
    [1, 'lounge'],
    [1, null],
  ])
})

test('what a gateway carries goes where it goes, and its badge places it', () => {
  const { tracker, advertise } = trackedHome({
    devices: { cargo: { carriedBy: 'hall' }, badge: { carriedBy: 'hall' } },
  })
  tracker.fix({ lat: 51, lon: 0 })
  advertise({ lounge: -60 })
  for (const object of ['hall', 'cargo']) expect(tracker.locate(object)).toEqual({ place: 'lounge', lat: 51, lon: 0 })
})

test.each(['badge', 'hall'])('a client called %s cannot move its namesake', (id) => {
  const { tracker, advertise, placesOf } = trackedHome()
  advertise({ hall: -60 })
  report(tracker, id, { place: 'kitchen' })
  expect(tracker.whereIs({ id })).toEqual({ place: 'kitchen' })
  expect(tracker.locate(id)).toEqual({ place: 'hall' })
  tracker.reports.write({ id })
  expect(placesOf(id)).toEqual(['hall'])
})

test('the stalest self-report makes room, and its topic is cleared', () => {
  const { tracker, about, logged } = trackedHome()
  for (let i = 0; i <= MAX_SELF_REPORTS; i++) report(tracker, `c${i}`, { place: 'lounge' })
  expect([tracker.locate('c0'), tracker.locate('c1')]).toEqual([undefined, { place: 'lounge' }])
  expect(about('c0').at(-1)).toMatchObject({ body: undefined, retain: true })
  expect(logged).toHaveLength(1)
})

test('changes to the registry move those whom they concern', () => {
  const { tracker, advertise, registry, placesOf } = trackedHome()
  const places = follow(tracker)
  const colleague = follow(tracker, { id: 'colleague' })
  advertise({ lounge: -60 })
  registry.set('devices', 'badge', { carriedBy: 'colleague' })
  registry.remove('receivers', 'lounge')
  registry.remove('places', 'lounge')
  registry.set('receivers', 'hall', { place: 'kitchen' })
  registry.remove('devices', 'badge')
  expect(places).toEqual(['hall', 'lounge', 'hall', 'kitchen'])
  expect(colleague).toEqual(['hall', 'lounge', 'hall', 'kitchen'])
  expect(placesOf('badge')).toEqual(['lounge', null, undefined])
})

function beforeRestart() {
  const { tracker, advertise, published } = trackedHome()
  report(tracker, 'handset', { place: 'kitchen' })
  report(tracker, 'phone', { place: 'kitchen' })
  advertise({ lounge: -60 })
  return published
}

test('a restart keeps the last known places and publishes nothing', () => {
  const { tracker, advertise, published } = trackedHome({ retained: beforeRestart() })
  expect([tracker.whereIs(handset), tracker.whereIs({ id: 'phone' })]).toEqual([
    { place: 'lounge' },
    { place: 'kitchen' },
  ])
  advertise({ kitchen: -80, lounge: -60 }, { times: 3 })
  expect(published).toEqual([])
})

test('a badge that moved or left during a restart does not stay where it was', () => {
  const moved = trackedHome({ retained: beforeRestart() })
  moved.advertise({ kitchen: -60 }, { times: 3 })
  expect(moved.placesOf('badge')).toEqual(['kitchen'])

  const left = trackedHome({ retained: beforeRestart() })
  left.clock.advance(300_000)
  expect(left.about('badge')).toMatchObject([{ body: { place: null, lastPlace: 'lounge' } }])

  const again = trackedHome({ retained: left.about('badge') })
  expect([again.tracker.locate('badge'), again.about('badge')]).toEqual([undefined, []])
})

test('a restart clears the location of a device that has been removed', () => {
  const retained = [
    { publisher: 'gone', body: { place: 'lounge', source: 'ble' } },
    { publisher: 'badge', body: 'junk' },
  ]
  const { about, tracker } = trackedHome({ retained })
  expect(about('gone')).toMatchObject([{ body: undefined, retain: true }])
  expect([tracker.locate('gone'), tracker.locate('badge')]).toEqual([undefined, undefined])
})
