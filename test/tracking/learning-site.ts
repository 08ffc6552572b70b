import { ReplayClock } from '../../gateway/cli/locate/replay-clock.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { Calibrator } from '../../gateway/tracking/calibration/calibrator.ts'
import { findRadioDoubts } from '../../gateway/tracking/calibration/radio-doubts.ts'
import { syntheticSite } from './synthetic-site.ts'

/** A synthetic building with a calibrator. `plant` may change its site file and its radios first. */
export function learningSite(options = {}, plant = (_) => {}) {
  const building = syntheticSite({ columns: 4, rows: 3, ...options })
  const radio = (name) => building.radios.find(({ receiver }) => receiver === name)
  plant({ ...building, radio })
  const clock = new ReplayClock(0)
  const writes = []
  const registry = new Registry({ gateway: 'test', clock, stored: [], save: (key) => writes.push(key) })
  registry.applySiteFile(building.site)
  writes.length = 0
  const calibrator = new Calibrator(registry, clock)

  function play(stops, { device = 'badge', ...settings } = {}) {
    const startMs = clock.monotonicMs()
    for (const { receiver, rssi, wallMs } of building.record(stops, settings).sightings) {
      clock.advanceTo(startMs + wallMs)
      const { offset = 0 } = registry.get('receivers', receiver) ?? {}
      calibrator.hear(device, receiver, rssi + offset, startMs + wallMs)
    }
  }

  /** Badges of three strengths tour every floor in turn. */
  function tours(count, { visits = (_) => true, ...settings } = {}) {
    for (let lap = 0; lap < count; lap++) {
      const stops = Array.from({ length: options.floors ?? 1 }, (_, floor) => building.tour(floor)).flat()
      const wearer = { device: `badge-${lap % 3}`, badgeDb: 5 * ((lap % 3) - 1) }
      play((lap % 2 ? stops.reverse() : stops).filter(visits), { stayS: 40, ...wearer, ...settings })
    }
  }

  const gainDb = (name) => calibrator.calibrations.gainOf(name).db
  const doubts = () => findRadioDoubts(registry, calibrator.calibrations)
  return { ...building, radio, clock, registry, calibrator, writes, play, tours, gainDb, doubts }
}

/** Faults to `plant`. */
export const louder =
  (name, db) =>
  ({ radio }) => {
    radio(name).gainDb += db
  }

export const swapped =
  (a, b) =>
  ({ radio }) => {
    const [first, second] = [radio(a), radio(b)]
    first.receiver = b
    second.receiver = a
  }

/** Both hang at `spot`, on either side of a wall, and the site says so. */
export const backToBack =
  (west, east, { x, y }) =>
  ({ site, radio }) => {
    for (const [name, at] of Object.entries({ [west]: { x: x - 0.1, y }, [east]: { x: x + 0.1, y } })) {
      Object.assign(radio(name), at)
      if (site.receivers[name].x !== undefined) Object.assign(site.receivers[name], at)
    }
  }

export function withDoors({ site }) {
  for (const [name, place] of Object.entries(site.places)) {
    const [, floor, column, row] = /(.*)\.r(\d+)-(\d+)/.exec(name) ?? []
    const next = [`${floor}.r${Number(column) + 1}-${row}`, `${floor}.r${column}-${Number(row) + 1}`]
    if (floor) place.doors = next.filter((other) => site.places[other])
  }
}
