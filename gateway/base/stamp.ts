import type { Clock } from './clock.ts'

/** A hybrid logical time, by which the last writer wins. */
export interface Stamp {
  /** The latest wall time that the writer had seen, its own or another stamp's. */
  timeMs: number
  /** Orders writes that share a `timeMs`. */
  count: number
  gateway: string
}

/** Stands for "never written": it loses to whatever `nextStamp` gives. */
export const ZERO_STAMP: Stamp = { timeMs: 0, count: 0, gateway: '' }

/** Positive when `a` wins. Every gateway gets the same answer. */
export function compareStamps(a: Stamp, b: Stamp): number {
  return a.timeMs - b.timeMs || a.count - b.count || Number(a.gateway > b.gateway) - Number(a.gateway < b.gateway)
}

/** The stamp of a write that replaces one stamped `previous`. It wins even if the wall clock is behind. */
export function nextStamp(previous: Stamp, wallMs: number, gateway: string): Stamp {
  const timeMs = Math.max(Math.floor(wallMs), previous.timeMs)
  return { timeMs, count: timeMs === previous.timeMs ? previous.count + 1 : 0, gateway }
}

/** Orders writes across the keys of a table: each new stamp beats every stamp made or observed before. */
export class HybridClock {
  readonly #gateway: string
  readonly #clock: Pick<Clock, 'wallMs' | 'isUncertain'>
  #latest = ZERO_STAMP

  constructor(gateway: string, clock: Pick<Clock, 'wallMs' | 'isUncertain'>) {
    this.#gateway = gateway
    this.#clock = clock
  }

  next(): Stamp {
    this.#latest = nextStamp(this.#latest, this.#clock.wallMs(), this.#gateway)
    return this.#latest
  }

  /** Call with every stamp read from disk or from a peer. */
  observe(stamp: Stamp): void {
    if (compareStamps(stamp, this.#latest) > 0) this.#latest = stamp
  }

  /** Loses to whatever `next` has given or will give, at any gateway. Of two such, the earlier wins. */
  weakest(): Stamp {
    const clock = this.#clock
    // A clock that has not been set is behind, and would pass for the earlier.
    const madeMs = clock.isUncertain?.() ? Number.MAX_SAFE_INTEGER : Math.max(1, Math.floor(clock.wallMs()))
    return { timeMs: 0, count: -madeMs, gateway: this.#gateway }
  }
}
