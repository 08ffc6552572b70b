import type { Clock } from '../base/clock.ts'

const FIRST_PAUSE_MS = 100
const MAX_PAUSE_MS = 4000
const FORGET_AFTER_MS = 600_000
const MAX_REMEMBERED = 10_000

/** `abandoned`: the client left before its password was looked at. */
export type Verdict = 'right' | 'wrong' | 'abandoned'

/**
 * Attempts with one key go one at a time, and each failure doubles the pause before the next. The pause comes before
 * the check, since a guesser need not wait for a delayed refusal.
 */
export class LoginThrottle {
  /** The last attempt of each key that has any under way. Whoever calls `attempt` bounds it. */
  private readonly latest = new Map<string, Promise<unknown>>()
  /** Stalest first. */
  private readonly failures = new Map<string, { pauseMs: number; atMs: number }>()

  constructor(private readonly clock: Clock) {}

  async attempt(key: string, check: () => Promise<Verdict>): Promise<Verdict> {
    const run = (): Promise<Verdict> => this.afterPause(key, check)
    const mine = this.latest.get(key)?.then(run, run) ?? run()
    this.latest.set(key, mine)
    try {
      return await mine
    } finally {
      if (this.latest.get(key) === mine) this.latest.delete(key)
    }
  }

  private async afterPause(key: string, check: () => Promise<Verdict>): Promise<Verdict> {
    const { clock, failures } = this
    const last = failures.get(key)
    const sinceMs = clock.monotonicMs() - (last?.atMs ?? 0)
    const pauseMs = last && sinceMs < FORGET_AFTER_MS ? last.pauseMs : 0
    if (pauseMs > sinceMs) await new Promise<void>((resolve) => clock.after(pauseMs - sinceMs, resolve))
    const verdict = await check()
    if (verdict === 'abandoned') return verdict
    failures.delete(key)
    if (verdict === 'right') return verdict
    failures.set(key, { pauseMs: Math.min(pauseMs * 2 || FIRST_PAUSE_MS, MAX_PAUSE_MS), atMs: clock.monotonicMs() })
    const [stalest = key] = failures.keys()
    if (failures.size > MAX_REMEMBERED) failures.delete(stalest)
    return verdict
  }
}
