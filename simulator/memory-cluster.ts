import type { Filter } from '../gateway/filters/filter.ts'
import type { Entry } from '../gateway/log/entry.ts'
import { BACKBONE, originOf } from '../gateway/log/origin.ts'
import type { Calls, Post, SiteUnicast, StreamPage } from '../gateway/overlay/backbone/cluster.ts'
import { clientKey } from '../gateway/overlay/roaming/directory.ts'
import { decodePost, encodePost } from '../gateway/transport/nats/bodies.ts'
import { channelSubject, routedSubject, subjectsFor } from '../gateway/transport/nats/channels.ts'
import { FIELD_SLOTS, fieldId, type RouteBy } from '../gateway/transport/nats/selectors.ts'
import { decodeOwnerRecord, encodeSessionBody } from '../gateway/transport/nats/session-bodies.ts'
import { retainedSubject, retainedSubjectsFor } from '../gateway/transport/nats/subjects.ts'
import type { Random } from './random.ts'
import type { Timeline } from './timeline.ts'

/** Small, so that short runs cross many page boundaries. */
const MAX_PAGE_POSTS = 12
/** How often a post in a burst finds that another site's has come in between. */
const CUT_CHANCE = 0.15

interface Stored {
  origin: string
  seq: number
  topic: string
  subject: string
  body: Uint8Array
  storedMs: number
}

/** `aheadMs` is the asker's clock less the simulator's, and `routeBy` its setting. No answer means that the call failed. */
type Answers = {
  [Name in Exclude<keyof Calls, 'send'>]: (
    question: Calls[Name][0],
    aheadMs: number,
    routeBy: RouteBy,
  ) => Calls[Name][1] | undefined
}

/** What the NATS servers hold, in the bodies that the real ones are given. A `ClusterWire` leads to it. */
export class MemoryCluster {
  origin = originOf(BACKBONE, '0')
  /** Each connection's own way to take a unicast, which says whether it serves its addressee. */
  readonly servers = new Set<(unicast: SiteUnicast, done: () => void) => boolean>()
  /** Told when the stream has grown or been made anew. */
  readonly watchers = new Set<() => void>()
  /** So many posts have plain subjects, as in a stream that 0.1.0 has used. */
  plainPosts = 0
  private stream: Stored[] = []
  private slots: string[] = []
  private expired = 0
  private streams = 1
  private revisions = 0
  private readonly ids = new Set<string>()
  private readonly retained = new Map<string, Stored>()
  private readonly ownerRecords = new Map<string, { revision: number; body: Uint8Array; storedMs: number }>()

  constructor(
    private readonly timeline: Timeline,
    private readonly random: Random,
  ) {}

  get end(): number {
    return this.stream.length
  }

  /** The topic of every post that the stream has taken. */
  get topics(): string[] {
    return this.stream.map(({ topic }) => topic)
  }

  /** A larger post is refused. */
  maxPostBytes = 1 << 20

  /** A program that is no gateway puts rubbish on the topic's channel. */
  garble(topic: string): void {
    const subject = channelSubject(topic, '')
    this.stream.push({ origin: '', seq: 0, topic, subject, body: new Uint8Array(0), storedMs: this.timeline.nowMs })
    for (const watcher of [...this.watchers]) watcher()
  }

  /** All that is in the stream passes its age limit. */
  expire(): void {
    this.expired = this.end
  }

  /** An operator deletes the stream, and the next gateway to dial makes another. */
  makeAnew(): void {
    this.origin = originOf(BACKBONE, String(this.streams++))
    this.stream = []
    this.slots = []
    this.expired = 0
    this.ids.clear()
    for (const watcher of [...this.watchers]) watcher()
  }

  subjectsFor(filters: readonly Filter[]): string[] {
    return subjectsFor(filters, this.slots)
  }

  page(subjects: readonly string[], from: number, to: number, aheadMs: number): StreamPage {
    const end = Math.max(from, Math.min(to, this.end))
    const after = Math.min(end, Math.max(from, this.expired))
    const size = 1 + this.random.below(MAX_PAGE_POSTS)
    const posts: Post[] = []
    const unreadable: number[] = []
    let through = after
    while (through < end && posts.length < size) {
      const stored = this.stream[through++] as Stored
      if (subjects.some((pattern) => subjectMatches(pattern, stored.subject))) {
        if (stored.body.length === 0) unreadable.push(through)
        else posts.push({ at: through, entry: entryIn(stored, aheadMs) })
      }
    }
    return { posts, unreadable, after, through, ...(after > from && { expiredAgeMs: this.oldestAgeMs }) }
  }

