import { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Chunk } from '../../feeds/backlog.ts'
import type { Feed, Reader } from '../../feeds/feed.ts'
import type { Gap } from '../../feeds/gap.ts'
import { type FeedRecord, SavedFeed } from '../../feeds/saved-feed.ts'
import { isStub } from '../../filters/message.ts'
import { withClaims } from '../../log/claimed-places.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { BACKBONE } from '../../log/origin.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { recordKind } from '../../log/stored-records.ts'
import type { StreamPosition } from '../../sessions/handover/session-transfer.ts'
import { peerKey } from '../links/link.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import { linkLimits } from '../routing/link-sender.ts'
import type { Carrier } from './carrier.ts'
import { LostTopics, type Unread } from './lost-topics.ts'
import { noteSent, placeBefore, type SentMarks } from './sent-marks.ts'
import { stubFor, topicStub } from './stubs.ts'
import type { BackboneTerms } from './terms.ts'

const EXPORT = recordKind<ExportRecord>('export')
/** A record of its own, since it is large and seldom changes. */
const WARNED_TOPICS = recordKind<{ topics?: string[] | undefined }>('export-warned')
const EXPORT_BACKLOG = recordKind<Chunk>('export-backlog')
const MAX_BURST_ENTRIES = 512
const BURST_BYTES = 512 << 10
const RETRY_MS = 500
const MAX_WAITERS = 1024
/** After a loss on unknown topics, the first entry on each of this many topics says so. */
const MAX_WARNED_TOPICS = 1024

interface ExportRecord {
  feed: FeedRecord
  /** The backbone's origin, to which the marks belong. */
  stream: string | undefined
  sent: [origin: string, SentMarks][]
  unread?: Unread
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'clock' | 'logger' | 'onGap'>

/**
 * Sends what entered at this gateway and behind its children to the stream, each origin once and in order. What waits
 * is pinned here, not at the carrier. After any doubt, the stream is asked what it has before more is sent.
 */
export class Exporter implements Reader {
  private readonly feed: Feed
  private readonly saved: SavedFeed
  private readonly lost: LostTopics
  private readonly warnings: ThrottledWarnings
  private stream: string | undefined
  private sent = new Map<string, SentMarks>()
  /** The origins whose `last` is known to be the stream's. */
  private readonly certain = new Set<string>()
  /** Taken from the feed, and not known to be stored. */
  private burst: Entry[] = []
  private burstLimit = MAX_BURST_ENTRIES
  private attempt = 0
  private busy = false
  private closed = false
  private waiters: (() => void)[] = []
  private warned: Set<string> | undefined

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly carrier: Carrier,
    private readonly terms: BackboneTerms,
    records: StoredRecords | undefined,
  ) {
    const { feeds, journal } = ports
    this.warnings = new ThrottledWarnings(ports.logger, ports.clock)
    this.lost = new LostTopics(ports, {
      exports: (topic) => terms.exports(topic),
      onUnknown: () => this.warnOnEachTopic(),
      onRead: () => {
        this.saveSoon()
        this.wake()
      },
    })
    this.feed = feeds.open(this, {
      limits: linkLimits(feeds.limits),
      // As a member's filters do, these go to the children and not to the other members.
      peer: peerKey({ kind: 'mesh', name: BACKBONE }),
      carries: (origin) => network.isOwn(origin) || network.routes.get(origin)?.via?.startsWith('child:') === true,
    })
    this.saved = new SavedFeed(EXPORT_BACKLOG, '', this.feed, feeds, journal)
    this.termsChanged()
    const record = records?.get(EXPORT, '')
    if (records && record) {
      this.lost.restore(records, record.unread ?? [])
      this.saved.restore(record.feed, records)
      this.stream = record.stream
      this.sent = new Map(record.sent)
      const warned = records.get(WARNED_TOPICS, '')
      this.warned ??= warned?.topics && new Set(warned.topics)
    } else this.checkpoint()
  }

  static wasSaved(records: StoredRecords): boolean {
    return records.get(EXPORT, '') !== undefined
  }

  get backlog(): number {
    return this.feed.backlog.messages
  }

  termsChanged(): void {
    const { feed } = this
    const { feeds } = this.ports
    const former = [...feed.spans]
    for (const topic of this.terms.exportFilters())
      feeds.addSpan({ feed, filter: { topic, local: true }, begins: {}, bestEffort: false })
    for (const span of former) feeds.removeSpan(span)
  }

