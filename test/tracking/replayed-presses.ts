import { ReplayClock } from '../../gateway/cli/locate/replay-clock.ts'
import { GATHER_MS, Gathering } from '../../gateway/devices/presses/gathering.ts'
import { CHECK_MS } from '../../gateway/devices/presses/presses.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { surveyPointName } from '../../gateway/site/survey-point.ts'
import { HeardDevices } from '../../gateway/tracking/heard-devices.ts'

const logger = { debug() {}, info() {}, warn() {}, error() {} }

/**
 * Plays one device's `sightings`, and takes one for a press every `everyMs`. A `silent` device is heard only then.
 * Gives each press with its place, and with where the locator had the device just before that was decided.
 */
export function replayPresses(site, survey, sightings, { everyMs, silent = false, offsetMs = 0 }) {
  const clock = new ReplayClock(sightings[0].wallMs)
  const registry = new Registry({ gateway: 'test', clock, stored: [], save() {} })
  registry.applySiteFile(site)
  for (const point of survey) registry.set('survey', surveyPointName(point), point)
  const heard = new HeardDevices({ registry, clock, logger, onChange() {} })
  const gathering = new Gathering(registry)
  // Every radio has proved prompt, so that as many presses as possible are judged early.
  for (const second of [1, 2, 3]) {
    for (const receiver of Object.keys(site.receivers)) gathering.note('other', receiver, second * 1000)
  }
  const presses = []
  let copies: object[] | undefined
  let dueMs = sightings[0].wallMs + offsetMs
  for (const { device, receiver, rssi, wallMs } of sightings) {
    clock.advanceTo(wallMs)
    if (wallMs >= dueMs) {
      dueMs = wallMs + everyMs
      copies = []
      const conclude = () => {
        const tracked = heard.locationOf(device)?.place
        presses.push({
          atMs: wallMs,
          waitedMs: clock.wallMs() - wallMs,
          tracked,
          place: heard.press(device, copies, true),
          after: heard.locationOf(device),
        })
        copies = undefined
      }
      const check = () => {
        const firsts = copies.filter((copy) => copy === copies.find(({ receiver }) => receiver === copy.receiver))
        const leftMs = Math.ceil(wallMs + GATHER_MS.most - clock.wallMs())
        if (leftMs <= 0 || gathering.isEnough(firsts)) conclude()
        else clock.after(Math.min(CHECK_MS, leftMs), check)
      }
      clock.after(GATHER_MS.least, check)
    }
    copies?.push({ device, receiver, rssi, atMs: wallMs })
    if (!copies && silent) continue
    gathering.note(device, receiver, wallMs)
    heard.sight({ device, receiver, rssi, press: copies && `press${presses.length}` }, wallMs)
  }
  return presses
}
