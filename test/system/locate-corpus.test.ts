import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { readRecording } from '../../gateway/cli/locate/recording.ts'
import { ReplayClock } from '../../gateway/cli/locate/replay-clock.ts'
import { readSurvey } from '../../gateway/cli/survey/survey-csv.ts'
import { loadSite } from '../../gateway/config/load-site.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { Calibrator } from '../../gateway/tracking/calibration/calibrator.ts'
import { findRadioDoubts } from '../../gateway/tracking/calibration/radio-doubts.ts'
import { corpusPath, parseJsonLines } from '../support/corpus.ts'
import { program, temporaryFolder } from '../support/gateway-process.ts'
import { replayPresses } from '../tracking/replayed-presses.ts'

const WARM_UP_S = 5

async function locate(folder, surveyed, recording) {
  const survey = surveyed ? ['--survey', corpusPath(folder, 'survey.csv')] : []
  const args = [program, 'locate', '--site', corpusPath(folder, 'site.yaml'), ...survey, recording]
  return parseJsonLines((await promisify(execFile)(process.execPath, args)).stdout)
}

/** A badge that saves its battery. */
const slow = (rows) => rows.filter(([time]) => (time - rows[0][0]) % 3 < 0.25)

/** Radios of mixed makes. */
function mixed(rows) {
  const receivers = [...new Set(rows.map(([, receiver]) => receiver))].sort()
  const gainDb = (receiver) => [7, -7, 3, -3][receivers.indexOf(receiver) % 4]
  return rows.map(([time, receiver, device, rssi]) => [time, receiver, device, Number(rssi) + gainDb(receiver)])
}

function changedCopy(recording, change) {
  const [header, ...rows] = readFileSync(recording, 'utf8').trim().split(/\r?\n/)
  const copy = join(temporaryFolder(), 'walk.csv')
  writeFileSync(copy, [header, ...change(rows.map((row) => row.split(',')))].join('\n'))
  return copy
}

/** For each walk, each labelled moment with the newest line at or before it. */
function walks(folder, surveyed, change) {
  const truths = readdirSync(corpusPath(folder)).filter((file) => file.endsWith('.truth.csv'))
  return Promise.all(
    truths.map(async (file) => {
      const recording = corpusPath(folder, file.replace('.truth', ''))
      const lines = await locate(folder, surveyed, change ? changedCopy(recording, change) : recording)
      const rows = readFileSync(corpusPath(folder, file), 'utf8').trim().split(/\r?\n/).slice(1)
      const moments = rows.map((row) => row.split(',')).map(([time, ...truth]) => ({ timeS: Number(time), truth }))
      return moments
        .filter(({ timeS }) => timeS >= moments[0].timeS + WARM_UP_S)
        .map((moment) => ({ ...moment, said: lines.findLast(({ time }) => Date.parse(time) <= moment.timeS * 1000) }))
    }),
  )
}

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * values.length)]
const isRight = ({ said, truth }) => said.place === truth[0]

test.each([
  { surveyed: false, accuracy: 0.98, lagS: 2.4 },
  { surveyed: true, accuracy: 0.98, lagS: 2.5 },
  { surveyed: false, change: slow, accuracy: 0.955, lagS: 4, falseMovesAnHour: 8 },
])('rooms of a real house, surveyed: $surveyed, changed: $change', async (settings) => {
  const { surveyed, change, accuracy, lagS, falseMovesAnHour = 3 } = settings
  const all = await walks('house', surveyed, change)
  const moments = all.flat()
  const falseMoves = all.flatMap((walk) =>
    walk.filter((moment, i) => i > 0 && moment.said.place !== walk[i - 1].said.place && !isRight(moment)),
  )
  const lagsS = all.flatMap((walk) =>
    walk.flatMap(({ truth, timeS }, i) =>
      i > 0 && truth[0] !== walk[i - 1].truth[0] ? [(walk.slice(i).find(isRight)?.timeS ?? Infinity) - timeS] : [],
    ),
  )
  expect(moments.filter(isRight).length / moments.length).toBeGreaterThan(accuracy)
  expect((falseMoves.length * 3600) / moments.length).toBeLessThan(falseMovesAnHour)
  expect(quantile(lagsS, 0.5)).toBeLessThan(lagS)
})

