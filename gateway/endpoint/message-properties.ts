import { Buffer, isUtf8 } from 'node:buffer'
import { Reason, Refusal } from '../base/refusal.ts'
import { topicProblem } from '../filters/topic.ts'
import { type Entry, remainingLifeMs } from '../log/entry.ts'
import { gatewayOf } from '../log/origin.ts'
import type { Delivery } from '../sessions/delivery/delivery.ts'
import { hasDisallowedCharacter, withoutDisallowedCharacters } from './disallowed-characters.ts'

// These are read and written here because `mqtt-packet` does not keep user properties in order, as MQTT requires.
const PAYLOAD_FORMAT = 0x01
const MESSAGE_EXPIRY = 0x02
const CONTENT_TYPE = 0x03
const RESPONSE_TOPIC = 0x08
const CORRELATION_DATA = 0x09
const SUBSCRIPTION_IDENTIFIER = 0x0b
const WILL_DELAY = 0x18
const TOPIC_ALIAS = 0x23
const USER_PROPERTY = 0x26

const envelopeNames = new Set(['origin', 'time', 'timeUncertain', 'location', 'coordinates', 'tx'])
const nothing = new Uint8Array(0)

/** The properties of a PUBLISH or of a will. */
export interface MessageProperties {
  /** Those that go on to subscribers, as they were on the wire. */
  forwarded?: Uint8Array
  expiresAfterMs?: number
  willDelayMs?: number
  topicAlias?: number
  position?: string
}

/** Reads MQTT's field types. It throws a `Refusal` rather than pass `end`. */
export class FieldReader {
  constructor(
    readonly bytes: Buffer,
    public at: number,
    public end: number,
  ) {}

  number(length: 1 | 2 | 4): number {
    const at = this.skip(length)
    let value = 0
    for (let index = 0; index < length; index++) value = value * 256 + (this.bytes[at + index] as number)
    return value
  }

  varint(): number {
    let value = 0
    for (let shift = 0; shift < 28; shift += 7) {
      const byte = this.bytes[this.skip(1)] as number
      value |= (byte & 127) << shift
      if (byte < 128) return value
    }
    throw new Refusal(Reason.malformedPacket, 'a length runs past four bytes')
  }

  binary(): Buffer {
    return this.bytes.subarray(this.skip(this.number(2)), this.at)
  }

  text(): string {
    const bytes = this.binary()
    const text = bytes.toString()
    if (isUtf8(bytes) && !hasDisallowedCharacter(text)) return text
    throw new Refusal(Reason.malformedPacket, 'a property is not UTF-8, or has a control character or non-character')
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (this.at + length > this.end)
      throw new Refusal(Reason.malformedPacket, 'a field runs past the end of its packet')
    this.at += length
    return this.at - length
  }
}

/** Throws a `Refusal`. Returns nothing for an empty list, which is the usual case. */
export function readMessageProperties(outer: FieldReader, of: 'publish' | 'will'): MessageProperties | undefined {
  const length = outer.varint()
  if (length === 0) return undefined
  const reader = new FieldReader(outer.bytes, outer.skip(length), outer.at)
  const properties: MessageProperties = {}
  const forwarded: Uint8Array[] = []
  const seen = new Set<number>()
  while (reader.at < reader.end) {
    const start = reader.at
    const id = reader.number(1)
    if (id !== USER_PROPERTY && seen.has(id)) throw new Refusal(Reason.protocolError, `property ${id} is given twice`)
    seen.add(id)
    if (id === MESSAGE_EXPIRY) properties.expiresAfterMs = reader.number(4) * 1000
    else if (id === WILL_DELAY && of === 'will') properties.willDelayMs = reader.number(4) * 1000
    else if (id === TOPIC_ALIAS && of === 'publish') properties.topicAlias = reader.number(2)
    else {
      readForwarded(id, reader, properties)
      forwarded.push(reader.bytes.subarray(start, reader.at))
    }
  }
  if (forwarded.length > 0) properties.forwarded = Buffer.concat(forwarded)
  // Mosquitto takes 0 for "never", and clients that send it mean that.
  if (properties.expiresAfterMs === 0) properties.expiresAfterMs = undefined
  return properties
}

