import { type Case, type Evidence, SIMULATED_TIMING, type Violation } from './checker-case.ts'
import { checkAnswers, checkConnections, checkEvictions, checkSettled } from './checker-connections.ts'
import { checkWanted } from './checker-deliveries.ts'
import type { Excused } from './checker-excuses.ts'
import { checkLosses } from './checker-losses.ts'
import { checkOrder } from './checker-order.ts'
import { Outages } from './checker-outages.ts'
import { checkRepeats } from './checker-repeats.ts'
import { splitsOf } from './checker-splits.ts'
import { NEVER, Stories } from './checker-stories.ts'

export interface Totals {
  messages: number
  deliveries: number
  handovers: number
  faults: number
  /** These three count what the guarantees allow as well. */
  lost: number
  repeated: number
  reordered: number
}

export interface Verdict {
  /** The earliest first. */
  violations: Violation[]
  totals: Totals
  excused: Excused
}

export function noTotals(): Totals {
  return { messages: 0, deliveries: 0, handovers: 0, faults: 0, lost: 0, repeated: 0, reordered: 0 }
}

/** Judges a run against G1 to G6. It shares no code with the gateway. */
export function check(evidence: Evidence): Verdict {
  const { history, wires, logs, timing = SIMULATED_TIMING } = evidence
  const { clients, messages } = new Stories(history)
  const outages = new Outages(history, wires, timing.recoveryMs)
  const violations: Violation[] = []
  const faults = outages.count + history.filter(({ type }) => type === 'clock-jump').length
  const totals = { ...noTotals(), messages: messages.size, faults }
  const excused: Excused = {}
  const excuse: Case['excuse'] = (name) => {
    excused[name] = (excused[name] ?? 0) + 1
  }
  for (const story of clients.values()) {
    const report: Case['report'] = (kind, atMs, detail) => {
      violations.push({ kind, atMs, detail: `${story.client} ${detail}` })
    }
    const subject = { evidence, timing, story, messages, outages, splits: splitsOf(story, outages), report, excuse }
    checkConnections(subject)
    checkEvictions(subject)
    checkAnswers(subject)
    checkWanted(subject)
    checkSettled(subject)
    totals.reordered += checkOrder(subject)
    totals.lost += checkLosses(subject)
    totals.repeated += checkRepeats(subject)
    totals.deliveries += story.deliveries.length
    const resumed = story.connections.filter(({ acceptedMs }) => acceptedMs !== NEVER)
    totals.handovers += resumed.filter(
      (each, index) => each.present && each.gateway !== resumed[index - 1]?.gateway,
    ).length
  }
  for (const { level, gateway, message, atMs } of logs) {
    if (level !== 'error') continue
    const had = (type: 'disk-full' | 'disk-hung'): boolean =>
      history.some((each) => each.type === type && each.gateway === gateway && each.atMs <= atMs)
    if (!(had('disk-full') && /disk is full/.test(message)) && !(had('disk-hung') && /has not finished/.test(message)))
      violations.push({ kind: 'error logged', atMs, detail: `${gateway}: ${message}` })
  }
  return { violations: violations.sort((a, b) => a.atMs - b.atMs), totals, excused }
}
