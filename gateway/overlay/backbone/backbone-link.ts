import type { Cancel } from '../../base/clock.ts'
import { keyOf } from '../../filters/cover.ts'
import { type Filter, matches } from '../../filters/filter.ts'
import { FilterIndex } from '../../filters/matching/filter-index.ts'
import { asReadAt } from '../../log/claimed-places.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import { seqAt } from '../../log/frontier.ts'
import { BACKBONE } from '../../log/origin.ts'
import type { Link, LinkEvents } from '../links/link.ts'
import type { LinkMessage, MessageOf, Unicast } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import { ENTRY_OVERHEAD_BYTES, WINDOW_BYTES } from '../routing/link-sender.ts'
import { Border, type BorderParts } from './border.ts'
import type { Cluster, Following, StreamPage } from './cluster.ts'
import { isEcho, mayCross, relayed } from './relayed.ts'
import { StreamHistory } from './stream-history.ts'

/** The stream is not followed before the site's filters have come, or each session would catch up by itself. */
const FIRST_WANT_MS = 300
const HEARTBEAT_MS = 5000
/** QoS 0 is not kept for a link that is down, though the stream has it. */
const STALE_MS = 30_000
/** For one SUBSCRIBE. */
const MAX_RETAINED_BYTES = 8 << 20

type Ports = Pick<OverlayPorts, 'onGap'> & BorderParts

/**
 * Speaks for the cluster as a parent would: the site's filters become channels, and what they match comes back as the
 * entries of one origin. The exact match of content and place is made here. What leaves the site is the `Exporter`'s affair.
 */
export class BackboneLink implements Link {
  readonly kind = 'backbone'
  readonly name = BACKBONE
  readonly writable = true
  events: LinkEvents | undefined
  /** From when the link is up. */
  border: Border | undefined
  private readonly history: StreamHistory
  private readonly filters = new Map<string, Filter>()
  private readonly index = new FilterIndex<string>()
  private readonly timers = new Set<Cancel>()
  private following: Following | undefined
  private awaitingPage = false
  /** How far the stream has been read, and how far the site has been told of that. */
  private cursor = 0
  private told = 0
  private sentBytes = 0
  private acknowledgedBytes = 0
  private closed = false

  constructor(
    private readonly ports: Ports,
    private readonly cluster: Cluster,
    private readonly network: Network,
    private readonly joinedAt: number,
    private readonly onClose: (reason: string) => void,
  ) {
    this.history = new StreamHistory(cluster, network, joinedAt, ports.terms)
  }

  send(message: LinkMessage): void {
    if (message.type === 'hello') this.greet(message)
    else if (message.type === 'want') this.install(message)
    else if (message.type === 'begin') this.begin(message)
    else if (message.type === 'ack') this.acknowledged(message)
    else if (message.type === 'fetch') this.fetch(message)
    else if (message.type === 'recall') this.recall(message)
    else if ('hops' in message) this.border?.send(message)
  }

  close(reason: string): void {
    if (this.closed) return
    this.closed = true
    this.border?.stop()
    for (const cancel of this.timers) cancel()
    this.cluster.close()
    this.events?.closed(reason)
    this.onClose(reason)
  }

  private greet({ heads }: MessageOf<'hello'>): void {
    const { origin } = this.cluster
    this.told = seqAt(heads, origin)
    this.cursor = Math.max(this.told, this.joinedAt)
    const origins = [{ id: origin, reachable: true, quietAfter: 0 }]
    this.tell({ type: 'hello', heads: {}, held: [], origins, adverts: [''], peers: [] })
    this.tell({ type: 'synced' })
    this.border = new Border(this.ports, this.cluster, (message) => this.tell(message))
    this.tellOfBatch([], this.told)
    this.after(FIRST_WANT_MS, () => this.follow())
    const beat = (): void => {
      this.events?.heard()
      this.after(HEARTBEAT_MS, beat)
    }
    beat()
  }

  private install({ version, add, remove }: MessageOf<'want'>): void {
    for (const filter of remove) {
      this.filters.delete(keyOf(filter))
      this.index.remove(keyOf(filter))
    }
    for (const filter of add.filter(mayCross)) {
      this.filters.set(keyOf(filter), filter)
      this.index.add(filter, keyOf(filter))
    }
    this.tell({ type: 'installed', version, since: { [this.cluster.origin]: this.cursor }, waitedMs: 0 })
    this.following?.setFilters([...this.filters.values()])
    this.follow()
  }

  private follow(): void {
    this.following ??= this.cluster.follow(this.cursor, [...this.filters.values()])
    this.readOn()
  }

