import { z } from 'zod'
import type { Filter } from '../../filters/filter.ts'
import { isSubscriptionPrefix } from '../../filters/subscription-filter.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import type { ClientRule } from '../../site/registry/client-rule.ts'
import type { Registry } from '../../site/registry/registry.ts'
import { list, section, topicFilter } from '../../site/setting-schemas.ts'
import { condition } from '../rule-schema.ts'

const MAX_INPUTS = 16
const MAX_PARAMS_DEPTH = 32

export type ActiveRule = ClientRule & Required<Pick<ClientRule, 'active'>>

/** Where the entries of one come in, a gateway runs an instance of the code. */
export interface ActiveInput {
  filter: Filter
  /** As JSON. */
  params: string
}

function isShallow(value: unknown, depth = MAX_PARAMS_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return true
  return depth > 0 && Object.values(value).every((inner) => isShallow(inner, depth - 1))
}

const input = section({
  topic: topicFilter.refine((topic) => !isPrivate(topic) && !isSubscriptionPrefix(topic), 'takes no prefix, nor $me.'),
  where: condition.optional(),
  params: z
    .unknown()
    .refine((params) => isShallow(params), `may be nested ${MAX_PARAMS_DEPTH} deep at most.`)
    .optional(),
}).transform(
  ({ topic, where, params = {} }): ActiveInput => ({
    filter: { topic, condition: where, local: true },
    params: JSON.stringify(params),
  }),
)

export const activeSchema = section({
  active: z.preprocess(
    (given) => given ?? [],
    list(input).refine(
      (all) => all.length > 0 && all.length <= MAX_INPUTS,
      `expected 1 to ${MAX_INPUTS} inputs for the code to run on, such as [{"topic": "door/#"}].`,
    ),
  ),
  code: z.string({ error: 'expected JavaScript that defines onEvent(event, applet).' }),
})

export type ActiveDefinition = z.output<typeof activeSchema>

export function isActive(rule: ClientRule | undefined): rule is ActiveRule {
  return rule?.active !== undefined
}

/** A parent's subscription runs only as the parent's user, never as a child's own of the same name. */
export function mayRunCode(
  registry: Registry,
  { client, inherited }: Pick<ClientRule, 'client' | 'inherited'>,
): boolean {
  const user = client.user === undefined ? undefined : registry.get('users', client.user)
  return user?.code === true && (!inherited || user.inheritedBy === inherited.by)
}
