import type { Evidence, Violation } from '../checker-case.ts'
import type { Excused } from '../checker-excuses.ts'
import type { Outages } from '../checker-outages.ts'
import type { Arrival } from '../client-socket.ts'
import type { Stage, Strand } from '../strand.ts'
import { allGateways, NOTICES } from './feature.ts'
import { Observed } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'
import { TransactionsCheck, type Watcher } from './transactions-check.ts'
import { checkHolds } from './transactions-holds.ts'
import { Party, type Plan } from './transactions-party.ts'

const DATA = 'transactions/data'
const JOBS = 'transactions/job'
const DEFAULT_TIMEOUT_MS = 60_000
const MAX_CHAIN = 3
const REACTIONS = [{}, { if: 'committed' }, { if: 'aborted' }, { vital: true }, { shared: true }] as const

/** Two roaming clients run transactions and react to each other's, workers take held jobs, and others watch. */
export class TransactionsStrand implements Strand {
  private readonly producers: Party[]
  private readonly workers: Party[]
  private readonly watchers: Watcher[] = []
  private readonly roamers: { roamer: Roamer; haunts: string[] }[] = []
  private readonly senders: Senders
  /** By the payload that sets each off. */
  private readonly reactions = new Map<string, Plan>()
  private count = 0
  private isResting = false

  constructor(private readonly stage: Stage) {
    const { random } = stage
    const gateways = allGateways(stage)
    this.senders = new Senders('transactions', stage, gateways)
    this.producers = ['office', 'van'].map((name) => {
      const id = `transactions-${name}`
      const filter = `$visible/${random.pick(['immediate', 'immediate', 'deferred'])}/${DATA}/${id}`
      const party = new Party(id, stage, random.pick(gateways), filter)
      party.onMessage = (arrival): void => this.react(party, arrival)
      this.roamers.push({ roamer: party.roamer, haunts: gateways })
      return party
    })

    // Members of a group stay at one gateway, since elsewhere they would form another.
    const [isGroup, home] = [random.chance(0.3), random.pick(gateways)]
    this.workers = (isGroup ? [1, 2] : [1]).map((number) => {
      const filter = `${isGroup ? '$share/crew/' : ''}$hold/2s/${JOBS}`
      const party = new Party(`transactions-worker-${number}`, stage, home, filter)
      party.onMessage = (arrival): void => this.work(party, arrival)
      this.roamers.push({ roamer: party.roamer, haunts: isGroup ? [home] : gateways })
      return party
    })

    for (const sees of ['plain', 'commit', 'abort', random.pick(['immediate', 'deferred'] as const)] as const) {
      const roamer = new Roamer(`transactions-${sees}-watcher`, stage, { window: random.pick([2, 32]) })
      const filter = `${sees === 'plain' ? '' : `$visible/${sees}/`}${DATA}/#`
      roamer
        .connect(random.pick(gateways))
        .subscribe(filter, random.pick([1, 2]))
        .subscribe(NOTICES, 1)
      this.watchers.push({ id: roamer.id, sees: sees === 'plain' ? 'commit' : sees })
      if (random.chance(0.4)) this.roamers.push({ roamer, haunts: gateways })
    }
  }

  schedule(): number[] {
    const { site, random } = this.stage
    const moves = this.roamers.flatMap(({ roamer, haunts }) => roamer.wander(haunts))
    const starts = this.senders.times(4 + random.below(5), moves).map((afterMs) => Math.max(0, afterMs))
    for (const afterMs of starts) {
      const party = random.pick(this.producers)
      const plan = this.withDependants(this.somePlan(), party, 1)
      site.timeline.after(afterMs, () => party.run(plan))
    }
    const jobs = this.senders.times(2 + random.below(4), moves).map((afterMs) => Math.max(0, afterMs))
    for (const afterMs of jobs) this.senders.send(afterMs, { topic: JOBS, qos: 1 })
    return [...starts, ...jobs]
  }

