import type { Clock } from '../../base/clock.ts'
import type { Journal } from '../../log/journal.ts'
import type { RecordKind, StoredRecords } from '../../log/stored-records.ts'
import type { Peer } from '../links/peer.ts'
import type { Mesh } from './mesh.ts'
import type { DurableTable, ReplicatedTables, Row } from './replicated-tables.ts'

const BATCH_MS = 200
/** Only the wall clock knows how long the gateway was off, and it may be wrong by years. */
const MAX_TIME_OFF_MS = 3_600_000

export interface WorkTableParts {
  mesh: Mesh
  tables: ReplicatedTables
  journal: Journal
  clock: Clock
}

interface WorkTableOptions<Value> {
  /** Of its records on disk. It names the table too. */
  kind: RecordKind<SavedWork<Value>>
  /** Gives one result, as JSON too, in whichever order. What is closed stays closed. */
  merge(a: Value, b: Value): Value
  isOpen(value: Value): boolean
  /** A change of this goes to every member's disk at once. Other changes take up to a second. */
  milestone(value: Value): string
  keepClosedMs: number
  maxClosed: number
  onChange(key: string): void
  /** Closed records of one group never push out another's. */
  groupOf?(value: Value): string
  /** For indexes. It also runs for what is restored or forgotten, and must not change the table. */
  onHold?(key: string, before: Value | undefined, after: Value | undefined): void
  /** For a record that speaks of something that this disk has yet to hold: the part that may be sent until it does. */
  whileUnsaved?(key: string, value: Value): Value | undefined
  /** For a table that crosses uplinks. It costs a link nothing while it is empty. */
  uplinks?: {
    crosses(key: string, value: Value, peer: Peer): boolean
    /** The part of a record that this peer may add, if any. */
    screen(heard: Value, held: Value | undefined, peer: Peer): Value | undefined
  }
}

export interface Work<Value> {
  readonly value: Value
  /** On this gateway's monotonic clock. */
  readonly openedMs: number
}

interface SentWork<Value> extends Omit<Work<Value>, 'openedMs'> {
  key: string
  ageMs: number
}

export interface SavedWork<Value> extends SentWork<Value> {
  savedMs: number
  savedWallMs: number
}

/** Work that stays open until some member closes it, kept on the disk of every member. A closed record is a tombstone. */
export class WorkTable<Value> implements DurableTable {
  readonly name: string
  readonly reach: 'site' | 'tree'
  readonly isSeldomUsed: boolean
  readonly keep: number
  readonly keepMs: number
  /** Oldest first. */
  readonly open = new Set<string>()
  private readonly byKey = new Map<string, Work<Value>>()
  private readonly batch = new Set<string>()
  private readonly withheld = new Set<string>()

  constructor(
    private readonly parts: WorkTableParts,
    private readonly options: WorkTableOptions<Value>,
    records: StoredRecords,
  ) {
    this.name = options.kind.name
    this.reach = options.uplinks ? 'tree' : 'site'
    this.isSeldomUsed = options.uplinks !== undefined
    this.keep = options.maxClosed
    this.keepMs = options.keepClosedMs
    const restored = records.all(options.kind).map(([, saved]) => ({ ...saved, openedMs: this.openedMsOf(saved) }))
    for (const { key, value, openedMs } of restored.sort((a, b) => a.openedMs - b.openedMs))
      this.hold(key, { value, openedMs })
    parts.tables.addDurable(this, records)
  }

  find(key: string): Work<Value> | undefined {
    return this.byKey.get(key)
  }

  /**
   * With `afterCommit`, nobody is told before what has been published in this turn is on disk and has left. `inBatch` is for small
   * changes that come in crowds, and that this gateway need not act on.
   */
  put(key: string, value: Value, tell: 'atOnce' | 'afterCommit' | 'inBatch', ageMs = 0): void {
    const { clock, journal, tables } = this.parts
    this.take(key, { value, openedMs: clock.monotonicMs() - ageMs })
    tables.changed(this, key)
    const announce = (): void => {
      tables.written(this, key)
      this.options.onChange(key)
    }
    if (tell === 'atOnce') announce()
    else if (tell === 'afterCommit') journal.whenSettled(() => clock.soon(announce))
    else this.shareInBatch(key)
  }

  keys(): Iterable<string> {
    return this.byKey.keys()
  }

