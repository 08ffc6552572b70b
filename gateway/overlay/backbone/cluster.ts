import type { Filter } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import type { Frontier } from '../../log/frontier.ts'
import type { Packed, SessionTransfer } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { BackboneUnicast, Unicast } from '../links/messages.ts'
import type { Ownership } from '../roaming/ownership.ts'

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
  /** Where in the stream there are posts that are malformed, in order. */
  unreadable?: number[] | undefined
  /** The age of the oldest post, if some that were asked for have expired. */
  expiredAgeMs?: number | undefined
}

/** A session in the directory that all sites share. */
export interface OwnerRecord {
  ownership: Ownership
  /** The former owners that may not know that they have been replaced, each with its turn. */
  untold: Frontier
}

/** What the sites say to each other of a session. */
export type SiteMessage =
  | Extract<Unicast | BackboneUnicast, { type: 'claim' | 'pass' | 'release' | 'undelivered' }>
  | { type: 'record'; client: Identity; ownership: Ownership }
  | ({ type: 'transfer'; client: Identity; ownership?: Ownership | undefined } & Packed)

/** `from` and `to` are origins of two sites. */
export interface SiteUnicast {
  from: string
  to: string
  message: SiteMessage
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
  /** One page of the channels that the filters need, which hold other messages too. */
  read: [{ filters: Filter[]; after: number; through: number }, StreamPage]
  retained: [{ topic: string }, { entries: Entry[]; whole: boolean }]
  lookUp: [{ client: Identity }, { revision: number; record?: OwnerRecord | undefined; ageMs: number }]
  /** Replaces that revision. */
  list: [{ client: Identity; revision: number; record: OwnerRecord }, { revision: number } | 'outdated']
  /** The versions that 0.1.0 has left in the bucket, and the owner that it named. */
  parcels: [{ client: Identity; remove?: boolean }, { owner?: string | undefined; parcels: SessionTransfer[] }]
  /** Answers once the other site's carrier has handed it on. */
  send: [SiteUnicast, 'sent' | 'too-large']
}

/** `done` runs once and later. It gets nothing if the call failed or its fate is unknown. */
export type Call = <Name extends keyof Calls>(
  name: Name,
  question: Calls[Name][0],
  done: (answer?: Calls[Name][1]) => void,
) => void

export interface Following {
  /** The change holds past the last page that was given. */
  setFilters(filters: Filter[]): void
  /** Calls back once the stream has come further. */
  next(done: (page: StreamPage) => void): void
}

/** One connection to the cluster that joins the sites: a stream in channels, retained messages and a directory. */
export interface Cluster {
  /** Names the stream. One that is made anew has another. */
  readonly origin: string
  readonly call: Call
  follow(after: number, filters: Filter[]): Following
  /** Takes the unicasts for these origins from now on. */
  serve(origins: string[], answer: (unicast: SiteUnicast, done: () => void) => void): void
  close(): void
}

/** Calls `opened` and perhaps later `lost`, or `lost` alone. */
export type Dial = (events: { opened(cluster: Cluster): void; lost(reason: string): void }) => void
