import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { describeGap, type Gap } from '../feeds/gap.ts'

const QUIET_MS = 60_000
/** Further clients share one tally for each cause. */
const MAX_TALLIES = 1000

interface Tally {
  who: string
  unlogged: Gap | undefined
  quietUntilMs: number
}

/** At most one line a minute for each client or link, and cause. What is held back is added to the next line, never left out. */
export class GapLog {
  private readonly tallies = new Map<string, Tally>()

  constructor(
    private readonly logger: Logger,
    private readonly clock: Clock,
  ) {}

  /** Returns whether it is the first of its kind, and so has a line due. */
  note(who: string, { cause, count }: Gap): boolean {
    const named = this.tallies.size < MAX_TALLIES || this.tallies.has(`${cause} ${who}`)
    const key = named ? `${cause} ${who}` : cause
    let tally = this.tallies.get(key)
    const first = !tally
    if (!tally) {
      tally = { who: named ? who : 'further clients', unlogged: undefined, quietUntilMs: Number.NEGATIVE_INFINITY }
      this.tallies.set(key, tally)
    }
    tally.unlogged ??= { cause, count: 0 }
    tally.unlogged.count += count
    return first
  }

  write(which: 'due' | 'all'): void {
    const nowMs = this.clock.monotonicMs()
    for (const [key, tally] of this.tallies) {
      if (which === 'due' && nowMs < tally.quietUntilMs) continue
      if (tally.unlogged) this.logger.warn(`A gap for ${tally.who}. ${describeGap(tally.unlogged)}`)
      else this.tallies.delete(key)
      tally.unlogged = undefined
      tally.quietUntilMs = nowMs + QUIET_MS
    }
  }
}
