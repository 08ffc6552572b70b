import { JetStreamApiError, type JetStreamManager } from '@nats-io/jetstream'
import type { KV } from '@nats-io/kv'
import type { NatsConnection, Subscription } from '@nats-io/transport-node'
import type { Clock } from '../../base/clock.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Gap } from '../../feeds/gap.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Call, Calls, Cluster, Following, Post, SiteUnicast, StreamPage } from '../../overlay/backbone/cluster.ts'
import { append, HEADER_BYTES } from './appender.ts'
import { decodePost, type IsDeliverable } from './bodies.ts'
import { subjectsFor, subjectsOfOrigin } from './channels.ts'
import { Follower } from './follower.ts'
import { type Layout, layoutIn } from './layout.ts'
import { LayoutKeeper } from './layout-keeper.ts'
import { hasFormerRecords, isMissingStream, isOutdated, RETAINED_STREAM, STREAM } from './resources.ts'
import type { RouteBy, Slots } from './selectors.ts'
import {
  decodeFormerRecord,
  decodeOwnerRecord,
  decodeUnicast,
  encodeSessionBody,
  migratedRecord,
} from './session-bodies.ts'
import { type Extent, inOrder, type StoredMessage, StreamReader } from './stream-reader.ts'
import { ownerKey, parcelsKey, retainedSubjectsFor, unicastSubject } from './subjects.ts'

const MAX_CALLS = 1024
const UNICAST_TIMEOUT_MS = 3500
/** For one topic filter. */
const MAX_RETAINED_BYTES = 8 << 20
/** What the server adds to a message when it counts it against a pull. */
const PULL_MARGIN_BYTES = 64 << 10
/** The two clocks drift apart, and the cluster's may be set. */
const LEARN_TIME_MS = 600_000

export interface ClusterParts {
  clock: Clock
  warnings: ThrottledWarnings
  isDeliverable: IsDeliverable
  onGap(gap: Gap): void
}

export interface Opened {
  connection: NatsConnection
  manager: JetStreamManager
  bucket: KV
  origin: string
  layout: Layout
  routeBy: RouteBy
  onLost(error: unknown): void
}

type Answers = { [Name in keyof Calls]: (question: Calls[Name][0]) => Promise<Calls[Name][1]> }

/** The backbone on NATS JetStream. */
export class NatsCluster implements Cluster {
  readonly origin: string
  private readonly time = { aheadMs: 0 }
  private readonly layout: LayoutKeeper
  private readonly stream: StreamReader
  private readonly retainedStream: StreamReader
  private readonly served = new Map<string, Subscription>()
  private follower: Follower | undefined
  private timeAskedMs = 0
  private knownMaxPayload = 1 << 20
  /** As the stream last said. */
  private mayChain = false
  private calls = 0
  /** Version 0.1.0 has written to the bucket, or still can. */
  private readsFormerRecords = false
  private closed = false

  constructor(
    private readonly opened: Opened,
    private readonly parts: ClusterParts,
  ) {
    this.origin = opened.origin
    this.knownMaxPayload = this.maxPayload
    this.layout = new LayoutKeeper({ ...opened, ...parts }, opened.layout)
    this.stream = new StreamReader(opened.connection, opened.manager, STREAM, parts.clock, this.time)
    this.retainedStream = new StreamReader(opened.connection, opened.manager, RETAINED_STREAM, parts.clock, this.time)
  }

  /** Call before anything else. */
  async start(): Promise<void> {
    await this.learnTime()
    this.readsFormerRecords = this.opened.layout.stage !== 'routed' || (await hasFormerRecords(this.opened.manager))
    await this.layout.start()
  }

  /** Making a consumer is the only way to be told the cluster's time. */
  private async learnTime(): Promise<void> {
    this.timeAskedMs = this.parts.clock.monotonicMs()
    await this.stream.since(0)
  }

  readonly call: Call = (name, question, done) => {
    const answering = this.closed || this.calls >= MAX_CALLS ? Promise.resolve(undefined) : this.answers[name](question)
    this.calls++
    void answering
      .catch((error: unknown) => this.failed(name, error))
      .then((answer) => {
        this.calls--
        // Outside the promise, so that a fault in the caller is not swallowed.
        setImmediate(done, answer)
      })
  }

