import { readAttribute } from '../../filters/conditions/condition-evaluator.ts'
import { ownField, payloadFields } from '../../filters/conditions/payload-fields.ts'
import { type Filter, matches } from '../../filters/filter.ts'
import type { Message } from '../../filters/message.ts'
import { unescapeLevel } from '../../filters/topic.ts'
import { LOCATION_PREFIX } from '../../site/users/access.ts'
import { fitsPattern } from '../../site/users/name-pattern.ts'
import type { Rule } from '../rule-schema.ts'
import { excess, type Metric, proximity } from './metric.ts'

/** A rule about two things that enter the site at different gateways: `near` or `compare`. */
export interface PairCondition<Value = unknown> {
  metric: Metric<Value>
  filters: Filter[]
  /** What a message says of which objects. No `value` means that the object is lost. */
  read(message: Message): { object: string; value: Value | undefined }[]
  /** Whether the rule watches the two, in this order. */
  watches(first: string, second: string): boolean
  keyOf(first: string, second: string): unknown
}

export function pairConditionOf({ near, distance, compare }: Rule): PairCondition | undefined {
  if (near && distance) return nearness(near, distance)
  if (!compare) return undefined
  const sides = (['left', 'right'] as const).map((object) => {
    const { topic, where: condition, of } = compare[object]
    return { object, of, filter: { topic, condition, local: true as const } }
  })
  return {
    metric: excess(compare.by ?? 0),
    filters: sides.map(({ filter }) => filter),
    read: (message) =>
      sides.flatMap(({ object, of, filter }) => {
        const value = matches(filter, message) ? readAttribute(of, message) : undefined
        return typeof value === 'number' ? { object, value } : []
      }),
    watches: (first, second) => first === 'left' && second === 'right',
    keyOf: () => null,
  }
}

function nearness(pairs: readonly (readonly [string, string])[], distanceM: number): PairCondition {
  const isWild = (pair: readonly string[]): boolean => pair.some((pattern) => pattern.includes('*'))
  const wild = pairs.filter(isWild)
  const named = new Set(pairs.map((pair) => pair.join('\0')))
  const names = new Set(pairs.flat())
  return {
    metric: proximity(distanceM),
    filters: [{ topic: `${LOCATION_PREFIX}+`, local: true }],
    read({ topic, payload, location }) {
      const object = unescapeLevel(topic.slice(LOCATION_PREFIX.length))
      if (!names.has(object) && !wild.some((pair) => pair.some((pattern) => fitsPattern(pattern, object)))) return []
      const fields = payloadFields(payload)
      if (payload.length === 0 || ownField(fields, 'lastPlace') !== undefined) return [{ object, value: undefined }]
      const awaits = ownField(fields, 'awaitsCoordinates') === true
      return [{ object, value: awaits ? { ...location, awaitsCoordinates: true } : location }]
    },
    watches: (first, second) =>
      named.has(`${first}\0${second}`) || wild.some(([a, b]) => fitsPattern(a, first) && fitsPattern(b, second)),
    keyOf: (first, second) => [first, second],
  }
}
