import type { Chunk } from '../../feeds/backlog.ts'
import type { Feed } from '../../feeds/feed.ts'
import type { FeedRecord, SavedFeed } from '../../feeds/saved-feed.ts'
import type { Span } from '../../feeds/span.ts'
import type { Stretch } from '../../feeds/upstream.ts'
import type { Entry } from '../../log/entry.ts'
import { earlier, type Frontier, seqAt } from '../../log/frontier.ts'
import type { LogWatcher } from '../../log/log.ts'
import { isBackbone } from '../../log/origin.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { recordKind } from '../../log/stored-records.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import { openPinFeed } from './pin-feed.ts'
import { filterFor, mayMatch, prefixOf } from './topic-prefix.ts'

const ADVERTS = recordKind<AdvertsRecord>('adverts')
const BACKLOGS = recordKind<Chunk>('escrow-backlog')
/** Past these counts, new topics are advertised by their first level, and then as "everything". */
const MAX_TWO_LEVEL = 200
const MAX_ADVERTS = 256
const REVIEW_MS = 30_000

interface Advert {
  /** Its latest entry, and the latest that went to disk. */
  lastSeq: number
  lastStoredSeq: number
  /** Pins its entries until every gateway has had time to ask for them. */
  escrow: Span | undefined
}

interface AdvertsRecord {
  prefixes: [prefix: string, escrowBegins: Frontier | undefined][]
  quietAfter: number
  feed: FeedRecord
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'retained' | 'retention' | 'clock'>

/** Stock clients do not advertise, so their gateway does, from what enters at it. */
export class Adverts implements LogWatcher, LinkWatcher {
  /** Past this `seq`, every entry is on a topic that is still advertised. */
  quietAfter = 0
  private readonly byPrefix = new Map<string, Advert>()
  private readonly escrow: Feed
  private readonly savedEscrow: SavedFeed
  private lastTopic = ''
  private lastAdvert: Advert | undefined
  private calm = false

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    records: StoredRecords,
  ) {
    const { log } = ports
    const { feed, saved } = openPinFeed(network, ports, BACKLOGS, '', () => this.escrow.spans.size > 0 && this.save())
    this.escrow = feed
    this.savedEscrow = saved
    const record = records.get(ADVERTS, '')
    const holdsUnknown = [...network.routes.own].some((origin) => log.head(origin) > 0)
    // Which entry was each topic's last is not saved, so each counts as used just now.
    for (const [prefix, begins] of record?.prefixes ?? (holdsUnknown ? [['', undefined] as const] : [])) {
      this.add(prefix, begins).lastStoredSeq = log.head(log.origin) + 1
    }
    this.quietAfter = record?.quietAfter ?? 0
    if (record && feed.spans.size > 0) saved.restore(record.feed, records)
    log.watch(this)
    this.scheduleReview()
  }

  prefixes(): Iterable<string> {
    return this.byPrefix.keys()
  }

  /** Whether the log still has every entry of an own origin that the stretch matches, though history has let go. */
  vouches(origin: string, { filter, after }: Stretch): boolean {
    if (after < this.quietAfter || origin !== this.network.origin) return false
    const intact = after >= (this.escrow.existingLane(origin)?.lost ?? 0)
    return [...this.byPrefix].every(
      ([prefix, { escrow, lastStoredSeq }]) =>
        !mayMatch(filter.topic, prefix) || lastStoredSeq <= after || (intact && escrow && prefix !== ''),
    )
  }

  numbered({ topic, seq, qos }: Entry): void {
    if (topic !== this.lastTopic) this.lastAdvert = undefined
    this.lastTopic = topic
    this.lastAdvert ??= this.advertFor(topic) ?? this.advertise(topic)
    this.lastAdvert.lastSeq = seq
    if (qos > 0) this.lastAdvert.lastStoredSeq = seq
  }

  revealed(): void {}

  /** A subscriber beyond an uplink asks only for advertised topics, and an absent origin cannot advertise this one. */
  advertiseFor({ origin, topic }: Entry): void {
    if (this.advertFor(topic) || !this.hasUplinks()) return
    const adverts = this.network.routes.get(origin)?.gone ? [] : (this.network.peerFor(origin)?.adverts ?? [])
    if (!adverts.some((prefix) => mayMatch(topic, prefix))) this.advertise(topic)
  }

  /** For the retained messages of origins that are absent. */
  advertiseOrphans(): void {
    const { network } = this
    const { retained } = this.ports
    for (const topic of this.hasUplinks() ? retained.keptTopics() : []) {
      const entry = retained.keptMessage(topic)?.entry
      if (entry && !network.reaches(entry.origin)) this.advertiseFor(entry)
    }
  }

