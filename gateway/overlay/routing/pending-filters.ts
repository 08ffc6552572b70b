import type { Cancel, Clock } from '../../base/clock.ts'
import type { Filter } from '../../filters/filter.ts'
import type { MessageOf } from '../links/messages.ts'

const MAX_WAIT_MS = 3000
const MAX_WAITING = 256

export interface Installer {
  /** Asks the gateways further on for the filter, or with -1 stops asking. */
  hold(filter: Filter, change: 1 | -1): void
  /** Whether all that it matches already comes from those that can be reached. */
  flows(filter: Filter): boolean
  install(want: MessageOf<'want'>, waitedMs: number): void
}

/**
 * A peer's new filters wait until this gateway is being sent what they match. Installed at once, they would hold up the
 * peer's whole stream while that is fetched. This way only the session that is behind them has to catch up.
 */
export class PendingFilters {
  private readonly waiting: { want: MessageOf<'want'>; sinceMs: number; overdue: boolean; cancel: Cancel }[] = []

  constructor(
    private readonly installer: Installer,
    private readonly clock: Clock,
  ) {}

  add(want: MessageOf<'want'>): void {
    for (const filter of want.add) this.installer.hold(filter, 1)
    const cancel = this.clock.after(MAX_WAIT_MS, () => {
      next.overdue = true
      this.review()
    })
    const next = { want, sinceMs: this.clock.monotonicMs(), overdue: false, cancel }
    this.waiting.push(next)
    this.review()
  }

  /** Installs, in order, those that need wait no longer. */
  review(): void {
    for (let first = this.waiting[0]; first; first = this.waiting[0]) {
      const mayWait = !first.overdue && this.waiting.length <= MAX_WAITING
      if (mayWait && !first.want.add.every((filter) => this.installer.flows(filter))) return
      this.installer.install(first.want, this.clock.monotonicMs() - first.sinceMs)
      this.dropFirst()
    }
  }

  /** The link has gone, and the peer will ask again. */
  clear(): void {
    while (this.waiting.length > 0) this.dropFirst()
  }

  private dropFirst(): void {
    const first = this.waiting.shift()
    first?.cancel()
    for (const filter of first?.want.add ?? []) this.installer.hold(filter, -1)
  }
}
