import { type AreaSpec, parseArea } from '../places/area-spec.ts'
import { PlaceError } from '../places/place-error.ts'
import type { Condition } from './conditions/condition.ts'
import { parseCondition } from './conditions/condition-parser.ts'
import { parseDurationMs } from './duration.ts'
import { FilterError } from './filter-error.ts'
import { defaultFilterLimits, enforceLimit, type FilterLimits } from './filter-limits.ts'
import { type PastBound, parsePastBound } from './past-bound.ts'
import { topicFilterProblem, unescapeLevel } from './topic.ts'
import { STAGES, type Visibility } from './visibility.ts'

export { defaultFilterLimits, FilterError, type FilterLimits }

/** What a client subscribed to, taken apart. Plain JSON. */
export interface SubscriptionFilter {
  text: string
  share?: string
  /** What deliveries have before their own topic: the prefixes as typed, but not `$share`. Empty or ends in `/`. */
  prefix: string
  topic: string
  condition?: Condition
  area?: AreaSpec
  past?: PastBound
  visible?: Visibility
  holdMs?: number
  /** The key of the agent's conversation that it serves. */
  conversation?: string
}

const argumentNames = {
  $share: 'group',
  $where: 'condition',
  $near: 'area',
  $past: 'bound',
  $visible: 'when',
  $hold: 'duration',
  $acl: 'conversation',
}
const MIN_HOLD_MS = 100
const MAX_HOLD_MS = 86_400_000
type PrefixName = keyof typeof argumentNames

/** Whether the topic's first level is a subscription prefix, on which nobody may publish. */
export function isSubscriptionPrefix(topic: string): boolean {
  return topic.startsWith('$') && isPrefixName(topic.split('/', 1)[0])
}

/** Throws only `FilterError`. Whether an area's places exist is for `checkArea` to say. */
export function parseSubscriptionFilter(text: string, limits: FilterLimits = defaultFilterLimits): SubscriptionFilter {
  const filter: SubscriptionFilter = { text, prefix: '', topic: text }
  const seen = new Set<PrefixName>()
  while (isSubscriptionPrefix(filter.topic)) {
    const { name, argument, typed } = leadingPrefix(filter.topic)
    if (seen.has(name)) throw new FilterError(`${name} may be given only once`)
    if (name === '$share' && seen.size > 0) throw new FilterError('$share must come before the other prefixes')
    seen.add(name)
    Object.assign(filter, parseArgument(name, argument, limits))
    if (name !== '$share') filter.prefix += typed
    filter.topic = filter.topic.slice(typed.length)
  }
  // The whole text is checked because the prefixes become part of each delivery's topic.
  const problem = topicFilterProblem(text)
  if (problem) throw new FilterError(problem)
  enforceLimit(limits, 'topicDepth', filter.topic.split('/').length)
  return filter
}

function isPrefixName(level: string | undefined): level is PrefixName {
  return level !== undefined && Object.hasOwn(argumentNames, level)
}

function leadingPrefix(text: string): { name: PrefixName; argument: string; typed: string } {
  const [name, argument = ''] = text.split('/', 2) as [PrefixName, string?]
  const typed = `${name}/${argument}/`
  if (argument === '' || text.length <= typed.length) {
    throw new FilterError(`${name} must be written ${name}/<${argumentNames[name]}>/<topic filter>`)
  }
  if (/[+#]/.test(argument)) {
    throw new FilterError(`the ${argumentNames[name]} of ${name} may not contain + or #; write %2B or %23`)
  }
  return { name, argument, typed }
}

function parseArgument(name: PrefixName, argument: string, limits: FilterLimits): Partial<SubscriptionFilter> {
  switch (name) {
    case '$share':
      return { share: argument }
    case '$acl':
      return { conversation: argument }
    case '$where':
      return { condition: parseCondition(unescapeLevel(argument), limits) }
    case '$past':
      return { past: parsePastBound(unescapeLevel(argument)) }
    case '$visible': {
      const stage = STAGES.find((each) => each === argument)
      if (!stage) throw new FilterError('$visible takes commit, immediate, deferred or abort')
      return stage === 'commit' ? {} : { visible: stage }
    }
    case '$hold': {
      const holdMs = parseDurationMs(argument) ?? 0
      if (holdMs < MIN_HOLD_MS || holdMs > MAX_HOLD_MS)
        throw new FilterError('$hold takes a duration from 100ms to 24h')
      return { holdMs }
    }
    case '$near':
      try {
        return { area: parseArea(unescapeLevel(argument)) }
      } catch (error) {
        throw error instanceof PlaceError ? new FilterError(error.message, { cause: error }) : error
      }
  }
}
