import { appended } from '../base/appended.ts'
import type { Clock } from '../base/clock.ts'
import { Queue } from '../base/queue.ts'
import { blanked, blankStored, type IsErased } from './blank-entries.ts'
import { Fills } from './caught-up-entries.ts'
import { type Draft, type Entry, entryOf, sizeOf } from './entry.ts'
import type { Frontier } from './frontier.ts'
import type { EntrySource, Journal } from './journal.ts'
import { mergedPage } from './merged-page.ts'
import type { Page, Store, Stored } from './store.ts'
import { DEFAULT_TAIL_BYTES, Tail } from './tail.ts'

const ENTRY_OVERHEAD_BYTES = 512
/** Past this much waiting for the disk, publishers are held back. */
const CONGESTED_BYTES = 16 << 20
/** While the disk fails, this much of what nobody waits on is kept for it. Sessions report the rest as a gap. */
const UNWRITTEN_LIMIT_BYTES = 8 << 20
const TAIL_PAGE_ENTRIES = 8192
/** This many entries are worth a commit without waiting for more. */
const AMPLE_BATCH = 256
/** After a commit this slow and this full, the next waits a part of that time for its publishers' next messages. */
const SLOW_COMMIT = { ms: 10, entries: 8, delayPart: 1 / 3, maxDelayMs: 25 }

export interface LogWatcher {
  /** The entry has its `seq`. What is saved now is committed with it. */
  numbered?(entry: Entry): void
  /** The entry, which may have been numbered, will never be revealed. */
  withdrawn?(entry: Entry): void
  /** The entry may be delivered. Each origin's entries come in order. */
  revealed(entry: Entry): void
  /** Another member's entry is kept as its second copy, without being revealed. */
  copied?(entry: Entry): void
}

/** Tells a publisher that its message is on disk. It also names that message, whose `seq` may still change. */
type OnDurable = () => void

interface Time {
  wallMs: number
  monotonicMs: number
}

interface Arrival {
  entry: Entry
  /** Feeds do not see the entry until its commit has finished. */
  waits: boolean
  /** Absent for the gateway's own messages. */
  onDurable?: OnDurable | undefined
  /** Called after `onDurable`. */
  followers?: (() => void)[] | undefined
}

/** What entered at this gateway and what peers sent it, keyed by origin and `seq`. */
export class Log implements EntrySource {
  readonly origin: string
  /** What it picks is blanked as it comes in or is read, also before the disk has been cleared of it. */
  isErased: IsErased = () => false
  /** The payload with which such an entry stays, if it is not to be blanked. */
  remainsOf: (entry: Entry) => Uint8Array | undefined = () => undefined
  /** Those of which the disk may hold entries past any head. */
  private readonly writtenOrigins = new Set<string>()
  private readonly heads: Map<string, number>
  private readonly tail: Tail
  private readonly fills = new Fills()
  private readonly pruned = new Map<string, number>()
  private readonly watchers: LogWatcher[] = []
  private lastSeq: number
  private reservedSeq: number
  private readonly firstSeq: number
  private namesGiven = 0
  /** Numbered and not yet revealed, because it or an entry before it waits for the disk. */
  private readonly line = new Queue<Arrival>()
  /** Taken out of the line after a failed commit, so that QoS 0 flows on. Numbered anew at each try. */
  private parked: Arrival[] = []
  private awaited: Arrival[] = []
  private committing: Arrival[] = []
  /** Revealed while their commit hung. They are among the `unwritten`, and acknowledged once a commit has worked. */
  private readonly overdue = new Map<Entry, OnDurable | undefined>()
  /** Callbacks that go before those of the next commit's entries, and of the running commit's. */
  private readonly leading: (() => void)[] = []
  private committingLeading: (() => void)[] = []
  /** Entries that nobody waits on, and how many of them the running commit holds. */
  private unwritten: Entry[] = []
  private unwrittenCommitting = 0
  private untrimmedBytes = 0
  private waitingBytes = 0
  private ampleBatch = AMPLE_BATCH
  private arrivalTime: Time | undefined
  private reliefWaiters = new Set<() => void>()

