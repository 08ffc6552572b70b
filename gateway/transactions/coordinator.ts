import { MeshRpc } from '../overlay/mesh/mesh-rpc.ts'
import { Arbiter } from './arbiter.ts'
import type { Ballots, Vote } from './ballots.ts'
import type { TransactionParts } from './parts.ts'
import type { Publisher } from './publisher.ts'
import type { Reachability } from './reachability.ts'
import type { StagedMessages } from './staged-messages.ts'
import { either, isActive, type Outcome, type Transaction } from './transaction.ts'
import type { TransactionRecord, TransactionTable } from './transaction-table.ts'
import { type Facts, judge, outOfReach, SETTLE_MS, total, type Verdict } from './verdict.ts'

/** As for the second copy of a message. */
const COPY_WAIT_MS = 250

interface Copy {
  ref: string
  transaction: Transaction
  ageMs: number
}

export interface TransactionStores {
  table: TransactionTable
  staged: StagedMessages
  ballots: Ballots
  publisher: Publisher
}

/**
 * Decides the transactions that began at this gateway. A decision goes to this disk, then to another member, and only
 * then into the log: so whoever takes over from a destroyed coordinator cannot decide otherwise.
 */
export class Coordinator {
  private readonly arbiter: Arbiter
  private readonly copies: MeshRpc<Copy, true>
  /** Those that wait for the disk or a member. */
  private readonly busy = new Set<string>()
  /** The prepared reactions whose promise has been secured since the start. */
  private readonly promised = new Set<string>()
  /** The members that have been linked for long enough to have each transaction, and to have told of any twin. */
  private readonly aware = new Map<string, Set<string>>()

  constructor(
    private readonly parts: TransactionParts,
    private readonly stores: TransactionStores,
    private readonly reachability: Reachability,
    private readonly onChange: (ref: string) => void,
  ) {
    const { mesh, clock } = parts
    this.copies = new MeshRpc('transaction', mesh, clock, ({ ref, transaction, ageMs }, reply) => {
      stores.table.take(ref, transaction, ageMs)
      reply(true)
    })
    this.arbiter = new Arbiter(parts, stores.table, onChange)
  }

  /** Takes an unfinished transaction as far as it can go now, if that is this gateway's to do. */
  drive(found: TransactionRecord): void {
    const { ref, value } = found
    if (this.busy.has(ref) || !this.coordinates(found)) return
    const outcome = value.outcome ?? this.stores.publisher.decisionOf(ref) ?? this.decide(found)
    if (outcome) this.conclude(ref, outcome)
  }

  forget(found: TransactionRecord): void {
    this.aware.delete(found.ref)
    this.promised.delete(found.ref)
    this.arbiter.forget(found)
  }

  /** Tells a reaction's trigger how it stands. */
  vote({ ref, value: { terms } }: Pick<TransactionRecord, 'ref' | 'value'>, state: Vote['state']): void {
    const { trigger, client } = terms
    if (!trigger) return
    const vote = trigger.isVital ? { ref, clientId: client.id, isTrusted: trigger.isTrusted, state } : undefined
    if (vote || (trigger.if && state === 'open')) this.stores.ballots.join(trigger, vote)
  }

  private coordinates({ ref, value: { terms, orphanedAt } }: TransactionRecord): boolean {
    const { network, mesh, log } = this.parts
    if (network.isOwn(terms.coordinator)) return true
    if (orphanedAt !== undefined) {
      // Any member may have heard the decision.
      const isHeir = network.isInSite(orphanedAt) && mesh.usualOwnerOf(ref) === mesh.self
      return isHeir && mesh.settled && this.reachability.absentMember() === undefined
    }
    // The coordinator's own mesh takes over. A parent does so only for a child that had none.
    const via = network.peerFor(terms.coordinator)
    const isNearest = !via || network.isInSite(terms.coordinator) || (via.kind === 'child' && !network.relays(via))
    if (isNearest && network.routes.get(terms.coordinator)?.gone)
      this.stores.table.update(ref, { orphanedAt: log.origin })
    return false
  }

  private decide(found: TransactionRecord): Outcome | undefined {
    const { table, staged, publisher } = this.stores
    const { ref, value } = found
    const included = { ...staged.batchOf(ref).counts }
    if (value.commit && !value.abort) publisher.showDeferred(found, included)
    const verdict = this.verdictOn(found)
    if (verdict.state === 'prepared') table.update(ref, { isPrepared: true })
    else if (verdict.state === 'waiting') {
      const { mesh } = this.parts
      // One that has just linked is waited for only a moment.
      const { gateway } = verdict
      if (gateway !== undefined && mesh.settled && !mesh.isLive(gateway) && value.doubt === undefined)
        table.update(ref, { doubt: outOfReach(gateway) })
      if (value.isPrepared) this.promise(found)
    } else {
      const outcome = { ...verdict, included, packets: publisher.packetsOf(found) }
      publisher.noteDecision(ref, outcome)
      return outcome
    }
    return undefined
  }