function readForwarded(id: number, reader: FieldReader, properties: MessageProperties): string | undefined {
  switch (id) {
    case PAYLOAD_FORMAT:
      if (reader.number(1) > 1) throw new Refusal(Reason.protocolError, 'the payload format is neither 0 nor 1')
      return undefined
    case CONTENT_TYPE:
      reader.text()
      return undefined
    case RESPONSE_TOPIC:
      if (topicProblem(reader.text())) {
        throw new Refusal(Reason.protocolError, 'the response topic is empty or has a wildcard')
      }
      return undefined
    case CORRELATION_DATA:
      reader.binary()
      return undefined
    case USER_PROPERTY: {
      const [name, value] = [reader.text(), reader.text()]
      if (name === 'location') properties.position ??= value
      return name
    }
    case SUBSCRIPTION_IDENTIFIER:
      throw new Refusal(Reason.protocolError, 'a client may not publish with a subscription identifier')
    default:
      throw new Refusal(Reason.malformedPacket, `property ${id} does not belong to a message`)
  }
}

/** Whether the bytes are well-formed properties, all of the kinds that go on to subscribers. */
export function areForwardable(bytes: Buffer): boolean {
  try {
    const all = Buffer.concat([Buffer.from(varint(bytes.length)), bytes])
    return (
      (readMessageProperties(new FieldReader(all, 0, all.length), 'publish')?.forwarded?.length ?? 0) === bytes.length
    )
  } catch {
    return false
  }
}

/** What a delivery carries, but for a topic alias. */
export function deliveryProperties({ identifiers, prefix }: Delivery, entry: Entry, nowMs: number): Uint8Array {
  const forwarded = entry.extras?.properties ?? nothing
  const expires = entry.extras?.expiresAfterMs !== undefined
  if (!identifiers && !expires && prefix === '') return forwarded
  const parts = prefix === '' ? [forwarded] : [...withoutEnvelopeNames(forwarded), ...envelope(entry)]
  if (expires) {
    const expiry = Buffer.of(MESSAGE_EXPIRY, 0, 0, 0, 0)
    expiry.writeUInt32BE(Math.max(1, Math.ceil(remainingLifeMs(entry, nowMs) / 1000)), 1)
    parts.push(expiry)
  }
  for (const identifier of identifiers ?? []) parts.push(Buffer.of(SUBSCRIPTION_IDENTIFIER, ...varint(identifier)))
  return Buffer.concat(parts)
}

export function withTopicAlias(properties: Uint8Array, alias: number): Uint8Array {
  return Buffer.concat([properties, Buffer.of(TOPIC_ALIAS, alias >> 8, alias & 255)])
}

function envelope({ origin, time, location, extras }: Entry): Uint8Array[] {
  const coordinates = location?.lat === undefined ? undefined : `${location.lat},${location.lon}`
  const values = {
    origin: gatewayOf(origin) || undefined,
    time: new Date(time).toISOString(),
    timeUncertain: extras?.timeUncertain ? 'true' : undefined,
    location: location?.place ?? coordinates,
    coordinates,
    tx: extras?.tx?.name,
  }
  return Object.entries(values).flatMap(([name, value]) =>
    value === undefined ? [] : [Buffer.of(USER_PROPERTY), ...textField(name), ...textField(value)],
  )
}

/** A publisher must not be able to pass its own words off as the gateway's. */
function withoutEnvelopeNames(forwarded: Uint8Array): Uint8Array[] {
  const reader = new FieldReader(
    Buffer.from(forwarded.buffer, forwarded.byteOffset, forwarded.length),
    0,
    forwarded.length,
  )
  const kept: Uint8Array[] = []
  while (reader.at < reader.end) {
    const start = reader.at
    const name = readForwarded(reader.number(1), reader, {})
    if (name === undefined || !envelopeNames.has(name)) kept.push(forwarded.subarray(start, reader.at))
  }
  return kept
}

function textField(text: string): Uint8Array[] {
  const bytes = Buffer.from(withoutDisallowedCharacters(text))
  return [Buffer.of(bytes.length >> 8, bytes.length & 255), bytes]
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]
}
