import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import type { Peer } from '../overlay/links/peer.ts'
import { type SavedWork, type Work, WorkTable } from '../overlay/mesh/work-table.ts'
import { clientKey } from '../overlay/roaming/directory.ts'
import type { Claim } from '../sessions/delivery/holds.ts'
import type { Identity } from '../sessions/identity.ts'
import type { TransactionParts } from './parts.ts'
import { consumedNames, isActive, isOpen, mergeTransactions, type Transaction } from './transaction.ts'

const TRANSACTIONS = recordKind<SavedWork<Transaction>>('transactions')
const FORGETFUL = recordKind<boolean>('transactions-forgotten')
/** For each user: so many outcomes, and as many again that their clients have not asked for. */
const REMEMBERED = 1000
const REMEMBERED_MS = 7 * 86_400_000
/** This many of a client's outcomes follow it across an uplink, for a commit that it repeats there. */
const FOLLOWING = 16
const RECORD_BYTES = 900

export interface TransactionRecord extends Work<Transaction> {
  ref: string
}

/** The refs of transactions by some key, in the order in which they came. */
class Index {
  private readonly byKey = new Map<string, Set<string>>()

  get(key: string): ReadonlySet<string> {
    return this.byKey.get(key) ?? new Set()
  }

  set(key: string, ref: string, isIn: boolean): void {
    const refs = this.byKey.get(key)
    if (isIn) this.byKey.set(key, (refs ?? new Set<string>()).add(ref))
    else if (refs?.delete(ref) && refs.size === 0) this.byKey.delete(key)
  }
}

/** The transactions of a mesh. One crosses an uplink only towards its coordinator, its messages or its session. */
export class TransactionTable {
  /** Those that are not finished. */
  readonly live = new Set<string>()
  private readonly table: WorkTable<Transaction>
  /** The users of whose transactions some have been forgotten. */
  private readonly forgetful: Set<string>
  private readonly byClient = new Index()
  private readonly byId = new Index()
  private readonly byTrigger = new Index()
  private readonly byConsumed = new Index()
  private readonly activeByClient = new Index()
  private readonly unreleasedByUser = new Index()

  constructor(
    private readonly parts: TransactionParts,
    hasUnsavedMessages: (ref: string) => boolean,
    onChange: (ref: string) => void,
    records: StoredRecords,
  ) {
    const { overlay } = parts
    this.forgetful = new Set(records.all(FORGETFUL).map(([user]) => user))
    this.table = new WorkTable(
      { ...parts, tables: overlay.tables },
      {
        kind: TRANSACTIONS,
        merge: mergeTransactions,
        isOpen,
        milestone: () => '',
        keepClosedMs: REMEMBERED_MS,
        maxClosed: REMEMBERED,
        groupOf: ({ terms }) => terms.client.user ?? '',
        onChange,
        onHold: (ref, before, after) => this.index(ref, before, after),
        // A crash could otherwise leave a commit without its messages, which would pass for repeats when sent again.
        whileUnsaved: (ref, value) => (value.commit && hasUnsavedMessages(ref) ? beforeCommit(value) : undefined),
        uplinks: {
          crosses: (ref, transaction, peer) => this.crosses(ref, transaction, peer),
          screen: (heard, held, peer) => this.screen(heard, held, peer),
        },
      },
      records,
    )
    overlay.directory.events.on('heard', (heard, before) => {
      if (heard.owner === before?.owner || parts.network.isInSite(heard.owner)) return
      for (const ref of this.byClient.get(clientKey(heard))) overlay.tables.written(this.table, ref)
    })
  }

  find(ref: string): TransactionRecord | undefined {
    const work = this.table.find(ref)
    return work && { ref, ...work }
  }

  add(ref: string, transaction: Transaction): TransactionRecord {
    this.table.put(ref, transaction, 'atOnce')
    this.releaseOldest(transaction.terms.client)
    return this.find(ref) as TransactionRecord
  }

  /** Takes a record that another member has sent ahead of the table. */
  take(ref: string, transaction: Transaction, ageMs: number): void {
    this.table.put(ref, transaction, 'atOnce', ageMs)
  }

  update(ref: string, change: Partial<Transaction>): void {
    const held = this.table.find(ref)?.value
    if (held) this.table.put(ref, { ...held, ...change }, 'atOnce')
  }

  of(client: Identity): TransactionRecord[] {
    return this.all(this.byClient.get(clientKey(client)))
  }

  hasForgotten({ user = '' }: Identity): boolean {
    return this.forgetful.has(user)
  }

  activeOf(client: Identity): TransactionRecord[] {
    return this.all(this.activeByClient.get(clientKey(client)))
  }

  /** The one that the client means by this id. */
  latest(client: Identity, id: string): TransactionRecord | undefined {
    const isLater = (a: TransactionRecord, b: TransactionRecord): boolean =>
      (a.value.terms.generation - b.value.terms.generation || a.openedMs - b.openedMs) > 0
    let latest: TransactionRecord | undefined
    for (const each of this.all(this.byId.get(idKey(client, id)))) if (!latest || isLater(each, latest)) latest = each
    return latest
  }

