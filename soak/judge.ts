import { check, type Totals } from '../simulator/checker.ts'
import type { Timing } from '../simulator/checker-case.ts'
import { Outages, type Path } from '../simulator/checker-outages.ts'
import { type CallTiming, checkAlerts } from '../simulator/strands/calls/check-alerts.ts'
import { Observed } from '../simulator/strands/observed.ts'
import { CARERS, WIDEN_MS } from './calls.ts'
import type { Run } from './recording.ts'
import { silencesOf } from './silences.ts'

/** Longer than the simulator's: real TCP backs off while packets are lost, and processes wait for a core. */
export const TIMING: Timing = { connackMs: 3000, patienceMs: 8000, recoveryMs: 5000, clientDelayMs: 250 }
const LINK_DELAY_MS = 250
const CALL_TIMING: CallTiming = { promptMs: 3000, despiteFaultMs: 10_000, lastHopMs: 2000 }
/** How long a radio's or a rule's topic may be silent, not counting outages. */
const SILENCE_MS = 15_000

export interface Finding {
  kind: string
  atMs: number
  detail: string
}

export interface Judgement {
  /** The earliest first. */
  violations: Finding[]
  totals: Totals
  /** Of any radio's or rule's topic, outages included. */
  longestSilenceMs: number
}

export function judge(run: Run): Judgement {
  const { gateways, history, logs, presses, sessions, endMs } = run
  const wires = gateways.flatMap((a, index) =>
    gateways.slice(index + 1).map((b): Path => ({ between: [a, b], kind: 'mesh', delayMs: LINK_DELAY_MS })),
  )
  const evidence = { history, logs, wires, smallLimits: [], sessions, endMs, timing: TIMING }
  const ofMessages = history.filter((each) => !('client' in each && each.client.startsWith('calls-')))
  const { violations, totals } = check({ ...evidence, history: ofMessages })
  const outages = new Outages(history, wires, TIMING.recoveryMs)
  const calls = new Observed(evidence, outages)
  const ward = { members: gateways, presses, staff: CARERS, nearestOnly: false, passesOn: true, widenMs: WIDEN_MS }
  checkAlerts(calls, ward, CALL_TIMING)
  const silences = silencesOf(
    run,
    wires.flatMap(({ between }) => outages.between(...between)),
  )
  const stopped = silences
    .filter(({ calmMs, fromMs, untilMs }) => calmMs > SILENCE_MS || (fromMs === run.beganMs && untilMs === endMs))
    .map(({ topic, fromMs, untilMs }) => ({
      kind: 'stopped producing',
      atMs: fromMs,
      detail: `${topic} was silent for ${(untilMs - fromMs).toFixed(0)} ms`,
    }))
  return {
    violations: [...violations, ...calls.violations, ...stopped, ...run.mishaps].sort((a, b) => a.atMs - b.atMs),
    totals,
    longestSilenceMs: silences.reduce((longest, { fromMs, untilMs }) => Math.max(longest, untilMs - fromMs), 0),
  }
}
