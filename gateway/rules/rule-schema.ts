import { z } from 'zod'
import type { Attribute, Condition } from '../filters/conditions/condition.ts'
import { parseCondition } from '../filters/conditions/condition-parser.ts'
import { FilterError } from '../filters/filter-error.ts'
import { escapeLevel, topicProblem } from '../filters/topic.ts'
import { type AreaSpec, type Extent, followed, parseArea, parseExtent } from '../places/area-spec.ts'
import { PlaceError } from '../places/place-error.ts'
import {
  count,
  decimal,
  durationMs,
  flag,
  list,
  name,
  named,
  oneOf,
  scalar,
  section,
  topicFilter,
} from '../site/setting-schemas.ts'
import { faultsSchema } from './faults/fault-schema.ts'
import type { FencedArea } from './geofences/fences.ts'
import { type Hours, parsePeriod } from './hours.ts'
import { type Webhook, webhookSchema } from './webhooks/webhook-schema.ts'

export const EVENT_PREFIX = 'waypost/event/'
export const STATE_PREFIX = 'waypost/state/'
const MAX_STEPS = 16
const MAX_OBJECTS = 1000
const MAX_PAIRS = 20_000
const policies = ['chronicle', 'recent', 'sliding', 'cumulative'] as const
export type Policy = (typeof policies)[number]
/** The most urgent first. */
export const priorities = ['high', 'normal', 'low'] as const
export type Priority = (typeof priorities)[number]

/** The messages that one part of a rule reads. */
export interface Source {
  topic: string
  where?: Condition | undefined
  area?: AreaSpec | undefined
  hours?: Hours | undefined
}

export interface Step extends Source {
  /** What conditions across events call it. */
  as?: string | undefined
  if?: Condition | undefined
  negated: boolean
}

export interface Action {
  topic: string
  payload?: unknown
  retain?: boolean | undefined
  on?: 'raised' | 'cleared' | undefined
}

export interface AlertStep {
  /** Client ids or users, in which `*` is any text. */
  to?: string[] | undefined
  nearest?: number | undefined
  /** Around the event. */
  area?: Extent | undefined
  /** From the raising. */
  after?: number | undefined
  /** Outside them, the step is left out. */
  hours?: Hours | undefined
  webhook?: Webhook | undefined
}

export interface Transition {
  on?: Source | undefined
  after?: number | undefined
  if?: Condition | undefined
  to: string
  publish?: Action[] | undefined
}

/** A value that a parser of this project reads, with that parser's own words for what is wrong. */
function parsedBy<Value>(expected: string, parse: (written: string) => Value): z.ZodType<Value> {
  const attempt = (written: string): { value?: Value; problem?: string } => {
    try {
      return { value: parse(written) }
    } catch (error) {
      if (error instanceof FilterError || error instanceof PlaceError) return { problem: error.message }
      throw error
    }
  }
  return scalar(expected, (written) => attempt(written).value, {
    advise: (written) => ` (${attempt(written).problem})`,
  })
}

export const condition = parsedBy('a condition', (written) => parseCondition(written))

const attribute = parsedBy('a field such as device, or $topic, $place or $publisher', (written): Attribute => {
  const test = parseCondition(`${written} is null`)
  if (test.type === 'isNull' && (test.operand.type === 'field' || test.operand.type === 'envelope')) return test.operand
  throw new FilterError('it is not a name')
})

function fixedArea(written: string): AreaSpec {
  const spec = parseArea(written)
  if (followed(spec)) throw new PlaceError('a rule has no myLoc')
  return spec
}

const area = parsedBy('an area', fixedArea)
const fencedArea = parsedBy('an area, or $home', (text): FencedArea => ({ spec: fixedArea(text), text }))

const hours = list(parsedBy('hours such as 22:00-06:00 or Mon-Fri 08:00-20:00', parsePeriod))

const sourceKeys = {
  topic: topicFilter.optional(),
  rule: name.optional(),
  where: condition.optional(),
  area: area.optional(),
  hours: hours.optional(),
}

function withTopic<Keys extends { topic?: string | undefined; rule?: string | undefined }>(
  { rule, topic, ...rest }: Keys,
  context: z.RefinementCtx,
): Omit<Keys, 'rule' | 'topic'> & { topic: string } {
  if ((rule === undefined) === (topic === undefined)) {
    context.addIssue({ code: 'custom', message: 'needs either "topic", or "rule" for the events of another rule.' })
  }
  return { ...rest, topic: topic ?? EVENT_PREFIX + escapeLevel(rule ?? '') }
}

const source: z.ZodType<Source> = section(sourceKeys).transform(withTopic)
const stepKeys = { ...sourceKeys, as: name.optional(), if: condition.optional() }