test.each([
  { surveyed: false, medianM: 1.8, p90M: 3.6 },
  { surveyed: true, medianM: 1.55, p90M: 2.75 },
  { surveyed: false, change: mixed, medianM: 2.1, p90M: 4.2 },
])('positions in a real hall, surveyed: $surveyed, changed: $change', async ({ surveyed, change, medianM, p90M }) => {
  const moments = (await walks('lab', surveyed, change)).flat()
  const errorsM = moments.map(({ said, truth: [x, y] }) => Math.hypot(said.x - x, said.y - y))
  const within = (times) => moments.filter(({ said }, i) => errorsM[i] <= times * said.accuracy).length / moments.length
  expect(quantile(errorsM, 0.5)).toBeLessThan(medianM)
  expect(quantile(errorsM, 0.9)).toBeLessThan(p90M)
  expect(within(1)).toBeGreaterThan(2 / 3)
  expect(within(1)).toBeLessThan(0.85)
  expect(within(2)).toBeGreaterThan(0.95)
})

/** Each press of each walk in the house, with the labelled room. */
function housePresses(surveyed, options) {
  const { site } = loadSite(corpusPath('house', 'site.yaml'))
  const names = { places: new PlaceTree(site.places), receivers: Object.keys(site.receivers) }
  const survey = surveyed ? readSurvey(corpusPath('house', 'survey.csv'), names) : []
  const truths = readdirSync(corpusPath('house')).filter((file) => file.endsWith('.truth.csv'))
  return truths.flatMap((file) => {
    const sightings = readRecording(corpusPath('house', file.replace('.truth', '')), site)
    const rows = readFileSync(corpusPath('house', file), 'utf8').trim().split(/\r?\n/).slice(1)
    const moments = rows.map((row) => row.split(',')).map(([time, room]) => ({ atMs: time * 1000, room }))
    const roomAt = (atMs) => moments.reduce((a, b) => (Math.abs(b.atMs - atMs) < Math.abs(a.atMs - atMs) ? b : a)).room
    return [0.1, 0.3, 0.5, 0.7, 0.9]
      .flatMap((phase) => replayPresses(site, survey, sightings, { ...options, offsetMs: phase * options.everyMs }))
      .map((press) => ({ ...press, room: roomAt(press.atMs) }))
  })
}

test.each([
  { surveyed: false, silent: false, everyMs: 10_000, accuracy: 0.985 },
  { surveyed: true, silent: false, everyMs: 10_000, accuracy: 0.985 },
  { surveyed: false, silent: true, everyMs: 10_000, accuracy: 0.88 },
  { surveyed: true, silent: true, everyMs: 10_000, accuracy: 0.88 },
  { surveyed: false, silent: true, everyMs: 120_000, accuracy: 0.88 },
  { surveyed: true, silent: true, everyMs: 120_000, accuracy: 0.88 },
])('presses in a real house, surveyed: $surveyed, silent: $silent, every $everyMs ms', (settings) => {
  const presses = housePresses(settings.surveyed, settings)
  const right = presses.filter(({ place, room }) => place === room)
  expect(right.length / presses.length).toBeGreaterThan(settings.accuracy)
})

test.each(['house', 'lab'])('no radio of the real %s is doubted, however long it is walked', (folder) => {
  const { site } = loadSite(corpusPath(folder, 'site.yaml'))
  const clock = new ReplayClock(0)
  const registry = new Registry({ gateway: 'test', clock, stored: [], save() {} })
  registry.applySiteFile(site)
  const calibrator = new Calibrator(registry, clock)
  const files = readdirSync(corpusPath(folder)).filter((file) => /^walk-[^.]*\.csv$/.test(file))
  const recordings = files.map((file) => readRecording(corpusPath(folder, file), site))
  for (const sightings of Array(5).fill(recordings).flat()) {
    const shiftMs = clock.monotonicMs() + 1000 - sightings[0].wallMs
    for (const { device, receiver, rssi, wallMs } of sightings) {
      clock.advanceTo(wallMs + shiftMs)
      calibrator.hear(device, receiver, rssi, wallMs + shiftMs)
    }
    expect(findRadioDoubts(registry, calibrator.calibrations)).toEqual([])
  }
  const dwells = Object.keys(site.receivers).map((name) => calibrator.calibrations.of(name).dwells)
  expect(Math.max(...dwells)).toBeGreaterThan(15)
})

test('no line depends on later sightings', async () => {
  const whole = corpusPath('lab', 'walk-straight-01.csv')
  const short = join(temporaryFolder(), 'short.csv')
  writeFileSync(short, readFileSync(whole, 'utf8').split('\n').slice(0, 700).join('\n'))
  const [all, some] = await Promise.all([locate('lab', false, whole), locate('lab', false, short)])
  expect(some.length).toBeGreaterThan(20)
  expect(some.slice(0, -1)).toEqual(all.slice(0, some.length - 1))
})
