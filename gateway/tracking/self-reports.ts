import { EventEmitter } from 'node:events'
import type { Cancel, Clock } from '../base/clock.ts'
import { compareStamps, nextStamp, type Stamp, ZERO_STAMP } from '../base/stamp.ts'
import type { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { isOutdated } from '../devices/decoding/owntracks-fix.ts'
import { BATCH_INTERVAL_MS } from '../overlay/mesh/latest-values.ts'
import type { Row, Table } from '../overlay/mesh/replicated-tables.ts'
import type { Identity } from '../sessions/identity.ts'
import { isNoBetter, LONG_AGO_MS, type Position } from './position.ts'

export const MAX_SELF_REPORTS = 20_000
const MAX_TOMBSTONES = 10_000

export interface SelfReport extends Identity {
  /** Absent once it has been withdrawn. */
  position?: Position | undefined
  /** Monotonic. It is copied as the time from the moment of sending. */
  atMs: number
  /** When and where it was made or withdrawn. See `restoredStamp` for one that was read from the disk. */
  stamp: Stamp
}

/** No client id has a NUL. */
export function reportKey({ id, user }: Identity): string {
  return user === undefined ? id : `${id}\0${user}`
}

export function reporterOf(key: string): Identity {
  const [id = '', user] = key.split('\0')
  return { id, user }
}

/** Loses to any report that has been made since a start. Of two that members have restored, the later wins. */
function restoredStamp(wallMs: number): Stamp {
  return { ...ZERO_STAMP, count: Math.max(0, Math.floor(wallMs)) }
}

function isRestored({ stamp }: SelfReport): boolean {
  return stamp.gateway === ZERO_STAMP.gateway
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
  readonly events = new EventEmitter<{ written: [key: string] }>()
  readonly #ports: SelfReportsOptions
  /** Both by `reportKey`, stalest first. */
  readonly #current = new Map<string, SelfReport>()
  readonly #withdrawn = new Map<string, SelfReport>()
  /** The keys of the current ones, by client id and by user. */
  readonly #byName = new Map<string, Set<string>>()
  readonly #unsent = new Set<string>()
  #cancelSending: Cancel | undefined

  constructor(options: SelfReportsOptions) {
    this.#ports = options
  }

  of(client: Identity): SelfReport | undefined {
    return this.#current.size === 0 ? undefined : this.#current.get(reportKey(client))
  }

  /** Those whose client id or user is `name`, whether or not they may go by it. */
  named(name: string): SelfReport[] {
    return [...(this.#byName.get(name) ?? [])].map((key) => this.#current.get(key) as SelfReport)
  }

  all(): SelfReport[] {
    return [...this.#current.values()]
  }

  /** Takes a report, unless it is a fix that is older than the last, or much vaguer. */
  offer(client: Identity, position: Position): void {
    const { clock } = this.#ports
    const { position: held, atMs = 0 } = this.of(client) ?? {}
    if (isOutdated(position.takenAt, held?.takenAt, clock.wallMs())) return
    const { location } = position
    if (held && location.place === undefined && isNoBetter(location, held.location, clock.monotonicMs() - atMs)) return
    this.write(client, position)
  }

  /** Without a position, it withdraws the client's report everywhere. */
  write({ id, user }: Identity, position?: Position): void {
    const { clock, gateway } = this.#ports
    const key = reportKey({ id, user })
    const held = this.#held(key)
    if (!position && !held?.position) return
    const stamp = nextStamp(held?.stamp ?? ZERO_STAMP, clock.wallMs(), gateway)
    const samePlace = position && held?.position && position.location.place === held.position.location.place
    if (samePlace) this.#sendLater(key)
    else this.events.emit('written', key)
    this.#keep({ id, user, position, atMs: clock.monotonicMs(), stamp })
  }

  /** Takes what the disk says, unless a report has been made or received since the start. */
  restore({ id, user }: Identity, position: Position | undefined, wallMs: number): void {
    const held = this.#held(reportKey({ id, user }))
    if (held && !isRestored(held)) return
    if (position) this.#keep({ id, user, position, atMs: LONG_AGO_MS + wallMs, stamp: restoredStamp(wallMs) })
    else this.drop({ id, user })
  }

  /** Forgets it here only, so it comes back if its gateway does. */
  drop(client: Identity): void {
    const report = this.of(client)
    this.#unlist(client)
    if (report) this.#ports.onChange({ ...report, position: undefined })
  }

  /** Sends the coordinates that are waiting for a batch. */
  flush(): void {
    this.#cancelSending?.()
    this.#cancelSending = undefined
    for (const key of this.#unsent) this.events.emit('written', key)
    this.#unsent.clear()
  }

  keys(): Iterable<string> {
    return [...this.#current.keys(), ...this.#withdrawn.keys()]
  }

  version(key: string): string {
    return Object.values(this.#held(key)?.stamp ?? {}).join(' ')
  }

  get(key: string): Row | undefined {
    const held = this.#held(key)
    return held && { value: { ...held, atMs: held.atMs - this.#ports.clock.monotonicMs() } }
  }

  merge({ value }: Row): string | undefined {
    const report = value as SelfReport
    const held = this.#held(reportKey(report))
    if (held && compareStamps(report.stamp, held.stamp) <= 0) return undefined
    if (held && this.#outdates(held, report)) {
      this.write(report, held.position)
      return undefined
    }
    this.#keep({ ...report, atMs: report.atMs + this.#ports.clock.monotonicMs() })
    return reportKey(report)
  }

  #held(key: string): SelfReport | undefined {
    return this.#current.get(key) ?? this.#withdrawn.get(key)
  }

  /** A member that was cut off may bring back a report made here before the one that the disk has. */
  #outdates(restored: SelfReport, { stamp, position }: SelfReport): boolean {
    const hasMoved = position !== undefined && restored.position?.location.place !== position.location.place
    const isLater = stamp.gateway === this.#ports.gateway && restored.atMs - LONG_AGO_MS > stamp.timeMs
    return isRestored(restored) && hasMoved && isLater
  }

  #sendLater(key: string): void {
    this.#unsent.add(key)
    this.#cancelSending ??= this.#ports.clock.after(BATCH_INTERVAL_MS, () => this.flush())
  }

  #keep(report: SelfReport): void {
    const key = reportKey(report)
    this.#unlist(report)
    this.#withdrawn.delete(key)
    const list = report.position ? this.#current : this.#withdrawn
    list.set(key, report)
    for (const name of report.position ? namesOf(report) : [])
      this.#byName.set(name, (this.#byName.get(name) ?? new Set<string>()).add(key))
    if (this.#withdrawn.size > MAX_TOMBSTONES) this.#withdrawn.delete(this.#withdrawn.keys().next().value as string)
    if (this.#current.size > MAX_SELF_REPORTS) {
      const [stalest = report] = this.#current.values()
      const what = `over ${MAX_SELF_REPORTS} clients have said where they are; forgetting "${stalest.id}"`
      this.#ports.warnings.warn('reports', what)
      this.drop(stalest)
    }
    this.#ports.onChange(report)
  }

  #unlist(client: Identity): void {
    const key = reportKey(client)
    this.#current.delete(key)
    for (const name of namesOf(client)) {
      const keys = this.#byName.get(name)
      if (keys?.delete(key) && keys.size === 0) this.#byName.delete(name)
    }
  }
}

function namesOf({ id, user }: Identity): string[] {
  return user === undefined ? [id] : [id, user]
}
