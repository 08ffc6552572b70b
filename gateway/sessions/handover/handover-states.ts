import type { Transitions } from '../../base/state-machine.ts'

/** At the gateway that the client has connected to, until that has the session. */
export type ClaimState =
  /** It has named itself owner, and waits for the offers of the former holders. */
  | 'asking'
  /** A holder is silent or has nothing, so the members are asked for their replicas too. */
  | 'asking-replicas'
  | 'won'
  /** The client has since connected elsewhere. */
  | 'lost'

export const CLAIM_TRANSITIONS: Transitions<ClaimState> = {
  asking: ['asking-replicas', 'won', 'lost'],
  'asking-replicas': ['won', 'lost'],
  won: [],
  lost: [],
}

/** One gateway's version of a session. It never comes back from `retired`: a client that returns gets a new version. */
export type VersionState =
  | 'active'
  /** Active, with a backlog to fetch from a former holder, or a former holder still to hear from. */
  | 'catching-up'
  /** Another gateway owns the session. This version has no connection, and only keeps its backlog. */
  | 'retired'
  /** Retired, and sent to the owner, which releases it once it has the backlog on disk. */
  | 'offered'
  | 'released'
  /** By expiry or a clean start at its own gateway. */
  | 'ended'

export const VERSION_TRANSITIONS: Transitions<VersionState> = {
  active: ['catching-up', 'retired', 'ended'],
  'catching-up': ['active', 'retired', 'ended'],
  retired: ['offered', 'released'],
  offered: ['released'],
  released: [],
  ended: [],
}
