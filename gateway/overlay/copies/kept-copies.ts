import { EventEmitter } from 'node:events'
import type { Entry } from '../../log/entry.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { OverlayPorts } from '../ports.ts'
import { type SeqRange, withRange } from './seq-ranges.ts'

const COPIES = recordKind<KeptCopy>('kept-copy')
const PRUNINGS = recordKind<Pruning>('kept-copy-pruning')

export interface KeptCopy {
  /** Within these, the log here has each QoS 1 and 2 entry that its origin had. */
  ranges: SeqRange[]
  /** How far the origin is known to have got. */
  through: number
  /** Set once the origin is taken to be lost. */
  absentSinceMs?: number | undefined
  /** The origin has been away for so long that nobody is owed its entries. They are not fetched again. */
  expired?: boolean
}

/** What is left of the part of an origin's log that is no longer history. */
export interface Pruning {
  through: number
  /** By session or peer: past which `seq` everything that it was owed has stayed pinned. */
  pinnedAfter: [reader: string, after: number][]
}

type Ports = Pick<OverlayPorts, 'log' | 'journal'>

/** Which of other members' entries this gateway holds the second copy of. The entries themselves are in its log. */
export class KeptCopies {
  readonly events = new EventEmitter<{ changed: [origin: string] }>()
  private readonly copies: Map<string, KeptCopy>
  private readonly prunings: Map<string, Pruning>

  constructor(
    private readonly ports: Ports,
    records: StoredRecords,
  ) {
    this.copies = new Map(records.all(COPIES))
    this.prunings = new Map(records.all(PRUNINGS))
  }

  origins(): string[] {
    return [...this.copies.keys()]
  }

  /** Nothing if there is no copy, or it has expired. */
  of(origin: string): Readonly<KeptCopy> | undefined {
    const copy = this.copies.get(origin)
    return copy?.expired ? undefined : copy
  }

  hasExpired(origin: string): boolean {
    return this.copies.get(origin)?.expired === true
  }

  /** `entries` are all of the range that the log may lack. The origin is known to have got to `end`. */
  keep(origin: string, range: SeqRange, entries: readonly Entry[], end = 0): void {
    const { ranges = [], through = 0, absentSinceMs } = this.of(origin) ?? {}
    this.ports.log.keepCopies(entries)
    this.set(origin, { ranges: withRange(ranges, range), through: Math.max(through, range[1], end), absentSinceMs })
  }

  noteAbsence(origin: string, absentSinceMs: number | undefined): void {
    this.set(origin, { ...(this.copies.get(origin) as KeptCopy), absentSinceMs })
  }

  /** The log's own retention then takes the entries. */
  drop(origin: string, why: 'unneeded' | 'expired'): void {
    if (this.prunings.delete(origin)) this.ports.journal.remove(PRUNINGS, origin)
    this.set(origin, why === 'expired' ? { ranges: [], through: 0, expired: true } : undefined)
    this.ports.journal.flushLater()
  }

  /** After damage to the store, no range can be vouched for. */
  dropAll(): void {
    for (const origin of this.origins()) this.drop(origin, 'unneeded')
  }

  pruningOf(origin: string): Pruning {
    return this.prunings.get(origin) ?? { through: 0, pinnedAfter: [] }
  }

  notePruning(origin: string, pruning: Pruning): void {
    if (pruning.through <= this.pruningOf(origin).through) return
    this.prunings.set(origin, pruning)
    this.ports.journal.save(PRUNINGS, origin, () => this.prunings.get(origin))
  }

  /** A saved range may lag behind the entries, which are then fetched again, but it is never ahead of them. */
  private set(origin: string, copy: KeptCopy | undefined): void {
    if (copy) this.copies.set(origin, copy)
    else this.copies.delete(origin)
    this.ports.journal.saveEachSecond(COPIES, origin, () => this.copies.get(origin))
    this.events.emit('changed', origin)
  }
}

/** Whether pruning may have taken something past `after` that the reader was owed. */
export function mayLack({ through, pinnedAfter }: Pruning, reader: string | undefined, after: number): boolean {
  return after < through && !pinnedAfter.some(([name, since]) => name === reader && since <= after)
}
