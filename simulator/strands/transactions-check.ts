import { type Case, SIMULATED_TIMING } from '../checker-case.ts'
import { checkRepeats } from '../checker-repeats.ts'
import { LAST_MOMENTS_MS, splitsOf } from '../checker-splits.ts'
import { Stories, type Message as StoryMessage } from '../checker-stories.ts'
import { type Delivery, HANDOVER_MS, type Message, NEVER, type Observed, PATIENCE_MS, touches } from './observed.ts'
import { type Attempt, type Outcome, outcomesTold } from './transactions-party.ts'

export interface Watcher {
  id: string
  sees: 'commit' | 'abort' | 'immediate' | 'deferred'
}

/** Something that a client saw, which shows how a transaction ended. */
interface Sign {
  outcome: Outcome
  atMs: number
  text: string
}

const SHOWS: Partial<Record<Watcher['sees'], Outcome>> = { commit: 'committed', abort: 'aborted' }

/** Judges transactions by what their clients sent and what everybody saw. */
export class TransactionsCheck {
  private readonly sent: Message[]

  constructor(
    private readonly observed: Observed,
    private readonly attempts: readonly Attempt[],
    private readonly watchers: readonly Watcher[],
    private readonly hasDeadMember: boolean,
  ) {
    this.sent = observed.messages('transactions-')
  }

  run(): void {
    for (const attempt of this.attempts) {
      this.checkOutcome(attempt)
      this.checkDependencies(attempt)
      this.checkCause(attempt)
      for (const watcher of this.watchers) {
        this.checkWhole(attempt, watcher)
        this.checkTiming(attempt, watcher)
      }
    }
    this.checkRepeats()
  }

  outcomeOf(attempt: Attempt): Outcome | undefined {
    return this.signsOf(attempt)[0]?.outcome
  }

  /** The earliest first. */
  private signsOf(attempt: Attempt): Sign[] {
    const told = outcomesTold(attempt).map(({ atMs, state, reason = 'no reason' }) => ({
      outcome: state as Outcome,
      atMs,
      text: `${attempt.client} was told ${state} (${reason})`,
    }))
    const seen = this.watchers.flatMap(({ id, sees }) => {
      const outcome = SHOWS[sees]
      return outcome
        ? this.seenBy(id, attempt).map(({ atMs, payload }) => ({ outcome, atMs, text: `${id} got ${payload}` }))
        : []
    })
    return [...told, ...seen].sort((a, b) => a.atMs - b.atMs)
  }

  private seenBy(client: string, { id }: Attempt): Delivery[] {
    return this.observed.deliveries(client).filter(({ payload }) => payload.startsWith(`${id}.`))
  }

  /** Each time that one of its messages or commands was sent. */
  private stepsOf({ id }: Attempt): Message[] {
    return this.sent.filter(
      ({ topic, payload }) => topic.startsWith(`$tx/${id}/`) || payload.startsWith(`{"id":"${id}"`),
    )
  }

  private checkOutcome(attempt: Attempt): void {
    const { observed } = this
    const { id, client, answers, askedMs = NEVER } = attempt
    const [first, ...rest] = this.signsOf(attempt)
    const other = rest.find(({ outcome }) => outcome !== first?.outcome)
    if (first && other) observed.report('tx two outcomes', other.atMs, `of ${id}, ${first.text}, and ${other.text}`)
    if (first?.outcome === 'committed' && first.atMs < askedMs) {
      observed.report('tx early', first.atMs, `${id} had not asked to commit when ${first.text}`)
    }
    if (outcomesTold(attempt).length > 0) return
    const states = answers.map(({ state }) => state)
    observed.report(
      'tx undecided',
      observed.evidence.endMs,
      `of ${id}, ${client} was told only [${[...new Set(states)]}]`,
      [this.hasDeadMember && this.isHeldUp(attempt) && 'tx: waits for a member that never returns'],
    )
  }

