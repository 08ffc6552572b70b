import { CLUSTER } from './cluster-wire.ts'
import { Handset } from './handset.ts'
import { Random } from './random.ts'
import { randomBackboneLayout, randomLayout, type SmallLimit } from './random-layout.ts'
import { Simulation } from './simulation.ts'
import { Traffic } from './traffic.ts'

const SETTLE_MS = 25_000
/** A lost summons is sent again after 2 and then 10 seconds, and each may take some to fail. */
const BACKBONE_SETTLE_MS = 35_000
/** A release across an uplink may wait for several of its slow heartbeats. */
const RELEASE_MS = 60_000
const YEAR_MS = 365 * 86_400_000

/** A seed's site, with everything that will happen to it on its timeline. */
export class Workload {
  readonly site: Simulation
  readonly smallLimits: SmallLimit[]
  readonly handsets: Handset[] = []
  private readonly random: Random
  private readonly names: string[]
  private readonly busyMs: number

  constructor(seed: number, backbone = false) {
    // Apart from the simulation's own, so that a change to the protocol leaves a seed's schedule as it was.
    const random = new Random(~seed)
    const { layout, smallLimits } = (backbone ? randomBackboneLayout : randomLayout)(random)
    this.random = random
    this.smallLimits = smallLimits
    this.site = new Simulation({ ...layout, seed, waits: false })
    this.names = [...this.site.gateways.keys()]
    this.busyMs = random.pick([1500, 5000, 12_000, 25_000])

    const traffic = new Traffic(this.site, random, this.busyMs)
    for (let bursts = 3 + random.below(8); bursts > 0; bursts--) traffic.burst(this.someTimeMs())
    for (let count = random.pick([1, 1, 1, 2]); count > 0; count--) {
      const handset = new Handset(`handset-${count}`, this.site, random, traffic)
      handset.schedule(this.busyMs)
      this.handsets.push(handset)
    }
    if (random.chance(2 / 3)) for (let faults = 1 + random.below(4); faults > 0; faults--) this.scheduleFault()
  }

  /** Runs the schedule, mends everything and lets the site settle. */
  play(): void {
    const { site } = this
    site.run(this.busyMs + 1000).heal()
    for (const name of this.names) site.fillDisk(name, false).start(name)
    for (const handset of this.handsets) handset.comeToRest()
    site.run(site.layout.carriers ? BACKBONE_SETTLE_MS : SETTLE_MS)
    site.timeline.run(RELEASE_MS, () => [...site.gateways.values()].every(({ core }) => !core?.sessions.retired.size))
  }

  private someTimeMs(): number {
    return this.random.between(0, this.busyMs)
  }

  private scheduleFault(): void {
    const { site, random, names } = this
    // Faults do most harm in the middle of a handover.
    const move = random.pick(random.pick(this.handsets).moves)
    const aimed = random.chance(0.5)
    const startMs = aimed ? Math.min(this.busyMs, move.afterMs + random.between(-30, 60)) : this.someTimeMs()
    const lengthMs = random.between(0.1, 1) * random.pick([100, 1500, 8000, 30_000])
    const victim = aimed ? random.pick([move.from, move.to]) : random.pick(names)
    const during = (begin: () => void, end: () => void): void => {
      site.timeline.after(startMs, begin)
      if (startMs + lengthMs < this.busyMs + 1000) site.timeline.after(startMs + lengthMs, end)
    }
    const sever = (wires: readonly Record<'a' | 'b', { name: string }>[]): void => {
      const how = random.pick(['stall', 'cut'] as const)
      for (const { a, b } of wires) {
        during(
          () => site[how](a.name, b.name),
          () => site.heal(a.name, b.name),
        )
      }
    }
    const wires = [...site.wires, ...site.clusterWires]
    if (site.layout.carriers && random.chance(0.4)) {
      // The cluster is lost to all, or to the victim's site.
      const members = random.chance(0.3) ? names : site.layout.meshes?.find((mesh) => mesh.includes(victim))
      const affected = site.clusterWires.filter(({ a }) => members?.includes(a.name))
      if (random.chance(0.6)) sever(affected)
      else {
        for (const { a } of affected) {
          during(
            () => site.loseCalls(a.name),
            () => site.heal(a.name, CLUSTER),
          )
        }
      }
      return
    }
    const kind = random.pick(['crash', 'crash', 'crash', 'split', 'split', 'wire', 'wire', 'disk', 'clock'] as const)
    if (kind === 'crash') {
      for (const name of random.chance(0.1) ? names : [victim]) {
        during(
          () => site.crash(name),
          () => site.start(name),
        )
      }
    } else if (kind === 'split') {
      const side = new Set([victim, ...names.filter(() => random.chance(0.2))])
      sever(site.wires.filter(({ a, b }) => side.has(a.name) !== side.has(b.name)))
    } else if (kind === 'wire') {
      sever([random.pick(wires.filter(({ a, b }) => a.name === victim || b.name === victim))])
    } else if (kind === 'disk') {
      during(
        () => site.fillDisk(victim, true),
        () => site.fillDisk(victim, false),
      )
    } else {
      const byMs = random.pick([-1, 1]) * random.pick([2000, 3_600_000, 10 * YEAR_MS])
      site.timeline.after(startMs, () => site.jumpClock(victim, byMs))
    }
  }
}
