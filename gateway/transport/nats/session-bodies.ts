// What the sites keep and say of sessions. Another site wrote it, so nothing is used until all of it is known to be sound.
import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { z } from 'zod'
import type { Calls, OwnerRecord, SiteUnicast } from '../../overlay/backbone/cluster.ts'
import { MAX_UNTOLD } from '../../overlay/backbone/directory-sync.ts'
import type { SessionTransfer } from '../../sessions/handover/session-transfer.ts'
import { type Identity, isSameClient } from '../../sessions/identity.ts'
import { encodeValue } from '../../store/value-codec.ts'
import { decodePlainValue } from '../plain-cbor.ts'
import { frontier, origin, seq, text } from '../shapes/entry-shapes.ts'
import { identity, ownership, transfer } from '../shapes/session-shapes.ts'
import { checked, type IsDeliverable } from './bodies.ts'

const FORMAT = 2
const MAX_INFLATED_BYTES = 16 << 20
const MAX_PARCELS = 8
/** Older than any connection that waits for its CONNACK. */
const FORMER_AGE_MS = 60_000

const format = z.literal(FORMAT)
const ownerRecord = z.object({
  format,
  ownership,
  untold: frontier.refine((turns) => Object.keys(turns).length <= MAX_UNTOLD),
})
const formerRecord = z.object({ format: z.literal(1), owner: origin, parcels: z.array(transfer).max(MAX_PARCELS) })
const client = identity
const ageMs = z.number().min(0).optional()
const unicast = z.object({
  format,
  from: origin,
  to: origin,
  message: z.discriminatedUnion('type', [
    z.object({ type: z.literal('claim'), client, ownership }),
    z.object({ type: z.literal('record'), client, ownership }),
    z.object({
      type: z.literal('pass'),
      client,
      epoch: seq,
      known: z.array(ownership).max(2),
      leads: z.array(origin),
      connectedAgoMs: ageMs,
    }),
    z.object({ type: z.literal('release'), client, key: text }),
    z.object({ type: z.literal('undelivered'), client }),
    z.object({
      type: z.literal('transfer'),
      client,
      ownership: ownership.optional(),
      version: z.object({
        holder: origin,
        key: text,
        visits: frontier,
        absorbed: frontier,
        connectedAgoMs: ageMs,
        isStandIn: z.literal(true).optional(),
      }),
      transfer,
    }),
  ]),
})

/** Compressed, since each subscription and vector repeats the same origins. */
export function encodeSessionBody(value: OwnerRecord | SiteUnicast): Uint8Array {
  return deflateRawSync(encodeValue({ format: FORMAT, ...value }))
}

export function decodeOwnerRecord(body: Uint8Array, of: Identity): OwnerRecord {
  const { ownership, untold } = checked(ownerRecord, inflated(body))
  if (!isSameClient(ownership, of)) throw new Error('it is of another client')
  return { ownership, untold }
}

export function decodeUnicast(body: Uint8Array, isDeliverable: IsDeliverable): SiteUnicast {
  const { from, to, message } = checked(unicast, inflated(body)) as SiteUnicast
  const inside = 'known' in message ? message.known : 'ownership' in message ? [message.ownership] : []
  if (inside.some((each) => each && !isSameClient(each, message.client))) throw new Error('it speaks of another client')
  if (message.type === 'transfer') checkEntries([message.transfer], isDeliverable)
  return { from, to, message }
}

export function decodeFormerRecord(body: Uint8Array, isDeliverable: IsDeliverable): Calls['parcels'][1] {
  const { owner, parcels } = checked(formerRecord, inflated(body)) as Calls['parcels'][1]
  checkEntries(parcels, isDeliverable)
  return { owner, parcels }
}

/**
 * A record of 0.1.0 has no turns, and so loses to any other. While it has parcels, the `stream` is their holder, also
 * if they were parked after the `current` record was written.
 */
export function migratedRecord(
  client: Identity,
  stream: string,
  { owner, parcels }: Calls['parcels'][1],
  current: OwnerRecord | undefined,
): OwnerRecord | undefined {
  if (current) return parcels.length > 0 ? { ...current, untold: { ...current.untold, [stream]: 0 } } : current
  if (owner === undefined) return undefined
  const holder = parcels.length > 0 ? stream : owner
  const ownership = { ...client, owner: holder, visits: { [stream]: 1 }, turn: 0, wiped: {}, ended: false, from: [] }
  // That version cannot be asked how old its connection is.
  return { ownership: { ...ownership, agedMs: FORMER_AGE_MS }, untold: { [owner]: 0, [holder]: 0 } }
}

function inflated(body: Uint8Array): unknown {
  return decodePlainValue(inflateRawSync(body, { maxOutputLength: MAX_INFLATED_BYTES }))
}

function checkEntries(transfers: readonly SessionTransfer[], isDeliverable: IsDeliverable): void {
  const entries = transfers.flatMap(({ deliveries }) => deliveries.flatMap(({ inline }) => inline ?? []))
  if (!entries.every(isDeliverable)) throw new Error('an entry is not valid MQTT')
}
