import { BLANK_TOPIC } from '../log/blank-entries.ts'
import { type Draft, detached, entryOf, sizeOf } from '../log/entry.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import type { Row, Table } from '../overlay/mesh/replicated-tables.ts'
import type { TransactionParts } from './parts.ts'

const STAGED = recordKind<Staged>('staged')
const STAGED_BYTES = 700

export interface Staged {
  ref: string
  user: string | undefined
  /** Where it was published, and how many of the transaction's had been published there before. */
  origin: string
  index: number
  /** How many of the transaction's that gateway had, from anywhere. */
  position: number
  /** Of its packet. */
  digest: number
  /** The client may have sent it before. */
  isResent: boolean
  /** Where and when its `immediate` entry is in the origin's log, by which an erasure places it. */
  seq: number
  time: number
  draft: Draft
}

/** One transaction's messages. */
interface Batch {
  byKey: Map<string, Staged>
  digests: Set<number>
  bytes: number
  /** How many of each origin's are here with none missing before them. */
  counts: Record<string, number>
}

export function bytesOfStaged(draft: Draft): number {
  return STAGED_BYTES + sizeOf(draft)
}

/** The messages of unfinished transactions, on the disk of every member. Each member drops them when it hears the end. */
export class StagedMessages implements Table {
  readonly name = STAGED.name
  readonly reach = 'site'
  readonly isSeldomUsed = true
  private readonly batches = new Map<string, Batch>()
  /** Nobody else may have one before the disk does, or a crash could give its name to another. */
  private readonly unsaved = new Set<string>()

  constructor(
    private readonly parts: TransactionParts,
    private readonly isFinished: (ref: string) => boolean,
    private readonly onHeard: (ref: string) => void,
    records: StoredRecords,
  ) {
    for (const [, staged] of records.each(STAGED)) this.hold(staged)
    parts.overlay.tables.add(this)
  }

  refs(): string[] {
    return [...this.batches.keys()]
  }

  batchOf(ref: string): Readonly<Batch> {
    return this.batches.get(ref) ?? { byKey: new Map(), digests: new Set(), bytes: 0, counts: {} }
  }

  hasUnsaved(ref: string): boolean {
    return this.unsaved.size > 0 && [...this.batchOf(ref).byKey.keys()].some((key) => this.unsaved.has(key))
  }

  /** In the order of their publishing, less what has been erased. Of one that came twice, a copy up to `kept` stays. */
  list(ref: string, kept: Frontier = {}): Staged[] {
    const all = [...this.batchOf(ref).byKey.values()].sort((a, b) => a.position - b.position || a.index - b.index)
    const first = new Map<number, Staged>()
    for (const staged of [...all.filter(({ origin, index }) => index < seqAt(kept, origin)), ...all])
      if (!first.has(staged.digest)) first.set(staged.digest, staged)
    return all.filter((staged) => {
      const chosen = first.get(staged.digest) as Staged
      if (staged.draft.topic === BLANK_TOPIC) return false
      return chosen.origin === staged.origin || !(staged.isResent || chosen.isResent)
    })
  }

  /** Returns how many have now been staged here. */
  add(fields: Pick<Staged, 'ref' | 'user' | 'digest' | 'isResent' | 'draft'>): Frontier {
    const { log, journal, overlay, clock } = this.parts
    const { origin } = log
    const { byKey, counts } = this.batchOf(fields.ref)
    const staged = {
      ...fields,
      draft: detached(fields.draft),
      origin,
      index: counts[origin] ?? 0,
      position: byKey.size,
      seq: log.numberedThrough + 1,
      time: clock.wallMs(),
    }
    const key = keyOf(staged)
    this.keep(staged)
    this.unsaved.add(key)
    journal.whenDurable(() => this.unsaved.delete(key) && overlay.tables.written(this, key))
    return { [origin]: staged.index + 1 }
  }

  drop(ref: string): void {
    const { journal, quota } = this.parts
    for (const [key, { user, draft }] of this.batchOf(ref).byKey) {
      quota.add(user, -bytesOfStaged(draft))
      this.unsaved.delete(key)
      journal.remove(STAGED, key)
    }
    this.batches.delete(ref)
  }

  forgetErased(): void {
    for (const batch of this.batches.values()) {
      for (const staged of batch.byKey.values()) {
        const kept = this.unlessErased(staged)
        if (kept === staged) continue
        batch.bytes -= sizeOf(staged.draft)
        this.parts.quota.add(staged.user, -bytesOfStaged(staged.draft))
        this.keep(kept)
      }
    }
  }

  keys(): string[] {
    return [...this.batches.values()].flatMap(({ byKey }) => [...byKey.keys()].filter((key) => !this.unsaved.has(key)))
  }

  version(): string {
    return ''
  }

  get(key: string): Row | undefined {
    const staged = this.batchOf(key.slice(0, key.indexOf(' '))).byKey.get(key)
    if (!staged) return undefined
    const { draft, ...value } = staged
    return { value, entry: entryOf(draft, staged.origin, staged.index + 1, 0, 0) }
  }

  merge({ value, entry }: Row): undefined {
    const { topic, payload, qos, retain, publisher, location, extras } = entry as Draft
    const draft = detached({ topic, payload, qos, retain, publisher, location, extras })
    const staged = { ...(value as Staged), draft }
    const { ref } = staged
    const isNews = !this.isFinished(ref) && !this.batchOf(ref).byKey.has(keyOf(staged))
    if (!isNews || !this.parts.quota.holdsCopy(bytesOfStaged(draft))) return
    this.keep(this.unlessErased(staged))
    this.onHeard(ref)
  }

  /** A blank keeps its place, so that the transaction's counts still add up. */
  private unlessErased(staged: Staged): Staged {
    const { draft, origin, seq, time } = staged
    if (!this.parts.log.isErased(entryOf(draft, origin, seq, time, 0))) return staged
    const blank = { topic: BLANK_TOPIC, payload: new Uint8Array(0), qos: draft.qos, retain: false, publisher: '' }
    return { ...staged, draft: blank }
  }

  private keep(staged: Staged): void {
    this.hold(staged)
    this.parts.journal.save(STAGED, keyOf(staged), () => staged)
  }

  private hold(staged: Staged): void {
    const { ref, origin, draft } = staged
    const batch: Batch = this.batchOf(ref)
    this.batches.set(ref, batch)
    batch.byKey.set(keyOf(staged), staged)
    batch.digests.add(staged.digest)
    batch.bytes += sizeOf(draft)
    let index = batch.counts[origin] ?? 0
    while (batch.byKey.has(keyOf({ ref, origin, index }))) index++
    batch.counts[origin] = index
    this.parts.quota.add(staged.user, bytesOfStaged(draft))
  }
}

function keyOf({ ref, index, origin }: Pick<Staged, 'ref' | 'index' | 'origin'>): string {
  return `${ref} ${index} ${origin}`
}
