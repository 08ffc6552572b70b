import type { Stage } from '../filters/visibility.ts'
import type { Draft } from '../log/entry.ts'
import { type Frontier, joined, seqAt } from '../log/frontier.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import type { TransactionParts } from './parts.ts'
import type { Staged, StagedMessages } from './staged-messages.ts'
import { formatName, type Outcome } from './transaction.ts'
import type { TransactionRecord } from './transaction-table.ts'

const PROGRESS = recordKind<Progress>('transaction-progress')

/** What this gateway has done for a transaction. It is saved in one commit with the entries that it stands for. */
interface Progress {
  /** How many of each origin's messages have been shown to `deferred` subscribers. */
  deferred: Frontier
  /** The coordinator's decision, which nobody may hear of until it is on disk. */
  outcome?: Outcome | undefined
  isPublished?: true | undefined
}

/** Puts transactions' messages into the log, once for each stage. */
export class Publisher {
  private readonly progress: Map<string, Progress>

  constructor(
    private readonly parts: TransactionParts,
    private readonly staged: StagedMessages,
    records: StoredRecords,
  ) {
    this.progress = new Map(records.all(PROGRESS))
  }

  decisionOf(ref: string): Outcome | undefined {
    return this.progress.get(ref)?.outcome
  }

  noteDecision(ref: string, outcome: Outcome): void {
    this.note(ref, { outcome })
  }

  /** For an outcome, so that a gateway with another copy of one of these messages leaves it out. */
  packetsOf({ ref, value }: TransactionRecord): Outcome['packets'] {
    if (!value.terms.isPersistent) return undefined
    const { counts } = this.staged.batchOf(ref)
    const messages = this.between(ref, {}, counts, counts)
    const digests = (wanted: boolean): number[] =>
      messages.filter(({ isResent }) => isResent === wanted).map(({ digest }) => digest)
    return { first: digests(false), resent: digests(true) }
  }

  showImmediately(found: TransactionRecord, draft: Draft): void {
    this.parts.log.appendDurably({ ...marked(found, draft, 'immediate'), retain: false }, () => {})
  }

  /** Shows the messages up to `through` that have not been shown, here or up to `after` by the coordinator. */
  showDeferred(found: TransactionRecord, through: Frontier, after: Frontier = {}): void {
    const deferred = joined(after, this.progress.get(found.ref)?.deferred ?? {})
    if (Object.entries(through).every(([origin, count]) => count <= seqAt(deferred, origin))) return
    this.enter(found, this.between(found.ref, deferred, through, deferred), 'deferred')
    this.note(found.ref, { deferred: joined(deferred, through) })
  }

  /** For the coordinator. */
  publishIncluded(found: TransactionRecord, { state, included }: Outcome): void {
    if (this.progress.get(found.ref)?.isPublished) return
    if (state === 'committed') this.showDeferred(found, included)
    this.enter(found, this.between(found.ref, {}, included, included), state === 'committed' ? 'commit' : 'abort')
    this.note(found.ref, { isPublished: true })
  }

  /** Once the coordinator has finished: publishes what was staged here and had not reached it, and forgets the rest. */
  finish(found: TransactionRecord, { state, included, packets }: Outcome): void {
    const { ref } = found
    const [first, resent] = [new Set(packets?.first), new Set(packets?.resent)]
    // The client may have sent one at another gateway too, whose copy the coordinator has published.
    const late = this.between(ref, included, this.ownCounts(ref), included).filter(
      ({ digest, isResent }) => !resent.has(digest) && !(isResent && first.has(digest)),
    )
    const shown = this.progress.get(ref)?.deferred ?? {}
    const unshown = late.filter(({ origin, index }) => index >= seqAt(shown, origin))
    if (state === 'committed') this.enter(found, unshown, 'deferred')
    this.enter(found, late, state === 'committed' ? 'commit' : 'abort')
    this.forget(ref)
  }

  forget(ref: string): void {
    this.staged.drop(ref)
    if (this.progress.delete(ref)) this.parts.journal.remove(PROGRESS, ref)
  }

  ownCounts(ref: string): Frontier {
    const counts = Object.entries(this.staged.batchOf(ref).counts)
    return Object.fromEntries(counts.filter(([origin]) => this.parts.network.isOwn(origin)))
  }

  private between(ref: string, after: Frontier, through: Frontier, kept: Frontier): Staged[] {
    return this.staged
      .list(ref, kept)
      .filter(({ origin, index }) => index >= seqAt(after, origin) && index < seqAt(through, origin))
  }

  private enter(found: TransactionRecord, messages: readonly Staged[], stage: Stage): void {
    const { intake, log } = this.parts
    for (const { draft } of messages) {
      if (stage === 'commit') intake.enterPrepared(found.value.terms.client, marked(found, draft, stage))
      else log.appendDurably({ ...marked(found, draft, stage), retain: false }, () => {})
    }
  }

  private note(ref: string, change: Partial<Progress>): void {
    const progress = { deferred: {}, ...this.progress.get(ref), ...change }
    this.progress.set(ref, progress)
    this.parts.journal.save(PROGRESS, ref, () => progress)
  }
}

function marked({ ref, value: { terms } }: TransactionRecord, draft: Draft, stage: Stage): Draft {
  const awaited = stage === 'immediate' || stage === 'deferred' ? terms.awaitDelivery : undefined
  const tx = { name: formatName({ ref, coordinator: terms.coordinator }), stage, ...(awaited && { awaited }) }
  return { ...draft, extras: { ...draft.extras, tx } }
}
