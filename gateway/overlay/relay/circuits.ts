import type { Clock } from '../../base/clock.ts'
import { type CircuitFrame, costOf, WINDOW_BYTES } from './circuit-frames.ts'
import type { Leg } from './leg.ts'

/** One for each pair of 90 members. */
const MAX_CIRCUITS = 4096

/** Where a circuit's frames go on one side of this gateway: a leg, or the circuit's end here. */
export interface Side {
  send(id: string, frame: CircuitFrame): void
}

type Opening = Extract<CircuitFrame, { type: 'open' }>

interface Hop {
  path: readonly string[]
  /** Towards the start of the path, and towards its end. */
  sides: [Side, Side]
  /** What has come from each side and has not been credited to it. */
  unpaidBytes: [number, number]
  accepted: boolean
}

interface CircuitHost {
  legTo(member: string): Leg | undefined
  banOn(member: string): string | undefined
  /** The end for a circuit that leads here, or why it is refused. */
  answer(id: string, opening: Opening): Side | string
  /** What this gateway relays for others has changed. */
  onChange(): void
}

/** Every circuit that starts, ends or passes here. It hands each frame from one side to the other. */
export class Circuits {
  private readonly hops = new Map<string, Hop>()

  constructor(
    private readonly self: string,
    private readonly clock: Clock,
    private readonly host: CircuitHost,
  ) {}

  /** The two ends of each circuit that passes through. */
  relayed(): [string, string][] {
    const passing = [...this.hops.values()].filter((hop) => this.passesThrough(hop))
    return passing.map(({ path }) => [path[0], path.at(-1)].sort() as [string, string]).sort()
  }

  take(id: string, frame: CircuitFrame, from: Side): void {
    if (frame.type === 'open') {
      const refusal = this.open(id, frame, from)
      if (refusal !== undefined) from.send(id, { type: 'close', reason: refusal })
      return
    }
    const hop = this.hops.get(id)
    // Frames that were on their way when the circuit closed.
    if (!hop?.sides.includes(from)) return
    const [near, far] = hop.sides[0] === from ? ([0, 1] as const) : ([1, 0] as const)
    if (frame.type === 'credit') hop.unpaidBytes[far] -= frame.bytes
    hop.unpaidBytes[near] += costOf(frame)
    if (hop.unpaidBytes[near] > WINDOW_BYTES) {
      this.close(id, hop, 'more was sent than the window allows')
      return
    }
    if (frame.type === 'close') this.hops.delete(id)
    hop.sides[far].send(id, frame)
    if (frame.type === 'accept') hop.accepted = true
    if ((frame.type === 'accept' || frame.type === 'close') && this.passesThrough(hop)) this.host.onChange()
  }

  legDown(leg: Leg): void {
    const reason = `the link between "${this.self}" and "${leg.member}", which carried it, is down`
    for (const [id, hop] of this.hops) if (hop.sides.includes(leg)) this.close(id, hop, reason, leg)
  }

  /** Closes the circuits on which a member lies that has been removed. */
  closeBanned(): void {
    for (const [id, hop] of this.hops) {
      const ban = this.banOn(hop.path)
      if (ban !== undefined) this.close(id, hop, ban)
    }
  }

  /** Returns why not, if it refuses. */
  private open(id: string, opening: Opening, from: Side): string | undefined {
    const { self, hops, host } = this
    const { path } = opening
    if (hops.has(id) || !path.includes(self)) return 'its path is not valid'
    if (hops.size >= MAX_CIRCUITS) return `gateway "${self}" carries ${MAX_CIRCUITS} circuits already`
    const ban = this.banOn(path)
    if (ban !== undefined) return ban
    const next = path[path.indexOf(self) + 1]
    const to = next === undefined ? host.answer(id, opening) : host.legTo(next)
    if (typeof to !== 'object') return to ?? `gateway "${self}" has no direct link to "${next}"`
    hops.set(id, { path, sides: [from, to], unpaidBytes: [0, 0], accepted: false })
    to.send(id, opening)
    return undefined
  }

  private close(id: string, hop: Hop, reason: string, dead?: Leg): void {
    this.hops.delete(id)
    // Later, since the overlay may be in the middle of losing the leg.
    this.clock.soon(() => {
      for (const side of hop.sides) if (side !== dead) side.send(id, { type: 'close', reason })
      if (this.passesThrough(hop)) this.host.onChange()
    })
  }

  private banOn(path: readonly string[]): string | undefined {
    return path.map((member) => this.host.banOn(member)).find((ban) => ban !== undefined)
  }

  private passesThrough({ path, accepted }: Hop): boolean {
    return accepted && path[0] !== this.self && path.at(-1) !== this.self
  }
}
