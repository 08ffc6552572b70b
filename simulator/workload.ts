import { scheduleDestruction } from './destruction.ts'
import { Fault, type Target } from './faults.ts'
import { Handset } from './handset.ts'
import { randomLastingBreaks } from './lasting-breaks.ts'
import { Random } from './random.ts'
import { randomBackboneLayout, randomLayout, routeAtRandom, type SmallLimit } from './random-layout.ts'
import type { NewFolder } from './simulated-disk.ts'
import { Simulation } from './simulation.ts'
import type { Stage, Strand } from './strand.ts'
import { ActiveStrand } from './strands/active.ts'
import { AgentsStrand } from './strands/agents.ts'
import { AttendanceStrand } from './strands/calls/attendance.ts'
import { Calls } from './strands/calls/calls.ts'
import { ErasureStrand } from './strands/erasure.ts'
import { Features } from './strands/features.ts'
import { PullCordStrand } from './strands/pull-cord.ts'
import { ReceiversStrand } from './strands/receivers.ts'
import { TransactionsStrand } from './strands/transactions.ts'
import { Traffic } from './traffic.ts'

const SETTLE_MS = 25_000
/** A lost handover request is sent again after 2 and then 10 seconds, and each may take some to fail. */
const BACKBONE_SETTLE_MS = 35_000
/** A release across an uplink may wait for several of its slow heartbeats. */
const RELEASE_MS = 60_000
/** For the strands' edits of the site to reach every member's disk. */
const SPREAD_MS = 1500

/** Each with the share of seeds that have it. A new one goes last, since its place in the list seeds its dice. */
const STRANDS: { name: string; share: number; make(stage: Stage): Strand }[] = [
  { name: 'features', share: 0.7, make: (stage) => new Features(stage) },
  { name: 'calls', share: 0.5, make: (stage) => new Calls(stage) },
  { name: 'erasure', share: 0.2, make: (stage) => new ErasureStrand(stage) },
  { name: 'receivers', share: 0.2, make: (stage) => new ReceiversStrand(stage) },
  { name: 'pull-cord', share: 0.2, make: (stage) => new PullCordStrand(stage) },
  { name: 'attendance', share: 0.25, make: (stage) => new AttendanceStrand(stage) },
  { name: 'transactions', share: 0.25, make: (stage) => new TransactionsStrand(stage) },
  { name: 'active', share: 0.15, make: (stage) => new ActiveStrand(stage) },
  { name: 'agents', share: 0.15, make: (stage) => new AgentsStrand(stage) },
]

/** The dice of the strand at that place in the list, if the seed has it. */
function diceOf(seed: number, index: number): Random | undefined {
  const dice = new Random(~seed - (index + 1) * 2 ** 24)
  return dice.chance(STRANDS[index]?.share ?? 0) ? dice : undefined
}

/** The first `count` seeds from `from` on that have the strand. */
export function seedsWith(strand: string, from: number, count: number): number[] {
  const names = STRANDS.map(({ name }) => name)
  if (!names.includes(strand)) throw new Error(`no strand "${strand}". There are: ${names.join(', ')}`)
  const seeds: number[] = []
  for (let seed = from; seeds.length < count; seed++) if (diceOf(seed, names.indexOf(strand))) seeds.push(seed)
  return seeds
}

/** A seed's site, with everything that will happen to it on its timeline. */
export class Workload {
  readonly site: Simulation
  readonly smallLimits: SmallLimit[]
  readonly handsets: Handset[] = []
  readonly strands: Strand[]
  private readonly awayHandsets: Handset[] = []
  private readonly random: Random
  private readonly names: string[]
  private readonly busyMs: number

