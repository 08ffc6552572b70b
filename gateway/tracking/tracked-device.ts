import type { Cancel, Clock } from '../log/clock.ts'
import { MIN_PATIENCE_MS, Rhythm } from './rhythm.ts'
import { StrongestReceiver } from './strongest-receiver.ts'

export interface TrackedDeviceOptions {
  clock: Clock
  /** Replaces the learned rhythm. Asked each time, as the registry may change. */
  silentAfterMs(): number | undefined
  onLost(): void
}

/** Where radios put one device, until it has been silent for too long. */
export class TrackedDevice {
  readonly #ports: TrackedDeviceOptions
  readonly #rhythm = new Rhythm()
  #locator = new StrongestReceiver()
  #heardAtMs = 0
  #cancelWatch: Cancel | undefined

  constructor(options: TrackedDeviceOptions) {
    this.#ports = options
  }

  get place(): string | undefined {
    return this.#locator.place
  }

  sight(receiver: string, place: string, rssi: number): void {
    this.#heardAtMs = this.#ports.clock.monotonicMs()
    this.#rhythm.hear(this.#heardAtMs)
    this.#locator.sight(receiver, place, rssi, this.#heardAtMs)
    if (!this.#cancelWatch) this.#watch()
  }

  /** Starts from where the device was before a restart, as if it had just been heard there. */
  assume(place: string): void {
    this.#heardAtMs = this.#ports.clock.monotonicMs()
    this.#locator = new StrongestReceiver(place)
    if (!this.#cancelWatch) this.#watch()
  }

  forgetReceiver(receiver: string): void {
    this.#locator.forget(receiver)
  }

  stop(): void {
    this.#cancelWatch?.()
    this.#cancelWatch = undefined
  }

  /** One timer that looks again when it fires costs far less than a new one for each sighting. */
  #watch(): void {
    const { clock, silentAfterMs, onLost } = this.#ports
    const remainingMs = this.#heardAtMs + (silentAfterMs() ?? this.#rhythm.patienceMs) - clock.monotonicMs()
    if (remainingMs > 0) {
      // Patience may shrink as the rhythm is learned, but never below its minimum.
      this.#cancelWatch = clock.after(Math.min(remainingMs, MIN_PATIENCE_MS), () => this.#watch())
      return
    }
    this.#cancelWatch = undefined
    this.#locator = new StrongestReceiver()
    onLost()
  }
}
