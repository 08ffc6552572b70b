import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { until } from '../soak/until.ts'
import { Handset, Publisher } from './clients.ts'
import type { Gateway } from './gateway.ts'
import { NAMES, pendant, Site } from './site.ts'

const USAGE =
  'Usage: npm run upgrade-trial -- EARLIER/dist/waypost.js [--order hall+lounge,stairs,van] [--staff-at hall]'
/** Long enough for a member to take a rule over from one that it cannot reach. */
const SETTLE_MS = 6000
const RING_MS = 2000
const ROAM_MS = 1700
const CATCH_UP_MS = 60_000

const text = { type: 'string' } as const
const { values, positionals } = parseArgs({ allowPositionals: true, options: { order: text, 'staff-at': text } })
const steps = (values.order?.split(',') ?? NAMES).map((step) => step.split('+'))
const staffAt = values['staff-at']
const isEachOnce = `${steps.flat().sort()}` === `${NAMES}`
if (!existsSync(positionals[0] ?? '') || !isEachOnce || (staffAt && !NAMES.slice(0, 3).includes(staffAt))) {
  console.error(USAGE)
  process.exit(2)
}

const folder = mkdtempSync(join(tmpdir(), 'waypost-upgrade-'))
console.log(`The gateways' data and logs are in ${folder}, which stays if the trial fails.`)
const site = new Site(resolve(positionals[0] as string), folder)
const [hall, , , van] = site.gateways
await site.install()

const staffed = staffAt ? [site.named(staffAt)] : site.members
const staffedAt = (turn: number): Gateway => staffed[turn % staffed.length] as Gateway
const fixed = [1, 2, 3].map((number) => new Handset(`staff-${number}`, 'staff'))
const failingOver = new Handset('staff-ann', 'staff-ann')
const roaming = new Handset('staff-roaming', 'staff')
const absent = new Handset('staff-absent', 'staff')
const driver = new Handset('driver', 'driver')
const handsets = [...fixed, failingOver, roaming, absent, driver]
for (const [turn, handset] of [...fixed, roaming, absent].entries()) await handset.moveTo(staffedAt(turn))
await failingOver.moveTo(...staffed)
await driver.moveTo(van)
await sleep(SETTLE_MS)
const publishers = site.gateways.map((gateway) => new Publisher(gateway))

const presses: { what: string; device: string; rungAtOnce: Handset[] }[] = []
const rungBy = (device: string): Handset[] => handsets.filter((handset) => handset.callsFrom(device) > 0)
const idsOf = (some: Handset[]): string => some.map(({ id }) => id).join(', ') || 'nobody'

/** Presses a pendant that only one gateway hears, at each of them. */
async function pressEverywhere(stage: string): Promise<void> {
  for (const publisher of publishers) {
    const { name, address } = pendant(presses.length)
    const device = publisher.gateway === van ? `van-${name}` : name
    await publisher.press(address)
    await sleep(RING_MS)
    presses.push({ what: `${stage}, a press at ${publisher.gateway.name}`, device, rungAtOnce: rungBy(device) })
  }
}

await pressEverywhere('Before')
await sleep(RING_MS)
await absent.leave()
let moves = 0
const roamTimer = setInterval(() => roaming.moveTo(staffedAt(++moves)), ROAM_MS)

for (const step of steps) {
  const gateways = step.map((name) => site.named(name))
  await Promise.all(gateways.map((gateway) => gateway.stop()))
  for (const gateway of gateways) gateway.program = resolve('dist/waypost.js')
  await Promise.all(gateways.map((gateway) => gateway.start()))
  // The driver comes in and leaves again, whether or not the uplink is up.
  for (const gateway of [hall, van]) {
    await driver.moveTo(gateway)
    await sleep(SETTLE_MS / 2)
  }
  if (step !== steps.at(-1)) await pressEverywhere(`With ${step.join('+')} upgraded`)
}

await site.linked()
clearInterval(roamTimer)
await absent.moveTo(staffedAt(2))
await Promise.all(publishers.map((publisher) => publisher.finish()))
const acknowledged = publishers.flatMap((publisher) => publisher.acknowledged)
const missedBy = (handset: Handset): string[] => acknowledged.filter((message) => !handset.received.has(message))
await until(() => handsets.every((handset) => missedBy(handset).length === 0), CATCH_UP_MS)
await sleep(SETTLE_MS)
await pressEverywhere('After')
await sleep(SETTLE_MS)
for (const gateway of site.gateways) await gateway.stop()

const faults: string[] = []
const rung = presses.map(({ device }) => idsOf(rungBy(device)))
const [before, after] = [rung.slice(0, publishers.length), rung.slice(-publishers.length)]
if (after.join('; ') !== before.join('; ')) faults.push('Presses do not ring the same handsets as before')
for (const { what, device, rungAtOnce } of presses) {
  const later = rungBy(device).filter((handset) => !rungAtOnce.includes(handset))
  console.log(`${what} rang ${idsOf(rungAtOnce)}${later.length > 0 ? `; later ${idsOf(later)}` : ''}`)
  if (rungBy(device).length === 0) faults.push(`${what} never rang`)
  if (handsets.some((handset) => handset.callsFrom(device) > 1)) faults.push(`${what} gave more than one call`)
}
console.log(`${acknowledged.length} messages were acknowledged.`)
for (const handset of handsets) {
  const { id, repeats, sessionsBegun, calls, clearedCalls, notices } = handset
  const missed = missedBy(handset)
  console.log(`${id}: ${missed.length} missed, ${repeats} repeated, ${sessionsBegun - 1} new sessions`)
  if (missed.length > 0) faults.push(`${id} missed the messages from "${missed[0]}" to "${missed.at(-1)}"`)
  for (const [call, device] of calls) if (!clearedCalls.has(call)) faults.push(`${id} still has the call of ${device}`)
  for (const notice of new Set(notices)) faults.push(`${id} was told: ${notice}`)
}
for (const fault of faults) console.log(`FAULT: ${fault}`)
if (faults.length === 0) rmSync(folder, { recursive: true })
process.exit(faults.length > 0 ? 1 : 0)
