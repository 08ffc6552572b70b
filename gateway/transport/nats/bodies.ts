// The bodies of the cluster's messages. Another site wrote them, so nothing is used until all of it is known to be sound.
import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { z } from 'zod'
import { type Entry, withoutTransaction } from '../../log/entry.ts'
import type { HandoverRequest, OwnerRecord } from '../../overlay/backbone/cluster.ts'
import { MAX_TRANSFERS } from '../../overlay/backbone/owner-review.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import { isPrivate, withoutPublishersUser } from '../../sessions/private-topic.ts'
import { isSighting } from '../../site/users/access.ts'
import { decodeRun, encodeRun } from '../../store/entry-codec.ts'
import { encodeValue } from '../../store/value-codec.ts'
import { decodePlainValue } from '../plain-cbor.ts'
import { bytes, entry, origin } from '../shapes/entry-shapes.ts'
import { identity, transfer } from '../shapes/session-shapes.ts'

const FORMAT = 1
const MAX_OWNER_RECORD_BYTES = 16 << 20

const format = z.literal(FORMAT)
const revision = z.int().min(0)
const post = z.object({ format, origin, run: bytes })
const ownerRecord = z.object({
  format,
  owner: origin,
  parcels: z.array(transfer).max(MAX_TRANSFERS),
  wiped: revision.optional(),
})
const handoverRequest = z.object({
  format,
  client: identity,
  connected: z.boolean().optional(),
  wipe: z.boolean(),
  replaced: revision.optional(),
})

export type IsDeliverable = (entry: Entry) => boolean

/** `enteredMs` is counted from `nowMs`, since the sites share no clock. */
export function encodePost(entry: Entry, nowMs: number): Uint8Array {
  const run = encodeRun([{ ...withoutPublishersUser(withoutTransaction(entry)), enteredMs: entry.enteredMs - nowMs }])
  return encodeValue({ format: FORMAT, origin: entry.origin, run })
}

/** `storedMs` is when the cluster took it, on this gateway's clock. Throws if it is malformed. */
export function decodePost(body: Uint8Array, storedMs: number, isDeliverable: IsDeliverable): Entry {
  const { origin, run } = checked(post, decodePlainValue(body))
  const [decoded] = decodeRun(origin, run, storedMs, decodePlainValue)
  const found: Entry = checked(entry, decoded) as Entry
  const { topic } = found
  if (isPrivate(topic) || isSighting(topic) || topic.startsWith(OWN_TOPIC_PREFIX))
    throw new Error('its topic is one that never leaves a site')
  if (!isDeliverable(found)) throw new Error('it is not valid MQTT')
  return { ...withoutPublishersUser(withoutTransaction(found)), enteredMs: Math.min(found.enteredMs, storedMs) }
}

/** Compressed, since each subscription repeats the site's origins. */
export function encodeOwnerRecord(value: OwnerRecord): Uint8Array {
  return deflateRawSync(encodeValue({ format: FORMAT, ...value }))
}

export function decodeOwnerRecord(body: Uint8Array, isDeliverable: IsDeliverable): OwnerRecord {
  const plain = inflateRawSync(body, { maxOutputLength: MAX_OWNER_RECORD_BYTES })
  const { owner, parcels, wiped } = checked(ownerRecord, decodePlainValue(plain)) as OwnerRecord
  const entries = parcels.flatMap(({ deliveries }) => deliveries.flatMap(({ inline }) => inline ?? []))
  if (!entries.every(isDeliverable)) throw new Error('an entry is not valid MQTT')
  return { owner, parcels, wiped }
}

export function encodeHandoverRequest({
  client: { id, user },
  connected,
  wipe,
  replaced,
}: HandoverRequest): Uint8Array {
  return encodeValue({ format: FORMAT, client: { id, user }, connected, wipe, replaced })
}

export function decodeHandoverRequest(body: Uint8Array): HandoverRequest {
  const { client, connected, wipe, replaced } = checked(handoverRequest, decodePlainValue(body))
  return { client, connected, wipe, replaced }
}

function checked<Shape extends z.ZodType>(shape: Shape, value: unknown): z.output<Shape> {
  const { data, error } = shape.safeParse(value)
  if (error) throw new Error(`${error.issues[0]?.path.join('.') || 'its body'} is not valid`)
  return data
}
