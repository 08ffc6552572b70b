const DEFAULT_PATIENCE_MS = 5000
const MAX_BACKLOG_WAIT_MS = 60_000
/** A backlog comes in batches, no further apart than this. */
const BATCH_GAP_MS = 1000
const NEVER = Number.POSITIVE_INFINITY

/** How long a rule waits for inputs that may still be on their way. Every wait ends, so no alarm is held for ever. */
export class InputWait {
  private stableMs = Number.NEGATIVE_INFINITY
  private behindSinceMs = NEVER
  private lateInputMs = Number.NEGATIVE_INFINITY
  private heldSinceMs = NEVER

  constructor(
    private readonly patienceMs: number = DEFAULT_PATIENCE_MS,
    /** When the stable past was last seen to move. */
    private progressMs: number,
  ) {}

  /** A member that is sending its backlog is worth waiting for, unlike one that is silent. */
  decidableThroughMs(stableMs: number, nowMs: number): number {
    const overdueMs = nowMs - this.patienceMs
    if (stableMs > this.stableMs) [this.stableMs, this.progressMs] = [stableMs, nowMs]
    this.behindSinceMs = stableMs < overdueMs ? Math.min(this.behindSinceMs, nowMs) : NEVER
    const givesUp = this.progressMs <= overdueMs || this.behindSinceMs < nowMs - MAX_BACKLOG_WAIT_MS
    return givesUp ? Math.max(stableMs, overdueMs) : stableMs
  }

  noteInput(enteredMs: number, nowMs: number): void {
    if (enteredMs < nowMs - this.patienceMs - BATCH_GAP_MS) this.lateInputMs = nowMs
  }

  /** Old inputs are coming in, as from a van that is back, and the next of them may answer a timer. */
  holdsTimers(nowMs: number): boolean {
    const holds = nowMs - this.lateInputMs < BATCH_GAP_MS && this.heldSinceMs > nowMs - MAX_BACKLOG_WAIT_MS
    this.heldSinceMs = holds ? Math.min(this.heldSinceMs, nowMs) : NEVER
    return holds
  }
}
