export type Cancel = () => void

/** How long the machine has been up. Two can be compared only if they have the same `boot`. */
export interface Uptime {
  boot: string
  ms: number
}

export interface Clock {
  /** For timestamps only: it may jump by years either way. */
  wallMs(): number
  /** The wall clock has not been set, as on a board with no battery and no network. */
  isUncertain?(): boolean
  /** For every timeout, age and expiry. Never goes back. */
  monotonicMs(): number
  /** Unlike `monotonicMs` it runs on between two starts of the gateway, within one boot. Not every system has it. */
  uptime?(): Uptime | undefined
  after(delayMs: number, action: () => void): Cancel
  /** Runs `action` once the input that has already arrived is handled, so that work is done in batches. */
  soon(action: () => void): void
}

/** A date may be this far before or after 1970. */
export const ENDS_OF_TIME_MS = 8.64e15

/** Runs `action` again and again, with `intervalMs` before each run, for as long as the clock lives. */
export function every(clock: Pick<Clock, 'after'>, intervalMs: number, action: () => void): void {
  clock.after(intervalMs, () => {
    action()
    every(clock, intervalMs, action)
  })
}