  constructor(
    private readonly store: Store,
    stored: Stored,
    private readonly journal: Journal,
    private readonly clock: Clock,
    tailBytes: number = DEFAULT_TAIL_BYTES,
    /** Lowers the bounds on the tail and on what waits for the disk, for a small machine. */
    private readonly maxBytes: number = Number.POSITIVE_INFINITY,
  ) {
    this.origin = stored.origin
    this.heads = new Map(Object.entries(stored.heads))
    this.lastSeq = this.head(this.origin)
    this.heads.set(this.origin, this.lastSeq)
    this.firstSeq = this.lastSeq
    this.reservedSeq = store.reserve(this.lastSeq)
    this.tail = new Tail(Math.min(tailBytes, maxBytes))
    journal.takeEntriesFrom(this)
  }

  watch(watcher: LogWatcher): void {
    this.watchers.push(watcher)
  }

  origins(): Iterable<string> {
    return this.heads.keys()
  }

  /** How far an origin's entries have been revealed. */
  head(origin: string): number {
    return this.heads.get(origin) ?? 0
  }

  /** The `seq` of this gateway's latest entry, revealed or not. */
  get numberedThrough(): number {
    return this.lastSeq
  }

  blankInMemory(): void {
    this.tail.replaceEach(this.unlessErased)
    this.fills.replaceEach(this.unlessErased)
    this.unwritten = this.unwritten.map((entry) => (this.overdue.has(entry) ? entry : this.unlessErased(entry)))
  }

  /** See `blankStored`. */
  blankStored(isWanted: () => boolean, done: () => void): void {
    const { store, journal, clock } = this
    const origins = [...new Set([...this.origins(), ...this.writtenOrigins])]
    blankStored({ store, journal, clock }, origins, this.unlessErased, isWanted, done)
  }

  /** A name that no gateway has given or will give again. */
  uniqueName(): string {
    return `${this.origin}/${this.firstSeq}/${++this.namesGiven}`
  }

  frontier(): Frontier {
    return Object.fromEntries(this.heads)
  }

  /** Whether a message of this QoS should wait outside. A failing disk does not hold up QoS 0. */
  congested(qos: number): boolean {
    return (
      this.waitingBytes > Math.min(CONGESTED_BYTES, this.maxBytes) && (qos > 0 || this.journal.problem === undefined)
    )
  }

  /** Calls back once, when the log may no longer be congested. Returns how to stop waiting. */
  whenRelieved(action: () => void): () => void {
    this.reliefWaiters.add(action)
    return () => this.reliefWaiters.delete(action)
  }

  /** Adds a message that goes nowhere until it is on disk. If nobody is to be told of that, it waits for no failing disk. */
  appendDurably(draft: Draft, onDurable?: () => void): void {
    const isFailing = this.journal.problem !== undefined
    if (isFailing && !onDurable) {
      this.append(draft)
      return
    }
    this.waitingBytes += sizeOf(draft) + ENTRY_OVERHEAD_BYTES
    const arrival = { entry: this.stamp(draft), waits: true, onDurable }
    if (!onDurable || (!isFailing && this.parked.length === 0)) this.lineUp(arrival)
    else this.parked.push(arrival)
    this.journal.flush()
  }

  /** Calls back once all that has been saved is on disk, in its turn among the publishers that wait. */
  whenDurable(action: () => void): void {
    const last = this.parked.at(-1) ?? this.awaited.findLast(({ onDurable }) => onDurable)
    if (last) last.followers = appended(last.followers, action)
    else this.leading.push(action)
    this.journal.flush()
  }

  /** Takes back those of the messages that no commit holds since the disk failed, and returns them. They are never told. */
  withdraw(messages: ReadonlySet<OnDurable>): Set<OnDurable> {
    const withdrawn = new Set<OnDurable>()
    for (const arrival of this.parked.splice(0)) {
      const { entry, onDurable, followers = [] } = arrival
      if (!onDurable || !messages.has(onDurable)) {
        this.parked.push(arrival)
        continue
      }
      withdrawn.add(onDurable)
      this.waitingBytes -= sizeOf(entry) + ENTRY_OVERHEAD_BYTES
      for (const watcher of this.watchers) watcher.withdrawn?.(entry)
      for (const action of followers) this.whenDurable(action)
    }
    if (withdrawn.size > 0) this.clock.soon(() => this.tellOfRelief())
    return withdrawn
  }

