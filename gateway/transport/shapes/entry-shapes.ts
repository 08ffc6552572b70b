// What entries from a child, and positions among them, must look like.
import { z } from 'zod'
import { ENDS_OF_TIME_MS } from '../../base/clock.ts'
import { OUTLINE_BYTES } from '../../filters/conditions/payload-outline.ts'
import { topicProblem } from '../../filters/topic.ts'
import { STAGES } from '../../filters/visibility.ts'
import { locationShape } from '../../places/location-shape.ts'
import { isShallow } from './filter-shapes.ts'

const MAX_ORIGINS = 10_000
const MAX_TEXT_BYTES = 0xffff

/** The `@` also keeps it from being `__proto__`, or another name that every object has. */
export const origin = z.string().regex(/^\P{Cc}{1,200}@\w{1,64}$/u)
export const seq = z.number().min(0).max(Number.MAX_SAFE_INTEGER).refine(Number.isInteger)
export const frontier = z.record(origin, seq).refine((seqs) => Object.keys(seqs).length <= MAX_ORIGINS)
export const qos = z.literal([0, 1, 2])
export const text = z.string().refine((value) => Buffer.byteLength(value) <= MAX_TEXT_BYTES)

export const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array)

export const claims = z.array(z.tuple([text, z.int()]))

const outline = z.strictObject({
  fields: bytes.refine(({ length }) => length <= OUTLINE_BYTES),
  omitted: z.array(z.array(text)).refine((paths) => JSON.stringify(paths).length <= 2 * OUTLINE_BYTES),
})

const relayed = z.strictObject({
  origin,
  seq,
  afterLoss: z.boolean().exactOptional(),
  lost: z.union([z.literal('topic'), outline]).exactOptional(),
  claims: claims.exactOptional(),
})

export const entry = z.strictObject({
  origin,
  seq,
  time: z.number().min(-ENDS_OF_TIME_MS).max(ENDS_OF_TIME_MS),
  enteredMs: z.number(),
  topic: z.string().refine((topic) => topicProblem(topic) === undefined && isShallow(topic)),
  payload: bytes,
  qos,
  retain: z.boolean(),
  publisher: text,
  location: locationShape.optional(),
  extras: z
    .strictObject({
      volatile: z.boolean(),
      timeUncertain: z.boolean(),
      user: text,
      relayed,
      tx: z.strictObject({ name: z.string().max(512), stage: z.enum(STAGES), awaited: z.array(text).exactOptional() }),
      properties: bytes,
      expiresAfterMs: z
        .number()
        .min(0)
        .max(0xffff_ffff * 1000),
    })
    .partial()
    .optional(),
})