  readonly answers: Answers = {
    end: () => ({ at: this.end }),

    since: ({ ageMs }) => {
      const { expired, oldestAgeMs } = this
      if (oldestAgeMs <= ageMs) return { at: expired, expiredAgeMs: expired > 0 ? oldestAgeMs : undefined }
      return { at: this.stream.findLastIndex(({ storedMs }) => this.timeline.nowMs - storedMs > ageMs) + 1 }
    },

    lastOf: ({ origin }) => ({
      seq: this.stream.findLast((each, index) => index >= this.expired && each.origin === origin)?.seq ?? 0,
    }),

    append: ({ entries, attempt, nowMs }, _, routeBy) => {
      const before = this.end
      this.slots = [...new Set([...this.slots, ...Object.values(routeBy).flat().map(fieldId)])].slice(0, FIELD_SLOTS)
      const tooLarge = entries.findIndex((entry) => encodePost(entry, nowMs).length > this.maxPostBytes)
      const posts = entries.slice(0, tooLarge < 0 ? undefined : tooLarge).map((entry): Stored => {
        const { origin, seq, topic } = entry
        const subject =
          before < this.plainPosts ? channelSubject(topic, origin) : routedSubject(entry, routeBy, this.slots)
        const post = { origin, seq, topic, subject, body: encodePost(entry, nowMs), storedMs: this.timeline.nowMs }
        if (entry.retain && entry.payload.length === 0) this.retained.delete(topic)
        else if (entry.retain) this.retained.set(topic, post)
        return post
      })
      let repeated = false
      for (const post of posts) {
        const id = `${post.origin} ${post.seq} ${attempt}`
        repeated = this.ids.has(id)
        if (repeated) break
        this.ids.add(id)
        this.stream.push(post)
        if (this.random.chance(CUT_CHANCE)) break
      }
      for (const watcher of [...this.watchers]) watcher()
      return repeated ? undefined : { stored: this.end - before, at: before + 1 }
    },

    read: ({ filters, after, through }, aheadMs) => this.page(this.subjectsFor(filters), after, through, aheadMs),

    retained: ({ topic }, aheadMs) => {
      const found = [...this.retained.values()].filter((stored) =>
        subjectMatches(retainedSubjectsFor(topic), retainedSubject(stored.topic)),
      )
      return { entries: found.map((stored) => entryIn(stored, aheadMs)), whole: true }
    },

    lookUp: ({ client }) => {
      const found = this.ownerRecords.get(clientKey(client))
      if (!found) return { revision: 0, ageMs: 0 }
      const { revision, body, storedMs } = found
      return { revision, record: decodeOwnerRecord(body, client), ageMs: this.timeline.nowMs - storedMs }
    },

    list: ({ client, revision, record }) => {
      if ((this.ownerRecords.get(clientKey(client))?.revision ?? 0) !== revision) return 'outdated'
      const stored = { revision: ++this.revisions, body: encodeSessionBody(record), storedMs: this.timeline.nowMs }
      this.ownerRecords.set(clientKey(client), stored)
      return { revision: stored.revision }
    },

    parcels: () => ({ parcels: [] }),
  }

  private get oldestAgeMs(): number {
    const { nowMs } = this.timeline
    return nowMs - (this.stream[this.expired]?.storedMs ?? nowMs)
  }
}

function entryIn({ body, storedMs }: Stored, aheadMs: number): Entry {
  return decodePost(body, storedMs + aheadMs, () => true)
}

/** NATS's rule: `*` is one token, and `>` is one or more. */
export function subjectMatches(pattern: string, subject: string): boolean {
  const [wanted, tokens] = [pattern.split('.'), subject.split('.')]
  const fits = wanted.at(-1) === '>' ? tokens.length >= wanted.length : tokens.length === wanted.length
  return fits && wanted.every((token, at) => token === '*' || token === '>' || token === tokens[at])
}