  /**
   * Takes the running commit for hung, if any of the messages still waits for it or behind it. Returns the `seq`s of
   * those that it holds. The others can be withdrawn.
   */
  stopWaitingFor(messages: ReadonlySet<OnDurable>): Map<OnDurable, number> {
    const isMeant = ({ onDurable }: Arrival): boolean => onDurable !== undefined && messages.has(onDurable)
    if (this.committing.some(isMeant) || this.awaited.some(isMeant)) this.hung()
    const seqs = new Map<OnDurable, number>()
    for (const [{ seq }, onDurable] of this.overdue) if (onDurable && messages.has(onDurable)) seqs.set(onDurable, seq)
    return seqs
  }

  /** Whether that entry of this gateway has been revealed without its commit, and is still not on disk. */
  isOverdue(seq: number): boolean {
    return [...this.overdue.keys()].some((entry) => entry.seq === seq)
  }

  /** Whether the entry was numbered since this gateway started. */
  isOfThisRun(origin: string, seq: number): boolean {
    return origin === this.origin && seq > this.firstSeq
  }

  /** In a flood, lets the disk work on one batch while the next is read. Call only where nothing is half changed. */
  commitIfAmple(): void {
    if (this.awaited.length >= this.ampleBatch) this.journal.flushNow()
  }

  /** What `work` adds has arrived together, and gets one time. */
  together(work: () => void): void {
    this.arrivalTime = this.now()
    try {
      work()
    } finally {
      this.arrivalTime = undefined
    }
  }

  /** Adds a message that nobody waits on. At QoS 1 or 2 it is on disk within a second. */
  append(draft: Draft): void {
    const entry = this.stamp(draft)
    for (const watcher of this.watchers) watcher.numbered?.(entry)
    this.writeLater(entry)
    if (this.line.length === 0) {
      this.reveal(entry)
      return
    }
    this.waitingBytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    this.line.push({ entry, waits: false })
  }

  /** Takes the next entry that a peer has sent of an origin. */
  receive(entry: Entry): void {
    if (entry.seq <= this.head(entry.origin)) return
    const kept = this.unlessErased(entry)
    this.writeLater(kept)
    this.reveal(kept)
  }

  /** A peer has sent all that it will of an origin up to `seq`. */
  advance(origin: string, seq: number): void {
    this.heads.set(origin, Math.max(seq, this.head(origin)))
  }

  /** Keeps entries that were fetched for one feed. They are not revealed: nobody else asked for them. */
  fill(entries: readonly Entry[]): void {
    for (const entry of entries.map(this.unlessErased)) {
      this.writtenOrigins.add(entry.origin)
      // Kept, one that this gateway has yet to number would take the place of the real one.
      const forged = entry.origin === this.origin && entry.seq > this.head(this.origin)
      if (forged) continue
      const held = this.recent(entry.origin, entry.seq)
      if (!held) this.fills.add(entry)
      // One that is still in memory may have left the disk before this feed could pin it.
      if (!held || entry.seq <= (this.pruned.get(entry.origin) ?? 0)) this.writeLater(held ?? entry)
    }
  }

  /** Keeps the second copies of another member's entries. Only `readStored` is sure to find them. */
  keepCopies(entries: readonly Entry[]): void {
    for (const entry of entries.map(this.unlessErased)) {
      this.writtenOrigins.add(entry.origin)
      if (this.tail.get(entry.origin, entry.seq) && entry.seq > (this.pruned.get(entry.origin) ?? 0)) continue
      this.writeLater(entry)
      for (const watcher of this.watchers) watcher.copied?.(entry)
    }
  }

  /** The disk keeps only what is pinned of the origin up to `seq`. */
  notePruned(origin: string, seq: number): void {
    this.pruned.set(origin, Math.max(seq, this.pruned.get(origin) ?? 0))
  }

  /** The entry, if it is still in memory. */
  recent(origin: string, seq: number): Entry | undefined {
    return this.tail.get(origin, seq) ?? this.fills.get(origin, seq)
  }

  /** As `recent`, for a page of ascending `seq`s. */
  recentOf(origin: string): (seq: number) => Entry | undefined {
    const inTail = this.tail.cursor(origin)
    return (seq) => inTail(seq) ?? this.fills.get(origin, seq)
  }

