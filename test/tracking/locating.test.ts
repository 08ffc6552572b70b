import { expect, test } from 'vitest'
import { trackedHome } from './tracked-home.ts'

test('a badge follows the strongest receiver, and only a change of place is published', () => {
  const { advertise, about, placesOf } = trackedHome()
  advertise({ lounge: -55, kitchen: -80 }, { times: 10 })
  advertise({ lounge: -80, kitchen: -55 }, { times: 3 })
  expect(placesOf('badge')).toEqual(['lounge', 'kitchen'])
  expect(about('badge')[0]).toEqual({
    topic: 'waypost/location/badge',
    qos: 1,
    retain: true,
    publisher: 'badge',
    location: { place: 'lounge' },
    body: { object: 'badge', time: '2026-01-01T00:00:01.000Z', place: 'lounge', source: 'ble' },
  })
})

test('a still badge between two rooms does not jump', () => {
  const { advertise, placesOf } = trackedHome()
  advertise({ lounge: -70, kitchen: -70 })
  for (let i = 0; i < 300; i++) advertise(i % 2 ? { lounge: -74, kitchen: -66 } : { lounge: -66, kitchen: -74 })
  expect(placesOf('badge')).toEqual(['lounge'])
})

test('a receiver that stops hearing fades out, however strong it was', () => {
  const { advertise, placesOf } = trackedHome()
  advertise({ lounge: -45 }, { times: 10 })
  advertise({ kitchen: -75 }, { times: 5 })
  expect(placesOf('badge')).toEqual(['lounge'])
  advertise({ kitchen: -75 }, { times: 15 })
  expect(placesOf('badge')).toEqual(['lounge', 'kitchen'])
})

test('after a pause, a weak receiver does not win by reporting first', () => {
  const { advertise, placesOf } = trackedHome()
  advertise({ lounge: -60, kitchen: -70 }, { times: 5 })
  advertise({ kitchen: -70, lounge: -60 }, { everyMs: 25_000 })
  expect(placesOf('badge')).toEqual(['lounge'])
})

test('a receiver that seldom reports holds its own against a chatty one', () => {
  const { advertise, placesOf } = trackedHome()
  advertise({ lounge: -55 }, { times: 2, everyMs: 5000 })
  for (let i = 0; i < 20; i++) {
    advertise({ kitchen: -65 }, { times: 49, everyMs: 100 })
    advertise({ lounge: -55 }, { everyMs: 100 })
  }
  expect(placesOf('badge')).toEqual(['lounge'])
})

test.each([{ offset: -12 }, { ignore: true }])('a radio that hears too well is tamed by %j', (setting) => {
  const { advertise, placesOf } = trackedHome({ receivers: { kitchen: { place: 'kitchen', ...setting } } })
  advertise({ lounge: -65, kitchen: -58 }, { times: 10 })
  expect(placesOf('badge')).toEqual(['lounge'])
})

test('an unlisted receiver locates nothing and is warned of once', () => {
  const { advertise, placesOf, logged } = trackedHome()
  advertise({ lounje: -50 }, { times: 200 })
  expect(placesOf('badge')).toEqual([])
  expect(logged).toEqual([expect.stringContaining('"lounje"')])
})

test('a quick badge is lost after half a minute, and found again', () => {
  const { advertise, clock, about, placesOf, tracker } = trackedHome()
  advertise({ lounge: -60 }, { times: 40 })
  clock.jumpWall(1e11)
  clock.advance(29_999)
  expect(tracker.locate('badge')).toEqual({ place: 'lounge' })
  clock.advance(1)
  expect(tracker.locate('badge')).toBeUndefined()
  expect(about('badge')[1]).toMatchObject({ qos: 1, retain: true, body: { place: null, lastPlace: 'lounge' } })
  advertise({ lounge: -60 })
  expect(placesOf('badge')).toEqual(['lounge', null, 'lounge'])
})

test('a tag that advertises every 30 to 100 s is never lost, even when one goes unheard', () => {
  const { advertise, placesOf } = trackedHome()
  for (let i = 0; i < 20; i++) {
    for (const seconds of [100, 30, 45, 30, 200, 30, 30, 70]) advertise({ lounge: -60 }, { everyMs: seconds * 1000 })
  }
  expect(placesOf('badge')).toEqual(['lounge'])
})

test('a ten-minute rhythm is learned, but one long absence is not', () => {
  const slow = trackedHome()
  slow.advertise({ lounge: -60 }, { times: 20, everyMs: 600_000 })
  expect(slow.placesOf('badge')).toEqual(['lounge', null, 'lounge', null, 'lounge'])

  const absent = trackedHome()
  absent.advertise({ lounge: -60 }, { times: 40 })
  absent.advertise({ lounge: -60 }, { everyMs: 600_000 })
  absent.clock.advance(30_000)
  expect(absent.placesOf('badge')).toEqual(['lounge', null, 'lounge', null])
})

test('silentAfter replaces the learned rhythm', () => {
  const { advertise, clock, placesOf } = trackedHome({ devices: { badge: { silentAfterMs: 2000 } } })
  advertise({ lounge: -60 })
  clock.advance(2000)
  expect(placesOf('badge')).toEqual(['lounge', null])
})

test('a fixed device is at its place, wherever it is heard', () => {
  const { advertise, clock, about } = trackedHome({ devices: { fridge: { place: 'kitchen' } } })
  advertise({ lounge: -30 }, { device: 'fridge', times: 5 })
  clock.advance(86_400_000)
  expect(about('fridge').map(({ body }) => [body.place, body.source])).toEqual([['kitchen', 'fixed']])
})

test('no timer runs once everything is lost, or after stop', () => {
  const { advertise, clock, tracker, placesOf } = trackedHome()
  advertise({ lounge: -60 })
  clock.advance(300_000)
  const after = clock.after
  let timers = 0
  clock.after = (...timer) => ++timers && after(...timer)
  clock.advance(86_400_000)
  expect(timers).toBe(0)

  advertise({ lounge: -60 })
  const started = timers
  tracker.stop()
  clock.advance(86_400_000)
  expect(timers).toBe(started)
  expect(placesOf('badge')).toEqual(['lounge', null, 'lounge'])
})