const step: z.ZodType<Step> = section({
  ...stepKeys,
  not: section(stepKeys).transform(withTopic).optional(),
}).transform(({ not, ...own }, context) => {
  if (!not) return { ...withTopic(own, context), negated: false }
  if (Object.keys(own).length > 0) context.addIssue({ code: 'custom', message: 'put the other keys inside "not".' })
  return { ...not, negated: true }
})
const steps = list(step).refine(
  (all) => all.length > 0 && all.length <= MAX_STEPS,
  `expected 1 to ${MAX_STEPS} inputs.`,
)

function actionTopicProblem(topic: string): string | undefined {
  return /^(\$|waypost\/|\{)/.test(topic) ? 'it may not start with $, waypost/ or a {field}' : topicProblem(topic)
}

const actions: z.ZodType<Action[]> = list(
  section({
    topic: scalar('a topic', (written) => (actionTopicProblem(written) ? undefined : written), {
      advise: (written) => ` (${actionTopicProblem(written)})`,
    }),
    payload: z.unknown().optional(),
    retain: flag.optional(),
    on: oneOf(['raised', 'cleared']).optional(),
  }),
)

const transition: z.ZodType<Transition> = section({
  on: source.optional(),
  after: durationMs.optional(),
  if: condition.optional(),
  to: name,
  publish: actions.optional(),
}).refine(({ on, after }) => (on === undefined) !== (after === undefined), 'needs either "on" or "after".')

/** `"ann, bob"` is one text to YAML. It may also be one client's id. */
function withCommasSplit(written: string): string[] {
  return [...new Set([written, ...written.split(',').map((part) => part.trim())])].filter(Boolean)
}

const alertStep: z.ZodType<AlertStep> = section({
  to: list(name)
    .transform((all) => all.flatMap(withCommasSplit))
    .optional(),
  nearest: count.optional(),
  area: parsedBy('a kind of place such as floor, or a distance such as 20m', parseExtent).optional(),
  after: durationMs.optional(),
  hours: hours.optional(),
  webhook: webhookSchema
    .refine(
      ({ on }) => on === undefined,
      '"on" is for a rule\'s own webhook. A step\'s is called when the step is taken.',
    )
    .optional(),
}).refine(
  ({ to, nearest, area, webhook }) => (to ?? []).length > 0 || (webhook && !nearest && !area),
  'needs "to", unless it only calls a webhook.',
)

const alert = list(alertStep).refine(
  (all) => all.length > 0 && all.length <= MAX_STEPS,
  `expected 1 to ${MAX_STEPS} steps.`,
)

const distanceM = scalar('a distance such as 3m or 2km', (written) => {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(m|km)$/.exec(written) ?? []
  return Number(amount) > 0 ? Number(amount) * (unit === 'km' ? 1000 : 1) : undefined
})

const pair = z.tuple([name, name], { error: 'expected two objects, such as [forklift-*, badge-*].' })
const side = section({ topic: topicFilter, where: condition.optional(), of: attribute })

/** Each key by itself. `checkRule` says which belong together. */
export const ruleSchema = section({
  when: source.optional(),
  for: durationMs.optional(),
  over: durationMs.optional(),
  of: attribute.optional(),
  having: condition.optional(),
  any: list(source).optional(),
  all: steps.optional(),
  sequence: steps.optional(),
  within: durationMs.optional(),
  where: condition.optional(),
  consume: oneOf(policies).optional(),
  interpret: named(source).optional(),
  labels: list(section({ label: name, if: condition.optional() })).optional(),
  staleAfter: durationMs.optional(),
  states: named(z.preprocess((input) => input ?? [], list(transition))).optional(),
  initial: name.optional(),
  near: z
    .preprocess(
      (input) => (Array.isArray(input) && Array.isArray(input[0]) ? input : [input]),
      z.array(pair).max(MAX_PAIRS),
    )
    .optional(),
  compare: section({ left: side, right: side, by: decimal('a number').optional() }).optional(),
  inside: fencedArea.optional(),
  outside: fencedArea.optional(),
  objects: list(name)
    .refine((all) => all.length > 0 && all.length <= MAX_OBJECTS, `expected 1 to ${MAX_OBJECTS} names, such as van-*.`)
    .optional(),
  faults: faultsSchema.optional(),
  scope: name.optional(),
  sites: oneOf(['own', 'all']).optional(),
  distance: distanceM.optional(),
  per: attribute.optional(),
  hours: hours.optional(),
  patience: durationMs.optional(),
  publish: actions.optional(),
  alert: alert.optional(),
  priority: oneOf(priorities).optional(),
  repeat: durationMs.optional(),
  attend: durationMs.optional(),
  webhook: webhookSchema.optional(),
})

export type Rule = z.output<typeof ruleSchema>