  /** Past this `seq`, all that the origin's stream has brought is in memory. */
  inMemoryAfter(origin: string): number {
    return Math.min(this.tail.wholeAfter(origin), this.head(origin))
  }

  /** Every revealed entry past `after`, if they are in memory and few. */
  recentPast(origin: string, after: number): Entry[] | undefined {
    const head = this.head(origin)
    if (after >= head) return []
    if (after < this.tail.wholeAfter(origin)) return undefined
    const entries = this.tail.range(origin, after, head, TAIL_PAGE_ENTRIES)
    return entries.length < TAIL_PAGE_ENTRIES ? entries : undefined
  }

  /** One page of the revealed entries past `after`. */
  read(origin: string, after: number, done: (page: Page) => void): void {
    const head = this.head(origin)
    const tailAfter = this.tail.wholeAfter(origin)
    if (after >= tailAfter || after >= head) {
      const entries = this.tail.range(origin, after, head, TAIL_PAGE_ENTRIES)
      const through = entries.length === TAIL_PAGE_ENTRIES ? (entries.at(-1) as Entry).seq : Math.max(head, after)
      this.clock.soon(() => done({ entries, through }))
      return
    }
    this.readStored(origin, after, Math.min(head, tailAfter), done)
  }

  /** One page of what is on the disk or bound for it, revealed or not. */
  readStored(origin: string, after: number, through: number, done: (page: Page) => void): void {
    const inMemory = this.unwritten.filter((entry) => entry.origin === origin && entry.seq > after)
    this.store.read(origin, after, through, (page) => done(this.withoutErased(mergedPage(page, inMemory))))
  }

  /** One page of the ascending `seqs`. Those up to its `through` that it lacks are gone. */
  pick(origin: string, seqs: readonly number[], done: (page: Page) => void): void {
    const wanted = new Set(seqs)
    const inMemory = this.unwritten.filter((entry) => entry.origin === origin && wanted.has(entry.seq))
    for (const seq of seqs) {
      const entry = this.recent(origin, seq)
      if (entry) inMemory.push(entry)
    }
    const merge = (page: Page): void => done(this.withoutErased(mergedPage(page, inMemory)))
    // A disk that fails to write may hang on a read.
    if (this.journal.problem !== undefined && new Set(inMemory.map(({ seq }) => seq)).size === wanted.size)
      this.clock.soon(() => merge({ entries: [], through: seqs.at(-1) ?? 0 }))
    else this.store.pick(origin, seqs, merge)
  }

  gather(): Entry[] {
    this.ampleBatch = AMPLE_BATCH
    for (const arrival of this.parked.splice(0))
      this.lineUp({ ...arrival, entry: { ...arrival.entry, seq: this.nextSeq() } })
    if (this.leading.length > 0) this.committingLeading = this.committingLeading.concat(this.leading.splice(0))
    this.committing = this.awaited
    this.awaited = []
    this.unwrittenCommitting = this.unwritten.length
    return this.unwritten.concat(this.committing.map((arrival) => arrival.entry))
  }

  settled(durable: boolean, tookMs: number): void {
    const { committing, unwrittenCommitting } = this
    this.committing = []
    this.unwrittenCommitting = 0
    if (durable) {
      const leading = this.committingLeading.splice(0)
      this.overdue.clear()
      this.unwritten = this.unwritten.slice(unwrittenCommitting)
      if (tookMs >= SLOW_COMMIT.ms && committing.length >= SLOW_COMMIT.entries)
        this.awaitReplies(committing.length, tookMs)
      else this.commitIfAmple()
      for (const arrival of committing) arrival.waits = false
      this.revealReady()
      for (const action of leading) action()
      for (const arrival of committing) tellOfDurability(arrival)
    } else {
      const last = committing.findLast(({ onDurable }) => onDurable)
      if (last) last.followers = (last.followers ?? []).concat(this.leading.splice(0))
      this.park()
    }
    this.tellOfRelief()
  }