  comeToRest(): void {
    this.isResting = true
    for (const { roamer, haunts } of this.roamers) roamer.comeToRest(haunts)
  }

  check(evidence: Evidence, outages: Outages, excused?: Excused): Violation[] {
    const observed = new Observed(evidence, outages, excused)
    const attempts = [...this.producers, ...this.workers].flatMap((party) => party.attempts)
    const check = new TransactionsCheck(observed, attempts, this.watchers, this.hasDeadMember)
    check.run()
    const workers = this.workers.map(({ id }) => id)
    checkHolds(observed, workers, attempts, (attempt) => check.outcomeOf(attempt))
    return observed.violations
  }

  /** Whether one is gone for good, and nobody has told the site so. */
  private get hasDeadMember(): boolean {
    const all = [...this.stage.site.gateways.values()]
    return all.some(({ name, core }) => !core && !all.some((other) => other.core?.registry.get('removals', name)))
  }

  private somePlan(): Plan {
    const { random } = this.stage
    const id = `t${++this.count}`
    const plan: Plan = {
      id,
      messages: Array.from({ length: 2 + random.below(3) }, (_, n) => ({
        topic: `${DATA}/${n}`,
        payload: `${id}.${n}`,
      })),
      qos: random.pick([1, 1, 2]),
      pauseMs: random.pick([0, 0, 20, 300, 1000]),
      ending: random.pick(['commit', 'commit', 'commit', 'commit', 'commit', 'abort', 'silence']),
      givesCount: random.chance(0.5),
      timeoutMs: DEFAULT_TIMEOUT_MS,
    }
    return plan.ending === 'silence' || random.chance(0.3) ? this.withOptions(plan, {}) : plan
  }

  /** The time limit is short enough to pass while the site settles. */
  private withOptions(plan: Plan, options: Partial<Plan['options']>): Plan {
    const seconds = this.stage.random.pick([2, 6, 6])
    return { ...plan, timeoutMs: seconds * 1000, options: { ...plan.options, ...options, timeout: `${seconds}s` } }
  }

  /** Perhaps addresses the first message to the other producer, whose receipt or reaction may then be awaited. */
  private withDependants(plan: Plan, party: Party, depth: number): Plan {
    const { random } = this.stage
    const other = this.producers.find((each) => each !== party) as Party
    const first = plan.messages[0] as Plan['messages'][number]
    if (depth === MAX_CHAIN || random.chance(0.5)) return plan
    first.topic = `${DATA}/${other.id}`
    if (random.chance(0.2)) return this.withOptions(plan, { awaitDelivery: [other.id] })
    const coupling = random.pick(REACTIONS)
    const reaction = { ...this.withOptions(this.somePlan(), coupling), reactsTo: plan.id }
    this.reactions.set(first.payload, this.withDependants(reaction, other, depth + 1))
    const isAwaited = ('vital' in coupling || 'shared' in coupling) && random.chance(0.7)
    return isAwaited ? this.withOptions(plan, { awaitReaction: [other.id] }) : plan
  }

  private react(party: Party, { payload, tx }: Arrival): void {
    const plan = this.reactions.get(payload)
    if (!plan?.options) return
    this.reactions.delete(payload)
    party.run({ ...plan, options: { ...plan.options, trigger: tx } })
  }

  /** A worker fails at some jobs. It ends the others by a plain publish, or together with their results. */
  private work(party: Party, { topic, payload }: Arrival): void {
    const { random } = this.stage
    const way = this.isResting ? 'explicit' : random.pick(['fails', 'explicit', 'atomic', 'atomic'])
    const job = { topic: random.pick([topic, JOBS]), payload }
    if (way === 'explicit') party.roamer.client.publish(`$me/consume/${job.topic}`, payload)
    else if (way === 'atomic') party.run({ ...this.withOptions(this.somePlan(), {}), job })
  }
}
