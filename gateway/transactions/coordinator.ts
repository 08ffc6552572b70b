import { gatewayOf } from '../log/origin.ts'
import { MeshRpc } from '../overlay/mesh/mesh-rpc.ts'
import type { Identity } from '../sessions/identity.ts'
import { Arbiter } from './arbiter.ts'
import type { Ballots, Vote } from './ballots.ts'
import type { TransactionParts } from './parts.ts'
import type { Publisher } from './publisher.ts'
import type { StagedMessages } from './staged-messages.ts'
import { either, isActive, type Outcome, type Transaction } from './transaction.ts'
import type { Found, TransactionTable } from './transaction-table.ts'
import { type Facts, judge, outOfReach, SETTLE_MS, total, type Verdict } from './verdict.ts'

/** As for the second copy of a message. */
const COPY_WAIT_MS = 250

interface Copy {
  ref: string
  transaction: Transaction
  ageMs: number
}

export interface Books {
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
  /** When each origin beyond an uplink was last found out of reach. Its records take a moment to follow its return. */
  private readonly missedMs = new Map<string, number>()
  private readonly linkedMs = new Map<string, number>()

  constructor(
    private readonly parts: TransactionParts,
    private readonly books: Books,
    private readonly onChange: (ref: string) => void,
  ) {
    const { mesh, clock } = parts
    this.copies = new MeshRpc('transaction', mesh, clock, ({ ref, transaction, ageMs }, reply) => {
      books.table.take(ref, transaction, ageMs)
      reply(true)
    })
    this.arbiter = new Arbiter(parts, books.table, onChange)
    mesh.onLink((member) => this.linkedMs.set(member, clock.monotonicMs()))
    mesh.onUnlink((member) => this.linkedMs.delete(member))
  }

  /** Takes an unfinished transaction as far as it can go now, if that is this gateway's to do. */
  drive(found: Found): void {
    const { ref, value } = found
    if (this.busy.has(ref) || !this.coordinates(found)) return
    const outcome = value.outcome ?? this.books.publisher.decisionOf(ref) ?? this.decide(found)
    if (outcome) this.conclude(ref, outcome)
  }

  forget(found: Found): void {
    this.aware.delete(found.ref)
    this.promised.delete(found.ref)
    this.arbiter.forget(found)
  }

  /** A member that has not been in touch for the last few seconds. */
  absentMember(except?: ReadonlySet<string>): string | undefined {
    return this.parts.mesh.members().find((member) => !this.isInTouch(member) && !except?.has(member))
  }

  /** The origins of the tree's gateways that are not in this mesh. */
  beyondUplinks(): string[] {
    const { network } = this.parts
    const present = [...network.routes.entries()].flatMap(([origin, { gone }]) => (gone ? [] : origin))
    return present.filter((origin) => network.isInTree(origin) && !network.isInSite(origin))
  }

  /** Tells a reaction's trigger how it stands. */
  vote({ ref, value: { terms } }: Pick<Found, 'ref' | 'value'>, state: Vote['state']): void {
    const { trigger, client } = terms
    if (!trigger) return
    const vote = trigger.isVital ? { ref, clientId: client.id, isTrusted: trigger.isTrusted, state } : undefined
    if (vote || (trigger.if && state === 'open')) this.books.ballots.join(trigger, vote)
  }

  /** A gateway across a broken uplink where the client has been, and so may find its session and go on. */
  private absentHost(client: Identity): string | undefined {
    const { network, overlay } = this.parts
    const visits = overlay.directory.of(client)?.visits ?? {}
    const hosts = this.beyondUplinks().filter((each) => each in visits)
    const nowMs = this.parts.clock.monotonicMs()
    for (const each of hosts) if (!network.reaches(each)) this.missedMs.set(each, nowMs)
    const origin = hosts.find((each) => nowMs - (this.missedMs.get(each) ?? Number.NEGATIVE_INFINITY) < SETTLE_MS)
    return origin && gatewayOf(origin)
  }

