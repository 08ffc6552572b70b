import { Queue } from '../../base/queue.ts'
import { type CircuitFrame, costOf, WINDOW_BYTES } from './circuit-frames.ts'
import type { Circuits, Side } from './circuits.ts'

/** Small enough for other traffic on a slow leg to get its turn. */
const PIECE_BYTES = 16 << 10
/** As on a direct link: with more than this unsent, the circuit is closed. */
const MAX_BACKLOG_BYTES = 64 << 20

export interface CircuitEvents {
  /** The circuit leads here, and can now be answered. */
  opened?(): void
  /** The far end has answered an opening. */
  accepted?(run: string): void
  heard?(): void
  message?(bytes: Uint8Array): void
  moved?(): void
  drained?(): void
  /** Not for this end's own `close`. */
  closed(reason: string): void
}

/** One end of a circuit: whole messages in order, sent as far as the other end has given credit. */
export class CircuitEnd implements Side {
  events: CircuitEvents | undefined
  private isOpen = true
  private readonly unsent = new Queue<CircuitFrame>()
  private unsentBytes = 0
  private creditBytes = WINDOW_BYTES
  private owedBytes = 0
  private pieces: Uint8Array[] = []

  /** `via` are the relays, nearest first. */
  constructor(
    readonly id: string,
    readonly via: readonly string[],
    private readonly circuits: Circuits,
  ) {}

  get writable(): boolean {
    return this.isOpen && !this.hasUnsent
  }

  get hasUnsent(): boolean {
    return this.unsent.length > 0
  }

  get overflowing(): boolean {
    return this.unsentBytes > MAX_BACKLOG_BYTES
  }

  write(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES)
      this.put({ type: 'data', bytes: bytes.subarray(at, at + PIECE_BYTES), last: at + PIECE_BYTES >= bytes.length })
  }

  /** Sends a frame after all that has been written. */
  put(frame: CircuitFrame): void {
    if (!this.isOpen) return
    this.unsent.push(frame)
    this.unsentBytes += costOf(frame)
    this.flush()
  }

  close(reason: string): void {
    if (!this.isOpen) return
    this.isOpen = false
    this.circuits.take(this.id, { type: 'close', reason }, this)
  }

  /** Takes a frame from the other end. */
  send(_id: string, frame: CircuitFrame): void {
    if (!this.isOpen) return
    if (frame.type === 'close') {
      this.isOpen = false
      this.events?.closed(frame.reason)
    } else if (frame.type === 'accept') this.events?.accepted?.(frame.run)
    else if (frame.type === 'open') this.events?.opened?.()
    else if (frame.type === 'moved') this.events?.moved?.()
    else if (frame.type === 'credit') this.credited(frame.bytes)
    else this.takePiece(frame)
  }

  private takePiece(frame: Extract<CircuitFrame, { type: 'data' }>): void {
    this.owedBytes += costOf(frame)
    if (this.owedBytes >= WINDOW_BYTES / 4) {
      this.circuits.take(this.id, { type: 'credit', bytes: this.owedBytes }, this)
      this.owedBytes = 0
    }
    this.pieces.push(frame.bytes)
    this.events?.heard?.()
    if (frame.last && this.isOpen) this.events?.message?.(joined(this.pieces.splice(0)))
  }

  private credited(bytes: number): void {
    const { writable } = this
    this.creditBytes += bytes
    this.flush()
    if (!writable && this.writable) this.events?.drained?.()
  }

  private flush(): void {
    for (let frame = this.unsent.at(0); frame && costOf(frame) <= this.creditBytes; frame = this.unsent.at(0)) {
      this.unsent.shift()
      this.unsentBytes -= costOf(frame)
      this.creditBytes -= costOf(frame)
      this.circuits.take(this.id, frame, this)
    }
  }
}

function joined(pieces: readonly Uint8Array[]): Uint8Array {
  if (pieces.length === 1) return pieces[0] as Uint8Array
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0))
  for (const [index, piece] of pieces.entries()) whole.set(piece, index * PIECE_BYTES)
  return whole
}
