import { EventEmitter } from 'node:events'
import type { Clock } from '../base/clock.ts'
import { compareStamps, nextStamp, type Stamp, ZERO_STAMP } from '../base/stamp.ts'
import { type Filter, matches } from '../filters/filter.ts'
import { isRelayed } from '../filters/message.ts'
import { type Draft, detached, type Entry, remainingLifeMs, sizeOf } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log, LogWatcher } from '../log/log.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'

export const RETAINED = recordKind<KeptMessage>('retained')
/** Roughly what a retained message costs in memory beyond its topic and payload. */
const OVERHEAD_BYTES = 400
const EXPIRY_CHECK_MS = 60_000

/** A topic's retained message as the site keeps it. An empty payload is a tombstone. */
interface KeptMessage {
  entry: Entry
  /** Its stamp as it is stored: the time and the count added together. The entry names the writer. */
  version: number
}

/**
 * The last retained message of each topic. Those that entered in this site are kept on disk, in the commit of their
 * entry. Those that change all the time, or that come from another site, lie over them in memory. One that the
 * backbone has relayed is held only while its topic has no other.
 */
export class Retained implements LogWatcher {
  bytes = 0
  readonly events = new EventEmitter<{ written: [topic: string]; expired: [topic: string] }>()
  private readonly kept = new Map<string, KeptMessage>()
  /** Numbered, and waiting for the disk. */
  private readonly staged = new Map<string, KeptMessage>()
  private readonly tombstones = new Set<string>()
  private readonly passing = new Map<string, Entry>()

  constructor(
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly limitBytes: number,
    /** Whether an origin is in this site, so that its retained messages come as copies and not by the log. */
    readonly isInSite: (origin: string) => boolean,
    records: StoredRecords,
  ) {
    for (const [, message] of records.all(RETAINED)) this.keep(message)
    log.watch(this)
    clock.after(EXPIRY_CHECK_MS, () => this.dropExpired())
  }

  get count(): number {
    return (
      this.kept.size - this.tombstones.size + [...this.passing.keys()].filter((topic) => !this.kept.has(topic)).length
    )
  }

  get isFull(): boolean {
    return this.bytes >= this.limitBytes
  }

  /** The site's own retained message, never one that the backbone has relayed. */
  get(topic: string): Entry | undefined {
    const entry = this.ofAnySite(topic)
    return entry && !isRelayed(entry) ? entry : undefined
  }

  ofAnySite(topic: string): Entry | undefined {
    const entry = this.passing.get(topic) ?? this.kept.get(topic)?.entry
    return entry?.payload.length ? entry : undefined
  }

  /** How much more would be held once the message is retained. */
  growthFrom(draft: Draft): number {
    return costOf(draft) - costOf(this.kept.get(draft.topic)?.entry)
  }

  matching(filter: Filter, passingOnly = false): Entry[] {
    const wild = filter.topic.includes('+') || filter.topic.includes('#')
    const topics = wild ? new Set([...(passingOnly ? [] : this.kept.keys()), ...this.passing.keys()]) : [filter.topic]
    const found: Entry[] = []
    for (const topic of topics) {
      const entry = this.ofAnySite(topic)
      if (entry && matches(filter, entry) && (!passingOnly || this.isPassing(entry))) found.push(entry)
    }
    return found
  }

  keptTopics(): Iterable<string> {
    return this.kept.keys()
  }

  keptMessage(topic: string): KeptMessage | undefined {
    return this.kept.get(topic)
  }

  passingMessages(): Iterable<Entry> {
    return this.passing.values()
  }

  isPassing(entry: Entry): boolean {
    return this.passing.get(entry.topic) === entry
  }

  /** Takes another gateway's copy. Returns whether it was newer. */
  merge(message: KeptMessage): boolean {
    const { topic } = message.entry
    const held = this.kept.get(topic)
    if (held && !isNewer(message, held)) return false
    this.keep(message)
    this.save(topic)
    return true
  }

  /** Clears the topic at every member without publishing anything. Gives the tombstone's entry. */
  clear(topic: string): Entry | undefined {
    const held = this.kept.get(topic)
    if (!held) return undefined
    const entry = emptied(held.entry)
    this.merge({ entry, version: held.version + 1 })
    this.events.emit('written', topic)
    return entry
  }

