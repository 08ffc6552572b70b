import { describe, expect, test } from 'vitest'
import { medianErrorM, moves, rightRoom, share, syntheticSite } from '../../tracking/synthetic-site.ts'

const LOUD = 'f0.r1-0'

describe.each([
  { plan: false, given: 'names alone' },
  { plan: true, given: 'outlines and coordinates' },
])('with $given', ({ plan }) => {
  /** The seconds of three different buildings. */
  const inSites = (options, walk) => [1, 2, 3].flatMap((seed) => walk(syntheticSite({ plan, seed, ...options })))

  test.each([-12, 0, 12])('a badge of %i dB is followed through the rooms', (badgeDb) => {
    expect(rightRoom(inSites({}, ({ walk, tour }) => walk(tour(), { badgeDb })))).toBeGreaterThan(0.8)
  })

  test('a badge that lies by a wall for an hour hardly moves', () => {
    for (const seed of [1, 2, 3]) {
      expect(moves(syntheticSite({ plan, seed }).walk([{ x: 4.9, y: 2.5 }], { stayS: 3600 }))).toBeLessThan(4)
    }
  })

  test.each([30, 100])('a tag that advertises every %i s is followed and never lost', (everyS) => {
    const seconds = inSites({}, ({ walk, tour }) => walk(tour(), { stayS: 2400, everyS }))
    expect(share(seconds, ({ said }) => said.place === null)).toBe(0)
    expect(rightRoom(seconds)).toBeGreaterThan(0.8)
  })

  test('a radio that hears 10 dB too well is corrected by its offset, or by a survey', () => {
    const loud = { gainsDb: { [LOUD]: 10 } }
    const untreated = rightRoom(inSites(loud, ({ walk, tour }) => walk(tour())))
    const surveyed = rightRoom(inSites(loud, ({ walk, tour, survey }) => walk(tour(), { points: survey() })))
    const offset = inSites(loud, ({ site, walk, tour }) => {
      site.receivers[LOUD].offset = -10
      return walk(tour())
    })
    expect(Math.min(surveyed, rightRoom(offset))).toBeGreaterThan(Math.max(0.9, untreated + 0.03))
  })

  test('an offset that is set after a survey is not applied twice', () => {
    const seconds = inSites({ gainsDb: { [LOUD]: 10 } }, ({ site, walk, tour, survey }) => {
      site.receivers[LOUD].offset = -10
      return walk(tour(), { points: survey() })
    })
    expect(rightRoom(seconds)).toBeGreaterThan(0.9)
  })

  test('an ignored radio is as good as absent, in the survey too', () => {
    const [ignored, absent] = [true, false].map((ignore) => {
      const { site, walk, tour, survey } = syntheticSite({ plan, gainsDb: { [LOUD]: 30 } })
      if (ignore) site.receivers[LOUD].ignore = true
      else delete site.receivers[LOUD]
      return walk(tour(), { points: survey() })
    })
    expect(ignored).toEqual(absent)
    expect(rightRoom(ignored)).toBeGreaterThan(0.8)
  })

  test('a radio that dies beside the badge does not hold it there', () => {
    const keep = (receiver, second) => receiver !== LOUD || second < 45
    const seconds = inSites({}, ({ walk, tour, survey }) => walk(tour(), { keep, points: survey() }).slice(90))
    expect(rightRoom(seconds)).toBeGreaterThan(0.85)
  })

  test('floors above each other are not confused', () => {
    const seconds = inSites({ floors: 3 }, ({ walk, tour }) => walk([...tour(0), ...tour(1).reverse(), ...tour(2)]))
    expect(share(seconds, ({ said, room }) => said.place.slice(0, 2) === room.slice(0, 2))).toBeGreaterThan(0.98)
  })

  test('a room without a receiver is found by a survey', () => {
    const seconds = inSites({}, ({ site, walk, survey }) => {
      delete site.receivers[LOUD]
      return walk([{ x: 7.5, y: 2.5 }], { stayS: 120, points: survey() })
    })
    expect(rightRoom(seconds)).toBeGreaterThan(0.7)
  })
})

test('on a floor of 70 by 20 m, at least two errors in three are within the accuracy, which is no empty claim', () => {
  const { walk, tour, survey } = syntheticSite({ columns: 14, rows: 4 })
  const stops = tour()
  const [modelled, surveyed] = [[], survey()].map((points) => walk(stops, { stayS: 10, points }))
  for (const seconds of [modelled, surveyed]) {
    expect(medianErrorM(seconds)).toBeLessThan(1.4)
    expect(share(seconds, ({ said, errorM }) => errorM <= said.accuracy)).toBeGreaterThan(2 / 3)
    expect(share(seconds, ({ said }) => said.accuracy < 3.5)).toBeGreaterThan(0.9)
  }
  expect(medianErrorM(surveyed)).toBeLessThan(medianErrorM(modelled))
})
