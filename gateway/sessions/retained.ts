import { EventEmitter } from 'node:events'
import type { Clock } from '../base/clock.ts'
import { heapBytesOf, textBytes } from '../base/heap-bytes.ts'
import type { Holder, Quota } from '../base/quota.ts'
import { compareStamps, nextStamp, type Stamp, ZERO_STAMP } from '../base/stamp.ts'
import { type Filter, matchesRetained } from '../filters/filter.ts'
import { FilterIndex } from '../filters/matching/filter-index.ts'
import { indexBytesOf, MessageIndex } from '../filters/matching/message-index.ts'
import { isRelayed } from '../filters/message.ts'
import { type Draft, detached, type Entry, remainingLifeMs } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log, LogWatcher } from '../log/log.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'

export const RETAINED = recordKind<KeptMessage>('retained')
/** What a retained message costs in memory beyond its texts and payload. */
const OVERHEAD_BYTES = 700
/** Payloads count in steps, so that a full gateway does not refuse a reading for having one more digit. */
const PAYLOAD_STEP_BYTES = 256
/** What the site's gateways retain here is bounded by its devices and rules, and is never refused. */
const OWN_PREFIX = 'waypost/'
const EXPIRY_CHECK_MS = 60_000

/** A topic's retained message as the site keeps it. An empty payload is a tombstone. */
interface KeptMessage {
  entry: Entry
  /** Its stamp as it is stored: the time and the count added together. The entry names the writer. */
  version: number
  /** Whose client published it; empty if that was anonymous. A gateway's own, and an earlier release's, have none. */
  user?: string | undefined
}

/**
 * The last retained message of each topic. Those that entered in this site are kept on disk, in the commit of their
 * entry. Those that change all the time, or that come from another site, lie over them in memory. One that the
 * backbone has relayed is held only while its topic has no other.
 */
export class Retained implements LogWatcher {
  readonly events = new EventEmitter<{
    written: [topic: string]
    expired: [topic: string]
    erased: [topic: string]
    uncopied: []
  }>()
  /** How many messages searches have looked at, so that a caller can tell when to let others have a turn. */
  examined = 0
  private readonly index = new MessageIndex()
  private readonly kept = new Map<string, KeptMessage>()
  /** Numbered, and waiting for the disk. */
  private readonly staged = new Map<string, KeptMessage>()
  private readonly tombstones = new Set<string>()
  private readonly passing = new Map<string, Entry>()
  /** The `user` of each message that has been admitted, by its payload. */
  private readonly admitted = new WeakMap<Uint8Array, string>()
  /** The topics of the passing messages that count against the quota. */
  private readonly charged = new Set<string>()

  constructor(
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly quota: Quota,
    /** Whether an origin is in this site, so that its retained messages come as copies and not by the log. */
    readonly isInSite: (origin: string) => boolean,
    records: StoredRecords,
  ) {
    for (const [, message] of records.each(RETAINED)) this.keep(message)
    log.watch(this)
    clock.after(EXPIRY_CHECK_MS, () => this.dropExpired())
  }

  get count(): number {
    return (
      this.kept.size - this.tombstones.size + [...this.passing.keys()].filter((topic) => !this.kept.has(topic)).length
    )
  }

  get bytes(): number {
    return this.quota.bytes
  }