  /**
   * What the commit holds may yet reach the disk under its numbers, so it can be neither numbered anew nor skipped.
   * It is revealed, so that the rest can flow on, and its publishers go on waiting.
   */
  hung(): void {
    const overdue = this.committing.splice(0)
    for (const arrival of overdue) {
      arrival.waits = false
      this.overdue.set(arrival.entry, arrival.onDurable)
      this.committingLeading.push(() => tellOfDurability(arrival))
    }
    this.unwritten = overdue.map(({ entry }) => entry).concat(this.unwritten)
    this.unwrittenCommitting += overdue.length
    this.park()
    this.tellOfRelief()
  }

  readonly unlessErased = (entry: Entry): Entry => {
    if (!this.isErased(entry)) return entry
    const payload = this.remainsOf(entry)
    return payload ? { ...entry, payload } : blanked(entry)
  }

  /**
   * Publishers with a full window send more only once they are answered. If the next commit began at once, they would
   * fall into two halves that take turns, and each message would wait for two syncs.
   */
  private awaitReplies(answered: number, tookMs: number): void {
    this.ampleBatch = this.awaited.length + answered
    this.journal.delay(Math.min(tookMs * SLOW_COMMIT.delayPart, SLOW_COMMIT.maxDelayMs))
  }

  private withoutErased({ entries, through }: Page): Page {
    return { entries: entries.map(this.unlessErased), through }
  }

  private tellOfRelief(): void {
    const waiters = this.reliefWaiters
    this.reliefWaiters = new Set()
    for (const action of waiters) action()
  }

  private writeLater(entry: Entry): void {
    if (entry.qos === 0) return
    this.unwritten.push(entry)
    this.journal.flushLater()
    if (this.journal.problem === undefined) return
    // No commit ends while the disk hangs, so nothing else would keep these within their bound.
    this.untrimmedBytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    if (this.untrimmedBytes > UNWRITTEN_LIMIT_BYTES / 8) this.trimUnwritten()
  }

  private stamp(draft: Draft): Entry {
    const marked = this.clock.isUncertain?.() ? { ...draft, extras: { ...draft.extras, timeUncertain: true } } : draft
    const { wallMs, monotonicMs } = this.arrivalTime ?? this.now()
    return entryOf(marked, this.origin, this.nextSeq(), wallMs, monotonicMs)
  }

  private now(): Time {
    return { wallMs: this.clock.wallMs(), monotonicMs: this.clock.monotonicMs() }
  }

  private nextSeq(): number {
    if (this.lastSeq === this.reservedSeq) this.reservedSeq = this.store.reserve(this.lastSeq)
    return ++this.lastSeq
  }

  private lineUp(arrival: Arrival): void {
    for (const watcher of this.watchers) watcher.numbered?.(arrival.entry)
    this.line.push(arrival)
    this.awaited.push(arrival)
  }

  private park(): void {
    const later = this.parked
    this.parked = []
    this.awaited = []
    for (const arrival of this.line.takeAll()) {
      if (arrival.waits && arrival.onDurable) this.parked.push(arrival)
      else {
        if (arrival.waits) this.unwritten.push(arrival.entry)
        this.line.push({ entry: arrival.entry, waits: false })
      }
    }
    this.parked = this.parked.concat(later)
    this.revealReady()
    this.trimUnwritten()
  }

  /** Spares what the running commit holds, and what a publisher will be told is on disk. */
  private trimUnwritten(): void {
    let bytes = 0
    const excess = this.unwritten.findLastIndex((entry) => {
      bytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
      return bytes > UNWRITTEN_LIMIT_BYTES
    })
    this.unwritten = this.unwritten.filter(
      (entry, index) => index < this.unwrittenCommitting || index > excess || this.overdue.has(entry),
    )
    this.untrimmedBytes = 0
  }

  private revealReady(): void {
    for (let next = this.line.at(0); next && !next.waits; next = this.line.at(0)) {
      this.line.shift()
      this.waitingBytes -= sizeOf(next.entry) + ENTRY_OVERHEAD_BYTES
      this.reveal(next.entry)
    }
  }

  private reveal(entry: Entry): void {
    this.tail.push(entry, this.head(entry.origin))
    this.heads.set(entry.origin, entry.seq)
    for (const watcher of this.watchers) watcher.revealed(entry)
  }
}

function tellOfDurability({ onDurable, followers }: Arrival): void {
  onDurable?.()
  if (followers) for (const action of followers) action()
}