  constructor(seed: number, backbone = false, newFolder?: NewFolder) {
    // Apart from the simulation's own, so that a change to the protocol leaves a seed's schedule as it was.
    const random = new Random(~seed)
    const { layout, smallLimits } = (backbone ? randomBackboneLayout : randomLayout)(random)
    const linkDice = new Random(~seed + 2 ** 24)
    const breaks = randomLastingBreaks(layout, linkDice)
    const neverLinked = breaks.flatMap(({ between, how }) => (how === 'never up' ? [between] : []))
    const site = new Simulation({ ...layout, neverLinked, seed, waits: false, newFolder })
    const busyMs = random.pick([1500, 5000, 12_000, 25_000])
    this.random = random
    this.smallLimits = smallLimits
    this.site = site
    this.names = [...site.gateways.keys()]
    this.busyMs = busyMs
    if (backbone) routeAtRandom(site, new Random(~seed + 2 ** 26))

    this.strands = (backbone ? [] : STRANDS).flatMap(({ make }, index) => {
      const dice = diceOf(seed, index)
      return dice ? make({ site, random: dice, busyMs, smallLimits }) : []
    })
    if (this.strands.length > 0) site.run(SPREAD_MS)
    const moments = this.strands.flatMap((strand) => strand.schedule())

    const traffic = new Traffic(site, random, busyMs)
    for (let bursts = 3 + random.below(8); bursts > 0; bursts--) traffic.burst(random.between(0, busyMs))
    for (let count = random.pick([1, 1, 1, 2]); count > 0; count--) {
      const handset = new Handset(`handset-${count}`, site, random, traffic)
      handset.schedule(busyMs, this.strands.length > 0)
      this.handsets.push(handset)
    }
    for (const { between, how } of breaks) {
      const { afterMs } = this.target(moments, linkDice)
      if (how !== 'never up') site.timeline.after(afterMs, () => site.breakForGood(...between, how))
    }
    if (!backbone) this.addDestruction(new Random(~seed + 2 ** 25), moments, breaks.length > 0, traffic)
    if (!random.chance(2 / 3)) return
    for (let faults = 1 + random.below(4); faults > 0; faults--)
      new Fault(site, random, this.target(moments), busyMs + 1000).schedule()
  }

  /** Runs the schedule, mends all but the lasting breaks, and lets the site settle. */
  play(): void {
    const { site } = this
    site.run(this.busyMs + 1000).heal()
    for (const name of this.names) site.fillDisk(name, false).hangDisk(name, false).start(name)
    for (const part of [...this.handsets, ...this.awayHandsets, ...this.strands]) part.comeToRest()
    site.run(site.layout.carriers ? BACKBONE_SETTLE_MS : SETTLE_MS)
    site.timeline.run(RELEASE_MS, () => [...site.gateways.values()].every(({ core }) => !core?.sessions.retired.size))
  }

  /** The victim has just taken messages, and holds the session of a handset that is away. */
  private addDestruction(dice: Random, moments: readonly number[], hasBreaks: boolean, traffic: Traffic): void {
    const { site } = this
    const target = this.target(moments, dice)
    const victim = scheduleDestruction(site, dice, target, this.busyMs + 900, hasBreaks)
    if (victim === undefined) return
    const handset = new Handset('handset-away', site, dice, traffic)
    handset.scheduleAbsence(victim)
    this.awayHandsets.push(handset)
    traffic.burstFrom(site.client(`publisher-${victim}`), target.afterMs - dice.between(0, 100), dice)
  }

  /** Faults do most harm in the middle of a handover, and at the `moments` that the strands name. */
  private target(moments: readonly number[], random: Random = this.random): Target {
    const { names, busyMs } = this
    const near = (afterMs: number): number => Math.min(busyMs, afterMs + random.between(-30, 60))
    if (random.chance(0.5)) return { afterMs: random.between(0, busyMs), gateways: names }
    if (moments.length > 0 && random.chance(0.5)) return { afterMs: near(random.pick(moments)), gateways: names }
    const { afterMs, from, to } = random.pick(random.pick(this.handsets).moves)
    return { afterMs: near(afterMs), gateways: [from, to] }
  }
}
