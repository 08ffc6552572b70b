import type { Entry } from '../../log/entry.ts'
import type { SessionTransfer } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'

/** An entry as its own gateway numbered it, at its place in the stream. */
export interface Post {
  at: number
  entry: Entry
}

/** Every post of some channels past `after` and up to `through`. An `after` later than was asked for means expiry. */
export interface StreamPage {
  posts: Post[]
  after: number
  through: number
  /** The age of the oldest post, if some that were asked for have expired. */
  expiredAgeMs?: number | undefined
}

/** A session in the directory that all sites share. */
export interface OwnerRecord {
  /** The origin of a gateway at the site that has it. */
  owner: string
  /** Versions that other sites have handed in, oldest first. */
  parcels: SessionTransfer[]
  /** The revision that the latest clean start replaced. It has ended each version whose connections were listed by then. */
  wiped?: number | undefined
}

/** Tells a site to look at a session's owner record. */
export interface HandoverRequest {
  client: Identity
  /** Whether the client is connected at the asking site. Absent if that site makes no claim, and only brings news. */
  connected?: boolean | undefined
  /** The client has made a clean start at the asking site. */
  wipe: boolean
  /** The revision that the claim has replaced, if the asking site waits for the answer. */
  replaced?: number | undefined
}

/** Each call's question and answer. */
export interface Calls {
  end: [Record<string, never>, { at: number }]
  /** Where the posts begin that are younger than this. */
  since: [{ ageMs: number }, { at: number; expiredAgeMs?: number | undefined }]
  /** The `seq` of the origin's last post, or 0. */
  lastOf: [{ origin: string }, { seq: number }]
  /**
   * Stores the first `stored` entries, in order, from `at` on. None is stored only if the first is too large. After no
   * answer, the same `attempt` must be used again. `nowMs` is the time on the clock of their `enteredMs`.
   */
  append: [{ entries: Entry[]; attempt: number; nowMs: number }, { stored: number; at: number }]
  /** One page of the channels that the topic filters need, which hold other topics too. */
  read: [{ topics: string[]; after: number; through: number }, StreamPage]
  retained: [{ topic: string }, { entries: Entry[]; whole: boolean }]
  lookUp: [{ client: Identity }, { revision: number; ownerRecord?: OwnerRecord | undefined; ageMs: number }]
  /** Replaces that revision, or with no owner record removes it. */
  list: [
    { client: Identity; revision: number; ownerRecord?: OwnerRecord | undefined },
    'listed' | 'outdated' | 'too-large',
  ]
  /** Answers once the site of that origin has acted. */
  requestHandover: [{ origin: string; handoverRequest: HandoverRequest }, Record<string, never>]
}

/** `done` runs once and later. It gets nothing if the call failed or its fate is unknown. */
export type Call = <Name extends keyof Calls>(
  name: Name,
  question: Calls[Name][0],
  done: (answer?: Calls[Name][1]) => void,
) => void

export interface Following {
  /** The change holds past the last page that was given. */
  setTopics(topics: string[]): void
  /** Calls back once the stream has come further. */
  next(done: (page: StreamPage) => void): void
}

/** One connection to the cluster that joins the sites: a stream in channels, retained messages and a directory. */
export interface Cluster {
  /** Names the stream. One that is made anew has another. */
  readonly origin: string
  readonly call: Call
  follow(after: number, topics: string[]): Following
  /** Takes the handover requests for these origins from now on. */
  serve(origins: string[], answer: (handoverRequest: HandoverRequest, done: () => void) => void): void
  close(): void
}

/** Calls `opened` and perhaps later `lost`, or `lost` alone. */
export type Dial = (events: { opened(cluster: Cluster): void; lost(reason: string): void }) => void
