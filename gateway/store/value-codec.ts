import { Buffer } from 'node:buffer'
import { addExtension, Encoder, Tag } from 'cbor-x'

// Plain CBOR, with none of the library's own extensions, so that any later decoder can read it.
const codec = new Encoder({ useRecords: false, tagUint8Array: false, copyBuffers: true, variableMapSize: true })

/** On the UTF-16 bytes of a string with a lone surrogate, which CBOR's UTF-8 cannot hold. */
const UTF16_TAG = 30_000
/** On the entries of an object with such a key, or with `__proto__`, which the decoder would rename. */
const ENTRIES_TAG = 30_001
const LONE_SURROGATE = /\p{Cs}/u

type Extension = Parameters<typeof addExtension>[0]
addExtension({ tag: UTF16_TAG, decode: (bytes: Uint8Array) => Buffer.from(bytes).toString('utf16le') } as Extension)
addExtension({ tag: ENTRIES_TAG, decode: (entries: [string, unknown][]) => Object.fromEntries(entries) } as Extension)

export function encodeValue(value: unknown): Uint8Array {
  // The encoder hands out a view of a buffer that it goes on using.
  return new Uint8Array(codec.encode(value))
}

/** Also keeps the strings and keys that `encodeValue` would spoil. It is for disks only: links refuse tags. */
export function encodeExactValue(value: unknown): Uint8Array {
  return encodeValue(needsTags(value) ? tagged(value) : value)
}

export function decodeValue(bytes: Uint8Array): unknown {
  return codec.decode(bytes)
}

function needsTags(value: unknown): boolean {
  if (typeof value === 'string') return LONE_SURROGATE.test(value)
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false
  if (Array.isArray(value)) return value.some(needsTags)
  if (value instanceof Map || value instanceof Set) return [...value].some(needsTags)
  return Object.keys(value).some((key) => isAwkwardKey(key) || needsTags((value as Record<string, unknown>)[key]))
}

function tagged(value: unknown): unknown {
  if (typeof value === 'string') return needsTags(value) ? new Tag(Buffer.from(value, 'utf16le'), UTF16_TAG) : value
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || value instanceof Date) return value
  if (Array.isArray(value)) return value.map(tagged)
  if (value instanceof Set) return new Set([...value].map(tagged))
  if (value instanceof Map) return new Map([...value].map(tagged) as [unknown, unknown][])
  const entries = Object.entries(value).map(tagged) as [string, unknown][]
  return Object.keys(value).some(isAwkwardKey) ? new Tag(entries, ENTRIES_TAG) : Object.fromEntries(entries)
}

function isAwkwardKey(key: string): boolean {
  return key === '__proto__' || LONE_SURROGATE.test(key)
}
