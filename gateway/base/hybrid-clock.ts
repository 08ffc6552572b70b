import type { Clock } from './clock.ts'

/** When something was written, for deciding which of two writes wins. */
export interface Stamp {
  /** The latest wall time that the writer had seen, its own or another stamp's. */
  timeMs: number
  /** Orders writes that share a `timeMs`. */
  count: number
  gateway: string
}

/** Positive when `a` wins. Every gateway gets the same answer. */
export function compareStamps(a: Stamp, b: Stamp): number {
  return a.timeMs - b.timeMs || a.count - b.count || Number(a.gateway > b.gateway) - Number(a.gateway < b.gateway)
}

/** A hybrid logical clock: each new stamp beats every stamp made or observed before, whatever the wall clock does. */
export class HybridClock {
  readonly #gateway: string
  readonly #clock: Pick<Clock, 'wallMs' | 'isUncertain'>
  #latest: Stamp

  constructor(gateway: string, clock: Pick<Clock, 'wallMs' | 'isUncertain'>) {
    this.#gateway = gateway
    this.#clock = clock
    this.#latest = { timeMs: 0, count: 0, gateway }
  }

  next(): Stamp {
    const timeMs = Math.max(Math.floor(this.#clock.wallMs()), this.#latest.timeMs)
    const count = timeMs === this.#latest.timeMs ? this.#latest.count + 1 : 0
    this.#latest = { timeMs, count, gateway: this.#gateway }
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
