// What a child or another site may say of a session.
import { z } from 'zod'
import { topicProblem } from '../../filters/topic.ts'
import { locationShape } from '../../places/location-shape.ts'
import { FIRST_QOS1_ID, QOS2_BLOCKS } from '../../sessions/delivery/packet-ids.ts'
import { MAX_TRANSFER_SPANS } from '../../sessions/handover/transfer-backlog.ts'
import { claims, entry, frontier, origin, qos, seq, text } from './entry-shapes.ts'
import { area, subscriptionText } from './filter-shapes.ts'

const MAX_NOTICES = 1000

const object = z.strictObject

/** A number, or infinity for no limit. */
export const unbounded = z.union([z.number(), z.literal(Number.POSITIVE_INFINITY)])
const subscriptionIdentifier = z.int().min(1).max(268_435_455)
const wallTime = z.number().min(-8e15).max(8e15)
const packetId = z.int().min(0).max(0xffff)
/** A notice, or a packet id that is only being released, has none. */
const originOrNone = z.union([origin, z.literal('')])

export const identity = object({ id: text, user: text.optional() })

export const ownership = identity.extend({
  owner: origin,
  visits: frontier,
  turn: seq.optional(),
  wiped: frontier,
  ended: z.boolean(),
  from: z.array(origin),
  agedMs: z.number().min(0).optional(),
  isAbroad: z.literal(true).optional(),
})

const subscription = object({
  text: subscriptionText,
  options: object({
    qos,
    noLocal: z.boolean().optional(),
    retainAsPublished: z.boolean().optional(),
    identifier: subscriptionIdentifier.optional(),
    conversation: object({ key: text, header: text }).optional(),
  }),
  began: frontier,
  tokens: z.array(text),
  spans: z.array(
    object({ area: area.optional(), begins: frontier, ends: frontier.optional(), unpinned: frontier.optional() }),
  ),
}).refine(({ text, spans }) => spans.length > 0 || text.startsWith('$share/'))

const had = z.array(object({ text: subscriptionText, seqs: frontier, since: frontier.optional() }))

const coverage = z.array(object({ text: subscriptionText, token: text, since: frontier })).optional()

const formerSite = object({ origins: z.array(origin), claims })

const arrears = object({
  owed: z
    .array(
      object({
        id: text,
        origin,
        after: seq,
        through: seq,
        had,
        site: formerSite.optional(),
        except: coverage,
        spans: z.array(
          object({
            text: subscriptionText,
            area: area.optional(),
            begins: frontier,
            ends: frontier.optional(),
            until: frontier,
          }),
        ),
      }),
    )
    .max(MAX_TRANSFER_SPANS),
  taken: z.array(text),
  had,
  coverage,
})

const summary = identity.extend({
  visits: frontier,
  absorbed: frontier,
  incarnation: text.optional(),
  holder: origin,
  expiryMs: unbounded,
  acknowledged: frontier,
  qos2Block: z.int().min(0).lt(QOS2_BLOCKS),
  olderIds: z.array(packetId.min(1).lt(FIRST_QOS1_ID)).max(FIRST_QOS1_ID).optional(),
  subscriptions: z.array(subscription),
  unsubscribed: z.array(text),
  sources: z.array(object({ holder: origin, key: text, through: frontier })),
  awaited: z.array(origin),
  connectedAgoMs: z.number().min(0).optional(),
  arrears: arrears.optional(),
})

const delivery = object({
  origin: originOrNone,
  seq,
  size: seq,
  prefix: text.refine((prefix) => prefix === '' || topicProblem(prefix) === undefined),
  share: subscriptionText.optional(),
  qos,
  retain: z.boolean(),
  identifiers: z.array(subscriptionIdentifier).optional(),
  packetId,
  state: z.enum(['new', 'sent', 'released']),
  inline: entry.extend({ origin: originOrNone }).optional(),
  logged: z.boolean().optional(),
  receipt: text.optional(),
  hold: object({
    name: text,
    durationMs: z.number().min(100).max(86_400_000),
    digest: text.optional(),
    dueMs: z.number().optional(),
    isAcknowledged: z.literal(true).optional(),
    isConsumed: z.literal(true).optional(),
  }).optional(),
})

const inbound = z.array(z.tuple([packetId, z.int()]))
const gaps = z.array(object({ cause: z.string().regex(/^[a-z-]{1,32}$/), count: seq })).max(MAX_NOTICES)

const detail = z.union([z.string(), z.number(), z.boolean(), z.null(), z.undefined()])

export const version = summary.extend({
  key: text,
  taken: frontier,
  indexed: frontier,
  exchange: object({
    deliveries: z.array(delivery),
    inbound,
    unsaved: z.array(z.tuple([packetId, object({ origin, seq })])).optional(),
    debts: z.array(
      object({ text: subscriptionText, at: frontier, except: area.optional(), sent: z.record(z.string(), z.number()) }),
    ),
    past: object({
      debts: z.array(
        object({
          text: subscriptionText,
          area: area.optional(),
          at: frontier,
          through: frontier,
          after: frontier.optional(),
          owedSince: z.number(),
          unconfirmed: z.boolean().optional(),
          waitedMs: z.number().min(0).optional(),
        }),
      ),
      stays: z.array(object({ text: subscriptionText, area, through: frontier.optional() })),
    }),
    tidings: z.array(
      object({ location: locationShape.optional(), time: wallTime, qos: z.literal([0, 1]), at: frontier }),
    ),
    notices: object({
      gaps,
      others: z
        .array(
          z.object({ type: z.enum(['gap', 'bad-subscription', 'bad-publish']), message: z.string() }).catchall(detail),
        )
        .max(MAX_NOTICES),
    }),
    told: locationShape.optional(),
    departures: z.array(object({ text: subscriptionText, at: frontier })).optional(),
  }),
})

export const copy = summary.partial({ subscriptions: true }).extend({
  takenMs: z.number(),
  leftMs: unbounded,
  owedPast: object({ debts: version.shape.exchange.shape.past.shape.debts, deliveries: z.array(delivery) }).optional(),
  groups: version.shape.exchange.shape.departures,
  hasGap: z.boolean().optional(),
})

export const transfer = summary
  .pick({ expiryMs: true, qos2Block: true, subscriptions: true, unsubscribed: true, arrears: true })
  .extend({
    id: text,
    origin,
    after: seq,
    deliveries: z.array(delivery),
    abandoned: z.array(packetId),
    inbound,
    owedRetained: z.array(subscriptionText),
    gaps,
    ahead: frontier,
    sent: frontier.optional(),
    site: formerSite.optional(),
    abortedTransactions: z.array(z.string().max(64)).max(2000).optional(),
  })
