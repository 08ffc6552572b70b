import type { Evidence, Violation } from './checker-case.ts'
import type { Excused } from './checker-excuses.ts'
import type { Outages } from './checker-outages.ts'
import type { Random } from './random.ts'
import type { SmallLimit } from './random-layout.ts'
import type { Simulation } from './simulation.ts'

/** What a strand is made with. Its `random` is its own, so that it shifts no other part of the seed. */
export interface Stage {
  site: Simulation
  random: Random
  /** How long the clients are busy and faults may begin, from `schedule` on. */
  busyMs: number
  smallLimits: readonly SmallLimit[]
}

/**
 * One feature's part of a seed's workload, with clients, topics and a check of its own. Its client ids do not begin
 * with `handset-` or `publisher-`, its topics begin with its own name, and its payloads have no field `level`: so
 * the roaming handsets never see it. It edits the site when it is made, and the edits are given time to spread.
 */
export interface Strand {
  /** Puts what will happen on the timeline. Returns moments, from now, at which a fault would do most harm. */
  schedule(): number[]
  /** Every fault has been mended, and the site is about to settle. */
  comeToRest(): void
  /** Adds the excuses that it needs to `excused`. */
  check(evidence: Evidence, outages: Outages, excused?: Excused): Violation[]
}
