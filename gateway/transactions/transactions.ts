import type { Refusal } from '../base/refusal.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import type { Claim } from '../sessions/delivery/holds.ts'
import type { Identity } from '../sessions/identity.ts'
import type { Session, SessionTransactions } from '../sessions/session.ts'
import type { Posting } from '../sessions/wills.ts'
import { Answers } from './answers.ts'
import { Ballots } from './ballots.ts'
import { Coordinator, type TransactionStores } from './coordinator.ts'
import type { TransactionParts } from './parts.ts'
import { Publisher } from './publisher.ts'
import { Reachability } from './reachability.ts'
import { Requests } from './requests.ts'
import { StagedMessages } from './staged-messages.ts'
import { consumedNames, isActive, isOpen, parseName } from './transaction.ts'
import { type TransactionRecord, TransactionTable } from './transaction-table.ts'
import { SETTLE_MS } from './verdict.ts'

/** Time limits and gateways that go out of reach are noticed this soon. There is no tick while nothing is unfinished. */
const TICK_MS = 250
/** A message may arrive before its transaction's record, but not by this much. */
const STRAY_MS = 60_000
const LEFT_BEHIND = 'its session has moved to another site'

/** This gateway's part in transactions. Whenever anything about one changes, it is reviewed as a whole. */
export class Transactions implements SessionTransactions {
  private readonly stores: TransactionStores
  private readonly coordinator: Coordinator
  private readonly answers: Answers
  private readonly requests: Requests
  private readonly due = new Set<string>()
  /** Since when each has had messages here and no record. */
  private readonly strays = new Map<string, number>()
  private isTicking = false
  private isStopped = false

  constructor(
    private readonly parts: TransactionParts,
    records: StoredRecords,
  ) {
    const reviewSoon = (ref: string): void => this.reviewSoon(ref)
    const table = new TransactionTable(parts, (ref): boolean => staged.hasUnsaved(ref), reviewSoon, records)
    const staged = new StagedMessages(parts, (ref) => table.find(ref)?.value.isFinished === true, reviewSoon, records)
    const ballots = new Ballots(parts, reviewSoon, records)
    this.stores = { table, staged, ballots, publisher: new Publisher(parts, staged, records) }
    const reachability = new Reachability(parts)
    this.coordinator = new Coordinator(parts, this.stores, reachability, reviewSoon)
    this.answers = new Answers(parts, table)
    this.requests = new Requests(parts, this.stores, this.coordinator, reachability, this.answers)
    for (const ref of table.live) {
      const found = table.find(ref) as TransactionRecord
      const { isPersistent, coordinator } = found.value.terms
      if (!isPersistent && parts.network.isOwn(coordinator)) this.abandon(found, 'its gateway has restarted')
    }
    this.reviewAll()
  }

  take(session: Session, posting: Posting, packetId: number, onDurable: () => void): Refusal | 'awaited' | 'done' {
    return this.requests.take(session, posting, packetId, onDurable)
  }

  forgetErased(): void {
    this.stores.staged.forgetErased()
  }

  stop(): void {
    this.isStopped = true
  }

  /** The client has begun a new session, here. */
  sessionReplaced(client: Identity): void {
    for (const found of this.stores.table.activeOf(client)) this.abandon(found, 'its session has ended')
  }

  /** Another version of the session may live on, with transactions that were begun there. */
  sessionEnded(client: Identity): void {
    const { network } = this.parts
    for (const found of this.stores.table.activeOf(client)) {
      if (Object.keys(found.value.staged).some((origin) => network.isOwn(origin)))
        this.abandon(found, 'its session has ended')
    }
  }

  claimOn(name: string): Claim | undefined {
    const claims = this.stores.table.claimsOn(name).map(({ claim }) => claim)
    return (['consumed', 'committing', 'open'] as const).find((claim) => claims.includes(claim))
  }

  revokeClaim(name: string): void {
    for (const found of this.stores.table.claimsOn(name)) this.abandon(found, 'the hold on its message has run out')
  }

