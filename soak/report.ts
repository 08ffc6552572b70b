import { ALERTS } from '../simulator/strands/calls/ward.ts'
import { FAULT_KINDS } from './fault-plan.ts'
import type { Judgement } from './judge.ts'
import type { Run } from './recording.ts'
import { countRepeats } from './repeats.ts'
import { gatewayCores, memoryTable } from './resources.ts'

const LISTED_VIOLATIONS = 20
const KINDS_OF = {
  lost: ['G1 lost', 'G2 lost', 'G6 silent loss'],
  repeated: ['G4 repeated', 'G4 QoS 2 doubled'],
  reordered: ['G3 out of order'],
}

function table(rows: readonly (string | number)[][]): string {
  const line = ([label, ...cells]: (string | number)[]): string =>
    `${label}`.padEnd(24) + cells.map((cell) => `${cell}`.padStart(11)).join('')
  return rows.map(line).join('\n')
}

export function report(run: Run, { violations, totals, longestSilenceMs }: Judgement): string {
  const lengthMs = run.endMs - run.beganMs
  const violated = (kinds: readonly string[]): number => violations.filter(({ kind }) => kinds.includes(kind)).length
  const produced = (kind: string): number =>
    run.outputs.filter(({ topic }) => topic.startsWith(`waypost/${kind}/`)).length
  const alerts = run.history.flatMap((each) =>
    each.type === 'deliver' && each.topic === ALERTS ? JSON.parse(each.payload) : [],
  )
  const alertsThatWere = (wanted: string): number =>
    new Set(alerts.flatMap(({ id, state }) => (state === wanted ? id : []))).size
  const flaws = (['lost', 'repeated', 'reordered'] as const).map((flaw) => {
    const count = violated(KINDS_OF[flaw])
    return [flaw, totals[flaw], totals[flaw] - count, count]
  })
  const repeats = countRepeats(run.history)
  const parts = [
    `Seed ${run.seed}, ${(lengthMs / 60_000).toFixed(1)} minutes with the settling`,
    table([
      ['messages', totals.messages],
      ['deliveries', totals.deliveries],
      ['handovers', totals.handovers],
      ['presses', run.presses.length],
      ['alerts raised', alertsThatWere('raised')],
      ['alerts answered', alertsThatWere('cleared')],
      ['readings', produced('reading')],
      ['locations', produced('location')],
      ["rules' events", produced('event')],
      ['longest silence, s', (longestSilenceMs / 1000).toFixed(1)],
    ]),
    table([
      ['Faults', run.faults.length],
      ...FAULT_KINDS.map((kind) => [kind, run.faults.filter((fault) => fault.kind === kind).length]),
      ['packets lost at random', run.droppedPackets],
      ['times that writes failed', run.logs.filter(({ message }) => message.startsWith('Cannot write to disk')).length],
    ]),
    table([
      ['', 'all', 'excused', 'violations'],
      ...flaws,
      ['repeats of a resend', repeats.resent],
      ['repeats at QoS 2', repeats.atQos2],
    ]),
    table(memoryTable(run, 'Resident MB', 'residentBytes')),
    table(memoryTable(run, 'Live MB', 'liveBytes')),
    table([
      ['cores, gateways', gatewayCores(run).toFixed(2)],
      ['cores, clients', (run.ownCpuMs / lengthMs).toFixed(2)],
      ["clients' worst pause, ms", run.longestPauseMs.toFixed(0)],
    ]),
    violations
      .slice(0, LISTED_VIOLATIONS)
      .map(({ kind, atMs, detail }) => `${kind} at ${atMs.toFixed(1)}: ${detail}`)
      .join('\n'),
    table([
      ['Violations', violations.length],
      ...[...new Set(violations.map(({ kind }) => kind))].map((kind) => [kind, violated([kind])]),
    ]),
  ]
  return `${parts.filter((part) => part !== '').join('\n\n')}\n`
}
