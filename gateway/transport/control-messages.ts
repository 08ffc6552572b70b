import { z } from 'zod'
import { gatewayOf } from '../log/origin.ts'
import { placeSchema } from '../site/place-schema.ts'
import { name, topicFilter } from '../site/setting-schemas.ts'
import { roles } from '../site/users/user.ts'
import { origin } from './shapes/entry-shapes.ts'

const MAX_REASON_LENGTH = 400

const greeting = z
  .object({
    type: z.literal('greeting'),
    name,
    origin,
    /** New at each start. It tells a gateway that has dialled itself from a copy of its data folder. */
    run: z.string().max(64),
    listen: z.object({ host: z.string().regex(/^[\w.:%-]{1,255}$/), port: z.int().min(1).max(0xffff) }).optional(),
    /** The sender dialled an address from its configuration. */
    configured: z.boolean(),
  })
  .refine(({ name, origin }) => gatewayOf(origin) === name)

const filters = z.array(topicFilter).optional()
const sharedUser = z.object({
  role: z.enum(roles),
  read: filters,
  write: filters,
  ids: z.array(z.string()).optional(),
  code: z.boolean().optional(),
  passwordHash: z.string().optional(),
  incarnation: z.string(),
})

const signal = z.discriminatedUnion('type', [
  greeting,
  z.object({ type: z.literal('ready') }),
  z.object({
    type: z.literal('close'),
    /** It goes into the log, so it is one short line. */
    reason: z.string().transform((text) => text.slice(0, MAX_REASON_LENGTH).replace(/\p{Cc}/gu, ' ')),
  }),
  /** From a parent: all that it shares. */
  z.object({
    type: z.literal('grant'),
    topics: filters,
    anonymous: z.boolean(),
    users: z.array(z.tuple([name, sharedUser])),
    places: z.array(z.tuple([name, placeSchema])).optional(),
  }),
])

/** What the two ends of a connection say to each other apart from the overlay's messages. */
export type Signal = z.output<typeof signal>
export type Greeting = z.output<typeof greeting>

export function encodeSignal(value: Signal): Buffer {
  const short = value.type === 'close' ? { ...value, reason: value.reason.slice(0, MAX_REASON_LENGTH) } : value
  return Buffer.from(JSON.stringify(short))
}

export function decodeSignal(body: Buffer): Signal {
  try {
    return signal.parse(JSON.parse(body.toString()))
  } catch {
    throw new Error('a greeting or another signal is malformed')
  }
}