  private isInTouch(member: string): boolean {
    const { mesh, clock } = this.parts
    const linkedMs = this.linkedMs.get(member) ?? Number.POSITIVE_INFINITY
    return member === mesh.self || (mesh.isLive(member) && clock.monotonicMs() - linkedMs > SETTLE_MS)
  }

  private coordinates({ ref, value: { terms, orphanedAt } }: Found): boolean {
    const { network, mesh, log } = this.parts
    if (network.isOwn(terms.coordinator)) return true
    if (orphanedAt !== undefined) {
      // Any member may have heard the decision.
      const isHeir = network.isInSite(orphanedAt) && mesh.usualOwnerOf(ref) === mesh.self
      return isHeir && mesh.settled && this.absentMember() === undefined
    }
    // The coordinator's own mesh takes over. A parent does so only for a child that had none.
    const via = network.peerFor(terms.coordinator)
    const isNearest = !via || via.kind === 'mesh' || (via.kind === 'child' && !network.relays(via))
    if (isNearest && network.routes.get(terms.coordinator)?.gone)
      this.books.table.update(ref, { orphanedAt: log.origin })
    return false
  }

  private decide(found: Found): Outcome | undefined {
    const { table, staged, publisher } = this.books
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
      const outcome = { ...verdict, included }
      publisher.noteDecision(ref, outcome)
      return outcome
    }
    return undefined
  }

  /** Of twins, one is judged on the requests of all, and the others follow it. */
  private verdictOn(found: Found): Verdict {
    const { ref, value } = found
    const twins = value.isPrepared ? [] : this.books.table.twinsOf(found)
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

  private arbitrated(found: Found, verdict: Verdict): Verdict {
    if (found.value.isPrepared || verdict.state === 'aborted' || verdict.state === 'waiting') return verdict
    const standing = this.arbiter.standingOf(found)
    if (standing === 'lost') return { state: 'aborted', reason: 'another worker has consumed its message', counted: [] }
    return standing === 'won' ? verdict : { state: 'waiting' }
  }

  private factsOf({ ref, value, openedMs }: Found, twins: readonly Found[]): Facts {
    const { network, access, clock, mesh } = this.parts
    const { staged, ballots } = this.books
    const { client, trigger, isPersistent } = value.terms
    const ageMs = clock.monotonicMs() - openedMs
    if (ageMs > SETTLE_MS && isActive(value)) {
      const inTouch = mesh.members().filter((member) => this.isInTouch(member))
      this.aware.set(ref, new Set([...(this.aware.get(ref) ?? []), ...inTouch]))
    }
    return {
      ageMs,
      held: staged.batchOf(ref).counts,
      twinsMessages: twins.reduce(
        (sum, twin) => sum + total({ ...twin.value.staged, ...staged.batchOf(twin.ref).counts }),
        0,
      ),
      unaware: isPersistent ? (this.absentMember(this.aware.get(ref)) ?? this.absentHost(client)) : undefined,
      ballot: ballots.joint([ref, ...twins.map((twin) => twin.ref)]),
      triggerResult: trigger && ballots.find(trigger.ref)?.value.result,
      forbidden: () => staged.list(ref).find(({ draft }) => !access.mayWrite(client, draft.topic))?.draft.topic,
      isInSite: (origin) => network.isInSite(origin) || origin in staged.batchOf(ref).counts,
      reaches: (origin) => network.reaches(origin),
    }
  }

  private promise(found: Found): void {
    const { ref } = found
    if (this.promised.has(ref)) return
    this.promised.add(ref)
    this.parts.journal.whenDurable(() => this.copy(ref, () => this.vote(found, 'ready')))
  }

  private conclude(ref: string, outcome: Outcome): void {
    const { journal, log, overlay } = this.parts
    const { table, publisher } = this.books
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
    const found = this.books.table.find(ref)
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
export function rankOf({ ref, value }: Found): string {
  return `${value.terms.isBegun ? 0 : 1} ${value.terms.isResent ? 1 : 0} ${ref}`
}
