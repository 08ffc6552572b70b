import { CLUSTER } from './cluster-wire.ts'
import type { Random } from './random.ts'
import type { Simulation } from './simulation.ts'

const YEAR_MS = 365 * 86_400_000
const KINDS = [
  ...(['crash', 'crash', 'crash', 'restart', 'blackout', 'split', 'split', 'wire', 'one-way'] as const),
  ...(['full disk', 'hung disk', 'clock'] as const),
]

/** A moment at which a fault would do most harm, and the gateways that it would do it at. */
export interface Target {
  afterMs: number
  gateways: readonly string[]
}

type Ends = Record<'a' | 'b', { name: string }>

/** One random fault on the timeline. What is still broken at `endMs` is left for the workload to mend. */
export class Fault {
  private readonly names: string[]
  private readonly victim: string
  private readonly startMs: number
  private readonly lengthMs: number

  constructor(
    private readonly site: Simulation,
    private readonly random: Random,
    target: Target,
    private readonly endMs: number,
  ) {
    this.names = [...site.gateways.keys()]
    this.victim = random.pick(target.gateways)
    this.startMs = target.afterMs
    this.lengthMs = this.someLengthMs()
  }

  schedule(): void {
    const { site, random, victim } = this
    if (site.layout.carriers && random.chance(0.4)) {
      this.loseCluster()
      return
    }
    const touchesVictim = ({ a, b }: Ends): boolean => a.name === victim || b.name === victim
    const actions: Record<(typeof KINDS)[number], () => void> = {
      crash: () => this.switchOff(victim, 'crash'),
      restart: () => this.switchOff(victim, 'stop'),
      blackout: () => this.switchAllOff(),
      split: () => {
        const side = new Set([victim, ...this.names.filter(() => random.chance(0.2))])
        this.sever(site.wires.filter(({ a, b }) => side.has(a.name) !== side.has(b.name)))
      },
      wire: () => this.sever([random.pick([...site.wires, ...site.clusterWires].filter(touchesVictim))]),
      'one-way': () => this.breakOneWay(site.wires.filter(touchesVictim)),
      'full disk': () => this.during((on) => site.fillDisk(victim, on)),
      'hung disk': () => this.during((on) => site.hangDisk(victim, on)),
      clock: () => {
        const byMs = random.pick([-1, 1]) * random.pick([2000, 3_600_000, 10 * YEAR_MS])
        site.timeline.after(this.startMs, () => site.jumpClock(victim, byMs))
      },
    }
    actions[random.pick(KINDS)]()
  }

  /** Every gateway loses its power. They come back one after another, so that the first is alone for a time. */
  schedulePowerCut(): void {
    const names = [this.victim, ...this.names.filter((name) => name !== this.victim)]
    for (const [index, name] of names.entries())
      this.switchOff(name, 'crash', index === 0 ? 200 : this.random.between(3500, 7000))
  }

  private someLengthMs(): number {
    return this.random.between(0.1, 1) * this.random.pick([100, 1500, 8000, 30_000])
  }

  private during(set: (on: boolean) => unknown, lengthMs: number = this.lengthMs): void {
    const { timeline } = this.site
    timeline.after(this.startMs, () => timeline.nowMs >= this.site.sparedUntilMs && set(true))
    if (this.startMs + lengthMs < this.endMs) timeline.after(this.startMs + lengthMs, () => set(false))
  }

  private switchOff(name: string, how: 'crash' | 'stop', lengthMs?: number): void {
    this.during((on) => this.site[on ? how : 'start'](name), lengthMs)
  }

  /** They come back together, or each in its own time, and so in any order. */
  private switchAllOff(): void {
    const { random, lengthMs } = this
    const how = random.pick(['crash', 'crash', 'crash', 'stop'] as const)
    const spreadMs = random.pick([0, 1000, 10_000])
    for (const name of this.names) this.switchOff(name, how, Math.min(lengthMs, 3000) + random.between(0, spreadMs))
  }

  private sever(wires: readonly Ends[]): void {
    const how = this.random.pick(['stall', 'cut'] as const)
    for (const { a, b } of wires) this.during((on) => this.site[on ? how : 'heal'](a.name, b.name))
  }

  private breakOneWay(wires: readonly Ends[]): void {
    if (wires.length === 0) return
    const { a, b } = this.random.pick(wires)
    const [from, to] = this.random.chance(0.5) ? [a.name, b.name] : [b.name, a.name]
    this.during((on) => this.site[on ? 'stallOneWay' : 'heal'](from, to))
  }

  /** To all, or to the victim's site. */
  private loseCluster(): void {
    const { site, random, victim } = this
    const members = random.chance(0.3) ? this.names : site.layout.meshes?.find((mesh) => mesh.includes(victim))
    const affected = site.clusterWires.filter(({ a }) => members?.includes(a.name))
    if (random.chance(0.6)) this.sever(affected)
    else for (const { a } of affected) this.during((on) => (on ? site.loseCalls(a.name) : site.heal(a.name, CLUSTER)))
  }
}
