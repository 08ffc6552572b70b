import { type Filter, matches } from '../filters/filter.ts'
import { type Draft, detached, type Entry, sizeOf } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log, LogWatcher } from '../log/log.ts'
import type { StoredRecord } from '../log/store.ts'

const KIND = 'retained'
/** Roughly what a retained message costs in memory beyond its topic and payload. */
const OVERHEAD_BYTES = 400

/** The last retained message of each topic. It is saved in the same commit as its entry. */
export class Retained implements LogWatcher {
  bytes = 0
  private readonly byTopic = new Map<string, Entry>()

  constructor(
    log: Log,
    private readonly journal: Journal,
    records: readonly StoredRecord[],
  ) {
    for (const { kind, value } of records) if (kind === KIND) this.hold(value as Entry)
    log.watch(this)
  }

  get count(): number {
    return this.byTopic.size
  }

  get(topic: string): Entry | undefined {
    return this.byTopic.get(topic)
  }

  /** How much more would be held once the message is retained. */
  growthFrom(draft: Draft): number {
    return costOf(draft) - costOf(this.byTopic.get(draft.topic))
  }

  matching(filter: Filter): Entry[] {
    const wild = filter.topic.includes('+') || filter.topic.includes('#')
    const found: Entry[] = []
    for (const entry of wild ? this.byTopic.values() : [this.byTopic.get(filter.topic)]) {
      if (entry && matches(filter, entry)) found.push(entry)
    }
    return found
  }

  numbered(entry: Entry): void {
    if (!entry.retain || entry.extras?.volatile) return
    this.journal.save(KIND, entry.topic, () => (entry.payload.length > 0 ? entry : undefined))
  }

  revealed(entry: Entry): void {
    if (entry.retain) this.hold(entry)
  }

  private hold(entry: Entry): void {
    this.bytes += this.growthFrom(entry)
    this.byTopic.delete(entry.topic)
    if (entry.payload.length > 0) this.byTopic.set(entry.topic, detached(entry))
  }
}

function costOf(draft: Draft | undefined): number {
  return draft?.payload.length ? sizeOf(draft) + OVERHEAD_BYTES : 0
}
