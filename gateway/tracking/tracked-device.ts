import { MIN_PATIENCE_MS, Rhythm } from '../devices/rhythm.ts'
import type { Cancel, Clock } from '../log/clock.ts'
import type { Location } from '../places/location.ts'
import { Locator } from './locator/locator.ts'
import type { SiteModel } from './locator/site-model.ts'

/** Long enough for every receiver's report of one advertisement to arrive, from any gateway of the site. */
const GATHER_MS = 300

interface TrackedDeviceOptions {
  clock: Clock
  /** Asked each time, as the registry may change. */
  site(): SiteModel
  /** Replaces the learned rhythm. Asked each time too. */
  silentAfterMs(): number | undefined
  /** `location` has changed other than within a call: the device has moved, or is lost. */
  onChange(): void
}

/** Where radios put one device, until it has been silent for too long. */
export class TrackedDevice {
  readonly #ports: TrackedDeviceOptions
  readonly #rhythm = new Rhythm()
  #locator = new Locator()
  #heardAtMs = Number.NEGATIVE_INFINITY
  #cancelWatch: Cancel | undefined
  #cancelStep: Cancel | undefined

  constructor(options: TrackedDeviceOptions) {
    this.#ports = options
  }

  /** The same object for as long as it is unchanged. */
  get location(): Location | undefined {
    return this.#locator.location
  }

  /** `dbm` includes the receiver's offset, and `atMs` is on the monotonic clock. */
  sight(receiver: string, place: string, dbm: number, atMs: number): void {
    this.#heardAtMs = Math.max(this.#heardAtMs, atMs)
    this.#rhythm.hear(this.#heardAtMs)
    this.#locator.sight(receiver, place, dbm, atMs)
    this.#cancelStep ??= this.#ports.clock.after(GATHER_MS, () => this.#step())
    if (!this.#cancelWatch) this.#watch()
  }

  /** Starts from where the device was before a restart, as if it had just been heard there. */
  assume(place: string): void {
    this.#heardAtMs = this.#ports.clock.monotonicMs()
    this.#locator = new Locator(place)
    if (!this.#cancelWatch) this.#watch()
  }

  forgetReceiver(receiver: string): void {
    this.#locator.forget(receiver)
  }

  stop(): void {
    this.#cancelWatch?.()
    this.#cancelStep?.()
    this.#cancelWatch = undefined
    this.#cancelStep = undefined
  }

  #step(): void {
    const { clock, site, onChange } = this.#ports
    const before = this.location
    this.#cancelStep = undefined
    this.#locator.step(site(), clock.monotonicMs())
    if (this.location !== before) onChange()
  }

  /** One timer that looks again when it fires costs far less than a new one for each sighting. */
  #watch(): void {
    const { clock, silentAfterMs, onChange } = this.#ports
    const remainingMs = this.#heardAtMs + (silentAfterMs() ?? this.#rhythm.patienceMs) - clock.monotonicMs()
    if (remainingMs > 0) {
      // Patience may shrink as the rhythm is learned, but never below its minimum.
      this.#cancelWatch = clock.after(Math.min(remainingMs, MIN_PATIENCE_MS), () => this.#watch())
      return
    }
    this.stop()
    this.#locator = new Locator()
    onChange()
  }
}
