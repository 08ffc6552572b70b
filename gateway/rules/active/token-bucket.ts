import type { Clock } from '../../base/clock.ts'

/** It may be overdrawn, since what a call costs is known only afterwards. */
export class TokenBucket {
  private left: number
  private atMs: number

  constructor(
    private readonly clock: Pick<Clock, 'monotonicMs'>,
    private readonly perSecond: number,
    private readonly burst: number,
  ) {
    this.left = burst
    this.atMs = clock.monotonicMs()
  }

  /** Until it is no longer overdrawn. */
  get waitMs(): number {
    this.spend(0)
    return this.left >= 0 ? 0 : Math.ceil((-this.left * 1000) / this.perSecond)
  }

  spend(amount: number): void {
    const nowMs = this.clock.monotonicMs()
    this.left = Math.min(this.burst, this.left + ((nowMs - this.atMs) * this.perSecond) / 1000) - amount
    this.atMs = nowMs
  }
}