  /** Whether the gateway's own messages on new topics have had their share. */
  get isFull(): boolean {
    return this.quota.refusal(null, OVERHEAD_BYTES) !== undefined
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

  /** Call before a client's retained message enters the log. Says why it cannot be retained, if it cannot. */
  admit(draft: Draft, user: string | undefined): string | undefined {
    const replaced = this.staged.get(draft.topic) ?? this.kept.get(draft.topic)
    const isLarger = !replaced?.entry.payload.length || payloadBytes(draft) > payloadBytes(replaced.entry)
    const refusal = isLarger ? this.quota.refusal(user, costOf(draft) - costOf(replaced?.entry)) : undefined
    if (refusal === undefined) this.admitted.set(draft.payload, user ?? '')
    return refusal
  }

  matching(filter: Filter, passingOnly = false): Entry[] {
    const wild = filter.topic.includes('+') || filter.topic.includes('#')
    const topics = wild ? this.index.candidates(filter, this.topicCount(passingOnly)) : [filter.topic]
    return this.search(topics, passingOnly, (entry) => matchesRetained(filter, entry))
  }

  /** Each once. Filters that the index does little for, as with a condition under `#`, share one pass. */
  matchingAny(filters: readonly Filter[], passingOnly = false): Entry[] {
    const found = new Set<Entry>()
    const end = this.examined + this.topicCount(passingOnly)
    const rest = new FilterIndex<Filter>()
    for (const filter of filters) {
      if (this.examined > end) rest.add(filter, filter)
      else for (const entry of this.matching(filter, passingOnly)) found.add(entry)
    }
    const others = rest.size > 0 ? this.search(undefined, passingOnly, (entry) => rest.match(entry).length > 0) : []
    return [...found, ...others.filter((entry) => !found.has(entry))]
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
    if ((held && !isNewer(message, held)) || this.log.isErased(message.entry)) return false
    const growth = held?.entry.payload.length ? 0 : chargeOf(message)
    if (growth > 0 && !this.quota.holdsCopy(growth)) {
      this.events.emit('uncopied')
      return false
    }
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

  /** Returns the topics. One that names the erased device keeps no tombstone. */
  dropErased(): string[] {
    const { log } = this
    const passing = [...this.passing.values()].filter(log.isErased).map(({ topic }) => topic)
    const kept = [...this.kept].filter(([, { entry }]) => log.isErased(entry))
    for (const topic of passing) this.forgetPassing(topic)
    for (const [topic, { entry, version }] of kept) {
      const tombstone = { ...emptied(entry), location: undefined }
      const isTelling = log.isErased(tombstone)
      this.keep({ entry: tombstone, version })
      if (isTelling) this.forgetCleared(topic)
      else this.save(topic)
      this.events.emit(isTelling ? 'erased' : 'expired', topic)
    }
    return [...passing, ...kept.map(([topic]) => topic)]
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
    if (this.log.isErased(entry)) return
    if (isRelayed(entry) && (this.get(topic) || this.kept.get(topic)?.entry.payload.length)) return
    const held = this.passing.get(topic) ?? this.kept.get(topic)?.entry
    if (held?.origin === entry.origin && held.seq >= entry.seq) return
    this.forgetPassing(topic)
    if (entry.payload.length === 0 && !this.kept.has(topic)) return
    if (isRelayed(entry) || !this.isInSite(entry.origin)) {
      // It is still at its origin, and is fetched again for the next subscription.
      if (this.quota.refusal(null, costOf(entry)) !== undefined) return
      this.quota.add(null, costOf(entry))
      this.charged.add(topic)
    }
    this.reindexing(topic, () => this.passing.set(topic, detached(entry)))
  }

  forgetPassing(topic: string): void {
    if (this.charged.delete(topic)) this.quota.add(null, -costOf(this.passing.get(topic)))
    this.reindexing(topic, () => this.passing.delete(topic))
  }

  private reindexing(topic: string, change: () => void): void {
    const before = this.ofAnySite(topic)
    change()
    this.index.update(topic, before, this.ofAnySite(topic))
  }

  private topicCount(passingOnly: boolean): number {
    return this.passing.size + (passingOnly ? 0 : this.kept.size)
  }

  /** Without `topics`, among all. */
  private search(
    topics: Iterable<string> | undefined,
    passingOnly: boolean,
    isWanted: (entry: Entry) => boolean,
  ): Entry[] {
    const found: Entry[] = []
    for (const topic of topics ?? new Set([...(passingOnly ? [] : this.kept.keys()), ...this.passing.keys()])) {
      this.examined++
      const entry = this.ofAnySite(topic)
      if (entry && (!passingOnly || this.isPassing(entry)) && isWanted(entry)) found.push(entry)
    }
    return found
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
    const version = Math.max(...replaced.map((each) => versionAfter(each, entry.time)))
    this.put(this.staged, topic, { entry, version, user: this.admitted.get(entry.payload) })
    this.save(topic)
  }

  withdrawn(entry: Entry): void {
    if (this.staged.get(entry.topic)?.entry !== entry) return
    this.put(this.staged, entry.topic, undefined)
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
      if (staged?.entry === entry) this.put(this.staged, topic, undefined)
      if (staged?.version !== version) this.save(topic)
      this.keep({ entry, version, user: this.admitted.get(entry.payload) })
      this.events.emit('written', topic)
    }
  }

  private save(topic: string): void {
    this.journal.save(RETAINED, topic, () => this.staged.get(topic) ?? this.kept.get(topic))
  }

  private keep({ entry, version, user }: KeptMessage): void {
    const { topic } = entry
    const passing = this.passing.get(topic)
    if (passing && !(passing.origin === entry.origin && passing.seq > entry.seq)) this.forgetPassing(topic)
    this.reindexing(topic, () => this.put(this.kept, topic, { entry: detached(entry), version, user }))
    this.tombstones.delete(topic)
    if (entry.payload.length === 0) this.tombstones.add(topic)
  }

  private put(messages: Map<string, KeptMessage>, topic: string, message: KeptMessage | undefined): void {
    const before = messages.get(topic)
    if (before) this.quota.add(holderOf(before), -chargeOf(before))
    if (message) this.quota.add(holderOf(message), chargeOf(message))
    if (message) messages.set(topic, message)
    else messages.delete(topic)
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
  if (!draft?.payload.length) return 0
  const { topic, publisher, location } = draft
  const envelopeBytes = textBytes(topic) + textBytes(publisher) + heapBytesOf(location)
  return OVERHEAD_BYTES + envelopeBytes + indexBytesOf(draft) + payloadBytes(draft)
}

function payloadBytes({ payload, extras }: Draft): number {
  return Math.ceil((payload.length + (extras?.properties?.length ?? 0)) / PAYLOAD_STEP_BYTES) * PAYLOAD_STEP_BYTES
}

function chargeOf({ entry, user }: KeptMessage): number {
  return user === undefined && entry.topic.startsWith(OWN_PREFIX) ? 0 : costOf(entry)
}

function holderOf({ user }: KeptMessage): Holder {
  return user === undefined ? null : user || undefined
}
