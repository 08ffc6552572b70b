import type { Case, Evidence, Violation } from './checker-case.ts'
import { checkOrder, checkRepeats, checkWanted } from './checker-deliveries.ts'
import { checkLosses } from './checker-losses.ts'
import { Outages } from './checker-outages.ts'
import { splitsOf, touches } from './checker-splits.ts'
import { NEVER, Stories } from './checker-stories.ts'

/** A second at the gateway, and the way there and back. */
const CONNACK_MS = 1010

export interface Totals {
  messages: number
  deliveries: number
  handovers: number
  faults: number
  /** These two count what the guarantees allow as well. */
  lost: number
  repeated: number
}

export interface Verdict {
  /** The earliest first. */
  violations: Violation[]
  totals: Totals
}

export function noTotals(): Totals {
  return { messages: 0, deliveries: 0, handovers: 0, faults: 0, lost: 0, repeated: 0 }
}

/** Judges a run against G1 to G6. It shares no code with the gateway. */
export function check(evidence: Evidence): Verdict {
  const { history, wires, logs } = evidence
  const { clients, messages } = new Stories(history)
  const outages = new Outages(history, wires)
  const violations: Violation[] = []
  const faults = outages.count + history.filter(({ type }) => type === 'clock-jump').length
  const totals = { ...noTotals(), messages: messages.size, faults }
  for (const story of clients.values()) {
    const report: Case['report'] = (kind, atMs, detail) => {
      violations.push({ kind, atMs, detail: `${story.client} ${detail}` })
    }
    const subject = { evidence, story, messages, outages, splits: splitsOf(story, outages), report }
    checkConnections(subject)
    checkWanted(subject)
    checkOrder(subject)
    checkSettled(subject)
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
    const filled = history.some((each) => each.type === 'disk-full' && each.gateway === gateway && each.atMs <= atMs)
    if (!(filled && /disk is full/.test(message)))
      violations.push({ kind: 'error logged', atMs, detail: `${gateway}: ${message}` })
  }
  return { violations: violations.sort((a, b) => a.atMs - b.atMs), totals }
}

function checkConnections({ story, outages, splits, evidence, report }: Case): void {
  let hasSession = false
  for (const { gateway, cleanStart, persistent, askedMs, acceptedMs, closedMs, present } of story.connections) {
    const waitedMs = Math.min(acceptedMs, closedMs, evidence.endMs) - askedMs
    if (waitedMs > CONNACK_MS && !outages.during(gateway, gateway, askedMs, askedMs + CONNACK_MS)) {
      report('G2 slow CONNACK', askedMs, `waited ${waitedMs.toFixed(0)} ms at ${gateway}`)
    }
    if (cleanStart) hasSession = false
    if (acceptedMs === NEVER) continue
    if (cleanStart && present) report('unwanted', acceptedMs, `started clean at ${gateway} and found a session`)
    if (hasSession && !present && !touches(splits, askedMs, acceptedMs)) {
      report('G2 session absent', acceptedMs, `found no session at ${gateway}`)
    }
    hasSession = persistent
  }
}

function checkSettled({ story, evidence: { sessions, endMs }, report }: Case): void {
  const last = story.connections.at(-1)
  if (!last?.persistent) return
  const held = sessions.filter(({ client }) => client === story.client)
  const places = held.map(({ gateway, retired }) => (retired ? `${gateway} (retired)` : gateway)).join(', ')
  if (last.acceptedMs === NEVER || last.closedMs !== NEVER) report('unsettled', endMs, 'is not connected at the end')
  else if (places !== last.gateway) report('unsettled', endMs, `is at ${last.gateway}, and its session at [${places}]`)
}
