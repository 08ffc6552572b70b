import { describe, expect, test } from 'vitest'
import { replay } from '../../gateway/cli/locate/replay.ts'
import { medianErrorM, moves, rightRoom, share, syntheticSite } from './synthetic-site.ts'

test('receivers without coordinates give a place alone', () => {
  const { walk, tour } = syntheticSite({ plan: false })
  expect(Object.keys(walk(tour()).at(-1).said)).toEqual(['object', 'time', 'place', 'source'])
})

test('receivers with coordinates give a position without outlines too', () => {
  const { site, walk, tour } = syntheticSite()
  for (const place of Object.values(site.places)) delete place.outline
  const seconds = walk(tour())
  expect(medianErrorM(seconds)).toBeLessThan(2)
  expect(rightRoom(seconds)).toBeGreaterThan(0.85)
})

test('a move through a wall takes longer than one through a door, but is made', () => {
  const places = { a: { doors: ['b'] }, b: { doors: ['c'] }, c: {} }
  const receivers = { a: { place: 'a' }, b: { place: 'b' }, c: { place: 'c' } }
  const secondsToReach = (goal) => {
    const sightings = Array.from({ length: 40 }, (_, second) =>
      ['a', 'b', 'c'].map((receiver) => {
        const rssi = receiver === (second < 20 ? 'a' : goal) ? -60 : -72
        return { wallMs: second * 1000 + 500, device: 'badge', receiver, rssi }
      }),
    )
    const lines = [...replay({ places, receivers, devices: {}, rules: {} }, [], sightings.flat())]
    return lines.findIndex(({ place }) => place === goal) - 19
  }
  expect(secondsToReach('b')).toBeOneOf([1, 2, 3])
  expect(secondsToReach('c')).toBeOneOf([5, 6, 7])
})

describe('a badge that advertises every 3 s', () => {
  const site = { places: { a: {}, b: {} }, receivers: { a: { place: 'a' }, b: { place: 'b' } }, devices: {}, rules: {} }
  /** Its place after each of `advertisements`, which follow a stay in room a. */
  const placesAfter = (...advertisements) => {
    const all = [...Array(10).fill({ a: -60, b: -80 }), ...advertisements]
    const sightings = all.flatMap((signals, index) =>
      Object.entries(signals).map(([receiver, rssi]) => ({ wallMs: index * 3000 + 500, device: 'x', receiver, rssi })),
    )
    return [...replay(site, [], sightings)]
      .filter((_, second) => second % 3 === 0 && second >= 30)
      .map(({ place }) => place)
  }

  test('moves at the first advertisement that is loud elsewhere, though its own radio misses that', () => {
    expect(placesAfter({ b: -55 })).toEqual(['b'])
  })

  test('stays through a deep fade and lost packets', () => {
    expect(placesAfter({ a: -88, b: -74 }, { b: -76 }, { b: -80 })).toEqual(['a', 'a', 'a'])
  })

  test.each([false, true])('is followed, and stays put by a wall. Outlines: %s', (plan) => {
    const sites = [11, 12, 13, 14, 15, 16, 17, 18].map((seed) => syntheticSite({ plan, seed }))
    const seconds = sites.flatMap(({ walk, tour }) => walk(tour(), { everyS: 3, stayS: 60 }))
    expect(rightRoom(seconds)).toBeGreaterThan(plan ? 0.91 : 0.88)
    expect(moves(sites[0].walk([{ x: 4.9, y: 2.5 }], { everyS: 3, stayS: 3600 }))).toBeLessThan(8)
  })
})

describe.each([false, true])('presses, with outlines and coordinates: %s', (plan) => {
  const pressed = (options) =>
    [21, 22, 23, 24].flatMap((seed) => {
      const { press, tour } = syntheticSite({ plan, seed })
      return press([...tour(), ...tour().reverse()], options)
    })
  const byPress = (presses) => share(presses, ({ place, room }) => place === room)
  const byLocator = (presses) => share(presses, ({ tracked, room }) => tracked === room)

  test('one frame of a silent pendant is mostly placed right, and moves it there', () => {
    const presses = pressed({ silent: true, everyMs: 10_000, stayS: 8 })
    expect(byPress(presses)).toBeGreaterThan(0.75)
    expect(presses.filter(({ place, after }) => after.place !== place)).toEqual([])
  })

  test('a badge that is heard all the time is placed no worse than the locator has it', () => {
    const presses = pressed({ everyMs: 7000 })
    expect(byPress(presses)).toBeGreaterThan(byLocator(presses) - 0.01)
    expect(byPress(presses.filter(({ hasJustEntered }) => !hasJustEntered))).toBeGreaterThan(0.95)
  })
})

test('a press is placed in an outlined room that has no receiver', () => {
  const { site, press } = syntheticSite({ columns: 3, rows: 3 })
  delete site.receivers['f0.r1-1']
  const presses = press([{ x: 7.5, y: 7.5 }], { stayS: 600, everyMs: 7000 })
  expect(share(presses, ({ place }) => place === 'f0.r1-1')).toBeGreaterThan(0.8)
})
