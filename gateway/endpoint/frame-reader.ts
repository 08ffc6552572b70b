import { Buffer, isUtf8 } from 'node:buffer'
import { Reason, Refusal } from '../base/refusal.ts'
import { hasDisallowedCharacter } from './disallowed-characters.ts'
import { PUBACK } from './packet-type.ts'

const nothing = Buffer.alloc(0)
const CHUNK_OVERHEAD_BYTES = 256

/** Finds where each MQTT packet starts and ends, without copying those that arrive whole. */
export class FrameReader {
  bytes: Buffer = nothing
  /** The packet in view runs from `start` to `end`, and what follows its fixed header from `body`. */
  start = 0
  body = 0
  end = 0
  private later: Buffer[] = []
  private laterLength = 0

  get buffered(): number {
    return this.bytes.length - this.start + this.laterLength
  }

  /** What it takes in memory. */
  get heldBytes(): number {
    return this.bytes.length + this.laterLength + this.later.length * CHUNK_OVERHEAD_BYTES
  }

  get type(): number {
    return (this.bytes[this.start] as number) >> 4
  }

  get flags(): number {
    return (this.bytes[this.start] as number) & 15
  }

  push(chunk: Buffer): void {
    this.later.push(chunk)
    this.laterLength += chunk.length
  }

  /**
   * Brings the next packet into view. The declared length is checked before anything is gathered for it.
   * `beforeMove` is called before `bytes` is replaced.
   */
  peek(maxBytes: number, beforeMove: () => void): boolean | Refusal | 'too-large' {
    for (;;) {
      const needed = this.measure()
      if (needed < 0) return new Refusal(Reason.malformedPacket, 'a packet length runs past four bytes')
      if (needed > maxBytes) return 'too-large'
      if (this.start + needed <= this.bytes.length) return true
      beforeMove()
      if (this.start === this.bytes.length) this.replace(nothing)
      if (this.buffered < needed) return false
      const parts = this.bytes.length === 0 ? this.later : [this.bytes.subarray(this.start), ...this.later]
      this.replace(parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts))
      this.later = []
      this.laterLength = 0
    }
  }

  clear(): void {
    this.replace(nothing)
    this.later = []
    this.laterLength = 0
  }

  frame(): Buffer {
    return this.bytes.subarray(this.start, this.end)
  }

  skip(): void {
    this.start = this.end
  }

  /** Whether a whole PUBACK with no reason code starts there. */
  isShortPuback(at: number): boolean {
    const { bytes } = this
    return at + 4 <= bytes.length && bytes[at] === PUBACK << 4 && bytes[at + 1] === 2
  }

  /** What is wrong with the PUBLISH in view that `mqtt-packet` would let pass. */
  publishProblem(): string | undefined {
    const { bytes, body, end } = this
    const qos = (this.flags >> 1) & 3
    const topicEnd = body + 2 + (body + 2 <= end ? bytes.readUInt16BE(body) : 0)
    if (qos === 3) return 'a PUBLISH has QoS 3'
    if (qos === 0 && this.flags & 8) return 'a PUBLISH at QoS 0 is marked as a repeat'
    if (topicEnd + (qos > 0 ? 2 : 0) > end) return 'a PUBLISH is shorter than its topic and packet id'
    if (qos > 0 && bytes.readUInt16BE(topicEnd) === 0) return 'a PUBLISH has packet id 0'
    let printableAscii = true
    for (let at = body + 2; at < topicEnd; at++) {
      const byte = bytes[at] as number
      if (byte === 0 || byte === 0x23 || byte === 0x2b) return 'a topic to publish on contains +, # or NUL'
      if (byte < 0x20 || byte > 0x7e) printableAscii = false
    }
    if (printableAscii) return undefined
    const topic = bytes.subarray(body + 2, topicEnd)
    if (!isUtf8(topic)) return 'a topic is not valid UTF-8'
    return hasDisallowedCharacter(topic.toString())
      ? 'a topic contains a control character or non-character'
      : undefined
  }

  private replace(bytes: Buffer): void {
    this.bytes = bytes
    this.start = 0
  }

  /** The next packet's length, or the least that is needed to tell; -1 if it is malformed. */
  private measure(): number {
    const { bytes, start } = this
    let length = 0
    for (let index = 1; index <= 4; index++) {
      const byte = bytes[start + index]
      if (byte === undefined) return index + 1
      length |= (byte & 127) << (7 * (index - 1))
      if (byte >= 128) continue
      this.body = start + index + 1
      this.end = this.body + length
      return this.end - start
    }
    return -1
  }
}
