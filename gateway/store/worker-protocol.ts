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
  /** `signal` is for a caller that cannot wait for the reply: it is set to 1. */
  | { type: 'close'; runningMs: number; signal: Int32Array }

/** Each request gets one reply, in order. */
export interface Reply {
  value?: unknown
  error?: string
  /** The error was a `FolderInUseError`. A class does not survive the way between threads. */
  folderInUse?: boolean
  /** Damage that was met on the way. */
  damage: string[]
}