  /** It is in doubt, or its time limit outlasts the run and a vital reaction to it is in doubt. */
  private isHeldUp(attempt: Attempt): boolean {
    const { id, answers, begunMs, timeoutMs } = attempt
    if (outcomesTold(attempt).length > 0) return false
    if (answers.some(({ state }) => state === 'in-doubt' || state === 'unknown')) return true
    return begunMs + timeoutMs > this.observed.evidence.endMs && this.vitalTo(id).some((each) => this.isHeldUp(each))
  }

  private vitalTo(id: string): Attempt[] {
    return this.attempts.filter(({ reactsTo, options }) => reactsTo === id && (options?.vital || options?.shared))
  }

  private checkWhole(attempt: Attempt, { id, sees }: Watcher): void {
    const { observed } = this
    const [sign] = this.signsOf(attempt)
    if (!sign || (sign.outcome === 'aborted') !== (sees === 'abort')) return
    const got = this.seenBy(id, attempt).map(({ payload }) => payload)
    const owed = sees === 'abort' ? this.takenBeforeAbort(attempt) : attempt.messages
    const missing = owed.map(({ payload }) => payload).filter((payload) => !got.includes(payload))
    if (missing.length === 0) return
    observed.report(
      sees === 'commit' ? 'tx partial' : 'tx unseen',
      sign.atMs,
      `${sign.text}, and ${id} never got ${missing}`,
      [observed.ifToldOfLoss(id, attempt.begunMs)],
    )
  }

  /** The messages that were acknowledged before anything but its own client can have aborted it. */
  private takenBeforeAbort(attempt: Attempt): Message[] {
    const { id, options, job, begunMs, timeoutMs } = attempt
    if (job || Object.keys(options ?? {}).length > 1 || this.attempts.some(({ reactsTo }) => reactsTo === id)) return []
    // A clock that jumps while its gateway is off brings the limit forward. What is refused is acknowledged too.
    const refused = this.observed.refusedTopics(attempt.client)
    return this.stepsOf(attempt).filter(
      ({ topic, endMs }) => topic.startsWith('$tx/') && endMs < begunMs + timeoutMs && !refused.includes(topic),
    )
  }

  private checkTiming(attempt: Attempt, { id, sees }: Watcher): void {
    const { observed } = this
    const seen = this.seenBy(id, attempt)
    const [first] = seen
    if (!first) return
    if (sees === 'deferred' && first.atMs < (attempt.askedMs ?? NEVER)) {
      observed.report('tx early', first.atMs, `${id} got ${first.payload} before its client asked to commit`)
    }
    const order = [...new Set(seen.map(({ payload }) => payload))]
    if (sees !== 'commit' || order.join() === order.toSorted().join()) return
    // Order is promised among messages that enter at one gateway, to a session that is in one piece.
    const steps = this.stepsOf(attempt)
    const isInOneMesh = steps.every(({ gateway }) => observed.outages.inOneMesh(gateway, steps[0]?.gateway ?? gateway))
    const splits = [id, attempt.client].flatMap((client) => observed.splits(client))
    if (isInOneMesh && !touches(splits, attempt.begunMs, seen.at(-1)?.atMs ?? NEVER)) {
      observed.report('tx out of order', first.atMs, `${id} got ${order}`, [observed.ifToldOfLoss(id, attempt.begunMs)])
    }
  }

  private checkDependencies(attempt: Attempt): void {
    const { id, options, reactsTo } = attempt
    const [sign] = this.signsOf(attempt)
    if (!options || sign?.outcome !== 'committed') return
    const broken = (why: string): void =>
      this.observed.report('tx dependency', sign.atMs, `${id} committed, though ${why}`)
    const trigger = this.attempts.find((each) => each.id === reactsTo)
    const needed = options.shared ? 'committed' : options.if
    if (trigger && needed && !this.mayHave(trigger, needed)) broken(`its trigger ${reactsTo} has not ${needed}`)
    const reaction = this.attempts.find((each) => each.reactsTo === id)
    if (options.awaitReaction && (reaction?.askedMs ?? NEVER) > sign.atMs) broken('no reaction had asked to commit')
    else if (options.awaitReaction && reaction && !this.mayHave(reaction, 'committed')) broken(`${reaction.id} aborted`)
    for (const client of options.awaitDelivery ?? []) {
      if (!this.seenBy(client, attempt).some(({ atMs }) => atMs < sign.atMs)) broken(`${client} had not had it`)
    }
  }

