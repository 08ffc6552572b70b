export const MAX_STEPS = 500_000

export class OverBudget extends Error {}

/** The work that one message may cause. It is counted, not timed, so that a busy gateway refuses no more than an idle one. */
export class Budget {
  #left = MAX_STEPS

  refill(): void {
    this.#left = MAX_STEPS
  }

  /** Throws `OverBudget`. */
  spend(steps: number): void {
    this.#left -= steps
    if (this.#left < 0) throw new OverBudget()
  }
}
