// What a filter from a child must look like. How deep it may be is bounded as it is decoded.
import { z } from 'zod'
import { type Condition, envelopeNames } from '../../filters/conditions/condition.ts'
import { likeCost } from '../../filters/conditions/like.ts'
import { parseSubscriptionFilter } from '../../filters/subscription-filter.ts'
import { topicFilterProblem } from '../../filters/topic.ts'
import { maxCornersOfPlace } from '../../places/place-definition.ts'

/** The most that `limits` can be set to, since a child's limits may be higher than its parent's. */
const CEILINGS = { topicDepth: 512, conditionLength: 16_384, conditionNesting: 128, likeCost: 1024 }
/** As JSON. Merging joins up to 64 conditions into one. */
const MAX_CONDITION_LENGTH = 2 << 20
const MAX_PLACES = 100_000
const MAX_PLAN_M = 1e9

const object = z.strictObject
const literal = z.literal

export const placeName = z.string().max(4096)

const placeNames = z.array(placeName).max(MAX_PLACES)
const lat = z.number().min(-90).max(90)
const lon = z.number().min(-180).max(180)
const metres = z.number().min(-MAX_PLAN_M).max(MAX_PLAN_M)
const reachM = z.number().min(0)

function rings<Corner extends z.ZodType>(corner: Corner): z.ZodArray<z.ZodArray<Corner>> {
  return z.array(z.array(corner).min(1).max(maxCornersOfPlace)).min(1).max(maxCornersOfPlace)
}

export const area = z.discriminatedUnion('type', [
  object({ type: literal('nowhere') }),
  object({ type: literal('places'), places: placeNames }),
  object({ type: literal('circle'), lat, lon, radiusM: reachM }),
  object({
    type: literal('parts'),
    places: placeNames,
    touched: placeNames,
    holders: placeNames,
    onFloors: z.array(object({ floor: placeName, rings: rings(z.tuple([metres, metres])), reachM })).max(MAX_PLACES),
    onGlobe: z.array(object({ rings: rings(z.tuple([lat, lon])), reachM, exceptFloors: placeNames })).max(MAX_PLACES),
  }),
])

const operand: z.ZodType<Condition> = z.lazy(() => condition)
const operands = z.array(operand).min(1)

export const condition = z.discriminatedUnion('type', [
  object({ type: literal('field'), path: z.array(z.string()).min(1) }),
  object({ type: literal('envelope'), name: z.enum(envelopeNames) }),
  object({ type: literal('literal'), value: z.union([z.string(), z.number(), z.boolean(), z.null()]) }),
  object({ type: z.enum(['and', 'or']), operands }),
  object({ type: literal('not'), operand }),
  object({ type: literal('isNull'), operand }),
  object({ type: literal('instant'), operand }),
  object({
    type: literal('compare'),
    operator: z.enum(['=', '!=', '<', '<=', '>', '>=']),
    left: operand,
    right: operand,
  }),
  object({ type: literal('between'), operand, low: operand, high: operand }),
  object({ type: literal('in'), operand, options: operands }),
  object({
    type: literal('like'),
    operand,
    pattern: z.string().refine((pattern) => likeCost(pattern) <= CEILINGS.likeCost),
  }),
  object({
    type: literal('arithmetic'),
    first: operand,
    steps: z.array(object({ operator: z.enum(['+', '-', '*', '/', '%']), operand })),
  }),
])

/** A `$me` topic gains a level for its client. */
export function isShallow(topic: string): boolean {
  return topic.split('/', CEILINGS.topicDepth + 2).length <= CEILINGS.topicDepth + 1
}

export const filter = object({
  topic: z.string().refine((topic) => topicFilterProblem(topic) === undefined && isShallow(topic)),
  condition: operand.refine((whole) => JSON.stringify(whole).length <= MAX_CONDITION_LENGTH).optional(),
  area: area.optional(),
  local: literal(true).optional(),
  visible: z.enum(['immediate', 'deferred', 'abort', 'any']).optional(),
})

export const subscriptionText = z.string().refine((text) => {
  try {
    parseSubscriptionFilter(text, CEILINGS)
    return true
  } catch {
    return false
  }
})
