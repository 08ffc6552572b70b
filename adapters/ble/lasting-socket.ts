import { EventEmitter } from 'node:events'
import type { HciSocket, SocketError } from './noble-hci.ts'

/** One for each adapter that has been stopped. Held so that they are never collected: see `LastingSocket`. */
const released = new Set<HciSocket>()

/**
 * Lets one kernel socket serve every attempt to use the radio. The native driver cannot be restarted: stopping it
 * blocks the process for up to a second, and closes its descriptor without forgetting the number. It closes that
 * number again when it is collected, by which time it may be a client's socket or the log.
 */
export class LastingSocket extends EventEmitter implements HciSocket {
  readonly #native: HciSocket
  #started = false

  constructor(native: HciSocket) {
    super()
    this.#native = native
    native.on('data', (packet: Buffer) => this.emit('data', packet))
    native.on('error', (error: SocketError) => this.#report(error))
  }

  bindRaw(deviceId: number | undefined): void {
    try {
      this.#native.bindRaw(deviceId)
    } catch (error) {
      // The kernel unbinds the socket only when its radio is unplugged.
      if (/already/i.test((error as Error).message)) return
      this.#report(error as Error)
      throw error
    }
  }

  start(): void {
    if (!this.#started) this.#native.start()
    this.#started = true
  }

  /** Ends one attempt. */
  stop(): void {
    this.removeAllListeners()
  }

  /** Closes the socket for good. */
  release(): void {
    this.#native.stop()
    released.add(this.#native)
  }

  isDevUp(): boolean {
    return this.#native.isDevUp()
  }

  setFilter(filter: Buffer): void {
    this.#native.setFilter(filter)
  }

  write(packet: Buffer): void {
    this.#native.write(packet)
  }

  #report(error: SocketError): void {
    if (this.listenerCount('error') > 0) this.emit('error', error)
  }
}
