import type { Entry } from '../gateway/log/entry.ts'
import type { Batch, Page, Store, Stored } from '../gateway/log/store.ts'
import { decodeValue, encodeValue } from '../gateway/store/value-codec.ts'
import type { Random } from './random.ts'
import { Pipe, type Timeline } from './timeline.ts'

const RESERVED_BLOCK = 1000
/** Small, so that short runs cross many page boundaries. */
const MAX_PAGE_ENTRIES = 12

/** A data folder that outlives its gateway's crashes. Only what a commit has finished writing is in it. */
export class MemoryDisk {
  full = false
  commits = 0
  private reserved = 0
  private pipes: Pipe[] = []
  private readonly entries = new Map<string, Entry[]>()
  private readonly records = new Map<string, { kind: string; key: string; bytes: Uint8Array }>()

  constructor(
    readonly origin: string,
    private readonly timeline: Timeline,
    private readonly random: Random,
    private readonly syncMs: number,
  ) {}

  /** After `cutPower`, nothing more is written or answered. */
  open(): { store: Store; stored: Stored; cutPower(): void } {
    const worker = new Pipe(this.timeline, () => this.random.between(0.1, this.syncMs))
    const replies = new Pipe(this.timeline, () => this.random.between(0.01, 0.5))
    this.pipes = [worker, replies]
    const serve = <Result>(work: () => Result, done: (result: Result) => void): void =>
      worker.send(() => {
        const result = work()
        replies.send(() => done(result))
      })
    const store: Store = {
      reserve: (after) => {
        this.reserved = after + RESERVED_BLOCK
        return this.reserved
      },
      commit: (batch, done) => {
        // As in the real store, values are encoded before the call returns.
        const values = batch.records.map(({ value }) => (value === undefined ? undefined : encodeValue(value)))
        serve(() => (this.full ? new Error('database or disk is full') : this.write(batch, values)), done)
      },
      read: (origin, after, through, done) =>
        serve(() => this.page(origin, (seq) => seq > after && seq <= through, through), done),
      pick: (origin, seqs, done) => serve(() => this.page(origin, (seq) => seqs.includes(seq), seqs.at(-1) ?? 0), done),
    }
    const heads = Object.fromEntries([...this.entries].map(([origin, held]) => [origin, held.at(-1)?.seq ?? 0]))
    const records = [...this.records.values()].map(({ kind, key, bytes }) => ({ kind, key, value: decodeValue(bytes) }))
    const cutPower = (): void => {
      worker.cut()
      replies.cut()
    }
    return {
      store,
      stored: { origin: this.origin, heads: { ...heads, [this.origin]: this.reserved }, records },
      cutPower,
    }
  }

  /** Until it ends or the disk is opened again, nothing is answered. What is being written may get there all the same. */
  hang(hung: boolean): void {
    for (const pipe of hung ? [this.random.pick(this.pipes)] : this.pipes) pipe.stall(hung)
  }

  recordKinds(): string[] {
    return [...this.records.values()].map(({ kind }) => kind)
  }

  private write({ entries, records, prunes }: Batch, values: (Uint8Array | undefined)[]): undefined {
    this.commits++
    for (const entry of entries) {
      const held = this.entries.get(entry.origin) ?? []
      const before = held.findLastIndex(({ seq }) => seq <= entry.seq)
      if (held[before]?.seq !== entry.seq) held.splice(before + 1, 0, entry)
      this.entries.set(entry.origin, held)
    }
    for (const [index, { kind, key }] of records.entries()) {
      const bytes = values[index]
      if (bytes) this.records.set(`${kind}/${key}`, { kind, key, bytes })
      else this.records.delete(`${kind}/${key}`)
    }
    for (const { origin, after, through, keep } of prunes) {
      const held = this.entries.get(origin)
      if (held)
        this.entries.set(
          origin,
          held.filter(({ seq }) => seq <= after || seq > through || keep.includes(seq)),
        )
    }
    return undefined
  }

  private page(origin: string, wanted: (seq: number) => boolean, through: number): Page {
    const all = (this.entries.get(origin) ?? []).filter(({ seq }) => wanted(seq))
    const entries = all.slice(0, 1 + this.random.below(MAX_PAGE_ENTRIES))
    return { entries, through: entries.length < all.length ? (entries.at(-1) as Entry).seq : through }
  }
}
