import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import { type SavedWork, type Work, WorkTable } from '../overlay/mesh/work-table.ts'
import type { TransactionParts } from './parts.ts'
import { either, type Outcome, type TransactionName, union } from './transaction.ts'

const BALLOTS = recordKind<SavedWork<Ballot>>('ballots')
export const MAX_VOTERS = 1000
const MAX_OPEN = 2000
const KEPT = 1000
const KEPT_MS = 86_400_000

/** In the order in which one replaces another. */
export const VOTES = ['open', 'ready', 'failed'] as const

export interface Vote {
  /** The vital reaction. */
  ref: string
  clientId: string
  isTrusted: boolean
  state: (typeof VOTES)[number]
}

/** All that passes between a transaction and its subscribers. It says nothing of the transaction's client or messages. */
export interface Ballot {
  coordinator: string
  /** The origins of the gateways that wait for its result. */
  parties: string[]
  votes: Vote[]
  /** The awaited clients that have acknowledged one of its messages. */
  receipts: string[]
  /** `unknown`: the coordinator has no such transaction, or has forgotten it. */
  result?: { state: Outcome['state'] | 'unknown'; counted: string[] } | undefined
}

/** A ballot for each transaction that some subscriber has answered, by its ref. */
export class Ballots {
  private readonly table: WorkTable<Ballot>

  constructor(
    private readonly parts: TransactionParts,
    onChange: (ref: string) => void,
    records: StoredRecords,
  ) {
    const { network, overlay } = parts
    this.table = new WorkTable(
      { ...parts, tables: overlay.tables },
      {
        kind: BALLOTS,
        merge,
        isOpen: ({ result }) => !result,
        milestone: () => '',
        keepClosedMs: KEPT_MS,
        maxClosed: KEPT,
        onChange,
        uplinks: {
          crosses: (_, { coordinator, parties }, peer) =>
            [coordinator, ...parties].some((origin) => network.peerFor(origin) === peer),
          screen: (heard, held, peer) => {
            if (peer.kind !== 'child') return heard
            if (!held && this.isFull) return undefined
            const { coordinator } = held ?? heard
            return network.peerFor(coordinator) === peer ? heard : { ...heard, result: undefined }
          },
        },
      },
      records,
    )
  }

  get isFull(): boolean {
    return this.table.open.size >= MAX_OPEN
  }

  get open(): ReadonlySet<string> {
    return this.table.open
  }

  find(ref: string): Work<Ballot> | undefined {
    return this.table.find(ref)
  }

  /** Subscribers answer whichever twin's message they have had. */
  joint(refs: readonly string[]): Ballot | undefined {
    const all = refs.flatMap((ref) => this.find(ref)?.value ?? [])
    return all.length > 0 ? all.reduce(merge) : undefined
  }

  /** Asks for the transaction's result, with a reaction's vote if it is vital. */
  join(name: TransactionName, vote?: Vote): void {
    this.add(name, { parties: [this.parts.log.origin], votes: vote ? [vote] : [] })
  }

  noteReceipt(name: TransactionName, clientId: string): void {
    this.add(name, { parties: [this.parts.log.origin], receipts: [clientId] })
  }

  conclude(ref: string, result: NonNullable<Ballot['result']>): void {
    const held = this.table.find(ref)?.value
    if (held && !held.result) this.table.put(ref, { ...held, result }, 'atOnce')
  }

  private add({ ref, coordinator }: TransactionName, change: Partial<Ballot>): void {
    const held = this.table.find(ref)?.value
    const added = { coordinator, parties: [], votes: [], receipts: [], ...change }
    const isNews = !held || (!held.result && JSON.stringify(merge(held, added)) !== JSON.stringify(held))
    if (isNews) this.table.put(ref, added, 'atOnce')
  }
}

function merge(a: Ballot, b: Ballot): Ballot {
  const votes = new Map<string, Vote>()
  for (const vote of [...a.votes, ...b.votes].sort((x, y) => VOTES.indexOf(x.state) - VOTES.indexOf(y.state)))
    votes.set(vote.ref, vote)
  const known = [a.result, b.result].filter((result) => result && result.state !== 'unknown')
  return {
    coordinator: a.coordinator,
    parties: union(a.parties, b.parties).slice(0, MAX_VOTERS),
    votes: [...votes.values()].sort((x, y) => (x.ref < y.ref ? -1 : 1)).slice(0, MAX_VOTERS),
    receipts: union(a.receipts, b.receipts).slice(0, MAX_VOTERS),
    result: either(known[0], known[1]) ?? a.result ?? b.result,
  }
}
