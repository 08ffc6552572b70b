export type Cancel = () => void

export interface Clock {
  /** For timestamps only: it may jump by years either way. */
  wallMs(): number
  /** The wall clock has not been set, as on a board with no battery and no network. */
  isUncertain?(): boolean
  /** For every timeout, age and expiry. Never goes back. */
  monotonicMs(): number
  after(delayMs: number, action: () => void): Cancel
  /** Runs `action` once the input that has already arrived is handled, so that work is done in batches. */
  soon(action: () => void): void
}

/** A date may be this far before or after 1970. */
export const ENDS_OF_TIME_MS = 8.64e15