  /** What its client has begun under the same id meanwhile, at a gateway that had not heard of this one. */
  twinsOf({ ref, value: own, openedMs }: TransactionRecord): TransactionRecord[] {
    const { terms } = own
    const overlaps = ({ value, openedMs: theirsMs }: TransactionRecord): boolean =>
      repeats(own, value) ||
      repeats(value, own) ||
      (theirsMs + (value.commit?.afterMs ?? value.terms.timeoutMs) >= openedMs &&
        theirsMs <= openedMs + terms.timeoutMs)
    return this.all(this.byId.get(idKey(terms.client, terms.id))).filter(
      (each) => each.ref !== ref && each.value.terms.generation === terms.generation && overlaps(each),
    )
  }

  reactionsTo(ref: string): ReadonlySet<string> {
    return this.byTrigger.get(ref)
  }

  claimsOn(name: string): (TransactionRecord & { claim: Claim })[] {
    return this.all(this.byConsumed.get(name)).flatMap((found) => {
      const { commit, outcome } = found.value
      if (outcome) return outcome.state === 'committed' ? { ...found, claim: 'consumed' as const } : []
      if (commit) return { ...found, claim: 'committing' as const }
      return isActive(found.value) ? { ...found, claim: 'open' as const } : []
    })
  }

  private all(refs: Iterable<string>): TransactionRecord[] {
    return [...refs].flatMap((ref) => this.find(ref) ?? [])
  }

  private releaseOldest({ user = '' }: Identity): void {
    const refs = this.unreleasedByUser.get(user)
    for (const ref of refs) {
      const ageMs = this.parts.clock.monotonicMs() - (this.find(ref) as TransactionRecord).openedMs
      if (refs.size <= REMEMBERED && ageMs < REMEMBERED_MS) return
      this.update(ref, { isReleased: true })
    }
  }

  private index(ref: string, before: Transaction | undefined, after: Transaction | undefined): void {
    const latest = (after ?? before) as Transaction
    const { client, id, trigger } = latest.terms
    const isIn = after !== undefined
    this.parts.quota.add(client.user, bytesOf(after) - bytesOf(before))
    if (!after && !this.hasForgotten(client)) {
      this.forgetful.add(client.user ?? '')
      this.parts.journal.save(FORGETFUL, client.user ?? '', () => true)
    }
    if (after && !after.isFinished) this.live.add(ref)
    else this.live.delete(ref)
    this.byClient.set(clientKey(client), ref, isIn)
    this.byId.set(idKey(client, id), ref, isIn)
    if (!before && this.byId.get(idKey(client, id)).size > 1) this.parts.clock.soon(() => this.introduce(ref))
    this.activeByClient.set(clientKey(client), ref, isIn && isActive(after))
    this.unreleasedByUser.set(client.user ?? '', ref, after?.isFinished === true && isOpen(after))
    if (trigger) this.byTrigger.set(trigger.ref, ref, isIn)
    for (const name of consumedNames(latest)) this.byConsumed.set(name, ref, isIn)
  }

  /** Twins must hear of each other, also across an uplink. */
  private introduce(ref: string): void {
    const found = this.find(ref)
    for (const twin of found ? this.twinsOf(found) : []) this.parts.overlay.tables.written(this.table, twin.ref)
  }

  private crosses(ref: string, transaction: Transaction, peer: Peer): boolean {
    const { network, policy, overlay } = this.parts
    const { terms, isTold } = transaction
    if (!policy.carriesSessionsOf(peer, terms.client.user)) return false
    const isBeyond = ({ staged }: Transaction): boolean =>
      Object.keys(staged).some((origin) => network.peerFor(origin) === peer)
    if (isBeyond(transaction) || this.twinsOf(this.find(ref) as TransactionRecord).some(({ value }) => isBeyond(value)))
      return true
    const owner = overlay.directory.of(terms.client)?.owner
    if (owner === undefined || network.peerFor(owner) !== peer) return false
    return (
      isOpen(transaction) || !isTold || [...this.byClient.get(clientKey(terms.client))].slice(-FOLLOWING).includes(ref)
    )
  }

  /** A child may ask for anything that the client may, but decides only what it coordinates. */
  private screen(heard: Transaction, held: Transaction | undefined, peer: Peer): Transaction | undefined {
    const { network, policy, quota } = this.parts
    const { terms } = held ?? heard
    if (!policy.carriesSessionsOf(peer, terms.client.user)) return undefined
    if (peer.kind !== 'child') return heard
    if (!held && quota.refusal(terms.client.user, bytesOf(heard))) return undefined
    const isBehind = (origin: string): boolean => network.peerFor(origin) === peer
    const { staged, consumed, commit, abort, isTold, isReleased, orphanedAt } = heard
    if (isBehind(terms.coordinator) && (orphanedAt === undefined || isBehind(orphanedAt))) return heard
    return held && { ...held, staged, consumed, commit, abort, isTold, isReleased }
  }
}

/** Enough for the client to go on with it elsewhere, and not begin a twin. */
function beforeCommit({ terms, staged, consumed }: Transaction): Transaction {
  return { terms, staged: Object.fromEntries(Object.keys(staged).map((origin) => [origin, 0])), consumed }
}

/** Whether the one began with a packet that the other has had. */
function repeats({ terms }: Transaction, other: Transaction): boolean {
  return (
    terms.isResent === true &&
    (other.terms.digest === terms.digest || other.commit?.digests.includes(terms.digest) === true)
  )
}

function idKey(client: Identity, id: string): string {
  return clientKey(client) + id
}

function bytesOf(transaction: Transaction | undefined): number {
  return transaction ? RECORD_BYTES + JSON.stringify(transaction).length : 0
}