  /** Two members always differ on what is open, so that one that was off learns its true age. */
  version(key: string): string {
    const { value } = this.byKey.get(key) as Work<Value>
    return this.open.has(key) ? this.parts.mesh.self : JSON.stringify(value)
  }

  get(key: string): Row | undefined {
    const sent = this.toSend(key)
    const part = sent && this.options.whileUnsaved?.(key, sent.value)
    if (part === undefined) return sent && { value: sent }
    this.shareWhenDurable(key)
    return { value: { ...sent, value: part } }
  }

  merge(replica: Row, from: Peer): string | undefined {
    const { key, value: heard, ageMs } = replica.value as SentWork<Value>
    const { uplinks, isOpen, onChange } = this.options
    const value = from.kind === 'mesh' ? heard : uplinks?.screen(heard, this.byKey.get(key)?.value, from)
    if (value === undefined) return undefined
    const isNews = this.take(key, { value, openedMs: this.parts.clock.monotonicMs() - Math.max(0, ageMs) })
    onChange(key)
    // It had not crossed that uplink when it closed.
    if (uplinks && isOpen(heard) && !this.open.has(key)) this.parts.tables.written(this, key)
    return uplinks && isNews ? key : undefined
  }

  crosses(key: string, peer: Peer): boolean {
    const work = this.byKey.get(key)
    return work !== undefined && this.options.uplinks?.crosses(key, work.value, peer) === true
  }

  groupOf(key: string): string {
    const work = this.byKey.get(key)
    return (work && this.options.groupOf?.(work.value)) ?? ''
  }

  keyOf({ value }: Row): string {
    return (value as SentWork<Value>).key
  }

  isRemoved(key: string): boolean | undefined {
    return this.byKey.has(key) ? !this.open.has(key) : undefined
  }

  forget(key: string): void {
    const held = this.byKey.get(key)
    if (held) this.options.onHold?.(key, held.value, undefined)
    this.byKey.delete(key)
    this.save(key)
  }

  private shareWhenDurable(key: string): void {
    const { journal, tables } = this.parts
    if (this.withheld.has(key)) return
    this.withheld.add(key)
    journal.whenDurable(() => {
      this.withheld.delete(key)
      tables.written(this, key)
    })
  }

  private shareInBatch(key: string): void {
    const { batch } = this
    if (batch.size === 0) {
      this.parts.clock.after(BATCH_MS, () => {
        for (const each of batch) this.parts.tables.written(this, each)
        batch.clear()
      })
    }
    batch.add(key)
  }

  private take(key: string, heard: Work<Value>): boolean {
    const { merge, milestone } = this.options
    const held = this.byKey.get(key)
    const value = held ? merge(held.value, heard.value) : heard.value
    this.hold(key, { value, openedMs: Math.min(heard.openedMs, held?.openedMs ?? heard.openedMs) })
    const isNews = JSON.stringify(held?.value) !== JSON.stringify(value)
    if (isNews) this.save(key)
    if (!held || milestone(held.value) !== milestone(value)) this.parts.journal.flush()
    return isNews
  }

  private hold(key: string, work: Work<Value>): void {
    this.options.onHold?.(key, this.byKey.get(key)?.value, work.value)
    this.byKey.set(key, work)
    if (this.options.isOpen(work.value)) this.open.add(key)
    else this.open.delete(key)
  }

  private toSend(key: string): SentWork<Value> | undefined {
    const work = this.byKey.get(key)
    if (!work) return undefined
    return { key, value: work.value, ageMs: this.parts.clock.monotonicMs() - work.openedMs }
  }

  private save(key: string): void {
    const { journal, clock } = this.parts
    journal.save(this.options.kind, key, (): SavedWork<Value> | undefined => {
      const sent = this.toSend(key)
      return sent && { ...sent, savedMs: clock.monotonicMs(), savedWallMs: clock.wallMs() }
    })
  }

  private openedMsOf({ ageMs, savedMs, savedWallMs }: SavedWork<Value>): number {
    const { clock } = this.parts
    const ranMs = Math.max(0, clock.monotonicMs() - savedMs)
    const offMs = Math.min(MAX_TIME_OFF_MS, Math.max(0, clock.wallMs() - savedWallMs - ranMs))
    return clock.monotonicMs() - ageMs - ranMs - offMs
  }
}
