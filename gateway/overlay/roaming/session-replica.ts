import type { Charge } from '../../base/quota.ts'
import type { Chunk } from '../../feeds/backlog.ts'
import type { Feed } from '../../feeds/feed.ts'
import type { FeedRecord, SavedFeed } from '../../feeds/saved-feed.ts'
import type { Span } from '../../feeds/span.ts'
import { keyOf } from '../../filters/cover.ts'
import { seqAt } from '../../log/frontier.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { recordKind } from '../../log/stored-records.ts'
import { NOTE_BYTES, REPLICA_BYTES, sessionBytes, subscriptionBytes } from '../../sessions/session-costs.ts'
import { fixedFilter, parseHeldFilter } from '../../sessions/subscriptions.ts'
import type { SessionCopy } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import { openPinFeed } from '../routing/pin-feed.ts'

const REPLICAS = recordKind<ReplicaRecord>('copy')
const REPLICA_SUBSCRIPTIONS = recordKind<WholeCopy['subscriptions']>('copy-subscriptions')
const BACKLOGS = recordKind<Chunk>('copy-backlog')
const NEVER = Number.POSITIVE_INFINITY

export type WholeCopy = Required<Pick<SessionCopy, 'subscriptions'>> &
  SessionCopy & {
    /** Kept by its own holder as the session left. It is never sent, and only stands in for an older copy. */
    isParting?: true
  }

interface ReplicaRecord {
  copy: SessionCopy
  receivedMs: number
  feed: FeedRecord
}

/** A lane counts as `lost` up to `through` only because some filters began in expired history. */
interface Doubt {
  lostBefore: number
  through: number
  filters: Set<string>
}

type Ports = Pick<OverlayPorts, 'journal' | 'feeds' | 'retention' | 'clock' | 'quotas'>

/** The copy of another member's session, which pins what enters here until that session has acknowledged it. */
export class SessionReplica {
  readonly feed: Feed
  receivedMs = 0
  private readonly saved: SavedFeed
  private readonly charges: Record<'session' | 'texts' | 'spans', Charge>
  private dropped = false
  /** By origin. A real drop ends them, since it may lie in the same range. */
  private readonly doubts = new Map<string, Doubt>()

  constructor(
    private readonly ports: Ports,
    private readonly key: string,
    public copy: WholeCopy,
    private readonly network: Network,
  ) {
    const { user } = copy
    const { sessionsSize, subscriptionsSize } = ports.quotas
    const [texts, spans] = [subscriptionsSize.charge(user), subscriptionsSize.charge(user)]
    this.charges = { session: sessionsSize.charge(user), texts, spans }
    this.weigh(true)
    const { feed, saved } = openPinFeed(
      network,
      ports,
      BACKLOGS,
      key,
      () => this.save(),
      () => this.doubts.clear(),
      { user, spans },
    )
    this.feed = feed
    this.saved = saved
  }

  static restoreAll(ports: Ports, network: Network, records: StoredRecords): Map<string, SessionReplica> {
    const replicas = new Map<string, SessionReplica>()
    for (const [key, { copy, receivedMs, feed }] of records.each(REPLICAS)) {
      const subscriptions = records.get(REPLICA_SUBSCRIPTIONS, key)
      if (!subscriptions) continue
      const replica = new SessionReplica(ports, key, { ...copy, subscriptions, connectedAgoMs: undefined }, network)
      replica.receivedMs = receivedMs
      for (const span of replica.spans()) ports.feeds.addSpan(span)
      replica.saved.restore(feed, records)
      replicas.set(key, replica)
    }
    return replicas
  }

  /** Returns whether it has been saved. A frontier that has only moved on is not worth a write each time. */
  update(copy: SessionCopy): boolean {
    const { feed } = this
    const { clock, journal } = this.ports
    const sameVersion = copy.holder === this.copy.holder
    this.copy = { ...copy, subscriptions: copy.subscriptions ?? this.copy.subscriptions }
    this.receivedMs = clock.monotonicMs()
    this.weigh(copy.subscriptions !== undefined)
    if (copy.subscriptions) this.replaceSpans()
    for (const lane of feed.lanes) feed.release(lane, Math.min(seqAt(copy.acknowledged, lane.origin), lane.indexed))
    if (sameVersion && !copy.subscriptions) return false
    journal.save(REPLICA_SUBSCRIPTIONS, this.key, () => this.copy.subscriptions)
    this.save()
    return true
  }

  dropErased(): void {
    const { owedPast } = this.copy
    const deliveries = owedPast?.deliveries.filter(({ inline }) => !inline || !this.ports.feeds.log.isErased(inline))
    if (!owedPast || !deliveries || deliveries.length === owedPast.deliveries.length) return
    this.copy = { ...this.copy, owedPast: { ...owedPast, deliveries } }
    this.save()
  }

