import { Buffer } from 'node:buffer'
import { isRepeated } from '../base/repeated-bytes.ts'
import { type Entry, type Extras, entryOf } from '../log/entry.ts'
import type { Qos } from '../log/publication.ts'
import type { Location } from '../places/location.ts'
import { ENTERED_OFFSET, SEQ_OFFSET, viewOf } from './entry-run.ts'
import { decodeValue, encodeValue } from './value-codec.ts'

// Little-endian. After the header come the topic, the publisher, the location, the extras and the payload.
const TIME_OFFSET = 12
const FLAGS_OFFSET = 28
const TOPIC_LENGTH_OFFSET = 29
const PUBLISHER_LENGTH_OFFSET = 31
const LOCATION_LENGTH_OFFSET = 33
const EXTRAS_LENGTH_OFFSET = 35
const HEADER_BYTES = 39
const QOS_MASK = 3
const RETAIN_FLAG = 4

const nothing = new Uint8Array(0)

/** Neighbouring entries mostly share their topic, publisher and location, so the last encoding is kept. */
function remembering<T>(encode: (value: T) => Uint8Array): (value: T | undefined) => Uint8Array {
  let lastValue: T | undefined
  let lastBytes: Uint8Array = nothing
  return (value) => {
    if (value !== lastValue) lastBytes = value === undefined ? nothing : encode(value)
    lastValue = value
    return lastBytes
  }
}

const topicBytes = remembering((topic: string) => Buffer.from(topic))
const publisherBytes = remembering((publisher: string) => Buffer.from(publisher))
const locationBytes = remembering<Location>(encodeValue)

/** Encodes entries of one origin as a run, in a buffer of its own. */
export function encodeRun(entries: readonly Entry[]): Uint8Array<ArrayBuffer> {
  let run = new Uint8Array(entries.reduce((sum, entry) => sum + entry.payload.length + 96, 0))
  let view = viewOf(run)
  let at = 0
  const put = (bytes: Uint8Array): void => {
    if (bytes.length > 0) run.set(bytes, at)
    at += bytes.length
  }
  for (const entry of entries) {
    const topic = topicBytes(entry.topic)
    const publisher = publisherBytes(entry.publisher)
    const location = locationBytes(entry.location)
    const extras = entry.extras ? encodeValue(entry.extras) : nothing
    const length =
      HEADER_BYTES + topic.length + publisher.length + location.length + extras.length + entry.payload.length
    if (at + length > run.length) {
      const grown = new Uint8Array(run.length * 2 + length)
      grown.set(run)
      run = grown
      view = viewOf(run)
    }
    view.setUint32(at, length, true)
    view.setFloat64(at + SEQ_OFFSET, entry.seq, true)
    view.setFloat64(at + TIME_OFFSET, entry.time, true)
    view.setFloat64(at + ENTERED_OFFSET, entry.enteredMs, true)
    view.setUint8(at + FLAGS_OFFSET, entry.qos | (entry.retain ? RETAIN_FLAG : 0))
    view.setUint16(at + TOPIC_LENGTH_OFFSET, topic.length, true)
    view.setUint16(at + PUBLISHER_LENGTH_OFFSET, publisher.length, true)
    view.setUint16(at + LOCATION_LENGTH_OFFSET, location.length, true)
    view.setUint32(at + EXTRAS_LENGTH_OFFSET, extras.length, true)
    at += HEADER_BYTES
    put(topic)
    put(publisher)
    put(location)
    put(extras)
    put(entry.payload)
  }
  return run.subarray(0, at)
}

/** The payloads are views of `run`. `shiftMs` is added to each `enteredMs`. */
export function decodeRun(
  origin: string,
  run: Uint8Array,
  shiftMs = 0,
  decode: typeof decodeValue = decodeValue,
): Entry[] {
  const bytes = Buffer.from(run.buffer, run.byteOffset, run.length)
  const view = viewOf(run)
  const entries: Entry[] = []
  const [topicAt, publisherAt] = [textReader(bytes), textReader(bytes)]
  for (let start = 0; start < run.length; ) {
    const end = start + view.getUint32(start, true)
    const topicEnd = start + HEADER_BYTES + view.getUint16(start + TOPIC_LENGTH_OFFSET, true)
    const publisherEnd = topicEnd + view.getUint16(start + PUBLISHER_LENGTH_OFFSET, true)
    const locationEnd = publisherEnd + view.getUint16(start + LOCATION_LENGTH_OFFSET, true)
    const extrasEnd = locationEnd + view.getUint32(start + EXTRAS_LENGTH_OFFSET, true)
    if (extrasEnd > end || end > run.length) throw new Error('an entry is longer than its run')
    const flags = view.getUint8(start + FLAGS_OFFSET)
    const draft = {
      topic: topicAt(start + HEADER_BYTES, topicEnd),
      publisher: publisherAt(topicEnd, publisherEnd),
      location: optionalValue<Location>(bytes, publisherEnd, locationEnd, decode),
      extras: optionalValue<Extras>(bytes, locationEnd, extrasEnd, decode),
      payload: bytes.subarray(extrasEnd, end),
      qos: (flags & QOS_MASK) as Qos,
      retain: (flags & RETAIN_FLAG) !== 0,
    }
    const seq = view.getFloat64(start + SEQ_OFFSET, true)
    const time = view.getFloat64(start + TIME_OFFSET, true)
    entries.push(entryOf(draft, origin, seq, time, view.getFloat64(start + ENTERED_OFFSET, true) + shiftMs))
    start = end
  }
  return entries
}

/** Gives the same string for the same bytes as the last, which is cheaper to make and to look up. */
function textReader(bytes: Buffer): (start: number, end: number) => string {
  let [text, textStart, length] = ['', 0, 0]
  return (start, end) => {
    const same = end - start === length && isRepeated(bytes, textStart, start, length)
    if (!same) [text, textStart, length] = [bytes.toString('utf8', start, end), start, end - start]
    return text
  }
}

function optionalValue<T>(bytes: Buffer, start: number, end: number, decode: typeof decodeValue): T | undefined {
  return start === end ? undefined : (decode(bytes.subarray(start, end)) as T)
}
