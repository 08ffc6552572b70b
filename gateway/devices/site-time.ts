import { createHash } from 'node:crypto'
import type { Cancel, Clock } from '../base/clock.ts'
import type { Channel, Mesh } from '../overlay/mesh/mesh.ts'

/** Crystals drift apart by a few milliseconds in this time. */
const TELL_EVERY_MS = 60_000
const NAME_LENGTH = 10

/** A moment that every linked member names alike, and that no later one shares. */
export interface SiteMoment {
  /** Names one count of time, from the start of some gateway. */
  epoch: string
  elapsedMs: number
}

interface SiteTimeOptions {
  mesh: Mesh
  clock: Clock
  uniqueName(): string
}

/**
 * A count of time that the members share, whatever their wall clocks say. Each begins its own when it starts, and takes
 * over any whose name comes first. None is stored, so a power cut that sets every clock back begins a new one.
 */
export class SiteTime {
  readonly #clock: Clock
  readonly #channel: Channel<SiteMoment>
  #epoch: string
  #beganMs: number
  #cancelTelling: Cancel | undefined

  constructor({ mesh, clock, uniqueName }: SiteTimeOptions) {
    this.#clock = clock
    this.#beganMs = clock.monotonicMs()
    // The clocks as well, since a disk that cannot be written gives the same names after a restart.
    const seed = `${uniqueName()} ${clock.wallMs()} ${this.#beganMs}`
    this.#epoch = createHash('sha256').update(seed).digest('hex').slice(0, NAME_LENGTH)
    this.#channel = mesh.channel('site-time', (told) => this.#learn(told))
    mesh.onLink((member) => {
      this.#channel.send(member, this.now())
      if (!this.#cancelTelling) this.#tellLater()
    })
  }

  now(): SiteMoment {
    return { epoch: this.#epoch, elapsedMs: this.#clock.monotonicMs() - this.#beganMs }
  }

  stop(): void {
    this.#cancelTelling?.()
  }

  /** A message is older than it says, so within one epoch the highest count is the truest, and time never runs back. */
  #learn({ epoch, elapsedMs }: SiteMoment): void {
    const beganMs = this.#clock.monotonicMs() - elapsedMs
    if (epoch === this.#epoch) this.#beganMs = Math.min(this.#beganMs, beganMs)
    if (epoch >= this.#epoch) return
    this.#epoch = epoch
    this.#beganMs = beganMs
    this.#channel.broadcast(this.now())
  }

  #tellLater(): void {
    this.#cancelTelling = this.#clock.after(TELL_EVERY_MS, () => {
      this.#channel.broadcast(this.now())
      this.#tellLater()
    })
  }
}
