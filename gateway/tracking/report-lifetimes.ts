import type { Cancel, Clock } from '../base/clock.ts'
import type { Mesh } from '../overlay/mesh/mesh.ts'
import type { Directory } from '../overlay/roaming/directory.ts'
import { type Identity, isSameClient } from '../sessions/identity.ts'
import type { Sessions } from '../sessions/sessions.ts'
import type { SelfReports } from './self-reports.ts'

/** Long enough for the members to agree on where each session is. */
const SWEEP_DELAY_MS = 3000

interface LifetimeParts {
  reports: SelfReports
  sessions: Sessions
  directory: Directory
  mesh: Mesh
  clock: Clock
  /** Whether the origin is known to be of another site. A new member has yet to meet some of its own. */
  isOutside(origin: string): boolean
}

/** Makes a client's report last as long as its session is in the site. */
export class ReportLifetimes {
  #cancelSweep: Cancel | undefined

  constructor(private readonly parts: LifetimeParts) {
    parts.mesh.onOwnersChange(() => this.#sweepLater())
  }

  /** Call once the sessions are restored. */
  start(): void {
    if (this.parts.mesh.alone) this.#sweep()
  }

  /** Call before the directory is told. A new session ends the one before it, wherever that was. */
  connected(client: Identity, resumed: boolean): void {
    if (!resumed || !this.#isInSite(client)) this.ended(client)
  }

  ended(client: Identity): void {
    this.parts.reports.write(client)
  }

  /** The session has ended or has been handed over, perhaps to another site. */
  left(client: Identity): void {
    if (!this.parts.reports.of(client)) return
    this.parts.reports.flush()
    this.#sweepLater()
  }

  stop(): void {
    this.#cancelSweep?.()
  }

  #sweepLater(): void {
    this.#cancelSweep ??= this.parts.clock.after(SWEEP_DELAY_MS, () => {
      this.#cancelSweep = undefined
      this.#sweep()
    })
  }

  #sweep(): void {
    const { reports, sessions, mesh } = this.parts
    for (const report of reports.all()) {
      const { gateway } = report.stamp
      const here = sessions.get(report.id)
      if ((here && isSameClient(here, report)) || this.#isInSite(report)) continue
      // A session that ends with its connection is in no directory, so only its own gateway knows that it lasts.
      if (gateway === mesh.self || this.parts.directory.of(report)?.ended === false) reports.write(report)
      else if (!mesh.isLive(gateway)) reports.drop(report)
    }
  }

  #isInSite(client: Identity): boolean {
    const { directory, isOutside } = this.parts
    const ownership = directory.of(client)
    return ownership?.ended === false && !ownership.isAbroad && !isOutside(ownership.owner)
  }
}
