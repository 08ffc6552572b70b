import type { Clock } from './clock.ts'
import type { Logger } from './logger.ts'

const QUIET_MS = 60_000
const MAX_KEYS = 1000

interface LastWarning {
  atMs: number
  heldBack: number
}

/** Warns at most once a minute for each key, so that one broken source cannot fill the log. */
export class ThrottledWarnings {
  readonly #logger: Logger
  readonly #clock: Clock
  /** Oldest first. Keys beyond the bound share the allowance under `undefined`. */
  readonly #last = new Map<string | undefined, LastWarning>()

  constructor(logger: Logger, clock: Clock) {
    this.#logger = logger
    this.#clock = clock
  }

  warn(key: string, message: string): void {
    const nowMs = this.#clock.monotonicMs()
    const slot = this.#last.has(key) || this.#makeRoom(nowMs) ? key : undefined
    const last = this.#last.get(slot)
    if (last && nowMs - last.atMs < QUIET_MS) {
      last.heldBack += 1
      return
    }
    this.#last.delete(slot)
    this.#last.set(slot, { atMs: nowMs, heldBack: 0 })
    this.#logger.warn(last?.heldBack ? `${message} (and ${last.heldBack} more since the last warning)` : message)
  }

  #makeRoom(nowMs: number): boolean {
    for (const [key, last] of this.#last) {
      if (this.#last.size < MAX_KEYS || nowMs - last.atMs < QUIET_MS) break
      this.#last.delete(key)
    }
    return this.#last.size < MAX_KEYS
  }
}
