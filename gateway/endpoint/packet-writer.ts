import { Buffer } from 'node:buffer'
import type { Duplex } from 'node:stream'
import { PUBLISH, PUBREL } from './packet-type.ts'

/** The largest packet that MQTT can express. */
export const MAX_PACKET_BYTES = 268_435_460
const FIRST_BYTES = 1024
const BATCH_BYTES = 64 << 10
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
  private lastTopic = ''
  private lastTopicBytes: Buffer = nothing

  constructor(private readonly socket: Duplex) {}

  /** What the client has not taken yet. */
  get backlogBytes(): number {
    return this.socket.writableLength
  }

  /** Once this is false, the socket will say `drain`. */
  get writable(): boolean {
    return !(this.socket.writableLength >= BATCH_BYTES && this.socket.writableNeedDrain)
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length)
    this.put(bytes)
  }

  /** PUBACK, PUBREC, PUBREL or PUBCOMP, meaning success. */
  answer(type: number, packetId: number): void {
    this.reserve(4)
    const { buffer } = this
    buffer[this.length++] = (type << 4) | (type === PUBREL ? 2 : 0)
    buffer[this.length++] = 2
    this.putUint16(packetId)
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
    if (topic !== this.lastTopic) {
      this.lastTopic = topic
      this.lastTopicBytes = Buffer.from(topic)
    }
    const topicBytes = this.lastTopicBytes
    const propertiesLength = properties ? varintLength(properties.length) + properties.length : 0
    const remaining = 2 + topicBytes.length + (qos > 0 ? 2 : 0) + propertiesLength + payload.length
    const total = 1 + varintLength(remaining) + remaining
    if (topicBytes.length > 0xffff || total > maxBytes) return false
    this.reserve(total)
    this.buffer[this.length++] = (PUBLISH << 4) | (duplicate ? 8 : 0) | (qos << 1) | (retain ? 1 : 0)
    this.putVarint(remaining)
    this.putUint16(topicBytes.length)
    this.put(topicBytes)
    if (qos > 0) this.putUint16(packetId)
    if (properties) {
      this.putVarint(properties.length)
      this.put(properties)
    }
    this.put(payload)
    if (this.length >= BATCH_BYTES) this.flush()
    return true
  }

  flush(): void {
    if (this.length > 0 && this.socket.writable) this.socket.write(this.buffer.subarray(0, this.length))
    this.buffer = nothing
    this.length = 0
  }

  private reserve(bytes: number): void {
    if (this.length + bytes <= this.buffer.length) return
    const grown = Buffer.allocUnsafe(
      Math.max(FIRST_BYTES, Math.min(this.length, BATCH_BYTES) * 3 + this.length + bytes),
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
  }

  private put(bytes: Uint8Array): void {
    if (bytes.length <= 16) {
      // Shorter than it takes to set up a copy.
      for (let index = 0; index < bytes.length; index++) this.buffer[this.length++] = bytes[index] as number
      return
    }
    this.buffer.set(bytes, this.length)
    this.length += bytes.length
  }

  private putUint16(value: number): void {
    this.buffer[this.length++] = value >> 8
    this.buffer[this.length++] = value & 255
  }

  private putVarint(value: number): void {
    let rest = value
    for (; rest >= 128; rest >>>= 7) this.buffer[this.length++] = (rest & 127) | 128
    this.buffer[this.length++] = rest
  }
}
