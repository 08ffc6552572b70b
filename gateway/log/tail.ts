import { Queue } from '../base/queue.ts'
import { type Entry, sizeOf } from './entry.ts'

/** Roughly what an entry's objects cost beyond its topic and payload. */
const ENTRY_OVERHEAD_BYTES = 320
export const DEFAULT_TAIL_BYTES = 12 << 20
/** Past this many, entries that can be read from disk leave early. In a flood they then die young, which is far cheaper. */
const AMPLE_ENTRIES = 6000
/** So does QoS 0 of this age, which would otherwise hold up all behind it. */
const STALE_MS = 60_000

interface Stretch {
  entries: Queue<Entry>
  /** Every entry past this `seq` that the log has is here. */
  after: number
}

/** The newest entries, in memory. Live delivery reads from here, and QoS 0 lives nowhere else. */
export class Tail {
  private readonly stretches = new Map<string, Stretch>()
  private readonly arrivals = new Queue<Stretch>()
  private bytes = 0

  constructor(private readonly limitBytes: number) {}

  /** `previousSeq` is how far the origin had got before this entry. */
  push(entry: Entry, previousSeq: number): void {
    let stretch = this.stretches.get(entry.origin)
    if (!stretch) {
      stretch = { entries: new Queue(), after: previousSeq }
      this.stretches.set(entry.origin, stretch)
    }
    stretch.entries.push(entry)
    this.arrivals.push(stretch)
    this.bytes += sizeOf(entry) + ENTRY_OVERHEAD_BYTES
    while (this.isOverfull(entry.enteredMs)) this.evictOldest()
  }

  /** The `seq` past which the tail is whole; Infinity if it has seen nothing of the origin. */
  wholeAfter(origin: string): number {
    return this.stretches.get(origin)?.after ?? Number.POSITIVE_INFINITY
  }

  get(origin: string, seq: number): Entry | undefined {
    const entries = this.stretches.get(origin)?.entries
    const entry = entries?.at(firstPast(entries, seq - 1))
    return entry?.seq === seq ? entry : undefined
  }

  /** As `get`, for ascending `seq`s while nothing is added. Each mostly follows the last, and so needs no search. */
  cursor(origin: string): (seq: number) => Entry | undefined {
    const entries = this.stretches.get(origin)?.entries
    let index = -1
    return (seq) => {
      if (!entries) return undefined
      if (entries.at(++index)?.seq !== seq) index = firstPast(entries, seq - 1)
      const entry = entries.at(index)
      return entry?.seq === seq ? entry : undefined
    }
  }

  range(origin: string, after: number, through: number, limit: number): Entry[] {
    const entries = this.stretches.get(origin)?.entries
    const found: Entry[] = []
    if (!entries) return found
    for (let index = firstPast(entries, after); found.length < limit; index++) {
      const entry = entries.at(index)
      if (!entry || entry.seq > through) break
      found.push(entry)
    }
    return found
  }

  /** Each replacement keeps its entry's `seq`. */
  replaceEach(replacement: (entry: Entry) => Entry): void {
    for (const { entries } of this.stretches.values()) {
      entries.replaceEach((entry) => {
        const replaced = replacement(entry)
        this.bytes += sizeOf(replaced) - sizeOf(entry)
        return replaced
      })
    }
  }

  private isOverfull(nowMs: number): boolean {
    const { arrivals } = this
    const oldest = arrivals.length > AMPLE_ENTRIES && arrivals.at(0)?.entries.at(0)
    if (oldest && (oldest.qos > 0 || nowMs - oldest.enteredMs > STALE_MS)) return true
    return this.bytes > this.limitBytes && arrivals.length > 1
  }

  private evictOldest(): void {
    const stretch = this.arrivals.shift() as Stretch
    const entry = stretch.entries.shift() as Entry
    stretch.after = entry.seq
    this.bytes -= sizeOf(entry) + ENTRY_OVERHEAD_BYTES
  }
}

function firstPast(entries: Queue<Entry>, seq: number): number {
  // A gateway's own entries are numbered without holes, so counting back from the newest usually hits.
  const guess = entries.length - ((entries.at(entries.length - 1)?.seq ?? 0) - seq)
  if (guess >= 0 && entries.at(guess)?.seq === seq + 1) return guess
  let low = 0
  let high = entries.length
  while (low < high) {
    const middle = (low + high) >>> 1
    if ((entries.at(middle) as Entry).seq > seq) high = middle
    else low = middle + 1
  }
  return low
}
