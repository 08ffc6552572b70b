import { Encoder } from 'cbor-x'

// Plain CBOR, with none of the library's own extensions, so that any later decoder can read it.
const codec = new Encoder({ useRecords: false, tagUint8Array: false, copyBuffers: true, variableMapSize: true })

export function encodeValue(value: unknown): Uint8Array {
  // The encoder hands out a view of a buffer that it goes on using.
  return new Uint8Array(codec.encode(value))
}

export function decodeValue(bytes: Uint8Array): unknown {
  return codec.decode(bytes)
}