  save(): void {
    if (!this.dropped) this.ports.journal.save(REPLICAS, this.key, this.record, this.saved.saveChunks)
  }

  /** After a power cut of the whole site, a takeover from this copy repeats all that it had not saved. */
  drifted(): void {
    this.ports.journal.saveEachSecond(REPLICAS, this.key, this.record, this.saved.saveChunks)
  }

  drop(): void {
    const { journal, feeds } = this.ports
    this.dropped = true
    journal.remove(REPLICAS, this.key)
    journal.remove(REPLICA_SUBSCRIPTIONS, this.key)
    this.saved.erase()
    feeds.close(this.feed)
    for (const charge of Object.values(this.charges)) charge.close()
  }

  private weigh(withSubscriptions: boolean): void {
    const { id, unsubscribed, subscriptions } = this.copy
    this.charges.session.set(sessionBytes(id, REPLICA_BYTES) + unsubscribed.length * NOTE_BYTES)
    if (withSubscriptions) this.charges.texts.set(textsBytes(subscriptions))
  }

  private readonly record = (): ReplicaRecord => {
    const { subscriptions: _, ...copy } = this.copy
    return { copy, receivedMs: this.receivedMs, feed: this.saved.record() }
  }

  private spans(): Span[] {
    return this.copy.subscriptions.flatMap(({ text, options, spans }) => {
      const parsed = parseHeldFilter(text)
      const bestEffort = options.qos === 0
      return spans.map(({ area, begins, ends }) => ({
        feed: this.feed,
        filter: fixedFilter(this.copy.id, parsed, area),
        begins,
        ends,
        bestEffort,
      }))
    })
  }

  /** The log is read again from where the first span begins that the backlog was not made for. */
  private replaceSpans(): void {
    const { feed } = this
    const { feeds, retention } = this.ports
    const before = new Map<string, Span[]>()
    for (const span of feed.spans)
      if (!before.get(keyOf(span.filter))?.push(span)) before.set(keyOf(span.filter), [span])
    const spans = this.spans()
    for (const origin of this.network.routes.own) {
      this.reviewDoubt(origin, spans)
      const expired = seqAt(retention.expired, origin)
      const tooEarly: string[] = []
      const released = feed.existingLane(origin)?.sent ?? 0
      const endOf = ({ ends }: Span): number => (ends ? seqAt(ends, origin) : NEVER)
      let from = NEVER
      for (const span of spans) {
        const start = Math.max(seqAt(span.begins, origin), seqAt(this.copy.acknowledged, origin))
        const serves = (old: Span): boolean =>
          seqAt(old.begins, origin) <= start && endOf(old) >= endOf(span) && !old.bestEffort
        const served =
          start >= Math.min(released, this.lostOr(origin, released)) && before.get(keyOf(span.filter))?.some(serves)
        if (served || span.bestEffort || start >= endOf(span)) continue
        from = Math.min(from, start)
        if (start < expired) tooEarly.push(keyOf(span.filter))
      }
      if (from >= feed.indexed(origin)) continue
      feed.rewind(origin, from)
      if (tooEarly.length > 0) this.doubt(origin, expired, tooEarly)
    }
    for (const span of [...feed.spans]) feeds.removeSpan(span)
    for (const span of spans) feeds.addSpan(span)
  }

  private doubt(origin: string, through: number, filters: readonly string[]): void {
    const lane = this.feed.lane(origin)
    const earlier = this.doubts.get(origin)
    const all = new Set([...(earlier?.filters ?? []), ...filters])
    this.doubts.set(origin, { lostBefore: earlier?.lostBefore ?? lane.lost, through, filters: all })
    lane.lost = Math.max(lane.lost, through)
  }

  /** A new subscription is copied before it knows where it begins. If that turns out to be later, nothing was lost. */
  private reviewDoubt(origin: string, spans: readonly Span[]): void {
    const doubt = this.doubts.get(origin)
    const stands = ({ filter, begins }: Span): boolean =>
      doubt?.filters.has(keyOf(filter)) === true && seqAt(begins, origin) < doubt.through
    if (!doubt || spans.some(stands)) return
    this.feed.lane(origin).lost = doubt.lostBefore
    this.doubts.delete(origin)
  }

  /** What the limits have dropped is a gap already, and no reason to read the log again. */
  private lostOr(origin: string, released: number): number {
    return (this.feed.existingLane(origin)?.lost ?? 0) >= released ? 0 : released
  }
}

export function textsBytes(subscriptions: WholeCopy['subscriptions'] = []): number {
  return subscriptions.reduce((bytes, { text }) => bytes + subscriptionBytes({ text }), 0)
}
