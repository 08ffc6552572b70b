import { DecodeError } from './reading.ts'

/** The value is `raw * scale + offset`, or nothing when `raw` is the format's mark for `unavailable`. */
export interface Scaling {
  scale?: number
  offset?: number
  unavailable?: number
}

export interface IntegerLayout {
  sizeBytes: number
  signed: boolean
  order: 'be' | 'le'
}

export function scaled(raw: number, { scale = 1, offset = 0, unavailable }: Scaling): number | undefined {
  return raw === unavailable ? undefined : raw * scale + offset
}

type ReadInteger = {
  (at: number): number
  (at: number, scaling: Scaling): number | undefined
}

/** The bytes that follow a manufacturer or service id. Reading past the end is a `DecodeError`. */
export class Frame {
  readonly #bytes: Buffer

  constructor(bytes: Uint8Array) {
    this.#bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
  }

  get length(): number {
    return this.#bytes.length
  }

  readonly uint8 = this.#reader({ sizeBytes: 1, signed: false, order: 'be' })
  readonly int8 = this.#reader({ sizeBytes: 1, signed: true, order: 'be' })
  readonly uint16be = this.#reader({ sizeBytes: 2, signed: false, order: 'be' })
  readonly int16be = this.#reader({ sizeBytes: 2, signed: true, order: 'be' })
  readonly uint16le = this.#reader({ sizeBytes: 2, signed: false, order: 'le' })
  readonly int16le = this.#reader({ sizeBytes: 2, signed: true, order: 'le' })
  readonly uint24be = this.#reader({ sizeBytes: 3, signed: false, order: 'be' })
  readonly uint24le = this.#reader({ sizeBytes: 3, signed: false, order: 'le' })

  /** Bit 0 is the least significant. */
  bit(at: number, bit: number): boolean {
    return ((this.uint8(at) >> bit) & 1) === 1
  }

  /** Not-a-number and infinity are unavailable. */
  float32(at: number, order: IntegerLayout['order']): number | undefined {
    const value = order === 'be' ? this.bytes(at, 4).readFloatBE() : this.bytes(at, 4).readFloatLE()
    // Single precision holds seven digits; the rest is noise.
    return Number.isFinite(value) ? Number(value.toPrecision(7)) : undefined
  }

  integer(at: number, { sizeBytes, signed, order }: IntegerLayout): number {
    const field = this.bytes(at, sizeBytes)
    if (order === 'be') return signed ? field.readIntBE(0, sizeBytes) : field.readUIntBE(0, sizeBytes)
    return signed ? field.readIntLE(0, sizeBytes) : field.readUIntLE(0, sizeBytes)
  }

  hex(at: number, sizeBytes: number): string {
    return this.bytes(at, sizeBytes).toString('hex')
  }

  uuid(at: number): string {
    return this.hex(at, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }

  /** By default, all that is left. */
  bytes(at: number, sizeBytes = Math.max(0, this.length - at)): Buffer {
    this.require(at + sizeBytes)
    return this.#bytes.subarray(at, at + sizeBytes)
  }

  require(sizeBytes: number): void {
    if (sizeBytes > this.length) {
      throw new DecodeError(`the frame is cut short: it has ${this.length} bytes and needs ${sizeBytes}`)
    }
  }

  #reader(layout: IntegerLayout): ReadInteger {
    return ((at: number, scaling: Scaling = {}) => scaled(this.integer(at, layout), scaling)) as ReadInteger
  }
}
