import type { Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Gap } from '../../feeds/gap.ts'
import type { FetchedPage } from '../../feeds/upstream.ts'
import { keyOf } from '../../filters/cover.ts'
import { type Filter, matches } from '../../filters/filter.ts'
import { asReadAt, withoutClaims } from '../../log/claimed-places.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import type { Area } from '../../places/area.ts'
import type { Claims } from '../../places/place-claims.ts'
import type { Insertion } from '../delivery/insertion.ts'
import type { Subscription } from '../subscription.ts'
import { fixedFilter, parseHeldFilter, type Subscriptions } from '../subscriptions.ts'
import { beginningsIn, type Coverage, isPast, joinedCoverage } from './coverage.ts'

/** Beyond these, the oldest is given up. */
export const MAX_TRANSFER_SPANS = 32
const MAX_TAKEN = 64
const MAX_HAD_ORIGINS = 64
const RETRY_MS = 500
/** Longer than a cluster takes to elect a leader. After it the site's own messages wait no more. */
const PATIENCE_MS = 15_000

/** What a subscription has had straight from gateways that had not yet sent it to the backbone. */
interface Had {
  text: string
  seqs: Frontier
  /** Up to here it was not yet subscribed, so it has spared no other subscription a message. */
  since?: Frontier | undefined
}

/** Each frontier is as one site saw it: that site's origins by name, and all others as the backbone's. */
export interface TransferSpan {
  text: string
  area?: Area | undefined
  /** As the site that was left saw them. */
  begins: Frontier
  ends?: Frontier | undefined
  /** Where the feed takes over at the site that was entered. */
  until: Frontier
}

/** What the names of places meant at the site that was left. */
export interface FormerSite {
  origins: string[]
  claims: Claims
}

/** The backlog of one visit to another site: a range of the backbone's stream, and which entries in it are owed. */
interface OwedRange {
  id: string
  origin: string
  /** The position in the stream, which moves on with each entry that is taken. */
  after: number
  through: number
  spans: TransferSpan[]
  had: Had[]
  site?: FormerSite | undefined
  /** What the session covered when it took this range on. */
  except?: Coverage[] | undefined
}

export interface TransferBacklogRecord {
  owed: OwedRange[]
  /** The ids of the latest transfers that this session has taken in, delivered or not. */
  taken: string[]
  had: Had[]
  coverage?: Coverage[] | undefined
}

interface TransferBacklogOwner {
  readonly id: string
  wake(): void
  checkpoint(): void
  gap(gap: Gap): void
}

interface Reading {
  transferSpan: OwedRange
  spans: (TransferSpan & { filter: Filter })[]
  beginningsOf(entry: Entry, text: string): Frontier[]
  /** The next to be taken is last. */
  entries: Entry[]
  through: number
  fetching: boolean
  waitingSinceMs: number | undefined
}

/** What a session that came from another site is owed. It stays in the backbone's stream, and goes before the feed. */
export class TransferBacklog {
  coverage: Coverage[] = []
  private owed: OwedRange[] = []
  private taken: string[] = []
  private had: Had[] = []
  private reading: Reading | undefined

  constructor(
    private readonly owner: TransferBacklogOwner,
    private readonly subscriptions: Subscriptions,
    private readonly context: { clock: Clock; feeds: Feeds },
  ) {}

  /** For spreading into a record. Most sessions never leave their site, and have none. */
  part(): { arrears?: TransferBacklogRecord } {
    const { owed, taken, had, coverage } = this
    return taken.length === 0 ? {} : { arrears: { owed: owed.map((each) => ({ ...each })), taken, had, coverage } }
  }

  hasTaken(id: string): boolean {
    return this.taken.includes(id)
  }

  /** Takes on what another version is owed, but for transfers that this one has taken in, and for what it covers. */
  absorb(record: TransferBacklogRecord | undefined, covered: readonly Coverage[] = []): void {
    if (!record) return
    this.owed.push(
      ...record.owed.flatMap((transferSpan) =>
        this.hasTaken(transferSpan.id) ? [] : { ...transferSpan, except: [...(transferSpan.except ?? []), ...covered] },
      ),
    )
    this.taken = [...new Set([...this.taken, ...record.taken])].slice(-MAX_TAKEN)
    this.had = joinedHad(this.had, record.had)
    this.coverage = joinedCoverage(this.coverage, record.coverage ?? [])
    if (this.owed.length <= MAX_TRANSFER_SPANS) return
    this.owed = this.owed.slice(-MAX_TRANSFER_SPANS)
    this.owner.gap({ cause: 'moves', count: 0 })
  }

  cancel(text: string): void {
    const isOther = (each: { text: string }): boolean => each.text !== text
    this.owed = this.owed.map((transferSpan) => ({ ...transferSpan, spans: transferSpan.spans.filter(isOther) }))
    this.had = this.had.filter(isOther)
    this.coverage = this.coverage.filter(isOther)
  }

