import type { PairCondition } from './pair-condition.ts'

export const MAX_OBJECTS = 5000
export const MAX_PAIRS = 200_000
/** With less of a margin than this left for itself, an object has its partner's region made anew. */
const FAIR_SHARE = 0.15

/** An object and what is known of it. */
interface Party<MemberReport> {
  readonly name: string
  /** Undefined while it is lost. */
  value: unknown
  /** The report that `value` is from. */
  report: MemberReport
  /** It is silent within this of `value`. Without one, it reports every change. */
  radius: number | undefined
  asked: boolean
  readonly pairs: Pair<MemberReport>[]
}

export interface Pair<MemberReport> {
  readonly first: Party<MemberReport>
  readonly second: Party<MemberReport>
  raised: boolean
}

interface CoordinatorPorts<MemberReport> {
  wasRaised(first: string, second: string): boolean
  /** Without a radius: report now, and then each change. */
  setRegion(party: Party<MemberReport>, radius: number | undefined): void
  onChange(pair: Pair<MemberReport>): void
  onOverflow(): void
}

/**
 * Decides for every watched pair, from as few reports as it can. Each object is given a safe region, such that no pair's
 * condition can change while both are inside theirs.
 */
export class PairCoordinator<MemberReport> {
  private readonly parties = new Map<string, Party<MemberReport>>()
  private pairCount = 0

  constructor(
    private readonly condition: PairCondition,
    private readonly ports: CoordinatorPorts<MemberReport>,
  ) {}

  wordOf(name: string): MemberReport | undefined {
    return this.parties.get(name)?.report
  }

  report(name: string, value: unknown, report: MemberReport): void {
    const party = this.parties.get(name) ?? this.enrol(name, report)
    if (!party) return
    const { metric } = this.condition
    const step = party.radius === undefined && party.value && value ? metric.drift(party.value, value) : 0
    Object.assign(party, { value, report, radius: undefined, asked: false })
    let radius = Number.MAX_VALUE
    for (const pair of party.pairs) radius = Math.min(radius, this.judge(pair, party))
    if (value === undefined) this.forget(party)
    // A region that its next step would leave costs a message and saves none.
    else if (radius > 0 && (radius > step || !Number.isFinite(step))) {
      party.radius = radius
      this.ports.setRegion(party, radius)
    }
  }

  /** Returns how far `mover` may go for this pair's sake. */
  private judge(pair: Pair<MemberReport>, mover: Party<MemberReport>): number {
    const { first, second } = pair
    const other = mover === first ? second : first
    if (mover.value === undefined) {
      if (pair.raised) this.flip(pair)
      return 0
    }
    const margin = (): number => this.condition.metric.margin(first.value, second.value, pair.raised)
    if (other.radius === undefined) {
      if (margin() < 0) this.flip(pair)
      return margin() / 2
    }
    const left = margin() - other.radius
    if (left > FAIR_SHARE * margin() && left > 0) return Math.min(left, margin() / 2)
    if (!other.asked) this.ports.setRegion(other, undefined)
    other.asked = true
    return 0
  }

  private flip(pair: Pair<MemberReport>): void {
    pair.raised = !pair.raised
    this.ports.onChange(pair)
  }

  private enrol(name: string, report: MemberReport): Party<MemberReport> | undefined {
    if (this.parties.size >= MAX_OBJECTS || this.pairCount >= MAX_PAIRS) return void this.ports.onOverflow()
    const { watches } = this.condition
    const party: Party<MemberReport> = { name, value: undefined, report, radius: undefined, asked: false, pairs: [] }
    for (const other of this.parties.values()) {
      const [a, b] = name < other.name ? [party, other] : [other, party]
      const [first, second] = watches(a.name, b.name) ? [a, b] : watches(b.name, a.name) ? [b, a] : []
      if (!first || !second) continue
      const pair = { first, second, raised: this.ports.wasRaised(first.name, second.name) }
      party.pairs.push(pair)
      other.pairs.push(pair)
      this.pairCount++
    }
    this.parties.set(name, party)
    return party
  }

  private forget(party: Party<MemberReport>): void {
    this.parties.delete(party.name)
    this.pairCount -= party.pairs.length
    for (const pair of party.pairs) {
      const { pairs } = pair.first === party ? pair.second : pair.first
      pairs.splice(pairs.indexOf(pair), 1)
    }
  }
}
