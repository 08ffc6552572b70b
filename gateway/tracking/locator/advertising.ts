import type { Heard } from './recent-sightings.ts'
import { MIN_SILENCE_MS } from './snapshots.ts'

/** A single advertisement could be a silent pendant's report of its battery. */
const MIN_ADVERTISEMENTS = 2
/** A press that is repeated for longer has become the device's advertisement. */
const LONGEST_BURST_MS = 5000

/**
 * Those of the `moments` before a press at `atMs` that may be weighed against it. Earlier presses are among them only
 * if they carry on the device's advertising: a silent pendant is not heard all the time, however often it is pressed.
 */
export function advertisingAmong(moments: readonly Heard[][], atMs: number): readonly Heard[][] {
  const lastHeardMs = new Map<string, number>()
  let [advertisements, nextMs] = [0, atMs]
  for (const moment of moments.toReversed()) {
    const momentMs = (moment[0] as Heard).atMs
    if (nextMs - momentMs > MIN_SILENCE_MS) break
    nextMs = momentMs
    const press = pressAt(moment)
    if (press === undefined) {
      if (++advertisements >= MIN_ADVERTISEMENTS) return moments
      continue
    }
    const untilMs = lastHeardMs.get(press) ?? momentMs
    if (untilMs - momentMs > LONGEST_BURST_MS) return moments
    lastHeardMs.set(press, untilMs)
  }
  return moments.filter((moment) => pressAt(moment) === undefined)
}

/** By any radio, since some report only a signal strength. */
function pressAt(moment: readonly Heard[]): string | undefined {
  return moment.find(({ press }) => press !== undefined)?.press
}