  /** Of twins, one is judged on the requests of all, and the others follow it. */
  private verdictOn(found: TransactionRecord): Verdict {
    const { ref, value } = found
    const twins = value.isPrepared ? [] : this.stores.table.twinsOf(found)
    const facts = this.factsOf(found, twins)
    if (twins.length === 0) return this.arbitrated(found, judge(ref, value, facts))
    const outcomes = twins.flatMap((twin) => twin.value.outcome ?? [])
    const decided = outcomes.find(({ state }) => state === 'committed') ?? outcomes[0]
    if (decided) return { state: decided.state, reason: decided.reason, counted: decided.counted }
    if (twins.some((twin) => rankOf(twin) < rankOf(found))) return { state: 'waiting' }
    const all = [value, ...twins.map((twin) => twin.value)]
    const commit = all.map((each) => each.commit).reduce(either)
    const abort = all.find((each) => each.abort && each.abort.cause !== 'absence')?.abort
    const latestMs = Math.max(found.openedMs, ...twins.map(({ openedMs }) => openedMs))
    return judge(ref, { ...value, commit, abort }, { ...facts, ageMs: this.parts.clock.monotonicMs() - latestMs })
  }

  private arbitrated(found: TransactionRecord, verdict: Verdict): Verdict {
    if (found.value.isPrepared || verdict.state === 'aborted' || verdict.state === 'waiting') return verdict
    const bid = this.arbiter.resultOf(found)
    if (bid === 'lost') return { state: 'aborted', reason: 'another worker has consumed its message', counted: [] }
    return bid === 'won' ? verdict : { state: 'waiting' }
  }

  private factsOf({ ref, value, openedMs }: TransactionRecord, twins: readonly TransactionRecord[]): Facts {
    const { network, access, clock, mesh } = this.parts
    const { staged, ballots } = this.stores
    const { client, trigger, isPersistent } = value.terms
    const ageMs = clock.monotonicMs() - openedMs
    if (ageMs > SETTLE_MS && isActive(value)) {
      const inTouch = mesh.members().filter((member) => this.reachability.isInTouch(member))
      this.aware.set(ref, new Set([...(this.aware.get(ref) ?? []), ...inTouch]))
    }
    return {
      ageMs,
      held: staged.batchOf(ref).counts,
      twinsMessages: twins.reduce(
        (sum, twin) => sum + total({ ...twin.value.staged, ...staged.batchOf(twin.ref).counts }),
        0,
      ),
      unaware: isPersistent
        ? (this.reachability.absentMember(this.aware.get(ref)) ?? this.reachability.absentHost(client))
        : undefined,
      ballot: ballots.joint([ref, ...twins.map((twin) => twin.ref)]),
      triggerResult: trigger && ballots.find(trigger.ref)?.value.result,
      forbidden: () => staged.list(ref).find(({ draft }) => !access.mayWrite(client, draft.topic))?.draft.topic,
      isInSite: (origin) => network.isInSite(origin) || origin in staged.batchOf(ref).counts,
      reaches: (origin) => network.reaches(origin),
    }
  }

  private promise(found: TransactionRecord): void {
    const { ref } = found
    if (this.promised.has(ref)) return
    this.promised.add(ref)
    this.parts.journal.whenDurable(() => this.copy(ref, () => this.vote(found, 'ready')))
  }

  private conclude(ref: string, outcome: Outcome): void {
    const { journal, log, overlay } = this.parts
    const { table, publisher } = this.stores
    const finish = (): void => {
      this.busy.delete(ref)
      table.update(ref, { isFinished: true })
      this.onChange(ref)
    }
    const publish = (): void => {
      const found = table.find(ref)
      if (found && !found.value.isFinished) {
        publisher.publishIncluded(found, outcome)
        this.vote(found, outcome.state === 'committed' ? 'ready' : 'failed')
      }
      log.whenDurable(() => overlay.secondCopies.second.whenCopied(finish))
    }
    this.busy.add(ref)
    journal.whenDurable(() => {
      table.update(ref, { outcome })
      this.copy(ref, publish)
    })
  }

  /** Calls back once some member has the record as it is now, or none has answered. */
  private copy(ref: string, done: () => void): void {
    const { mesh, clock } = this.parts
    const found = this.stores.table.find(ref)
    const members = mesh.linked()
    if (!found || members.length === 0) {
      done()
      return
    }
    const question = { ref, transaction: found.value, ageMs: clock.monotonicMs() - found.openedMs }
    let left = members.length
    for (const member of members) {
      this.copies.ask(member, question, COPY_WAIT_MS, (answer) => {
        if (left <= 0) return
        left = answer ? 0 : left - 1
        if (left === 0) done()
      })
    }
  }
}

/** The first of twins is judged. That is the one with the client's options, if any has them. */
function rankOf({ ref, value }: TransactionRecord): string {
  return `${value.terms.isBegun ? 0 : 1} ${value.terms.isResent ? 1 : 0} ${ref}`
}