  /** The subscriptions that have not had this entry of the feed at its own site. */
  withoutRepeats(entry: Entry, subscriptions: Subscription[]): Subscription[] {
    const source = entry.extras?.relayed
    if (!source || this.had.length === 0) return subscriptions
    const served = subscriptions.filter(({ filter }) => hasHad(this.had, filter.text, entry))
    const wasSent = ({ filter }: Subscription): boolean =>
      this.had.some(({ text, since = {} }) => text === filter.text && source.seq > seqAt(since, source.origin))
    const sent = served.filter(wasSent)
    const owed = subscriptions.filter(
      (each) => !served.includes(each) && !sent.some(({ filter }) => isSentAlike(filter, each.filter)),
    )
    // Each origin comes in order, so nothing that it has passed comes again.
    this.had = this.had.flatMap(({ text, seqs, since }) => {
      const left = Object.entries(seqs).filter(([origin, seq]) => origin !== source.origin || seq > source.seq)
      return left.length === 0 ? [] : { text, seqs: Object.fromEntries(left), since }
    })
    return owed
  }

  /** `waiting` holds up the feed, and the session is woken later. */
  next(): Insertion | 'waiting' | undefined {
    for (let transferSpan = this.owed[0]; transferSpan; transferSpan = this.owed[0]) {
      const reading = this.readingOf(transferSpan)
      const entry = reading.entries.pop()
      transferSpan.after = entry?.seq ?? reading.through
      if (entry) {
        const subscriptions = this.claimants(reading, entry)
        if (subscriptions.length > 0) return { entry, subscriptions, source: 'past' }
      } else if (transferSpan.after < transferSpan.through && transferSpan.spans.length > 0) {
        return this.fetch(reading)
      } else {
        this.owed.shift()
        this.reading = undefined
        this.owner.checkpoint()
      }
    }
    return undefined
  }

  private readingOf(transferSpan: OwedRange): Reading {
    if (this.reading?.transferSpan === transferSpan) return this.reading
    const spans = transferSpan.spans.map((span) => ({
      ...span,
      filter: fixedFilter(this.owner.id, parseHeldFilter(span.text), span.area),
    }))
    this.reading = {
      transferSpan,
      spans,
      beginningsOf: beginningsIn(transferSpan.except ?? []),
      entries: [],
      through: transferSpan.after,
      fetching: false,
      waitingSinceMs: undefined,
    }
    return this.reading
  }

  private claimants({ transferSpan, spans, beginningsOf }: Reading, entry: Entry): Subscription[] {
    if (entry.qos === 0) return []
    const owing = spans.filter(
      ({ text, filter, begins, ends, until }) =>
        isPast(entry, begins) &&
        !(ends && isPast(entry, ends)) &&
        !isPast(entry, until) &&
        !hasHad(transferSpan.had, text, entry) &&
        matches(filter, entry) &&
        !beginningsOf(entry, text).some((since) => isPast(entry, since)),
    )
    return [...new Set(owing.flatMap(({ text }) => this.subscriptions.get(text) ?? []))]
  }

  private fetch(reading: Reading): 'waiting' | undefined {
    const { clock, feeds } = this.context
    const { origin, after, through } = reading.transferSpan
    reading.waitingSinceMs ??= clock.monotonicMs()
    const leftMs = reading.waitingSinceMs + PATIENCE_MS - clock.monotonicMs()
    if (!reading.fetching) {
      reading.fetching = true
      const cancelWake = leftMs > 0 ? clock.after(leftMs + 1, () => this.owner.wake()) : undefined
      const filters = new Map(reading.spans.map(({ filter }) => [keyOf(filter), filter]))
      const stretches = [...filters.values()].map((filter) => ({ filter, after, through }))
      feeds.upstream.fetchWithOwn({ origin, after, through, stretches }, (page) => {
        cancelWake?.()
        if (page) this.take(reading, page)
        else clock.after(RETRY_MS, () => this.fetched(reading))
      })
    }
    return leftMs > 0 ? 'waiting' : undefined
  }

  private take(reading: Reading, { entries, through, gap }: FetchedPage): void {
    if (gap && this.reading === reading) this.owner.gap({ cause: 'backbone', count: 0 })
    const { site } = reading.transferSpan
    const claims = new Map(site?.claims)
    const asItRead = (entry: Entry): Entry =>
      !site || site.origins.includes(entry.extras?.relayed?.origin ?? '')
        ? withoutClaims(entry)
        : asReadAt(entry, claims)
    Object.assign(reading, { entries: entries.map(asItRead).reverse(), through, waitingSinceMs: undefined })
    this.fetched(reading)
  }

  private fetched(reading: Reading): void {
    reading.fetching = false
    this.owner.wake()
  }
}

export function joinedHad(a: readonly Had[], b: readonly Had[]): Had[] {
  const byText = new Map<string, Had>()
  for (const { text, seqs, since = {} } of [...a, ...b]) {
    const held = byText.get(text)
    byText.set(text, { text, seqs: joined(held?.seqs ?? {}, seqs), since: { ...since, ...held?.since } })
  }
  return [...byText.values()].flatMap(({ text, seqs, since = {} }) => {
    const latest = Object.keys(seqs).slice(-MAX_HAD_ORIGINS)
    const cut = (frontier: Frontier): Frontier => Object.fromEntries(latest.map((at) => [at, seqAt(frontier, at)]))
    return latest.length === 0 ? [] : { text, seqs: cut(seqs), since: cut(since) }
  })
}

function isSentAlike(a: Subscription['filter'], b: Subscription['filter']): boolean {
  return a.prefix === b.prefix && !a.share && !b.share
}

function hasHad(had: readonly Had[], wanted: string, { extras }: Entry): boolean {
  const source = extras?.relayed
  return !!source && had.some(({ text, seqs }) => text === wanted && source.seq <= seqAt(seqs, source.origin))
}