  /** Deletes a topic's tombstone. */
  forgetCleared(topic: string): void {
    if (!this.tombstones.delete(topic)) return
    this.kept.delete(topic)
    this.save(topic)
  }

  /** Holds a message in memory only, unless its origin has said something later. */
  pass(entry: Entry): void {
    const { topic } = entry
    if (isRelayed(entry) && (this.get(topic) || this.kept.get(topic)?.entry.payload.length)) return
    const held = this.passing.get(topic) ?? this.kept.get(topic)?.entry
    if (held?.origin === entry.origin && held.seq >= entry.seq) return
    this.forgetPassing(topic)
    if (entry.payload.length === 0 && !this.kept.has(topic)) return
    // It is still at its origin, and is fetched again for the next subscription.
    if (entry.origin !== this.log.origin && this.bytes + costOf(entry) > this.limitBytes) return
    this.passing.set(topic, detached(entry))
    this.bytes += costOf(entry)
  }

  forgetPassing(topic: string): void {
    this.bytes -= costOf(this.passing.get(topic))
    this.passing.delete(topic)
  }

  /** Frees the messages whose expiry interval has passed. */
  private dropExpired(): void {
    this.clock.after(EXPIRY_CHECK_MS, () => this.dropExpired())
    const nowMs = this.clock.monotonicMs()
    for (const [topic, { entry, version }] of this.kept) {
      if (remainingLifeMs(entry, nowMs) > 0) continue
      this.keep({ entry: emptied(entry), version })
      this.save(topic)
      this.events.emit('expired', topic)
    }
  }

  numbered(entry: Entry): void {
    if (!entry.retain || entry.extras?.volatile || isRelayed(entry)) return
    const { topic } = entry
    const replaced = [this.staged.get(topic), this.kept.get(topic)]
    this.staged.set(topic, { entry, version: Math.max(...replaced.map((each) => versionAfter(each, entry.time))) })
    this.save(topic)
  }

  withdrawn(entry: Entry): void {
    if (this.staged.get(entry.topic)?.entry !== entry) return
    this.staged.delete(entry.topic)
    this.save(entry.topic)
  }

  revealed(entry: Entry): void {
    if (!entry.retain) return
    const { topic, origin } = entry
    if (entry.extras?.volatile || isRelayed(entry) || !this.isInSite(origin)) {
      this.pass(entry)
    } else if (origin === this.log.origin) {
      const staged = this.staged.get(topic)
      const held = this.kept.get(topic)
      // If a later message on the topic is staged, this one gets the least version that wins, so that it stays below.
      const version = versionAfter(held, staged?.entry === entry ? staged.version : 0)
      if (staged?.entry === entry) this.staged.delete(topic)
      if (staged?.version !== version) this.save(topic)
      this.keep({ entry, version })
      this.events.emit('written', topic)
    }
  }

  private save(topic: string): void {
    this.journal.save(RETAINED, topic, () => this.staged.get(topic) ?? this.kept.get(topic))
  }

  private keep({ entry, version }: KeptMessage): void {
    const { topic } = entry
    const passing = this.passing.get(topic)
    if (passing && !(passing.origin === entry.origin && passing.seq > entry.seq)) this.forgetPassing(topic)
    this.bytes += this.growthFrom(entry)
    this.kept.set(topic, { entry: detached(entry), version })
    this.tombstones.delete(topic)
    if (entry.payload.length === 0) this.tombstones.add(topic)
  }
}

function emptied(entry: Entry): Entry {
  return { ...entry, payload: new Uint8Array(0), extras: undefined }
}

function stampOf({ entry, version }: KeptMessage): Stamp {
  return { timeMs: version, count: 0, gateway: entry.origin }
}

function versionAfter(replaced: KeptMessage | undefined, wallMs: number): number {
  const { timeMs, count } = nextStamp(replaced ? stampOf(replaced) : ZERO_STAMP, wallMs, '')
  return timeMs + count
}

function isNewer(a: KeptMessage, b: KeptMessage): boolean {
  // Of two copies of one message, the one that has expired wins.
  const shrinkage = b.entry.payload.length - a.entry.payload.length
  return (compareStamps(stampOf(a), stampOf(b)) || a.entry.seq - b.entry.seq || shrinkage) > 0
}

function costOf(draft: Draft | undefined): number {
  return draft?.payload.length ? sizeOf(draft) + OVERHEAD_BYTES : 0
}