  routesChanged(): void {
    const { feed } = this
    const origin = this.carrier.reach?.origin
    feed.attend(origin !== undefined)
    if (origin === undefined) for (const { backlog } of feed.lanes) backlog.trimBestEffort(Number.POSITIVE_INFINITY)
    else if (origin !== this.stream) {
      this.stream = origin
      this.sent.clear()
      this.certain.clear()
    }
    // A child that has moved is its new member's to send.
    for (const lane of feed.lanes) if (!feed.carries(lane.origin)) feed.release(lane, lane.indexed)
    for (const each of this.sent.keys()) {
      if (feed.carries(each)) continue
      this.sent.delete(each)
      this.certain.delete(each)
    }
    this.wake()
  }

  /** Answers between two bursts, when nothing is on its way. */
  position(frontier: Frontier, done: (position: StreamPosition) => void): void {
    if (this.waiters.length >= MAX_WAITERS) this.waiters.shift()
    this.waiters.push(() => {
      const finished = this.feed.finished()
      const sent = [...this.sent].map(([origin, { last }]) => [origin, Math.max(last, seqAt(finished, origin))])
      const places = [...this.sent].map(([origin, marks]) => placeBefore(marks, seqAt(frontier, origin)))
      const after = places.includes(undefined) ? undefined : Math.min(Number.MAX_SAFE_INTEGER, ...(places as number[]))
      done({ sent: Object.fromEntries(sent), after })
    })
    this.wake()
  }

  /** The site has left the backbone. */
  remove(): void {
    const { journal, feeds } = this.ports
    this.closed = true
    journal.remove(EXPORT, '')
    journal.remove(WARNED_TOPICS, '')
    this.lost.erase()
    this.saved.erase()
    feeds.close(this.feed)
  }

  wake(): void {
    if (this.busy || !this.carrier.reach) return
    this.busy = true
    this.ports.clock.soon(() => this.step())
  }

  gap(gap: Gap): void {
    this.ports.onGap('link to the backbone', gap)
    // Those that are counted as missing are QoS 0 that has waited out an outage.
    if (gap.cause === 'missing' && gap.count === 0) this.warnOnEachTopic()
  }

  dropped(origin: string, seq: number): void {
    this.lost.dropped(origin, seq)
    this.saveSoon()
  }

  checkpoint(): void {
    if (!this.closed) this.ports.journal.save(EXPORT, '', this.record, this.saved.saveChunks)
  }

  inFlight(origin: string): number[] {
    return this.lost.unreadOf(origin)
  }

  private readonly record = (): ExportRecord => ({
    feed: this.saved.record(),
    stream: this.stream,
    sent: [...this.sent],
    unread: this.lost.unread,
  })

  private step(): void {
    const { feed } = this
    if (this.closed || !this.carrier.reach) {
      this.busy = false
      return
    }
    const unsure = [...feed.origins()].find((origin) => feed.carries(origin) && !this.certain.has(origin))
    if (unsure !== undefined) {
      this.ascertain(unsure)
      return
    }
    this.burst = this.burst.filter((entry) => this.isDue(entry))
    for (const waiter of this.waiters.splice(0)) waiter()
    this.lost.forget((lost) => !feed.carries(lost.origin) || (this.certain.has(lost.origin) && !this.isDue(lost)))
    // A stub has the `seq` of a message that it stands for, so it must go before all that is later.
    if (!this.lost.isReading) this.fill()
    this.release()
    if (this.burst.length > 0) this.append()
    else this.busy = false
  }

  private ascertain(origin: string): void {
    const { stream } = this
    this.carrier.call('lastOf', { origin }, (answer) => {
      if (!answer || stream !== this.stream) return this.retryLater()
      const known = this.sent.get(origin)
      // A child that was at another member goes on from what that one had sent.
      if (!known && answer.seq > 0 && !this.network.isOwn(origin)) this.feed.rewind(origin, answer.seq)
      this.sent.set(origin, { last: Math.max(answer.seq, known?.last ?? 0), marks: known?.marks ?? [] })
      this.certain.add(origin)
      this.step()
    })
  }

  private isDue({ origin, seq, topic }: Pick<Entry, 'origin' | 'seq' | 'topic'>): boolean {
    return seq > (this.sent.get(origin)?.last ?? Number.POSITIVE_INFINITY) && this.terms.exports(topic)
  }

