import { EventEmitter } from 'node:events'
import type { Cancel, Clock } from '../base/clock.ts'
import { compareStamps, nextStamp, type Stamp, ZERO_STAMP } from '../base/stamp.ts'
import type { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { BATCH_INTERVAL_MS } from '../overlay/mesh/latest-values.ts'
import type { Row, Table } from '../overlay/mesh/replicated-tables.ts'
import type { Identity } from '../sessions/identity.ts'
import { LONG_AGO_MS, type Position } from './position.ts'

export const MAX_SELF_REPORTS = 20_000
const MAX_TOMBSTONES = 10_000

export interface SelfReport extends Identity {
  /** Absent once it has been withdrawn. */
  position?: Position | undefined
  /** Monotonic. It is copied as the time from the moment of sending. */
  atMs: number
  /** When and where it was made or withdrawn. One that was restored from the disk has `ZERO_STAMP`. */
  stamp: Stamp
}

interface SelfReportsOptions {
  gateway: string
  clock: Clock
  warnings: ThrottledWarnings
  onChange(report: SelfReport): void
}

/** What clients have said of where they are. Every member has all of it, so a report is there before its client. */
export class SelfReports implements Table {
  readonly name = 'self-reports'
  readonly reach = 'site'
  readonly events = new EventEmitter<{ written: [clientId: string] }>()
  readonly #ports: SelfReportsOptions
  /** Both by client id, stalest first. */
  readonly #current = new Map<string, SelfReport>()
  readonly #withdrawn = new Map<string, SelfReport>()
  readonly #unsent = new Set<string>()
  #cancelSending: Cancel | undefined

  constructor(options: SelfReportsOptions) {
    this.#ports = options
  }

  of(clientId: string): SelfReport | undefined {
    return this.#current.get(clientId)
  }

  all(): SelfReport[] {
    return [...this.#current.values()]
  }

  /** Without a position, it withdraws the client's report everywhere. */
  write({ id, user }: Identity, position?: Position): void {
    const { clock, gateway } = this.#ports
    const held = this.#held(id)
    if (!position && !held?.position) return
    const stamp = nextStamp(held?.stamp ?? ZERO_STAMP, clock.wallMs(), gateway)
    const samePlace = position && held?.position && position.location.place === held.position.location.place
    if (samePlace) this.#sendLater(id)
    else this.events.emit('written', id)
    this.#keep({ id, user, position, atMs: clock.monotonicMs(), stamp })
  }

  /** Takes what the disk says, unless a report has been made or received since the start. */
  restore(id: string, position: Position | undefined, wallMs: number): void {
    const held = this.#held(id)
    if (held && compareStamps(held.stamp, ZERO_STAMP) > 0) return
    if (position) this.#keep({ id, position, atMs: LONG_AGO_MS + wallMs, stamp: ZERO_STAMP })
    else this.drop(id)
  }

  /** Forgets it here only, so it comes back if its gateway does. */
  drop(clientId: string): void {
    const report = this.#current.get(clientId)
    this.#current.delete(clientId)
    if (report) this.#ports.onChange({ ...report, position: undefined })
  }

  /** Sends the coordinates that are waiting for a batch. */
  flush(): void {
    this.#cancelSending?.()
    this.#cancelSending = undefined
    for (const clientId of this.#unsent) this.events.emit('written', clientId)
    this.#unsent.clear()
  }

  keys(): Iterable<string> {
    return [...this.#current.keys(), ...this.#withdrawn.keys()]
  }

  version(clientId: string): string {
    return Object.values(this.#held(clientId)?.stamp ?? {}).join(' ')
  }

  get(clientId: string): Row | undefined {
    const held = this.#held(clientId)
    return held && { value: { ...held, atMs: held.atMs - this.#ports.clock.monotonicMs() } }
  }

  merge({ value }: Row): string | undefined {
    const report = value as SelfReport
    const held = this.#held(report.id)
    if (held && compareStamps(report.stamp, held.stamp) <= 0) return undefined
    if (held && this.#outdates(held, report)) {
      this.write(report, held.position)
      return undefined
    }
    this.#keep({ ...report, atMs: report.atMs + this.#ports.clock.monotonicMs() })
    return report.id
  }

  #held(clientId: string): SelfReport | undefined {
    return this.#current.get(clientId) ?? this.#withdrawn.get(clientId)
  }

  /** A member that was cut off may bring back a report made here before the one that the disk has. */
  #outdates(restored: SelfReport, { stamp, position }: SelfReport): boolean {
    const hasMoved = position !== undefined && restored.position?.location.place !== position.location.place
    const isLater = stamp.gateway === this.#ports.gateway && restored.atMs - LONG_AGO_MS > stamp.timeMs
    return compareStamps(restored.stamp, ZERO_STAMP) === 0 && hasMoved && isLater
  }

  #sendLater(clientId: string): void {
    this.#unsent.add(clientId)
    this.#cancelSending ??= this.#ports.clock.after(BATCH_INTERVAL_MS, () => this.flush())
  }

  #keep(report: SelfReport): void {
    this.#current.delete(report.id)
    this.#withdrawn.delete(report.id)
    const list = report.position ? this.#current : this.#withdrawn
    list.set(report.id, report)
    if (this.#withdrawn.size > MAX_TOMBSTONES) this.#withdrawn.delete(this.#withdrawn.keys().next().value as string)
    if (this.#current.size > MAX_SELF_REPORTS) {
      const [stalest = report.id] = this.#current.keys()
      const what = `over ${MAX_SELF_REPORTS} clients have said where they are; forgetting "${stalest}"`
      this.#ports.warnings.warn('reports', what)
      this.drop(stalest)
    }
    this.#ports.onChange(report)
  }
}