  follow(after: number, filters: Filter[]): Following {
    const { stream, parts } = this
    const followerParts = {
      stream,
      pullBytes: this.maxPayload + PULL_MARGIN_BYTES,
      extent: () => this.extent(),
      slots: (): Slots => this.layout.slots,
      pageOf: (messages: StoredMessage[]) => this.pageOf(messages),
      onLost: this.opened.onLost,
      onRewound: (last: number, cursor: number): void => {
        const what = `The backbone's stream ends at ${last}, but this site has read it up to ${cursor}`
        parts.warnings.warn('backbone rewound', `${what}: the cluster has lost messages. Those in between are skipped`)
        parts.onGap({ cause: 'backbone', count: 0 })
      },
    }
    this.follower = new Follower(followerParts, after, filters)
    return this.follower
  }

  serve(origins: string[], answer: (unicast: SiteUnicast, done: () => void) => void): void {
    const { connection } = this.opened
    for (const origin of this.closed || connection.isClosed() ? [] : origins) {
      if (this.served.has(origin)) continue
      const subscription = connection.subscribe(unicastSubject(origin), {
        callback: (error, message) => {
          const decode = (): SiteUnicast => decodeUnicast(message.data, this.parts.isDeliverable)
          const unicast = error ? undefined : this.decoded('word of a session', decode)
          if (unicast) answer(unicast, () => connection.isClosed() || message.respond())
        },
      })
      this.served.set(origin, subscription)
    }
  }

  close(): void {
    if (this.closed) return
    this.closed = true
    this.follower?.close()
    // A moment later, so that the consumers' deletions go out first.
    setImmediate(() => this.opened.connection.close().catch(() => {}))
  }

  /** The client has no `info` while it reconnects. */
  private get maxPayload(): number {
    this.knownMaxPayload = this.opened.connection.info?.max_payload ?? this.knownMaxPayload
    return this.knownMaxPayload
  }

  private readonly answers: Answers = {
    end: async () => ({ at: (await this.extent()).last }),

    since: async ({ ageMs }) => {
      const { expired, expiredAgeMs } = await this.extent()
      if (expiredAgeMs <= ageMs) return { at: expired, expiredAgeMs: expired > 0 ? expiredAgeMs : undefined }
      return { at: await this.stream.since(ageMs) }
    },

    lastOf: async ({ origin }) => {
      const lasts = await Promise.all(subjectsOfOrigin(origin).map((subject) => this.stream.last(subject)))
      const last = inOrder(lasts.filter((message) => message !== undefined)).slice(-1)
      return { seq: this.postsOf(last)[0]?.entry.seq ?? 0 }
    },

    append: async (burst) => {
      const { manager } = this.opened
      try {
        return await append(
          { manager, maxPayload: this.maxPayload, isChained: this.mayChain },
          burst,
          (entry) => this.layout.subjectOf(entry),
          () => this.parts.onGap({ cause: 'backbone', count: 1 }),
        )
      } catch (error) {
        // Publishing to a deleted stream fails just as it does during an election, so ask which it is.
        if (!(error instanceof JetStreamApiError)) this.checkStreams()
        throw error
      }
    },

    read: async ({ filters, ...range }) => {
      const { last, expired, expiredAgeMs } = await this.extent()
      const end = Math.max(range.after, Math.min(range.through, last))
      const after = Math.min(end, Math.max(range.after, expired))
      const subjects = subjectsFor(filters, this.layout.slots)
      const pages = await Promise.all(subjects.map((subject) => this.stream.page(subject, after, end)))
      const through = Math.min(end, ...pages.map((page) => page.through))
      const messages = inOrder(pages.flatMap((page) => page.messages)).filter(({ at }) => at <= through)
      return { ...this.pageOf(messages), after, through, ...(after > range.after && { expiredAgeMs }) }
    },

    retained: async ({ topic }) => {
      const subject = retainedSubjectsFor(topic)
      const found: StoredMessage[] = []
      let after = 0
      for (let bytes = 0; after < Number.MAX_SAFE_INTEGER && bytes < MAX_RETAINED_BYTES; ) {
        const page = await this.retainedStream.page(subject, after, Number.MAX_SAFE_INTEGER)
        found.push(...page.messages)
        bytes = page.messages.reduce((sum, { body }) => sum + body.length, bytes)
        after = page.through
      }
      return { entries: this.postsOf(found).map(({ entry }) => entry), whole: after === Number.MAX_SAFE_INTEGER }
    },

    lookUp: async ({ client }) => {
      const [found, former] = await Promise.all([
        this.opened.bucket.get(ownerKey(client)),
        this.readsFormerRecords ? this.answers.parcels({ client }) : { parcels: [] },
      ])
      const put = found?.operation === 'PUT' ? found : undefined
      const current = put && this.decoded('record of a session', () => decodeOwnerRecord(put.value, client))
      return {
        revision: found?.revision ?? 0,
        record: migratedRecord(client, this.origin, former, current),
        ageMs: put ? this.parts.clock.monotonicMs() + this.time.aheadMs - put.created.getTime() : 0,
      }
    },

    list: async ({ client, revision: previousSeq, record }) => {
      try {
        return { revision: await this.opened.bucket.put(ownerKey(client), encodeSessionBody(record), { previousSeq }) }
      } catch (error) {
        if (isOutdated(error)) return 'outdated'
        throw error
      }
    },

    parcels: async ({ client, remove }) => {
      const { bucket } = this.opened
      if (remove) await bucket.delete(parcelsKey(client))
      const found = await bucket.get(parcelsKey(client))
      const decode = (body: Uint8Array): Calls['parcels'][1] | undefined =>
        this.decoded('record of a session', () => decodeFormerRecord(body, this.parts.isDeliverable))
      return (found?.operation === 'PUT' && decode(found.value)) || { parcels: [] }
    },

    send: async (unicast) => {
      const body = encodeSessionBody(unicast)
      if (body.length + HEADER_BYTES > this.maxPayload) return 'too-large'
      await this.opened.connection.request(unicastSubject(unicast.to), body, { timeout: UNICAST_TIMEOUT_MS })
      return 'sent'
    },
  }

