import { z } from 'zod'
import type { Entry } from '../../log/entry.ts'
import { MAX_CORRECTIONS } from '../../log/true-times.ts'
import type { LinkMessage, UplinkMessage } from '../../overlay/links/messages.ts'
import { MAX_CONFIRMED } from '../../overlay/links/unverified-entries.ts'
import { MAX_STEPS } from '../../overlay/routing/filter-widening.ts'
import type { Identity } from '../../sessions/identity.ts'
import { decodeMessage } from '../message-codec.ts'
import { decodePlainValue } from '../plain-cbor.ts'
import { entry, frontier, origin, seq, text } from './entry-shapes.ts'
import { area, filter } from './filter-shapes.ts'
import { copy, identity, ownership, unbounded, version } from './session-shapes.ts'
import { ballot, transaction } from './transaction-shapes.ts'

const MAX_ORIGINS = 10_000
const MAX_ADVERTS = 4096
const MAX_FILTERS = 100_000

const filters = z.array(filter).max(MAX_FILTERS)
const entries = z.array(entry)
const announcement = {
  origins: z.array(z.strictObject({ id: origin, reachable: z.boolean(), quietAfter: seq })).max(MAX_ORIGINS),
  adverts: z.array(z.string().max(256)).max(MAX_ADVERTS),
  peers: z.array(z.never()),
}
const broadcast = { from: origin, hops: seq, client: identity }
const unicast = { ...broadcast, to: origin }
const addressed = { from: origin, to: origin, hops: seq }
const corrections = z.strictObject({
  origin,
  corrections: z.array(z.strictObject({ after: seq, through: seq, byMs: z.int() })).max(MAX_CORRECTIONS),
})
const rows = { sessions: ownership, 'clock-corrections': corrections, transactions: transaction, ballots: ballot }
const table = z.literal(['sessions', 'clock-corrections', 'transactions', 'ballots'])
const range = { after: seq, through: unbounded }

/** shape-drift.ts holds these to `UplinkMessage`, at every depth. */
const fields = {
  hello: { ...announcement, heads: frontier, held: filters },
  announce: announcement,
  want: { version: seq, add: filters, remove: filters },
  installed: { version: seq, since: frontier, waitedMs: z.number() },
  begin: { id: seq, filters, everywhere: z.boolean(), waitMs: z.number() },
  retained: { entries },
  begun: { id: seq, frontier, interim: z.boolean().optional() },
  forecast: {
    id: text,
    forecast: filter
      .omit({ area: true })
      .extend({
        dwellMs: z.number().positive(),
        spentMs: z.number().min(0),
        areas: z.array(area).min(1).max(MAX_STEPS),
      })
      .optional(),
  },
  batch: { progress: z.array(z.tuple([origin, seq, seq])).max(MAX_ORIGINS), entries, bytes: seq },
  ack: { heads: frontier, bytes: seq },
  digest: { table, buckets: z.array(seq).max(1024), lineage: z.undefined().optional() },
  records: {
    table,
    values: z.array(z.union(Object.values(rows))),
    entries: z.array(z.never()),
    cleared: z.undefined().optional(),
  },
  'removal-check': { table, keys: z.array(z.string()) },
  'removal-checked': { table, live: z.array(z.never()), awaited: z.array(z.never()) },
  synced: {},
  alert: { json: z.string() },
  active: { json: z.string().max(0) },
  pair: { json: z.string().max(4096), entries: entries.max(1) },
  claim: { ...unicast, ownership },
  offer: { ...unicast, ownership: ownership.optional(), version, entries },
  pass: {
    ...unicast,
    epoch: seq,
    known: z.array(ownership),
    leads: z.array(origin),
    connectedAgoMs: z.number().min(0).optional(),
  },
  release: { ...unicast, key: text },
  'owner-request': unicast,
  'copy-request': unicast,
  'copy-answer': { ...unicast, copy: copy.optional() },
  'saved-request': { ...unicast, origin, seq },
  'saved-answer': { ...unicast, origin, seq, saved: z.boolean() },
  present: unicast,
  fetch: {
    ...unicast,
    client: identity.optional(),
    id: text,
    key: text.optional(),
    wanted: z.strictObject({
      origin,
      ...range,
      stretches: z.array(z.strictObject({ filter, ...range })).max(MAX_FILTERS),
      withOwn: z.boolean().optional(),
      all: z.boolean().optional(),
    }),
  },
  page: {
    ...addressed,
    id: text,
    page: z.strictObject({ through: seq, gap: z.boolean() }).optional(),
    entries,
    unverified: z.boolean().optional(),
    doubted: z.array(seq).optional(),
    isBacklog: z.boolean().optional(),
  },
  confirm: { ...addressed, id: text, origin, seqs: z.array(seq).max(MAX_CONFIRMED) },
  confirmed: { ...addressed, id: text, through: seq, entries },
  recall: {
    ...addressed,
    id: text,
    ofCopy: z.enum(['stream', 'past']).optional(),
    query: z.strictObject({
      origin,
      filter,
      after: seq,
      through: seq,
      newest: z.strictObject({ count: seq, ageMs: z.number().optional() }).optional(),
    }),
  },
  recalled: {
    ...addressed,
    id: text,
    page: z.strictObject({ after: seq, through: seq, last: z.boolean(), expiredAgeMs: z.number().optional() }),
    entries,
  },
  connected: broadcast,
  probe: broadcast,
} satisfies { [Message in UplinkMessage as Message['type']]: Record<Exclude<keyof Message, 'type'>, z.ZodType> }

