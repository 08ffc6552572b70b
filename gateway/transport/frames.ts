const PROTOCOL_VERSION = 2
const VERSION_CLASH = 'one end speaks protocol version'
const MAX_GREETING_BYTES = 4096
export const MAX_FRAME_BYTES = 32 << 20

/** The protocol version, the kind and a 32-bit length. The version must stay first in every later one. */
const HEADER_BYTES = 6

/** A signal is the transport's own, in JSON. A message is the overlay's. */
export const FrameKind = { signal: 0, message: 1 } as const

export interface Frame {
  kind: number
  body: Buffer
}

export function isVersionClash(reason: string): boolean {
  return reason.startsWith(VERSION_CLASH)
}

export function frameHeader(kind: number, bodyBytes: number): Buffer {
  const header = Buffer.from([PROTOCOL_VERSION, kind, 0, 0, 0, 0])
  header.writeUInt32BE(bodyBytes, 2)
  return header
}

/** Cuts a stream into frames. It holds one frame and one chunk at most. */
export class FrameReader {
  maxBodyBytes = MAX_GREETING_BYTES
  private chunks: Buffer[] = []
  private bytes = 0
  private neededBytes = HEADER_BYTES

  push(chunk: Buffer): void {
    this.chunks.push(chunk)
    this.bytes += chunk.length
  }

  /** Throws at a header that cannot be accepted, without waiting for the body. */
  next(): Frame | undefined {
    if (this.bytes < this.neededBytes) return undefined
    const data = this.chunks.length === 1 ? (this.chunks[0] as Buffer) : Buffer.concat(this.chunks)
    this.chunks = [data]
    if (data[0] !== PROTOCOL_VERSION) {
      throw new Error(`${VERSION_CLASH} ${data[0]} and the other ${PROTOCOL_VERSION}. Upgrade the older`)
    }
    const bodyBytes = data.readUInt32BE(2)
    if (bodyBytes > this.maxBodyBytes) throw new Error(`a frame is over the limit of ${this.maxBodyBytes} bytes`)
    const end = HEADER_BYTES + bodyBytes
    this.neededBytes = end
    if (data.length < end) return undefined
    this.chunks = data.length > end ? [data.subarray(end)] : []
    this.bytes -= end
    this.neededBytes = HEADER_BYTES
    return { kind: data[1] as number, body: data.subarray(HEADER_BYTES, end) }
  }
}