  private async extent(): Promise<Extent> {
    // The follower comes by here every few seconds.
    if (this.parts.clock.monotonicMs() - this.timeAskedMs > LEARN_TIME_MS) this.learnTime().catch(() => {})
    try {
      const extent = await this.stream.extent()
      const layout = layoutIn(extent.subjects)
      if (layout?.id === this.opened.layout.id) {
        this.layout.observe(layout)
        this.mayChain = extent.mayChain
        return extent
      }
    } catch (error) {
      if (!isMissingStream(error)) throw error
    }
    const error = new Error('its stream has been deleted')
    this.opened.onLost(error)
    throw error
  }

  private checkStreams(): void {
    for (const asking of [this.extent(), this.retainedStream.extent()])
      asking.catch((error: unknown) => isMissingStream(error) && this.opened.onLost(error))
  }

  /** A refusal may last, as when the cluster's disk is full. A timeout is told of by the link, if it goes on. */
  private failed(name: keyof Calls, error: unknown): undefined {
    if (isMissingStream(error)) this.opened.onLost(error)
    else if (error instanceof JetStreamApiError)
      this.parts.warnings.warn(`backbone ${name}`, `The backbone has refused a request (${name}): ${error.message}`)
    return undefined
  }

  private pageOf(messages: readonly StoredMessage[]): Pick<StreamPage, 'posts' | 'unreadable'> {
    const posts = this.postsOf(messages)
    if (posts.length === messages.length) return { posts }
    const read = new Set(posts.map(({ at }) => at))
    return { posts, unreadable: messages.map(({ at }) => at).filter((at) => !read.has(at)) }
  }

  private postsOf(messages: readonly StoredMessage[]): Post[] {
    return messages.flatMap(({ at, body, storedMs }) => {
      const entry = this.decoded(`message ${at}`, () => decodePost(body, storedMs, this.parts.isDeliverable))
      return entry ? { at, entry } : []
    })
  }

  private decoded<Value>(what: string, decode: () => Value): Value | undefined {
    try {
      return decode()
    } catch (error) {
      const cause = (error as Error).message.slice(0, 200).replace(/\p{Cc}/gu, ' ')
      this.parts.warnings.warn('backbone malformed', `The backbone's ${what} is malformed, and is skipped: ${cause}`)
      this.parts.onGap({ cause: 'backbone', count: 0 })
      return undefined
    }
  }
}