  /** Advertises by their first level alone the prefixes whose second must not be kept. */
  widen(isTelling: (prefix: string) => boolean): void {
    const { byPrefix } = this
    for (const prefix of [...byPrefix.keys()].filter((each) => each.includes('/') && isTelling(each))) {
      const wide = prefixOf(prefix, 1)
      const joining = [prefix, wide].flatMap((each) => byPrefix.get(each) ?? [])
      const escrows = joining.flatMap(({ escrow }) => escrow ?? [])
      const begins = escrows.length === joining.length ? escrows.map((span) => span.begins).reduce(earlier) : undefined
      for (const span of escrows) this.ports.feeds.removeSpan(span)
      byPrefix.delete(prefix)
      Object.assign(this.add(wide, begins), {
        lastSeq: Math.max(...joining.map(({ lastSeq }) => lastSeq)),
        lastStoredSeq: Math.max(...joining.map(({ lastStoredSeq }) => lastStoredSeq)),
      })
      if (this.escrow.spans.size === 0) this.releaseEscrow()
      this.lastAdvert = undefined
      this.save()
      for (const peer of this.network.peers.values()) peer.announceSoon()
    }
  }

  routesChanged(): void {
    this.calm = false
  }

  private hasUplinks(): boolean {
    return [...this.network.peers.values()].some(({ kind }) => kind !== 'mesh')
  }

  private advertFor(topic: string): Advert | undefined {
    const { byPrefix } = this
    return byPrefix.get(prefixOf(topic, 2)) ?? byPrefix.get(prefixOf(topic, 1)) ?? byPrefix.get('')
  }

  private advertise(topic: string): Advert {
    const { size } = this.byPrefix
    const { peers } = this.network
    const prefix = prefixOf(topic, size < MAX_TWO_LEVEL ? 2 : size < MAX_ADVERTS ? 1 : 0)
    const advert = this.add(prefix, peers.size > 0 ? this.escrow.present() : undefined)
    this.calm = false
    this.save()
    for (const peer of peers.values()) peer.announceSoon()
    return advert
  }

  private add(prefix: string, begins: Frontier | undefined): Advert {
    const filter = { topic: filterFor(prefix), visible: 'any' } as const
    const escrow = begins && { feed: this.escrow, filter, begins, bestEffort: false }
    if (escrow) this.ports.feeds.addSpan(escrow)
    const advert = { lastSeq: 0, lastStoredSeq: 0, escrow }
    this.byPrefix.set(prefix, advert)
    return advert
  }

  private scheduleReview(): void {
    this.ports.clock.after(REVIEW_MS, () => {
      const allReached = [...this.network.routes.entries()].every(
        ([origin, { via, gone }]) => gone || via === undefined || isBackbone(origin) || this.network.reaches(origin),
      )
      if (allReached && this.calm) this.endEscrow()
      this.calm = true
      this.withdrawUnused()
      this.scheduleReview()
    })
  }

  private endEscrow(): void {
    const { escrow } = this
    if (escrow.spans.size === 0) return
    for (const span of escrow.spans) this.ports.feeds.removeSpan(span)
    for (const advert of this.byPrefix.values()) advert.escrow = undefined
    this.releaseEscrow()
    this.save()
  }

  private releaseEscrow(): void {
    for (const lane of this.escrow.lanes) this.escrow.release(lane, lane.indexed)
  }

  private withdrawUnused(): void {
    const { log, retention, feeds, retained } = this.ports
    const { origin } = log
    const formerPinned = [...this.network.routes.own].some(
      (own) => own !== origin && feeds.pinned(own, 0, log.head(own)).seqs.length > 0,
    )
    for (const [prefix, { lastSeq, lastStoredSeq, escrow }] of formerPinned ? [] : this.byPrefix) {
      if (escrow || lastSeq > log.inMemoryAfter(origin) || lastStoredSeq > seqAt(retention.expired, origin)) continue
      const pins = feeds.pinned(origin, 0, lastStoredSeq)
      if (pins.seqs.length > 0 || pins.through < lastStoredSeq) continue
      if (prefix === '' ? retained.count > 0 : retained.matching({ topic: filterFor(prefix) }).length > 0) continue
      this.byPrefix.delete(prefix)
      this.lastAdvert = undefined
      this.quietAfter = Math.max(this.quietAfter, lastStoredSeq)
      this.save()
      for (const peer of this.network.peers.values()) peer.announceSoon()
    }
  }

  private save(): void {
    this.ports.journal.saveWithNext(
      ADVERTS,
      '',
      (): AdvertsRecord => ({
        prefixes: [...this.byPrefix].map(([prefix, { escrow }]) => [prefix, escrow?.begins]),
        quietAfter: this.quietAfter,
        feed: this.savedEscrow.record(),
      }),
      this.savedEscrow.saveChunks,
    )
  }
}