  private readOn(): void {
    if (!this.following || this.awaitingPage || this.sentBytes - this.acknowledgedBytes >= WINDOW_BYTES) return
    this.awaitingPage = true
    this.following.next((page) => {
      this.awaitingPage = false
      if (this.closed) return
      this.take(page)
      this.readOn()
    })
  }

  private take({ posts, after, through, unreadable = [] }: StreamPage): void {
    const staleMs = this.ports.clock.monotonicMs() - STALE_MS
    const entries = posts
      .filter(
        ({ entry }) => (entry.qos > 0 || entry.retain || entry.enteredMs > staleMs) && !isEcho(entry, this.network),
      )
      .map((post) => asReadAt(relayed(this.cluster.origin, post), this.ports.terms.claims()))
      .filter((entry) => this.index.match(entry).length > 0)
    const pass = (from: number, to: number): void => {
      const batch = entries.filter(({ seq }) => seq > from && seq <= to)
      for (const entry of batch) if (entry.qos > 0) this.sentBytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
      this.cursor = to
      this.tellOfBatch(batch, from)
    }
    // Malformed posts leave a hole. Each reader fetches it, and has a gap only if one was in its own channels.
    if (unreadable[0] !== undefined) pass(after, unreadable[0] - 1)
    pass(unreadable.at(-1) ?? after, through)
  }

  private tellOfBatch(entries: Entry[], after: number): void {
    if (this.cursor <= this.told) return
    this.told = this.cursor
    this.tell({ type: 'batch', progress: [[this.cluster.origin, after, this.cursor]], entries, bytes: this.sentBytes })
  }

  /** A subscription begins at the stream's end, however far behind that this site is. */
  private begin({ id, filters, everywhere, waitMs }: MessageOf<'begin'>): void {
    const crossing = filters.filter(mayCross)
    let end = this.cursor
    let left = crossing.length > 0 ? 3 : 1
    const finish = (): void => {
      cancel()
      left = -1
      this.tell({ type: 'begun', id, frontier: { [this.cluster.origin]: end } })
    }
    const cancel = this.after(waitMs, finish)
    // The asker's client may go on to another site as soon as it is answered.
    if (everywhere) this.border?.sync.whenWritten(() => --left === 0 && finish())
    else if (--left === 0) finish()
    if (crossing.length === 0) return
    this.cluster.call('end', {}, (answer) => {
      end = Math.max(end, answer?.at ?? 0)
      if (--left === 0) finish()
    })
    this.fetchRetained(crossing, [...new Set(crossing.map(({ topic }) => topic))], 0, () => --left === 0 && finish())
  }

  private fetchRetained(filters: Filter[], topics: string[], bytes: number, done: () => void): void {
    const topic = topics.pop()
    if (topic === undefined) {
      done()
      return
    }
    this.cluster.call('retained', { topic }, (answer) => {
      if (!answer) return done()
      // They keep their own origin and `seq`, since they have no place in the stream.
      const entries = answer.entries
        .filter((entry) => !isEcho(entry, this.network))
        .map((entry) => asReadAt(relayed(entry.origin, { at: entry.seq, entry }), this.ports.terms.claims()))
        .filter((entry) => filters.some((filter) => matches(filter, entry)))
      if (entries.length > 0) this.tell({ type: 'retained', entries })
      const total = entries.reduce((sum, entry) => sum + sizeOf(entry), bytes)
      const full = total >= MAX_RETAINED_BYTES && topics.length > 0
      if (full || !answer.whole) this.ports.onGap('link to the backbone', { cause: 'retained', count: 0 })
      this.fetchRetained(filters, full ? [] : topics, total, done)
    })
  }

  private acknowledged({ bytes }: MessageOf<'ack'>): void {
    this.acknowledgedBytes = bytes
    this.readOn()
  }

  private fetch({ id, from, wanted }: MessageOf<'fetch'>): void {
    this.history.fetch(wanted, (found) => {
      const page = found && { through: found.through, gap: found.gap }
      this.reply(from, { type: 'page', id, page, entries: found?.entries ?? [] })
    })
  }

  private recall({ id, from, query }: MessageOf<'recall'>): void {
    this.history.recall(query, (found) => {
      if (!found) return
      const { entries, ...page } = found
      this.reply(from, { type: 'recalled', id, page, entries })
    })
  }

  private reply(to: string, unicast: Unicast): void {
    this.tell({ ...unicast, from: this.cluster.origin, to, hops: 0 })
  }

  private tell(message: LinkMessage): void {
    this.ports.clock.soon(() => this.events?.receive(message))
  }

  private after(delayMs: number, action: () => void): Cancel {
    const cancel = (): void => {
      stop()
      this.timers.delete(cancel)
    }
    const stop = this.ports.clock.after(delayMs, () => {
      this.timers.delete(cancel)
      action()
    })
    this.timers.add(cancel)
    return cancel
  }
}
