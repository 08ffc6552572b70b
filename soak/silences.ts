import type { Period } from '../simulator/checker-outages.ts'
import type { Run } from './recording.ts'

export interface Silence extends Period {
  topic: string
  /** How much of it fell outside every outage. */
  calmMs: number
}

/** Each time between two messages of a radio's or a rule's topic, or between one and an end of the run. */
export function silencesOf({ sources, outputs, beganMs, endMs }: Run, outages: readonly Period[]): Silence[] {
  const inOrder = outages.toSorted((a, b) => a.fromMs - b.fromMs)
  return sources.flatMap((topic) => {
    const times = outputs.filter((each) => each.topic === topic && each.atMs > beganMs).map(({ atMs }) => atMs)
    return [beganMs, ...times].map((fromMs, index) => {
      const period = { fromMs, untilMs: times[index] ?? endMs }
      return { topic, ...period, calmMs: calmWithin(period, inOrder) }
    })
  })
}

function calmWithin({ fromMs, untilMs }: Period, outagesInOrder: readonly Period[]): number {
  let calmMs = 0
  let reachedMs = fromMs
  for (const outage of outagesInOrder) {
    calmMs += Math.max(0, Math.min(outage.fromMs, untilMs) - reachedMs)
    reachedMs = Math.max(reachedMs, outage.untilMs)
  }
  return calmMs + Math.max(0, untilMs - reachedMs)
}
