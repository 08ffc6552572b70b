import { execFile } from 'node:child_process'
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { FAULT_KINDS } from '../../soak/fault-plan.ts'
import { judge } from '../../soak/judge.ts'
import { readRun } from '../../soak/recording.ts'
import { temporaryFolder } from '../support/gateway-process.ts'

const folder = temporaryFolder(afterAll)
let outcome: Awaited<ReturnType<typeof soak>>
let run: Awaited<ReturnType<typeof readRun>>

function soak(...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, ['scripts/run-typescript.js', 'soak', ...args], (error, stdout, stderr) => {
      resolve({ code: error?.code ?? 0, stdout, stderr })
    })
  })
}

const kindsWith = (changes) => judge({ ...run, ...changes }).violations.map(({ kind }) => kind)

/** Two messages of a publisher's burst, each sent once, as they reached a handset that never moved. Nothing excuses these. */
function twoDeliveries() {
  const all = (type, key, value) => run.history.filter((each) => each.type === type && each[key] === value)
  const senderOf = ({ payload }) => {
    const sent = all('publish', 'payload', payload)
    const isPlain = sent.length === 1 && all('puback', 'payload', payload).length === 1
    return isPlain && sent[0].client.startsWith('publisher') ? sent[0].client : undefined
  }
  for (const { client } of run.sessions.filter(({ client }) => all('connect', 'client', client).length === 1)) {
    const got = all('deliver', 'client', client).filter(({ topic }) => topic.startsWith('ward/'))
    for (const [index, second] of got.slice(1).entries()) {
      if (senderOf(second) && senderOf(second) === senderOf(got[index])) return [got[index], second]
    }
  }
  throw new Error('no handset stayed where it was and got a burst')
}

beforeAll(async () => {
  outcome = await soak('--minutes', '0.25', '--seed', '1', '--out', folder)
  expect(outcome.code, outcome.stderr).not.toBe(2)
  run = await readRun(folder)
}, 180_000)

test('five gateways and 200 roaming handsets keep the guarantees under each kind of fault', () => {
  expect(outcome.code, outcome.stdout).toBe(0)
  const { totals } = JSON.parse(readFileSync(join(folder, 'verdict.json'), 'utf8'))
  expect(totals.lost).toBe(0)
  expect(totals.deliveries).toBeGreaterThan(500)
  expect(totals.handovers).toBeGreaterThan(50)
  expect(run.faults.map(({ kind }) => kind).sort()).toEqual([...FAULT_KINDS].sort())
})

test('the gateways felt the faults', () => {
  const fault = (kind) => run.faults.find((each) => each.kind === kind)
  const logOf = (gateway) => run.logs.flatMap((line) => (line.gateway === gateway ? [line.message] : [])).join('\n')
  const { gateway, shiftMs } = fault('clock jump')
  expect(run.clocksAheadMs[gateway] / shiftMs).toBeCloseTo(1)
  expect(run.logs.filter(({ message }) => message.includes('is listening on'))).toHaveLength(run.gateways.length + 2)
  expect(run.history.filter(({ type }) => type === 'wipe')).toHaveLength(1)
  expect(logOf(fault('full disk').gateway)).toContain('disk is full')
  expect(run.logs.some(({ message }) => message.includes('ECONNRESET'))).toBe(true)
  const { side, others } = fault('broken link').impairment
  expect(logOf(side[0])).toContain(`Linked to gateway "${others[0]}" through`)
  expect(run.droppedPackets).toBeGreaterThan(10)
})

test('a saved run with one delivery taken out fails when it is judged again', async () => {
  const [first] = twoDeliveries()
  const doctored = temporaryFolder()
  cpSync(folder, doctored, { recursive: true })
  const lines = run.history.filter((each) => each !== first).map((each) => `${JSON.stringify(each)}\n`)
  writeFileSync(join(doctored, 'history.jsonl'), lines.join(''))
  const { code, stdout } = await soak('--judge', doctored)
  expect(code).toBe(1)
  expect(stdout).toMatch(/^lost +1 +0 +1$/m)
  expect(stdout).toContain(`${first.client} never got ${first.payload}`)
})

test('a repeat, a swap, a silent rule and a death are violations', () => {
  const [first, second] = twoDeliveries()
  const repeated = run.history.flatMap((each) => (each === first ? [each, each] : [each]))
  expect(kindsWith({ history: repeated })).toEqual([first.qos === 2 ? 'G4 QoS 2 doubled' : 'G4 repeated'])
  const other = (each) => (each === first ? second : each === second ? first : each)
  const swapped = run.history.map((each) => ({ ...other(each), atMs: each.atMs }))
  expect(kindsWith({ history: swapped })).toEqual(['G3 out of order'])
  const outputs = run.outputs.filter(({ topic }) => topic !== 'waypost/event/fridge-warm')
  expect(kindsWith({ outputs })).toEqual(['stopped producing'])
  expect(kindsWith({ mishaps: [{ atMs: 1, kind: 'gateway died', detail: 'hall' }] })).toEqual(['gateway died'])
})

test('pendants were pressed, and an alert that is lost, misplaced or never withdrawn is a violation', () => {
  const isAlert = ({ type, topic }) => type === 'deliver' && topic === '$me/alerts'
  const changed = (change) => run.history.flatMap((each) => (isAlert(each) ? change(each) : each))
  expect(run.presses.length).toBeGreaterThan(5)
  expect(kindsWith({ history: changed(() => []) })).toContain('G10 unheard')
  const elsewhere = (each) => ({ ...each, payload: each.payload.replace(/"place":"\w+"/, '"place":"attic"') })
  expect(kindsWith({ history: changed(elsewhere) })).toContain('G10 wrong place')
  const raisedOnly = (each) => (each.payload.includes('"state":"cleared"') ? [] : each)
  expect(kindsWith({ history: changed(raisedOnly) })).toContain('G10 left ringing')
})
