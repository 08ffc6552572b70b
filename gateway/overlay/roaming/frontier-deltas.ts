import type { Frontier } from '../../log/frontier.ts'

/** Stands for an origin that a frontier does not name. */
const ABSENT = -1

/** Pairs of an origin and how far it has moved. An origin is named the first time, and from then on numbered. */
export type FrontierDelta = (string | number)[]

/**
 * One direction of a link, at either end. A frontier names every gateway, but differs little from the one sent before
 * it, so only the difference is sent. Every delta must be decoded, in the order in which they were encoded.
 */
export class FrontierDeltas {
  private readonly origins: string[] = []
  private readonly last = new Map<string, number>()

  encode(frontier: Frontier): FrontierDelta {
    const delta: FrontierDelta = []
    for (const [index, origin] of this.origins.entries()) {
      const step = (frontier[origin] ?? ABSENT) - (this.last.get(origin) as number)
      if (step !== 0) delta.push(index, step)
    }
    for (const [origin, seq] of Object.entries(frontier)) if (!this.last.has(origin)) delta.push(origin, seq - ABSENT)
    this.apply(delta)
    return delta
  }

  decode(delta: FrontierDelta): Frontier {
    this.apply(delta)
    const frontier: Record<string, number> = {}
    for (const [origin, seq] of this.last) if (seq !== ABSENT) frontier[origin] = seq
    return frontier
  }

  private apply(delta: FrontierDelta): void {
    for (let at = 0; at < delta.length; at += 2) {
      const named = delta[at] as string | number
      if (typeof named === 'string') this.origins.push(named)
      const origin = typeof named === 'string' ? named : (this.origins[named] as string)
      this.last.set(origin, (this.last.get(origin) ?? ABSENT) + (delta[at + 1] as number))
    }
  }
}