  private fill(): void {
    const { feed, burst } = this
    const taken = new Map(burst.map(({ origin, seq }) => [origin, seq]))
    let bytes = burst.reduce((sum, entry) => sum + sizeOf(entry), 0)
    const hasRoom = (): boolean => burst.length < this.burstLimit && bytes < BURST_BYTES
    for (const lost of this.lost.list()) {
      if (!hasRoom()) return
      if (lost.seq <= (taken.get(lost.origin) ?? 0) || !this.isDue(lost)) continue
      burst.push(topicStub(lost, this.ports.clock.monotonicMs()))
      bytes += lost.topic.length
    }
    while (hasRoom()) {
      const entry = feed.peek()
      if (!entry) return
      feed.take(entry)
      if (!this.isDue(entry)) continue
      burst.push(this.withWarning(entry))
      bytes += sizeOf(entry)
    }
  }

  private warnOnEachTopic(): void {
    this.warned = new Set()
    this.saveWarned()
  }

  /** No one channel reaches every subscriber, so a loss on unknown topics is flagged on each topic in turn. */
  private withWarning(entry: Entry): Entry {
    const { warned } = this
    if (!warned || entry.qos === 0 || warned.has(entry.topic)) return entry
    if (warned.add(entry.topic).size >= MAX_WARNED_TOPICS) this.warned = undefined
    return { ...entry, extras: { ...entry.extras, relayed: { origin: entry.origin, seq: entry.seq, afterLoss: true } } }
  }

  private saveWarned(): void {
    if (this.closed) return
    const record = { topics: this.warned && [...this.warned] }
    this.ports.journal.saveEachSecond(WARNED_TOPICS, '', () => record)
  }

  private release(): void {
    const { feed } = this
    const before = feed.backlog.messages
    for (const lane of feed.lanes) {
      const unsent = this.burst.find(({ origin }) => origin === lane.origin)
      feed.release(lane, unsent ? unsent.seq - 1 : lane.sent)
    }
    if (feed.backlog.messages < before) this.saveSoon()
  }

  private saveSoon(): void {
    if (!this.closed) this.ports.journal.saveEachSecond(EXPORT, '', this.record, this.saved.saveChunks)
  }

  private append(): void {
    const { attempt, stream } = this
    const entries = this.burst.slice(0, this.burstLimit).map((entry) => withClaims(entry, this.terms.claims()))
    this.carrier.call('append', { entries, attempt, nowMs: this.ports.clock.monotonicMs() }, (answer) => {
      if (!answer || stream !== this.stream) {
        for (const { origin } of entries) this.certain.delete(origin)
        return this.retryLater()
      }
      const { stored, at } = answer
      for (const [origin, seq] of new Map(entries.slice(0, stored).map((entry) => [entry.origin, entry.seq]))) {
        const sent = this.sent.get(origin)
        if (sent) noteSent(sent, seq, at - 1)
      }
      this.burst = [
        ...(stored === 0 ? this.insteadOf(entries[0] as Entry) : []),
        ...this.burst.slice(Math.max(1, stored)),
      ]
      if (entries.slice(0, stored).some(isWarning) && !this.burst.some(isWarning)) this.saveWarned()
      // Another site's post in between cuts a burst short, and what follows it has been sent for nothing.
      const cut = stored < entries.length
      if (cut) this.attempt++
      this.burstLimit = Math.min(MAX_BURST_ENTRIES, cut ? 2 * stored + 8 : Math.max(this.burstLimit, 2 * stored))
      this.step()
    })
  }

  /** For an entry that is too large: its stub, and if that is too large as well, the least that one can be. */
  private insteadOf(entry: Entry): Entry[] {
    if (!isStub(entry)) {
      const what = `A message of ${entry.payload.length} bytes on ${JSON.stringify(entry.topic)} stays at this site`
      this.warnings.warn('too large', `${what}: it is over the backbone's max_payload or max_msg_size.`)
      this.gap({ cause: 'backbone', count: 1 })
      if (isWarning(entry)) this.warned?.delete(entry.topic)
      return [stubFor(entry)]
    }
    if (entry.extras?.relayed?.lost !== 'topic') return [topicStub(entry, entry.enteredMs)]
    this.lost.forget(({ origin, seq }) => origin === entry.origin && seq === entry.seq)
    return []
  }

  private retryLater(): void {
    this.ports.clock.after(RETRY_MS, () => this.step())
  }
}

function isWarning({ extras }: Entry): boolean {
  return extras?.relayed?.afterLoss === true
}
