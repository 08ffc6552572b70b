import { isMeasured } from '../../devices/decoding/sighting-payload.ts'
import { Registry } from '../../site/registry/registry.ts'
import type { SiteDefinition } from '../../site/site-definition.ts'
import { type SurveyPoint, surveyPointName } from '../../site/survey-point.ts'
import { HeardDevices } from '../../tracking/heard-devices.ts'
import type { RecordedSighting } from './recording.ts'
import { ReplayClock } from './replay-clock.ts'

/** The reader of the recording has warned already, with line numbers. */
const silent = { debug: () => {}, info: () => {}, warn: () => {}, error: () => {} }

/** Plays `sightings`, oldest first, to the live tracking code. Gives each device's location at each whole second. */
export function* replay(
  site: SiteDefinition,
  survey: readonly SurveyPoint[],
  sightings: readonly Omit<RecordedSighting, 'line'>[],
): Iterable<object> {
  const startMs = sightings[0]?.wallMs ?? 0
  const clock = new ReplayClock(startMs)
  const registry = new Registry({ gateway: 'locate', clock, stored: [], save: () => {} })
  registry.applySiteFile(site)
  for (const point of survey) registry.set('survey', surveyPointName(point), point)
  /** The last place of every device so far. */
  const lastPlaces = new Map<string, string | undefined>()
  const notePlace = (device: string): void => {
    lastPlaces.set(device, heard.locationOf(device)?.place ?? lastPlaces.get(device))
  }
  const heard = new HeardDevices({ registry, clock, logger: silent, onChange: notePlace })

  let next = 0
  for (let secondMs = Math.ceil(startMs / 1000) * 1000; next < sightings.length; secondMs += 1000) {
    for (let sighting = sightings[next]; sighting && sighting.wallMs <= secondMs; sighting = sightings[++next]) {
      clock.advanceTo(sighting.wallMs)
      if (isMeasured(sighting.rssi)) heard.sight(sighting, sighting.wallMs)
      notePlace(sighting.device)
    }
    clock.advanceTo(secondMs)
    const time = new Date(secondMs).toISOString()
    for (const object of [...lastPlaces.keys()].sort()) {
      const place = registry.get('devices', object)?.place
      const location = heard.locationOf(object) ?? { place: null, lastPlace: lastPlaces.get(object) }
      yield place === undefined
        ? { object, time, ...location, source: 'ble' }
        : { object, time, place, source: 'fixed' }
    }
  }
}