type Outputs<Shapes> = { [Key in keyof Shapes]: z.output<Shapes[Key]> }

export type ChildMessage = {
  [Type in keyof typeof fields]: { type: Type } & Outputs<(typeof fields)[Type]>
}[keyof typeof fields]

const shapes = new Map<unknown, z.ZodType>(
  Object.entries(fields).map(([type, shape]) => [type, z.strictObject({ type: z.literal(type), ...shape })]),
)

/** The policy judges a unicast by its `client`, so what is inside must be about that client. */
function speaksOfAnother(message: LinkMessage): boolean {
  if (!('client' in message) || !message.client) return false
  const { id, user } = message.client
  const inside: (Identity | undefined)[] = 'known' in message ? [...message.known] : []
  if ('ownership' in message) inside.push(message.ownership)
  if (message.type === 'offer') inside.push(message.version)
  if ('copy' in message) inside.push(message.copy)
  return inside.some((other) => other && (other.id !== id || other.user !== user))
}

function mixesTables(message: LinkMessage): boolean {
  if (message.type !== 'records') return false
  return message.values.some((value) => !rows[message.table as keyof typeof rows].safeParse(value).success)
}

function entriesIn(message: LinkMessage): Entry[] {
  if (message.type !== 'offer') return 'entries' in message ? message.entries : []
  return [...message.entries, ...message.version.exchange.deliveries.flatMap(({ inline }) => inline ?? [])]
}

/**
 * A child may have been stolen, so nothing of its message is used until all of it is known to be well formed. Throws
 * otherwise. `isDeliverable` judges what only MQTT can: whether an entry can be written to a client.
 */
export function decodeChildMessage(
  bytes: Uint8Array,
  nowMs: number,
  isDeliverable: (entry: Entry) => boolean,
): LinkMessage {
  try {
    const message = decodeMessage(bytes, nowMs, decodePlainValue)
    const shape = shapes.get(message.type)
    if (!shape) throw new Error('its type is unknown')
    const [issue] = shape.safeParse(message).error?.issues ?? []
    if (issue) throw new Error(`${[message.type, ...issue.path].join('.')} is not valid`)
    if (mixesTables(message)) throw new Error('a record is of another table')
    if (speaksOfAnother(message)) throw new Error('it names one client and speaks of another')
    if (!entriesIn(message).every(isDeliverable)) throw new Error('an entry is not valid MQTT')
    return message
  } catch (error) {
    const cause = (error as Error).message.slice(0, 200).replace(/\p{Cc}/gu, ' ')
    throw new Error(`the child sent a malformed message: ${cause}`)
  }
}
