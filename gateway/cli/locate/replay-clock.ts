import type { Cancel, Clock } from '../../base/clock.ts'

interface Timer {
  atMs: number
  action: (() => void) | undefined
}

/** The time of a recording. */
export class ReplayClock implements Clock {
  /** Latest first. */
  private readonly timers: Timer[] = []

  constructor(private nowMs: number) {}

  wallMs(): number {
    return this.nowMs
  }

  monotonicMs(): number {
    return this.nowMs
  }

  after(delayMs: number, action: () => void): Cancel {
    const timer: Timer = { atMs: this.nowMs + Math.max(0, delayMs), action }
    this.timers.splice(this.timers.findLastIndex(({ atMs }) => atMs > timer.atMs) + 1, 0, timer)
    return () => {
      timer.action = undefined
    }
  }

  soon(action: () => void): void {
    this.after(0, action)
  }

  advanceTo(endMs: number): void {
    for (let next = this.timers.at(-1); next && next.atMs <= endMs; next = this.timers.at(-1)) {
      this.timers.pop()
      this.nowMs = next.atMs
      next.action?.()
    }
    this.nowMs = endMs
  }
}
