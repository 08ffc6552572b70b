import { describe, expect, test } from 'vitest'
import { highestRanking } from '../../../gateway/overlay/mesh/rendezvous.ts'
import { surveyPointName } from '../../../gateway/site/survey-point.ts'
import { locatingAdvice } from '../../../gateway/tracking/calibration/advice.ts'
import { simulate } from '../../../simulator/simulation.ts'
import { backToBack, learningSite, louder, swapped, withDoors } from '../../tracking/learning-site.ts'
import { medianErrorM, syntheticSite } from '../../tracking/synthetic-site.ts'

const [INNER, CORNER, FAR_CORNER] = ['f0.r1-1', 'f0.r0-0', 'f0.r3-2']

function rmsErrorDb(radios, gainDb) {
  const errors = radios.map((radio) => gainDb(radio.receiver) - radio.gainDb)
  const mean = errors.reduce((sum, error) => sum + error) / errors.length
  return Math.sqrt(errors.reduce((sum, error) => sum + (error - mean) ** 2, 0) / errors.length)
}

describe('gains', () => {
  test.each([1, 3])('of mixed radios are learned from badges that advertise every %i s', (everyS) => {
    const { radios, gainDb, tours } = learningSite({ seed: 31, gainSpreadDb: 8 })
    expect(rmsErrorDb(radios, gainDb)).toBeGreaterThan(3.5)
    tours(6, { everyS })
    expect(rmsErrorDb(radios, gainDb)).toBeLessThan(2)
  })

  test('bring mixed radios near to the accuracy of matched ones, within a replay', () => {
    const [matched, mixed] = [0, 9].map((gainSpreadDb) =>
      [31, 32, 33].flatMap((seed) => {
        const { walk, tour } = syntheticSite({ columns: 4, rows: 3, wallDb: 2, seed, gainSpreadDb })
        return walk([...tour(), ...tour().reverse()], { stayS: 5 }).slice(120)
      }),
    )
    expect(medianErrorM(mixed)).toBeLessThan(medianErrorM(matched) + 0.3)
  })

  test('are not changed by a badge that lies for two days with metal between it and a radio', () => {
    const { radios, radio, gainDb, tours, play, writes, doubts } = learningSite({ seed: 32 })
    tours(6)
    const before = new Map(radios.map(({ receiver }) => [receiver, gainDb(receiver)]))
    radio(INNER).gainDb -= 15
    writes.length = 0
    play([{ x: 9.9, y: 7.5 }], { device: 'left behind', stayS: 2 * 86_400, everyS: 5 })
    for (const [receiver, db] of before) expect(Math.abs(gainDb(receiver) - db)).toBeLessThan(1)
    expect(writes.length).toBeLessThanOrEqual(radios.length)
    expect(doubts()).toEqual([])
  })

  test('follow a radio that is replaced without a word', () => {
    const { radio, gainDb, tours, registry } = learningSite({ seed: 33, gainsDb: { [INNER]: 7 } })
    tours(8)
    const beforeDb = gainDb(INNER)
    radio(INNER).gainDb -= 14
    tours(15)
    expect(beforeDb - gainDb(INNER)).toBeGreaterThan(11)
    expect(Math.abs(registry.get('calibrations', INNER).gain.value - gainDb(INNER))).toBeLessThan(3)
  })

  test('are not applied on top of a later offset or survey, and go with their radio', () => {
    const { site, gainDb, tours, registry, survey, calibrator } = learningSite({
      gainsDb: { [INNER]: 12, [CORNER]: 9 },
    })
    tours(4)
    expect(Math.min(gainDb(INNER), gainDb(CORNER))).toBeGreaterThan(5)
    registry.set('receivers', INNER, { ...site.receivers[INNER], offset: -12 })
    expect(gainDb(INNER)).toBe(0)
    expect(gainDb(CORNER)).toBeGreaterThan(5)
    for (const point of survey()) registry.set('survey', surveyPointName(point), point)
    expect(gainDb(CORNER)).toBe(0)
    registry.remove('receivers', FAR_CORNER)
    tours(4)
    expect(Math.max(Math.abs(gainDb(INNER)), Math.abs(gainDb(CORNER)))).toBeLessThan(2)
    calibrator.calibrations.writeAll()
    expect(registry.get('calibrations', FAR_CORNER)).toBeUndefined()
  })

  test('once learned are written about hourly, and leave nothing unwritten and no timer when nobody walks', () => {
    const { radios, tours, writes, clock, registry, calibrator } = learningSite({ seed: 34 })
    tours(30)
    const startMs = clock.monotonicMs()
    writes.length = 0
    tours(20)
    const hours = (clock.monotonicMs() - startMs) / 3_600_000
    expect(writes.length).toBeLessThan(radios.length * (hours + 2))
    clock.advanceTo(clock.monotonicMs() + 3_600_000)
    expect(registry.get('calibrations', INNER)).toMatchObject(calibrator.calibrations.of(INNER))
    expect(clock.timers).toEqual([])
  })

  test('are pooled in a mesh, reach a member that has located nobody, and outlast a power cut', () => {
    const { site, radios, record, tour } = syntheticSite({ seed: 35, gainSpreadDb: 8 })
    const mesh = ['a', 'b', 'c']
    const names = Array.from({ length: 20 }, (_, index) => `badge-${index}`)
    // Each of the two badges has another owner, and walks only half of the floor.
    const walks = ['a', 'b'].map((owner, index) => {
      const address = `c4:7c:8d:6a:10:0${index}`
      site.devices[names.find((name) => highestRanking(mesh, name) === owner)] = { address }
      const stops = [0, 1, 2].flatMap(() => tour().slice(3 * index, 3 * index + 3))
      return record(stops, { stayS: 20 }).sightings.map((sighting) => ({ ...sighting, address }))
    })
    const home = simulate({ mesh, settings: { site } }).run(3000)
    for (let second = 0; second < 240; second++) {
      for (const { receiver, address, rssi } of walks.flat().filter(({ wallMs }) => wallMs === second * 1000 + 500))
        home.gateway('c').core.devices.hear(receiver, { address, rssi })
      home.run(1000)
    }
    home.run(35_000)
    const errorDbAt = (name) =>
      rmsErrorDb(radios, (receiver) => home.gateway(name).core.tracker.learnedGainDb(receiver))
    const atThird = errorDbAt('c')
    expect(Math.max(...mesh.map(errorDbAt))).toBeLessThan(0.6 * rmsErrorDb(radios, () => 0))
    for (const name of mesh) home.crash(name)
    home.start('a').run(3000)
    expect(errorDbAt('a')).toBe(atThird)
  })
})

