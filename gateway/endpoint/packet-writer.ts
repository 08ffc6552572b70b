import { Buffer } from 'node:buffer'
import type { Duplex } from 'node:stream'
import { Queue } from '../base/queue.ts'
import { PUBLISH, PUBREL } from './packet-type.ts'

/** The largest packet that MQTT can express. */
export const MAX_PACKET_BYTES = 268_435_460
const FIRST_BYTES = 1024
const BATCH_BYTES = 64 << 10
/** A payload of this size is not copied. It goes out in such pieces, since TLS makes a copy of all that it is given. */
const PIECE_BYTES = 16 << 10
const MAX_REMEMBERED_TOPIC = 256
const nothing = Buffer.alloc(0)

export interface OutgoingPublish {
  qos: number
  retain: boolean
  packetId: number
}

function varintLength(value: number): number {
  return value < 0x80 ? 1 : value < 0x4000 ? 2 : value < 0x20_0000 ? 3 : 4
}

/** Gathers a connection's packets into one write for each turn of the event loop. */
export class PacketWriter {
  private buffer: Buffer = nothing
  private length = 0
  private flushDue = false
  /** The next is likely to be as long, and growing to that would copy it several times. */
  private lastFlushBytes = 0
  private lastTopic = ''
  private lastTopicBytes: Buffer = nothing
  /** What the socket has yet to be given: a shared payload, and whatever has come after it. */
  private readonly waiting = new Queue<Uint8Array>()
  private waitingBytes = 0
  private givenOfFirst = 0
  private isEnding = false

  constructor(
    private readonly socket: Duplex,
    /** Called at the end of a turn in which something was written. */
    private readonly onTurn: () => void,
  ) {}

  /** What the client has not taken yet. */
  get backlogBytes(): number {
    return this.socket.writableLength + this.waitingBytes
  }

  get waitingPayloads(): Uint8Array[] {
    return this.waiting.toArray()
  }

  /** Once this is false, the socket will say `drain`. */
  get writable(): boolean {
    return this.waitingBytes === 0 && !this.isHolding(BATCH_BYTES)
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length)
    this.length = put(this.buffer, this.length, bytes)
  }

  /** PUBACK, PUBREC, PUBREL or PUBCOMP, meaning success. */
  answer(type: number, packetId: number): void {
    this.reserve(4)
    const { buffer, length } = this
    buffer[length] = (type << 4) | (type === PUBREL ? 2 : 0)
    buffer[length + 1] = 2
    this.length = putUint16(buffer, length + 2, packetId)
  }

  /** `properties` is for MQTT 5 only. Returns false if the packet would pass `maxBytes` or cannot be encoded. */
  publish(
    { qos, retain, packetId }: OutgoingPublish,
    duplicate: boolean,
    topic: string,
    properties: Uint8Array | undefined,
    payload: Uint8Array,
    maxBytes: number,
  ): boolean {
    const topicBytes = topic === this.lastTopic ? this.lastTopicBytes : this.encodeTopic(topic)
    const propertiesLength = properties ? varintLength(properties.length) + properties.length : 0
    const remaining = 2 + topicBytes.length + (qos > 0 ? 2 : 0) + propertiesLength + payload.length
    const total = 1 + varintLength(remaining) + remaining
    if (topicBytes.length > 0xffff || total > maxBytes) return false
    const isShared = payload.length >= PIECE_BYTES
    this.reserve(isShared ? total - payload.length : total)
    const { buffer } = this
    buffer[this.length] = (PUBLISH << 4) | (duplicate ? 8 : 0) | (qos << 1) | (retain ? 1 : 0)
    let at = putVarint(buffer, this.length + 1, remaining)
    at = put(buffer, putUint16(buffer, at, topicBytes.length), topicBytes)
    if (qos > 0) at = putUint16(buffer, at, packetId)
    if (properties) at = put(buffer, putVarint(buffer, at, properties.length), properties)
    this.length = isShared ? at : put(buffer, at, payload)
    if (isShared || this.length >= BATCH_BYTES) this.flush()
    if (isShared) this.enqueue(payload)
    return true
  }

  flush(): void {
    const bytes = this.buffer.subarray(0, this.length)
    this.buffer = nothing
    this.length = 0
    if (bytes.length === 0) return
    this.lastFlushBytes = Math.min(bytes.length, BATCH_BYTES)
    if (this.waitingBytes > 0) this.enqueue(bytes)
    else if (this.socket.writable) this.socket.write(bytes)
  }

  /** Gives the socket what it will take. Call it when the socket has drained. */
  resume(): void {
    const { socket, waiting } = this
    if (!socket.writable) this.discard()
    for (let first = waiting.at(0); first && !this.isHolding(PIECE_BYTES); first = waiting.at(0)) {
      const piece = first.subarray(this.givenOfFirst, this.givenOfFirst + PIECE_BYTES)
      this.waitingBytes -= piece.length
      this.givenOfFirst += piece.length
      if (this.givenOfFirst === first.length) {
        waiting.shift()
        this.givenOfFirst = 0
      }
      socket.write(piece)
    }
    if (this.isEnding && this.waitingBytes === 0 && socket.writable) socket.end()
  }

  /** Ends the socket once it has been given everything. */
  end(): void {
    this.flush()
    this.isEnding = true
    this.resume()
  }

  discard(): void {
    this.waiting.takeAll()
    this.waitingBytes = 0
    this.givenOfFirst = 0
  }

  private isHolding(bytes: number): boolean {
    return this.socket.writableLength >= bytes && this.socket.writableNeedDrain
  }

  private enqueue(bytes: Uint8Array): void {
    this.waiting.push(bytes)
    this.waitingBytes += bytes.length
    this.resume()
  }

  private encodeTopic(topic: string): Buffer {
    const bytes = Buffer.from(topic)
    if (bytes.length > MAX_REMEMBERED_TOPIC) return bytes
    this.lastTopic = topic
    this.lastTopicBytes = bytes
    return bytes
  }

  private reserve(bytes: number): void {
    if (this.length + bytes <= this.buffer.length) return
    const grown = Buffer.allocUnsafe(
      Math.max(
        FIRST_BYTES,
        this.lastFlushBytes + FIRST_BYTES / 2,
        Math.min(this.length, BATCH_BYTES) * 3 + this.length + bytes,
      ),
    )
    if (this.length > 0) this.buffer.copy(grown, 0, 0, this.length)
    this.buffer = grown
    if (this.flushDue) return
    this.flushDue = true
    process.nextTick(this.flushTurn)
  }

  private readonly flushTurn = (): void => {
    this.flushDue = false
    this.flush()
    this.onTurn()
  }
}

// Each of these returns where it has ended.

function put(buffer: Buffer, at: number, bytes: Uint8Array): number {
  const { length } = bytes
  // A few bytes take less than setting up a copy.
  if (length > 16) buffer.set(bytes, at)
  else for (let index = 0; index < length; index++) buffer[at + index] = bytes[index] as number
  return at + length
}

function putUint16(buffer: Buffer, at: number, value: number): number {
  buffer[at] = value >> 8
  buffer[at + 1] = value & 255
  return at + 2
}

function putVarint(buffer: Buffer, at: number, value: number): number {
  let end = at
  let rest = value
  for (; rest >= 128; rest >>>= 7) buffer[end++] = (rest & 127) | 128
  buffer[end] = rest
  return end + 1
}
