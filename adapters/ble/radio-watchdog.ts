import type { Cancel, Clock } from '../../gateway/base/clock.ts'
import type { Logger } from '../../gateway/base/logger.ts'
import { ThrottledWarnings } from '../../gateway/base/throttled-warnings.ts'
import type { ConnectionEvents } from '../keep-connected.ts'
import type { Radio } from './radio.ts'

const CHECK_MS = 10_000
const DISTURBED_CHECK_MS = 1000
/** A radio that has heard something at every check for this long is not in a quiet room. */
const STEADY_AFTER_MS = 600_000
const DEAF_AFTER_MS = 300_000
const RESTARTS_BEFORE_RESET = 3

/** Allows something at once, then ever more rarely, until it has not been wanted for twice the longest pause. */
class BackOff {
  #pauseMs = 0
  #lastMs = Number.NEGATIVE_INFINITY

  constructor(
    private readonly firstMs: number,
    private readonly longestMs: number,
  ) {}

  allows(nowMs: number): boolean {
    const sinceMs = nowMs - this.#lastMs
    if (sinceMs < this.#pauseMs) return false
    this.#pauseMs = sinceMs > 2 * this.longestMs ? this.firstMs : Math.min(2 * this.#pauseMs, this.longestMs)
    this.#lastMs = nowMs
    return true
  }
}

/** Runs `work` when nothing else is using the radio. */
export type InTurn = (work: () => Promise<void>) => Promise<void>

/** Notices a radio that has stopped scanning, answering or hearing. It restarts the scan, and failing that the radio. */
export class RadioWatchdog {
  readonly #clock: Clock
  readonly #warnings: ThrottledWarnings
  readonly #restarts = new BackOff(1000, 30_000)
  readonly #precautions = new BackOff(60_000, 900_000)
  readonly #resets = new BackOff(30_000, 900_000)
  readonly #figures: { scanRestarts: number; resets: number; lastFault?: { cause: string; time: string } } = {
    scanRestarts: 0,
    resets: 0,
  }
  #heardMs: number
  #heardSinceCheck = false
  /** The run of checks, up to the last that heard anything, with no silent one between. */
  #steadyMs = 0
  #wasSilent = false
  /** Since the radio was last known to scan. */
  #vainRestarts = 0
  #disturbed = false
  #hurry: (() => void) | undefined

  constructor(clock: Clock, logger: Logger) {
    this.#clock = clock
    this.#warnings = new ThrottledWarnings(logger, clock)
    this.#heardMs = clock.monotonicMs()
  }

  figures(): Record<string, unknown> {
    return { ...this.#figures, silentSeconds: Math.floor((this.#clock.monotonicMs() - this.#heardMs) / 1000) }
  }

  heard(): void {
    this.#heardMs = this.#clock.monotonicMs()
    this.#heardSinceCheck = true
    this.#vainRestarts = 0
  }

  readonly disturbed = (): void => {
    if (!this.#disturbed) this.#hurry?.()
    this.#disturbed = true
  }

  readonly mayReset = (fault: string): boolean => {
    if (!this.#resets.allows(this.#clock.monotonicMs())) return false
    this.#figures.resets += 1
    this.#noteFault(fault)
    return true
  }

  watch(radio: Radio, events: ConnectionEvents, inTurn: InTurn): Cancel {
    let cancel: Cancel | undefined
    let watching = true
    const checkAfter = (delayMs: number): void => {
      cancel?.()
      if (!watching) return
      cancel = this.#clock.after(delayMs, async () => {
        await inTurn(async () => {
          const fault = watching ? await this.#findFault(radio, events) : undefined
          if (fault !== undefined && watching) await this.#reset(radio, events, fault)
        })
        checkAfter(this.#disturbed ? DISTURBED_CHECK_MS : CHECK_MS)
      })
    }
    this.#disturbed = false
    this.#vainRestarts = 0
    this.#hurry = () => checkAfter(DISTURBED_CHECK_MS)
    checkAfter(CHECK_MS)
    return () => {
      watching = false
      cancel?.()
    }
  }

  /** Mends what restarting the scan can, and gives what it cannot. */
  async #findFault(radio: Radio, events: ConnectionEvents): Promise<string | undefined> {
    const suspect = this.#endRound() || this.#disturbed
    this.#disturbed = false
    if (!suspect) return void events.working('scanning again')
    const nowMs = this.#clock.monotonicMs()
    const silentMs = nowMs - this.#heardMs
    try {
      const stopped = await radio.isScanning().then(
        (scanning) => (scanning ? undefined : 'the scan had stopped'),
        (error: Error) => error.message,
      )
      if (stopped === undefined) this.#vainRestarts = 0
      if (stopped !== undefined) {
        this.#noteFault(stopped)
        if (!this.#restarts.allows(nowMs)) {
          this.#disturbed = true
          return void events.stalled('the scan keeps being stopped')
        }
        await radio.restartScan()
        this.#figures.scanRestarts += 1
        this.#warnings.warn('restart', `BLE: ${stopped}, so scanning was started again`)
        if (++this.#vainRestarts > RESTARTS_BEFORE_RESET) return 'the scan stops as often as it is started'
      } else if (silentMs >= DEAF_AFTER_MS && this.#steadyMs >= STEADY_AFTER_MS) {
        // Once: it takes another steady run to be called deaf again.
        this.#steadyMs = 0
        return `the radio has heard nothing for ${DEAF_AFTER_MS / 60_000} min, in a place that was never quiet`
      } else if (silentMs >= 3 * CHECK_MS && this.#precautions.allows(nowMs)) {
        // No fault, but it costs only milliseconds and wakes a controller that merely believes it is scanning.
        await radio.restartScan()
      }
      return void events.working('scanning again')
    } catch (error) {
      return (error as Error).message
    }
  }

  /** Gives whether it was a silent one. */
  #endRound(): boolean {
    const silent = !this.#heardSinceCheck
    if (!silent) this.#steadyMs = this.#wasSilent ? 0 : this.#steadyMs + CHECK_MS
    this.#wasSilent = silent
    this.#heardSinceCheck = false
    return silent
  }

  async #reset(radio: Radio, events: ConnectionEvents, fault: string): Promise<void> {
    if (!this.mayReset(fault)) return events.stalled(fault)
    // If this fails, opening the radio again will say why.
    await radio.powerCycle?.().catch(() => {})
    events.lost(`${fault}, so it is being reset`)
  }

  #noteFault(cause: string): void {
    this.#figures.lastFault = { cause, time: new Date(this.#clock.wallMs()).toISOString() }
  }
}
