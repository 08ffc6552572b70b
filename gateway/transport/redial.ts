const FIRST_PAUSE_MS = 100
/** An attempt that lasted this long was a working link, so the pauses start short again. */
const STEADY_MS = 1000

interface RedialOptions {
  maxPauseMs: number
  wanted(): boolean
  /** Calls `over` once, when the attempt has failed or its link has ended. */
  dial(over: (linked: boolean) => void): void
}

/** Dials one gateway for as long as that is wanted, one attempt at a time, with jittered back-off. */
export class Redial {
  private pauseMs = FIRST_PAUSE_MS
  private busy = false
  private stopped = false
  private timer: NodeJS.Timeout | undefined

  constructor(private readonly options: RedialOptions) {}

  /** Call when `wanted` may have changed. */
  poke(): void {
    if (this.busy || this.stopped) return
    if (!this.options.wanted()) {
      this.pauseMs = FIRST_PAUSE_MS
      return
    }
    this.busy = true
    const startedMs = performance.now()
    this.options.dial((linked) => {
      if (this.stopped) return
      if (linked && performance.now() - startedMs >= STEADY_MS) this.pauseMs = FIRST_PAUSE_MS
      const resume = (): void => {
        this.busy = false
        this.poke()
      }
      this.timer = setTimeout(resume, this.pauseMs * (0.6 + 0.4 * Math.random()))
      this.pauseMs = Math.min(this.options.maxPauseMs, this.pauseMs * 2)
    })
  }

  stop(): void {
    this.stopped = true
    clearTimeout(this.timer)
  }
}
