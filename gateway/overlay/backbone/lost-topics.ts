import type { Entry } from '../../log/entry.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { OverlayPorts } from '../ports.ts'

const LOST_TOPICS = recordKind<LostTopic>('export-lost')
const MAX_TOPICS = 10_000
const MAX_TOPIC_CHARACTERS = 2 << 20
const PAGE_ENTRIES = 1024

/** The last message that an origin has lost on a topic. */
type LostTopic = Pick<Entry, 'origin' | 'seq' | 'time' | 'topic'>

export type Unread = [origin: string, seqs: number[]][]

interface Owner {
  exports(topic: string): boolean
  /** Something has been lost whose topic is not known. */
  onUnknown(): void
  /** Entries that were unread are so no more. */
  onRead(): void
}

/** The topics on which an exporter's buffer has dropped messages, until the other sites have been told. */
export class LostTopics {
  private readonly byName = new Map<string, { key: string; lost: LostTopic }>()
  private characters = 0
  /** Dropped entries that have yet to be read from the disk. The owner pins and saves them. */
  private readonly unreadSeqs = new Map<string, number[]>()
  private closed = false

  constructor(
    private readonly ports: Pick<OverlayPorts, 'journal' | 'feeds' | 'log' | 'clock'>,
    private readonly owner: Owner,
  ) {}

  restore(records: StoredRecords, unread: Unread): void {
    for (const [key, lost] of records.each(LOST_TOPICS)) {
      this.byName.set(nameOf(lost), { key, lost })
      this.characters += lost.topic.length
    }
    for (const [origin, seqs] of unread) for (const seq of seqs) this.dropped(origin, seq)
  }

  get isReading(): boolean {
    return this.unreadSeqs.size > 0
  }

  get unread(): Unread {
    return [...this.unreadSeqs].map(([origin, seqs]) => [origin, [...seqs]])
  }

  unreadOf(origin: string): number[] {
    return this.unreadSeqs.get(origin) ?? []
  }

  /** Each origin's in order. */
  list(): LostTopic[] {
    return [...this.byName.values()].map(({ lost }) => lost).sort((a, b) => a.seq - b.seq)
  }

  dropped(origin: string, seq: number): void {
    const entry = this.ports.log.recent(origin, seq)
    const waiting = this.unreadSeqs.get(origin)
    if (entry) this.note(entry)
    else if (waiting) waiting.push(seq)
    else {
      this.unreadSeqs.set(origin, [seq])
      this.ports.clock.soon(() => this.read(origin))
    }
  }

  forget(isSettled: (lost: LostTopic) => boolean): void {
    for (const [name, { key, lost }] of this.byName) {
      if (!isSettled(lost)) continue
      this.byName.delete(name)
      this.characters -= lost.topic.length
      this.ports.journal.remove(LOST_TOPICS, key)
    }
  }

  erase(): void {
    this.closed = true
    this.forget(() => true)
  }

  private read(origin: string): void {
    const { log, feeds } = this.ports
    const waiting = this.unreadOf(origin).sort((a, b) => a - b)
    const seqs = waiting.slice(0, PAGE_ENTRIES)
    log.pick(origin, seqs, ({ entries, through }) => {
      if (this.closed) return
      const done = waiting.splice(0, seqs.filter((seq) => seq <= through).length)
      for (const entry of entries) this.note(entry)
      if (entries.length < done.length) this.owner.onUnknown()
      feeds.noteReleased(origin, seqs[0] as number)
      if (waiting.length > 0) this.read(origin)
      else this.unreadSeqs.delete(origin)
      this.owner.onRead()
    })
  }

  private note({ origin, seq, time, topic, qos }: Entry): void {
    if (qos === 0 || !this.owner.exports(topic)) return
    const lost = { origin, seq, time, topic }
    const known = this.byName.get(nameOf(lost))
    if (known && known.lost.seq >= seq) return
    if (!known && (this.byName.size >= MAX_TOPICS || this.characters >= MAX_TOPIC_CHARACTERS)) {
      this.owner.onUnknown()
      return
    }
    if (!known) this.characters += topic.length
    const key = known?.key ?? `${origin}/${seq}`
    this.byName.set(nameOf(lost), { key, lost })
    // No later than the backlog that lacks it.
    this.ports.journal.saveWithNext(LOST_TOPICS, key, () => lost)
  }
}

function nameOf({ origin, topic }: LostTopic): string {
  return `${origin}\0${topic}`
}
