import { type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import type { Identity } from '../../sessions/identity.ts'

/** Which gateway has a persistent session. */
export interface Ownership extends Identity {
  /** The origin of that gateway. */
  owner: string
  /** The connections that the owner knew of, counted by gateway. */
  visits: Frontier
  /** A Lamport clock of the client's connections. A record without one goes by its epoch. */
  turn?: number | undefined
  /** A clean start or an expiry has removed every version that knows of no connection beyond these. */
  wiped: Frontier
  ended: boolean
  /** Whom the owner asked for the session, in case it dies before it has it. */
  from: string[]
  /** The CONNECT that has taken this turn came at least this long ago. An open connection that is younger outbids it. */
  agedMs?: number | undefined
  /** The owner is at another site of the backbone. */
  isAbroad?: true | undefined
}

export function epochOf({ visits }: { visits: Frontier }): number {
  return Object.values(visits).reduce((sum, count) => sum + count, 0)
}

export function turnOf(ownership: Ownership | undefined): number {
  return ownership ? (ownership.turn ?? epochOf(ownership)) : 0
}

export function olderBy(ownership: Ownership, ms: number): Ownership {
  return { ...ownership, agedMs: (ownership.agedMs ?? 0) + ms }
}

export function withVisit(visits: Frontier, origin: string): Frontier {
  return { ...visits, [origin]: seqAt(visits, origin) + 1 }
}

/** Both halves of a split may have ended a version, so `wiped` can count connections that `visits` does not. */
export function visitsKnownTo(ownership: Ownership | undefined): Frontier {
  return ownership ? joined(ownership.visits, ownership.wiped) : {}
}

export function isWiped({ visits }: { visits: Frontier }, ownership: Ownership | undefined): boolean {
  return ownership !== undefined && epochOf({ visits: ownership.wiped }) > 0 && isWithin(visits, ownership.wiped)
}

export function outranks(a: Ownership, b: Ownership): boolean {
  if (turnOf(a) !== turnOf(b)) return turnOf(a) > turnOf(b)
  if (a.owner !== b.owner) return a.owner > b.owner
  return epochOf(a) === epochOf(b) ? a.ended && !b.ended : epochOf(a) > epochOf(b)
}
