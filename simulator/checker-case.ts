import type { Excuse } from './checker-excuses.ts'
import type { Outages, Path } from './checker-outages.ts'
import type { Split } from './checker-splits.ts'
import type { Message, Story } from './checker-stories.ts'
import type { Happening } from './history.ts'
import type { SmallLimit } from './random-layout.ts'
import type { LogLine } from './simulated-gateway.ts'
import type { FeatureViolationKind } from './strands/observed.ts'

export interface Timing {
  /** How long a client may wait for CONNACK. */
  connackMs: number
  /** How long a connected client may wait for what a working gateway within reach owes it. */
  patienceMs: number
  /** How long after a fault has ended its effects may last: a link is dialled again, and its ends catch up. */
  recoveryMs: number
  /** The longest way from a client to its gateway. */
  clientDelayMs: number
}

/** CONNACK takes a second at the gateway, and the way there and back. */
export const SIMULATED_TIMING: Timing = { connackMs: 1010, patienceMs: 4000, recoveryMs: 2000, clientDelayMs: 3 }

/** All that the checker is shown of a run that has settled. */
export interface Evidence {
  history: readonly Happening[]
  logs: readonly LogLine[]
  wires: readonly Path[]
  smallLimits: readonly SmallLimit[]
  /** How many messages a session's buffer holds, if that is few. */
  bufferMessages?: number | undefined
  /** The sessions that the gateways have at the end. */
  sessions: readonly { gateway: string; client: string; retired: boolean }[]
  endMs: number
  /** For a run in real time. */
  timing?: Timing
}

type ViolationKind =
  | 'receiver status'
  | 'erasure unfinished'
  | 'erased too little'
  | 'erased too much'
  | 'active subscription'
  | 'G1 lost'
  | 'G2 lost'
  | 'G2 session absent'
  | 'G2 slow CONNACK'
  | 'G2 evicted'
  | 'G3 out of order'
  | 'G4 repeated'
  | 'G4 QoS 2 doubled'
  | 'G5 held up'
  | 'G5 unanswered'
  | 'G6 false gap'
  | 'G6 silent loss'
  | 'G6 gap not logged'
  | 'unwanted'
  | 'error logged'
  | 'unsettled'
  | 'unfounded excuse'
  | 'exception'
  | FeatureViolationKind

export interface Violation {
  kind: ViolationKind
  atMs: number
  detail: string
}

/** One client's part of a run, as each check is given it. */
export interface Case {
  evidence: Evidence
  timing: Timing
  story: Story
  messages: ReadonlyMap<string, Message>
  outages: Outages
  splits: readonly Split[]
  report(kind: ViolationKind, atMs: number, detail: string): void
  excuse(name: Excuse): void
}

export function describe({ payload, topic, qos, sentOn, publishedMs }: Message): string {
  const gateways = sentOn.map(({ gateway }) => gateway).join(', ')
  return `${payload} (${topic}, QoS ${qos}, published at ${gateways} at ${publishedMs.toFixed(1)})`
}