  noteReceipt(client: Identity, transaction: string): void {
    const name = parseName(transaction)
    if (name && !this.stores.ballots.isFull) this.stores.ballots.noteReceipt(name, client.id)
  }

  /** Aborts what has not asked to commit. Returns the ids whose further messages the next site must refuse. */
  leaveSite(client: Identity): string[] {
    const all = this.stores.table.of(client)
    for (const found of all) this.abandon(found, LEFT_BEHIND)
    return all.filter(({ value }) => isOpen(value) && !value.isReleased).map(({ value }) => value.terms.id)
  }

  arriveFromSite(session: Session, ids: readonly string[]): void {
    for (const id of ids) this.requests.noteAborted(session, id, LEFT_BEHIND)
  }

  private abandon({ ref, value }: TransactionRecord, reason: string): void {
    if (isActive(value)) this.stores.table.update(ref, { abort: { cause: 'absence', reason } })
  }

  private reviewSoon(ref: string): void {
    const { due } = this
    if (due.size === 0) {
      this.parts.clock.soon(() => {
        // The iterator also reaches those that a review adds, or adds again.
        for (const each of due) if (due.delete(each) && !this.isStopped) this.review(each)
      })
    }
    due.add(ref)
    if (this.isTicking) return
    this.isTicking = true
    this.parts.clock.after(TICK_MS, () => {
      this.isTicking = false
      if (!this.isStopped) this.reviewAll()
    })
  }

  private reviewAll(): void {
    const { table, staged, ballots } = this.stores
    const unanswered = [...ballots.open].filter((ref) => this.isOwnBallot(ref))
    for (const ref of [...table.live, ...staged.refs(), ...unanswered]) this.reviewSoon(ref)
  }

  private isOwnBallot(ref: string): boolean {
    const ballot = this.stores.ballots.find(ref)?.value
    return ballot !== undefined && this.parts.network.isOwn(ballot.coordinator)
  }

  private review(ref: string): void {
    const { table, ballots } = this.stores
    const found = table.find(ref)
    if (found) this.advance(found)
    else this.reviewUnknown(ref)
    if (!ballots.find(ref)?.value.result) return
    for (const reaction of table.reactionsTo(ref)) if (table.live.has(reaction)) this.reviewSoon(reaction)
  }

  private advance(found: TransactionRecord): void {
    const { ballots, publisher } = this.stores
    const { ref, value } = found
    const { terms, commit, abort, outcome, isFinished } = value
    this.strays.delete(ref)
    if (outcome) ballots.conclude(ref, { state: outcome.state, counted: outcome.counted })
    if (outcome?.state === 'committed') {
      const holds = this.answers.sessionOf(terms.client)?.outbox.holds
      for (const name of consumedNames(value)) holds?.consume(name)
    }
    if (outcome && isFinished) {
      publisher.finish(found, outcome)
      this.coordinator.forget(found)
    } else {
      const isAcrossUplink = !this.parts.network.isInSite(terms.coordinator)
      if (commit && !abort && !outcome && isAcrossUplink) publisher.showDeferred(found, publisher.ownCounts(ref))
      this.coordinator.drive(found)
    }
    this.answers.update(found)
  }

  private reviewUnknown(ref: string): void {
    const { ballots, publisher, staged } = this.stores
    const nowMs = this.parts.clock.monotonicMs()
    const openedMs = ballots.find(ref)?.openedMs ?? nowMs
    if (this.isOwnBallot(ref) && nowMs - openedMs > SETTLE_MS) ballots.conclude(ref, { state: 'unknown', counted: [] })
    if (staged.batchOf(ref).byKey.size === 0) return
    const sinceMs = this.strays.get(ref) ?? nowMs
    this.strays.set(ref, sinceMs)
    if (nowMs - sinceMs > STRAY_MS && this.strays.delete(ref)) publisher.forget(ref)
  }
}
