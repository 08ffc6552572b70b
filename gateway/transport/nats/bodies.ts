// The bodies of the cluster's messages. Another site wrote them, so nothing is used until all of it is known to be sound.
import { z } from 'zod'
import { isStub } from '../../filters/message.ts'
import { type Entry, withoutTransaction } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import { isPrivate, withoutPublishersUser } from '../../sessions/private-topic.ts'
import { isSighting } from '../../site/users/access.ts'
import { decodeRun, encodeRun } from '../../store/entry-codec.ts'
import { encodeValue } from '../../store/value-codec.ts'
import { decodePlainValue } from '../plain-cbor.ts'
import { bytes, claims, entry, origin } from '../shapes/entry-shapes.ts'

const FORMAT = 1

const format = z.literal(FORMAT)
const post = z.object({ format, origin, run: bytes, claims: claims.optional() })
export type IsDeliverable = (entry: Entry) => boolean

/** `enteredMs` is counted from `nowMs`, since the sites share no clock. */
export function encodePost(entry: Entry, nowMs: number): Uint8Array {
  const { relayed, ...rest } = withoutPublishersUser(withoutTransaction(entry)).extras ?? {}
  // The first release refuses an entry with more in it than it knows, which is right only for a stub.
  const { claims, ...marks } = relayed ?? { origin: entry.origin, seq: entry.seq }
  const all = marks.afterLoss || marks.lost ? { ...rest, relayed: marks } : rest
  const extras = Object.keys(all).length > 0 ? all : undefined
  const run = encodeRun([{ ...entry, extras, enteredMs: entry.enteredMs - nowMs }])
  return encodeValue({ format: FORMAT, origin: entry.origin, run, ...(claims && { claims }) })
}

/** `storedMs` is when the cluster took it, on this gateway's clock. Throws if it is malformed. */
export function decodePost(body: Uint8Array, storedMs: number, isDeliverable: IsDeliverable): Entry {
  const { origin, run, claims } = checked(post, decodePlainValue(body))
  const [decoded] = decodeRun(origin, run, storedMs, decodePlainValue)
  const found: Entry = checked(entry, decoded) as Entry
  const { topic } = found
  if (isPrivate(topic) || isSighting(topic) || topic.startsWith(OWN_TOPIC_PREFIX))
    throw new Error('its topic is one that never leaves a site')
  if (!isDeliverable(found)) throw new Error('it is not valid MQTT')
  if (isStub(found) && found.payload.length > 0) throw new Error('it is a stub with a payload')
  const safe = { ...withoutPublishersUser(withoutTransaction(found)), enteredMs: Math.min(found.enteredMs, storedMs) }
  if (!claims) return safe
  return { ...safe, extras: { ...safe.extras, relayed: { ...safe.extras?.relayed, origin, seq: safe.seq, claims } } }
}

export function checked<Shape extends z.ZodType>(shape: Shape, value: unknown): z.output<Shape> {
  const { data, error } = shape.safeParse(value)
  if (error) throw new Error(`${error.issues[0]?.path.join('.') || 'its body'} is not valid`)
  return data
}