describe.each([true, false])('doubts, with coordinates: %s', (plan) => {
  const found = (options, plant = (_) => {}, walking = {}) => {
    const { tours, doubts } = learningSite({ plan, seed: 41, ...options }, (building) => {
      withDoors(building)
      plant(building)
    })
    tours(30, { stayS: 30, ...walking })
    return doubts().map(({ kind, receiver, other }) => [kind, ...[receiver, other ?? []].flat().sort()].join(' '))
  }

  test.each([
    [{ wallDb: 2, gainSpreadDb: 4 }, {}],
    [
      { wallDb: 9, seed: 42 },
      { everyS: 3, stayS: 90 },
    ],
    [{ floors: 2, columns: 3, rows: 2 }, {}],
  ])('are none at a sound site: %j %j', (options, walking) => {
    expect(found(options, undefined, walking)).toEqual([])
  })

  test('do not blame the radio of a room that nobody enters', () => {
    expect(found({}, undefined, { visits: ({ x, y }) => x > 5 || y > 5 })).toEqual([`unvisited ${CORNER}`])
  })

  test('name a loud radio', () => {
    expect(found({}, louder(INNER, 18))).toEqual([`loud ${INNER}`])
  })

  test('name a deaf radio, which without coordinates is like one in an empty room', () => {
    expect(found({}, louder(INNER, -20))).toEqual([`${plan ? 'deaf' : 'unvisited'} ${INNER}`])
  })

  test('name two radios that are swapped', () => {
    expect(found({}, swapped(CORNER, FAR_CORNER))).toEqual([`misplaced ${CORNER}`, `misplaced ${FAR_CORNER}`])
  })

  test('name two rooms whose radios hang back to back on a thin wall', () => {
    expect(found({ wallDb: 2 }, backToBack(INNER, 'f0.r2-1', { x: 10, y: 7.5 }))).toEqual([`alike ${INNER} f0.r2-1`])
  })
})

test('a room with no radio is noted, unless its outline or a survey finds it', () => {
  const notes = (plan, isSurveyed) => {
    const { registry, calibrator, survey } = learningSite({ plan }, ({ site }) => delete site.receivers[INNER])
    for (const point of isSurveyed ? survey() : []) registry.set('survey', surveyPointName(point), point)
    return locatingAdvice(registry, calibrator.calibrations).map(({ level, message }) => `${level}: ${message}`)
  }
  expect(notes(false, false)).toEqual([expect.stringContaining('note: There is no radio in "r1-1"')])
  expect([...notes(true, false), ...notes(false, true)]).toEqual([])
})

test('the radios of a corridor with thick walls are not taken for misplaced', () => {
  const { registry, calibrator, doubts } = learningSite({ columns: 7 })
  const names = [...registry.all('receivers').keys()]
  const corridor = ['f0.r0-1', 'f0.r2-1', 'f0.r4-1', 'f0.r6-1']
  for (const name of names) if (name.endsWith('-1') && !corridor.includes(name)) registry.remove('receivers', name)
  const radios = [...registry.all('receivers')]
  for (const [name, here] of radios) {
    const levels = radios.map(([other, there]) => {
      const walls = other === name ? 0 : [name, other].filter((each) => !corridor.includes(each)).length
      return [other, -55 - 12 * Math.log10(Math.hypot(here.x - there.x, here.y - there.y, 1)) - 20 * walls]
    })
    calibrator.calibrations.add(name, { dwells: 20, levels })
  }
  expect(doubts()).toEqual([])
})
