import { readFileSync } from 'node:fs'
import { uptime } from 'node:os'
import type { Cancel, Clock, Uptime } from '../base/clock.ts'
import { WallTime } from './wall-time.ts'

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1

/** Linux draws it anew at each boot. */
function readBootId(): string | undefined {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()
  } catch {
    return undefined
  }
}

/** The machine's clock. Once stopped it runs nothing more. */
export class SystemClock implements Clock {
  private readonly timers = new Set<NodeJS.Timeout>()
  private readonly boot = readBootId()
  private stopped = false
  private uncertain: boolean | undefined

  readonly wall: WallTime

  constructor(readonly monotonicMs: () => number) {
    this.wall = new WallTime(monotonicMs)
  }

  wallMs(): number {
    return this.wall.nowMs()
  }

  /** Asked for every message, so the answer is kept until the running callback ends. */
  isUncertain(): boolean {
    if (this.uncertain === undefined) {
      this.uncertain = this.wall.isUncertain()
      queueMicrotask(this.forgetUncertainty)
    }
    return this.uncertain
  }

  private readonly forgetUncertainty = (): void => {
    this.uncertain = undefined
  }

  uptime(): Uptime | undefined {
    return this.boot ? { boot: this.boot, ms: uptime() * 1000 } : undefined
  }

  after(delayMs: number, action: () => void): Cancel {
    let timer: NodeJS.Timeout
    const wait = (leftMs: number): void => {
      timer = setTimeout(
        () => {
          this.timers.delete(timer)
          if (leftMs > MAX_TIMER_MS) wait(leftMs - MAX_TIMER_MS)
          else action()
        },
        Math.max(0, Math.min(leftMs, MAX_TIMER_MS)),
      )
      this.timers.add(timer)
    }
    if (!this.stopped) wait(delayMs)
    return () => {
      clearTimeout(timer)
      this.timers.delete(timer)
    }
  }

  soon(action: () => void): void {
    if (!this.stopped) setImmediate(action)
  }

  stop(): void {
    this.stopped = true
    for (const timer of this.timers) clearTimeout(timer)
    this.timers.clear()
  }
}
