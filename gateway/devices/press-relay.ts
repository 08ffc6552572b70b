import type { Cancel, Clock } from '../log/clock.ts'
import type { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Channel, Mesh } from '../overlay/mesh.ts'
import type { PressMark } from './press-memory.ts'

const RETRY_MS = 500
const MAX_UNLOGGED = 10_000

/** One radio's word of a press. */
export interface HeardPress extends PressMark {
  device: string
  receiver: string
  rssi: number
  /** Of an encrypted frame. */
  counter?: number | undefined
  /** On the monotonic clock of the gateway that holds it; on the wire, counted from the moment of sending. */
  atMs: number
  /** Wall time at the radio's gateway. */
  time: number
}

interface PressRelayOptions {
  mesh: Mesh
  clock: Clock
  warnings: ThrottledWarnings
  /** At the device's owner. `done` is for when the press, or an earlier copy of it, is on disk. */
  onPress(press: HeardPress, done: () => void): void
  /** At the other members, so that a new owner does not publish it again. */
  onLogged(press: HeardPress): void
}

/** Offers each press to the device's owner, whoever that comes to be, until one has logged it. */
export class PressRelay {
  readonly #ports: PressRelayOptions
  readonly #offers: Channel<{ ticket: number; press: HeardPress }>
  readonly #receipts: Channel<number>
  readonly #logged: Channel<HeardPress>
  readonly #unlogged = new Map<number, HeardPress>()
  #lastTicket = 0
  #cancelRetry: Cancel | undefined

  constructor(options: PressRelayOptions) {
    const { mesh, clock, onPress, onLogged } = options
    this.#ports = options
    this.#receipts = mesh.channel('press-receipts', (ticket) => this.#unlogged.delete(ticket))
    this.#logged = mesh.channel('presses-logged', (press) => onLogged(shifted(press, clock.monotonicMs())))
    this.#offers = mesh.channel('presses', ({ ticket, press }, from) => {
      if (mesh.owns(press.device)) onPress(shifted(press, clock.monotonicMs()), () => this.#receipts.send(from, ticket))
    })
    mesh.onOwnersChange(() => this.#offerAll())
  }

  take(press: HeardPress): void {
    if (this.#unlogged.size >= MAX_UNLOGGED) {
      this.#ports.warnings.warn(
        'presses',
        `over ${MAX_UNLOGGED} presses are not yet on disk, so the newest are dropped`,
      )
      return
    }
    this.#unlogged.set(++this.#lastTicket, press)
    this.#offer(this.#lastTicket, press)
  }

  announceLogged(press: HeardPress): void {
    this.#logged.broadcast(shifted(press, -this.#ports.clock.monotonicMs()))
  }

  stop(): void {
    this.#cancelRetry?.()
    this.#unlogged.clear()
  }

  #offerAll(): void {
    for (const [ticket, press] of this.#unlogged) this.#offer(ticket, press)
  }

  #offer(ticket: number, press: HeardPress): void {
    const { mesh, clock, onPress } = this.#ports
    const owner = mesh.ownerOf(press.device)
    // Here it is published even if the disk is failing, and a second try could do no more.
    if (owner === mesh.self && this.#unlogged.delete(ticket)) onPress(press, () => {})
    else if (owner) this.#offers.send(owner, { ticket, press: shifted(press, -clock.monotonicMs()) })
    if (this.#unlogged.size === 0) return
    this.#cancelRetry ??= clock.after(RETRY_MS, () => {
      this.#cancelRetry = undefined
      this.#offerAll()
    })
  }
}

function shifted(press: HeardPress, byMs: number): HeardPress {
  return { ...press, atMs: press.atMs + byMs }
}
