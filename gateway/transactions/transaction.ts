import { type Frontier, joined } from '../log/frontier.ts'
import type { Identity } from '../sessions/identity.ts'

export const MAX_MESSAGES = 1000
export const MAX_BYTES = 2_000_000
export const MAX_CONSUMED = 100
export const MAX_ACTIVE = 100

/** Names a transaction to those who react to it, and says where to ask about it. */
export interface TransactionName {
  ref: string
  coordinator: string
}

export interface Trigger extends TransactionName {
  /** The outcome that the trigger must have for the reaction to commit. */
  if?: Outcome['state'] | undefined
  isVital: boolean
  /** The reaction's client may be vital without being awaited. */
  isTrusted: boolean
}

export interface Options {
  /** Its client has sent `begin`. */
  isBegun?: true | undefined
  /** Its first packet had been sent before, so the whole transaction may have been carried out elsewhere. */
  isResent?: true | undefined
  timeoutMs: number
  awaitDelivery?: string[] | undefined
  awaitReaction?: string[] | undefined
  trigger?: Trigger | undefined
}

/** What is fixed at a transaction's first use. */
export interface Terms extends Options {
  client: Identity
  id: string
  /** Counts the uses of this id, as far as the coordinator knew of them. */
  generation: number
  /** The origin of the gateway that decides. */
  coordinator: string
  /** Its session can turn up at another gateway. */
  isPersistent: boolean
  /** Of the packet that began it. */
  digest: number
}

export interface CommitRequest {
  /** From the transaction's first use. */
  afterMs: number
  count?: number | undefined
  /** It must not commit without the options of a `begin`, which may be at a gateway that is out of reach. */
  needsBegin?: true | undefined
  /** Of the packets that it is made of, by which one that is sent again is known once they are gone. */
  digests: number[]
}

/** In rising order of weight. `absence` is a guess that the client has given up, when it may have gone on elsewhere. */
export const ABORT_CAUSES = ['absence', 'fault', 'client'] as const

export interface AbortRequest {
  cause: (typeof ABORT_CAUSES)[number]
  reason?: string | undefined
}

export interface Outcome {
  state: 'committed' | 'aborted'
  reason?: string | undefined
  /** How many of each origin's messages the coordinator publishes. Each origin publishes its later ones. */
  included: Frontier
  /** The digests of the included messages, by whether they had been sent before. Only a session that roams needs them. */
  packets?: { first: number[]; resent: number[] } | undefined
  /** The vital reactions that it has waited for. */
  counted: string[]
}

/** Any gateway adds requests; only the coordinator adds what follows them. Every part merges in any order. */
export interface Transaction {
  terms: Terms
  /** At least this many messages have been staged at each origin. The coordinator is always among them. */
  staged: Frontier
  /** For each held message that it consumes: its name, a space, and the digest of the packet that said so. */
  consumed: string[]
  commit?: CommitRequest | undefined
  abort?: AbortRequest | undefined
  /** The client has acknowledged its outcome, or did not want it. */
  isTold?: true | undefined
  /** It need not be remembered for longer than any that has ended. */
  isReleased?: true | undefined
  /** The origin of a gateway that has found the coordinator gone for good. A member of its mesh decides instead. */
  orphanedAt?: string | undefined
  doubt?: string | undefined
  /** It has promised to commit if its trigger does, and may no longer abort by itself. */
  isPrepared?: true | undefined
  outcome?: Outcome | undefined
  /** The coordinator's messages are in the log, with their second copies. */
  isFinished?: true | undefined
}

export function mergeTransactions(a: Transaction, b: Transaction): Transaction {
  const weight = (abort?: AbortRequest): number => (abort ? ABORT_CAUSES.indexOf(abort.cause) : -1)
  const aborts = [a.abort, b.abort].filter((each) => weight(each) === Math.max(weight(a.abort), weight(b.abort)))
  return {
    terms: a.terms,
    staged: Object.fromEntries(Object.entries(joined(a.staged, b.staged)).sort()),
    consumed: union(a.consumed, b.consumed),
    commit: either(a.commit, b.commit),
    abort: either(aborts[0], aborts[1]),
    isTold: a.isTold ?? b.isTold,
    isReleased: a.isReleased ?? b.isReleased,
    orphanedAt: either(a.orphanedAt, b.orphanedAt),
    doubt: either(a.doubt, b.doubt),
    isPrepared: a.isPrepared ?? b.isPrepared,
    outcome: either(a.outcome, b.outcome),
    isFinished: a.isFinished ?? b.isFinished,
  }
}

/** One that has been aborted behind its client's back stays open, so that the rest of it is refused however late. */
export function isOpen({ isFinished, isReleased, outcome }: Transaction): boolean {
  return !isFinished || (outcome?.state === 'aborted' && !isReleased)
}

/** Whether it takes more messages. */
export function isActive({ commit, abort, outcome }: Transaction): boolean {
  return !commit && !abort && !outcome
}

export function consumedNames({ consumed }: Transaction): string[] {
  return consumed.map((each) => each.slice(0, each.lastIndexOf(' ')))
}

export function formatName({ ref, coordinator }: TransactionName): string {
  return `${ref}/${coordinator}`
}

export function parseName(text: string): TransactionName | undefined {
  const [, ref, coordinator] = /^([0-9a-f]{24})\/(.+)$/.exec(text) ?? []
  return ref && coordinator ? { ref, coordinator } : undefined
}

export function union(a: readonly string[], b: readonly string[]): string[] {
  return [...new Set([...a, ...b])].sort()
}

/** The same one of the two, in whichever order they are given. */
export function either<Value>(a: Value | undefined, b: Value | undefined): Value | undefined {
  if (a === undefined || b === undefined || a === b) return a ?? b
  return JSON.stringify(a) >= JSON.stringify(b) ? a : b
}
