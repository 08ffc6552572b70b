import { Buffer, isUtf8 } from 'node:buffer'

const noFields: object = Object.freeze({})
const bareNumber = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i
const startOfJson = /^(?:[{["]|(?:true|false|null)$)/

/** Bounded by the payloads that are held elsewhere: fields go when their payload does. */
const fieldsByPayload = new WeakMap<Uint8Array, object>()

/** A payload's JSON object, or `{value}` for anything else that is text. Each payload is parsed once. */
export function payloadFields(payload: Uint8Array): object {
  let fields = fieldsByPayload.get(payload)
  if (!fields) {
    fields = parseFields(payload)
    fieldsByPayload.set(payload, fields)
  }
  return fields
}

/** One step along a dotted name. It sees only what the JSON held, not `constructor` or an array's `length`. */
export function ownField(holder: unknown, key: string): unknown {
  if (typeof holder !== 'object' || holder === null || !Object.hasOwn(holder, key)) return undefined
  return key === 'length' && Array.isArray(holder) ? undefined : (holder as Record<string, unknown>)[key]
}

function parseFields(payload: Uint8Array): object {
  if (payload.length === 0 || !isUtf8(payload)) return noFields
  const value = parseText(Buffer.from(payload.buffer, payload.byteOffset, payload.length).toString())
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : { value }
}

function parseText(text: string): unknown {
  // Trimming also drops a byte order mark.
  const trimmed = text.trim()
  // Looking first spares plain text the cost of an exception.
  if (!startOfJson.test(trimmed)) return bareNumber.test(trimmed) ? Number(trimmed) : text
  try {
    return JSON.parse(trimmed)
  } catch {
    return text
  }
}
