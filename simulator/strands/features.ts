import type { Evidence, Violation } from '../checker-case.ts'
import type { Excused } from '../checker-excuses.ts'
import type { Outages } from '../checker-outages.ts'
import { Random } from '../random.ts'
import type { Stage, Strand } from '../strand.ts'
import { ExpiryStrand } from './expiry.ts'
import type { Feature } from './feature.ts'
import { MyLocStrand } from './my-loc.ts'
import { Observed } from './observed.ts'
import { PastStrand } from './past.ts'
import { RetainedStrand } from './retained.ts'
import { ShareStrand } from './share.ts'
import { UsersStrand } from './users.ts'
import { WillsStrand } from './wills.ts'

const FEATURES: (new (stage: Stage) => Feature)[] = [
  RetainedStrand,
  WillsStrand,
  ExpiryStrand,
  ShareStrand,
  PastStrand,
  MyLocStrand,
  UsersStrand,
]

/** One or two of the broker's features: all of them would make every seed slow. */
export class Features implements Strand {
  readonly drawn: Feature[]

  constructor(stage: Stage, choices = FEATURES) {
    const { random } = stage
    const kinds = new Set(Array.from({ length: random.pick([1, 2]) }, () => random.pick(choices)))
    this.drawn = [...kinds].map((Kind) => new Kind({ ...stage, random: new Random(random.below(2 ** 31)) }))
  }

  schedule(): number[] {
    return this.drawn.flatMap((feature) => feature.schedule())
  }

  comeToRest(): void {
    for (const feature of this.drawn) feature.comeToRest()
  }

  check(evidence: Evidence, outages: Outages, excused?: Excused): Violation[] {
    const observed = new Observed(evidence, outages, excused)
    for (const feature of this.drawn) feature.check(observed)
    return observed.violations
  }
}
