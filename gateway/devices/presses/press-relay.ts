import type { Cancel, Clock } from '../../base/clock.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Channel, Mesh } from '../../overlay/mesh/mesh.ts'
import type { HeardPress } from './press-memory.ts'

const RETRY_MS = 500
const MAX_UNLOGGED = 10_000

interface PressRelayOptions {
  mesh: Mesh
  clock: Clock
  warnings: ThrottledWarnings
  /** At the device's owner. `done` is for when the press, or an earlier copy of it, is on disk. */
  onPress(press: HeardPress, done: () => void): void
  /** At the other members, so that a new owner has every radio's copy, and does not publish it again. */
  onNews(press: HeardPress): void
}

/** Offers each press to the device's owner, whoever that comes to be, until one has logged it. */
export class PressRelay {
  readonly #ports: PressRelayOptions
  readonly #offers: Channel<{ ticket: number; press: HeardPress }>
  readonly #receipts: Channel<number>
  readonly #news: Channel<{ press: HeardPress; isOnlyCopy: boolean }>
  readonly #unlogged = new Map<number, HeardPress>()
  #lastTicket = 0
  #stopped = false
  #cancelRetry: Cancel | undefined

  constructor(options: PressRelayOptions) {
    const { mesh, clock, onPress, onNews } = options
    this.#ports = options
    this.#receipts = mesh.channel('press-receipts', (ticket) => this.#unlogged.delete(ticket))
    this.#news = mesh.channel('press-news', ({ press, isOnlyCopy }) => {
      const copy = shifted(press, clock.monotonicMs())
      onNews(copy)
      if (isOnlyCopy && !this.#stopped) this.take(copy)
    })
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

  /** What the owner's own radios hear would die with it, so the others offer it too. */
  announce(press: HeardPress): void {
    const { mesh, clock } = this.#ports
    const isOnlyCopy = !press.isLogged && mesh.owns(press.device)
    this.#news.broadcast({ press: shifted(press, -clock.monotonicMs()), isOnlyCopy })
  }

  /** Gives the presses that no owner has confirmed. */
  stop(): HeardPress[] {
    const unlogged = [...this.#unlogged.values()]
    this.#stopped = true
    this.#cancelRetry?.()
    this.#unlogged.clear()
    return unlogged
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
