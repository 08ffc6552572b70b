import type { Clock } from '../../gateway/base/clock.ts'

const SCAN_RESPONSE = 0x08
const LEGACY = 0x10
const DATA_STATUS = 0x60
const MORE_TO_COME = 0x20
/** The most that Bluetooth allows. */
const MAX_DATA_BYTES = 1650
const MAX_CHAINS = 32
/** A chain that has waited longer for its next fragment has lost its end. */
const STALE_AFTER_MS = 3000
const NOTHING = Buffer.alloc(0)

/** Joins the fragments in which a controller reports a long extended advertisement. */
export class ReportChains {
  readonly #clock: Clock
  /** Oldest first. `data` is undefined once there is too much of it. */
  readonly #chains = new Map<string, { data: Buffer | undefined; atMs: number }>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Gives the whole data, which is empty if the controller missed part of it, or undefined while more is to come. */
  take(address: string, eventType: number, fragment: Buffer): Buffer | undefined {
    const status = eventType & DATA_STATUS
    if (eventType & LEGACY || (status === 0 && this.#chains.size === 0)) return fragment
    const key = `${address} ${eventType & SCAN_RESPONSE}`
    const atMs = this.#clock.monotonicMs()
    const chain = this.#chains.get(key)
    this.#chains.delete(key)
    const head = chain && atMs - chain.atMs <= STALE_AFTER_MS ? chain.data : NOTHING
    const data = head && head.length + fragment.length <= MAX_DATA_BYTES ? Buffer.concat([head, fragment]) : undefined
    if (status !== MORE_TO_COME) return (status === 0 && data) || NOTHING
    this.#chains.set(key, { data, atMs })
    if (this.#chains.size > MAX_CHAINS) this.#chains.delete(this.#chains.keys().next().value as string)
    return undefined
  }
}
