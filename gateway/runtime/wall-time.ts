import { existsSync } from 'node:fs'
import { join } from 'node:path'

/** No Waypost ran before this, so an earlier clock has not been set. */
const EARLIEST_MS = Date.UTC(2026, 0, 1)
const AGREE_WITHIN_MS = 5000
const RECHECK_MS = 5000

/** The date and time: the machine's own, unless it has none and a GPS receiver knows better. It never sets the machine's. */
export class WallTime {
  /** Of GPS time over the monotonic clock. */
  private offsetMs: number | undefined
  private proposedMs: number | undefined
  private confirmed = false
  private service: 'absent' | 'waiting' | 'synchronized' = 'absent'
  private checkedMs = Number.NEGATIVE_INFINITY

  constructor(
    private readonly monotonicMs: () => number,
    /** Where systemd-timesyncd says how it is doing. */
    private readonly folder: string = process.env.WAYPOST_TIMESYNC ?? '/run/systemd/timesync',
  ) {}

  nowMs(): number {
    return this.offsetMs === undefined || this.synchronized()
      ? Date.now()
      : Math.round(this.monotonicMs() + this.offsetMs)
  }

  isUncertain(): boolean {
    if (this.confirmed || this.synchronized()) return false
    return this.service === 'waiting' || Date.now() < EARLIEST_MS
  }

  /**
   * Returns whether the time has been changed. A machine with no battery is behind, never ahead, so an earlier date is
   * old firmware's; and one sentence may be garbled, so two have to agree.
   */
  hearFromGps(gpsMs: number): boolean {
    const aheadMs = gpsMs - this.nowMs()
    if (this.synchronized() || gpsMs < EARLIEST_MS || !(gpsMs - Date.now() > -AGREE_WITHIN_MS)) return false
    const offsetMs = gpsMs - this.monotonicMs()
    const isRepeated = Math.abs(offsetMs - (this.proposedMs ?? Number.NaN)) < AGREE_WITHIN_MS
    this.proposedMs = offsetMs
    if (!isRepeated) return false
    this.confirmed = true
    // Either way, since the monotonic clock that carries an earlier GPS time may run fast.
    if (Math.abs(aheadMs) < AGREE_WITHIN_MS) return false
    this.offsetMs = offsetMs
    return true
  }

  private synchronized(): boolean {
    if (this.service !== 'synchronized' && this.monotonicMs() - this.checkedMs > RECHECK_MS) {
      this.checkedMs = this.monotonicMs()
      this.service = existsSync(join(this.folder, 'synchronized'))
        ? 'synchronized'
        : existsSync(this.folder)
          ? 'waiting'
          : 'absent'
    }
    return this.service === 'synchronized'
  }
}
