import type { EncodedBatch } from './database.ts'

export type HoldStep = 'begin' | 'renew' | 'end'

export type Request =
  | { type: 'open'; folder: string; gateway: string }
  | { type: 'commit'; batch: EncodedBatch }
  | { type: 'read'; origin: string; after: number; through: number }
  | { type: 'pick'; origin: string; seqs: readonly number[] }
  | { type: 'hold'; id: string; step: HoldStep }
  /** Keeps a failure in its place among the replies. */
  | { type: 'fail'; cause: string }
  | { type: 'close'; runningMs: number }

/** Each request gets one reply, in order. */
export interface Reply {
  value?: unknown
  error?: string
  /** Damage that was met on the way. */
  damage: string[]
}
