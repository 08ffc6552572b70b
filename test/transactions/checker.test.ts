import { expect, test, vi } from 'vitest'
import { Client } from '../../gateway/broker/client.ts'
import { SIMULATED_TIMING } from '../../simulator/checker-case.ts'
import { Outages } from '../../simulator/checker-outages.ts'
import { ClientSocket } from '../../simulator/client-socket.ts'
import { Random } from '../../simulator/random.ts'
import { evidenceOf, runSeed } from '../../simulator/run-seed.ts'
import { simulate } from '../../simulator/simulation.ts'
import { TransactionsStrand } from '../../simulator/strands/transactions.ts'

const MAX_SEEDS = 30
const BUSY_MS = 4000
const text = ({ payload }) => Buffer.from(payload).toString()
const saying = (message, words) => ({ ...message, payload: Buffer.from(words) })

/** The kinds of violation that the strand finds, alone in a mesh with no faults. */
function play(seed) {
  const site = simulate({ mesh: ['hall', 'lounge'], seed, waits: false })
  const strand = new TransactionsStrand({ site, random: new Random(seed), busyMs: BUSY_MS, smallLimits: [] })
  site.run(1500)
  strand.schedule()
  site.run(BUSY_MS + 1000)
  strand.comeToRest()
  const evidence = evidenceOf(site.run(25_000))
  const outages = new Outages(evidence.history, evidence.wires, SIMULATED_TIMING.recoveryMs)
  return strand.check(evidence, outages).map(({ kind }) => kind)
}

/** The gateway takes or sends each message as `change` gives it. */
const changing = (Class, method, position, change) => () => {
  const real = Class.prototype[method]
  vi.spyOn(Class.prototype, method).mockImplementation(function (...args) {
    return real.apply(this, args.with(position, change(args[position])))
  })
}
const taking = (from, to) =>
  changing(Client, 'publish', 0, (posting) => saying(posting, text(posting).replace(from, to)))
const sending = (from, to) => changing(ClientSocket, 'send', 1, (entry) => saying(entry, text(entry).replace(from, to)))
const subscribing = (from, to) =>
  changing(Client, 'subscribe', 0, (wishes) => wishes.map((each) => ({ ...each, text: each.text.replace(from, to) })))
const forgetConsumption = changing(Client, 'publish', 0, (posting) => ({
  ...posting,
  topic: posting.topic.replace(/^\$me\/consume/, 'nowhere'),
}))

test.each([1, 2, 3])('seed %i finds nothing wrong with the gateway as it is', (seed) => {
  expect(play(seed)).toEqual([])
})

// In 1850, two power cuts on a failing disk leave the members with two records of one commit, and no messages.
test.each([772, 1790, 1850])('seed %i, with its faults, keeps the guarantees', (seed) => {
  expect(runSeed(seed).violations).toEqual([])
})

test.each([
  ['tx partial', 'loses a message', sending(/^t\d+\.1$/, 'other')],
  ['tx repeated', 'sends a message twice', sending(/^(t\d+)\.2$/, '$1.1')],
  ['tx out of order', 'swaps two messages', sending(/(?<=^t\d+\.)[12]$/, (n) => 3 - n)],
  ['tx two outcomes', 'calls a commit an abort', sending('"committed"', '"aborted"')],
  ['tx undecided', 'tells of no abort', sending('"aborted"', '"in-doubt"')],
  ['tx early', 'commits what it should abort', taking('"abort"', '"commit"')],
  ['tx early', 'takes deferred for immediate', subscribing('deferred', 'immediate')],
  ['tx aborted', 'aborts what it should commit', taking('"commit"', '"abort"')],
  ['tx unseen', 'shows no aborted messages', subscribing('abort/transactions', 'abort/nothing')],
  ['tx dependency', 'ignores `if`', taking(/,"if":"\w+"/, '')],
  ['tx dependency', 'awaits no reaction', taking(/,"awaitReaction":\[.*?]/, '')],
  ['tx dependency', 'awaits no delivery', taking(/,"awaitDelivery":\[.*?]/, '')],
  ['hold lost', 'holds nothing', subscribing('$hold/2s/', '')],
  ['hold not ended', 'ignores a consumption', forgetConsumption],
])('"%s" is found in a gateway that %s', (kind, _, sabotage) => {
  sabotage()
  const seeds = Array.from({ length: MAX_SEEDS }, (_, index) => index + 1)
  expect(seeds.some((seed) => play(seed).includes(kind))).toBe(true)
})