  /** One that shows no outcome is reported as undecided. */
  private mayHave(attempt: Attempt, outcome: Outcome): boolean {
    return (this.outcomeOf(attempt) ?? outcome) === outcome
  }

  /** While nothing is broken, one that depends on no other and asks in time commits. */
  private checkCause(attempt: Attempt): void {
    const { observed } = this
    const { id, options, job, begunMs, askedMs = NEVER, timeoutMs, isLost } = attempt
    const [sign] = this.signsOf(attempt)
    if (sign?.outcome !== 'aborted' || isLost || job || options?.if || options?.shared) return
    if (options?.awaitDelivery || options?.awaitReaction) return
    const canBeVetoed = this.vitalTo(id).length > 0
    const commit = this.stepsOf(attempt).find(({ payload, confirmed }) => confirmed && payload.includes('"commit"'))
    if (canBeVetoed || (commit?.endMs ?? NEVER) + HANDOVER_MS > begunMs + timeoutMs) return
    const { gateways } = observed
    if (gateways.every((a) => gateways.every((b) => observed.inTouch(a, b, begunMs - PATIENCE_MS, sign.atMs)))) {
      observed.report(
        'tx aborted',
        sign.atMs,
        `${id} asked to commit at ${askedMs.toFixed(1)} with nothing broken, and ${sign.text}`,
      )
    }
  }

  /** G4 holds for committed messages as for any others, but for one more copy if their coordinator is destroyed. */
  private checkRepeats(): void {
    const { observed } = this
    const { evidence, outages } = observed
    const ids = [...this.watchers.filter(({ sees }) => sees === 'commit').map(({ id }) => id)]
    const involved = new Set([...ids, ...this.attempts.map(({ client }) => client)])
    const history = evidence.history.filter(
      (each) =>
        !('client' in each) || (involved.has(each.client) && !('filter' in each && each.filter.startsWith('$'))),
    )
    const stories = new Stories(history.filter((each) => each.type !== 'deliver' || ids.includes(each.client)))
    for (const attempt of this.attempts) {
      const isRedone = this.lostCoordinator(attempt)
      const messages = new Map<string, StoryMessage>()
      for (const { payload } of attempt.messages) {
        const message = stories.messages.get(payload)
        if (!message) continue
        const { sentOn } = message
        messages.set(payload, isRedone ? { ...message, qos: 1, sentOn: [...sentOn, ...sentOn] } : message)
      }
      const report: Case['report'] = (_, atMs, detail) => observed.report('tx repeated', atMs, detail)
      const excuse: Case['excuse'] = (name) => {
        const isAgain = isRedone && name === 'repeat: sent again by its publisher'
        observed.report('tx repeated', 0, '', [isAgain ? 'tx: committed again by another member' : name])
      }
      for (const story of ids.flatMap((id) => stories.clients.get(id) ?? [])) {
        const splits = splitsOf(story, outages)
        checkRepeats({ evidence, timing: SIMULATED_TIMING, story, messages, outages, splits, report, excuse })
      }
    }
  }

  private lostCoordinator(attempt: Attempt): boolean {
    const untilMs = (outcomesTold(attempt)[0]?.atMs ?? NEVER) + LAST_MOMENTS_MS
    return this.stepsOf(attempt).some(({ gateway }) =>
      this.observed.outages.wasDestroyed(gateway, attempt.begunMs, untilMs),
    )
  }
}
