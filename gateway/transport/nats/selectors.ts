// The tokens at the end of a message's subject, by which a site selects: the root of its place, then a slot for each
// field. A sender that has nothing to say of one writes `UNKNOWN`, which every reader takes, so no two sites need agree.
import { hashText } from '../../base/text-hash.ts'
import type { Attribute, Condition } from '../../filters/conditions/condition.ts'
import { readAttribute } from '../../filters/conditions/condition-evaluator.ts'
import { alternatives } from '../../filters/cover.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Message } from '../../filters/message.ts'
import { topicMatches } from '../../filters/topic.ts'
import type { Area } from '../../places/area.ts'
import { partsOf } from '../../places/area-parts.ts'
import { placesOf } from '../../places/location.ts'
import { ANY } from './subjects.ts'

export const FIELD_SLOTS = 8
/** A filter that needs more patterns is taken to select less. */
export const MAX_PATTERNS = 32
const BUCKETS = 4096
const UNKNOWN = '_'
/** The message has no place, or no value that `=` can be true of. */
const NONE = 'n'
const PLACE = 0

/** `overlay.routeBy`: the fields of each topic filter, as paths into the payload. */
export type RouteBy = Readonly<Record<string, readonly string[][]>>

/** The `fieldId` that each slot stands for, where that is known. */
export type Slots = readonly (string | undefined)[]

/** A token or `ANY` for the place and for each slot. */
export type Pattern = readonly string[]

const EVERYTHING: Pattern = Array<string>(1 + FIELD_SLOTS).fill(ANY)

export function bucketOf(text: string): string {
  return (hashText(text) % BUCKETS).toString(16)
}

/** The path itself, in characters that a subject may have. Two fields that shared an id would lose messages. */
export function fieldId(path: readonly string[]): string {
  return Buffer.from(JSON.stringify(path)).toString('base64url')
}

export function selectorsOf(message: Message, routeBy: RouteBy, slots: Slots): string[] {
  const tokens = EVERYTHING.map(() => UNKNOWN)
  const [root = NONE, ...others] = new Set(placesOf(message.location ?? {}).map(rootToken))
  if (others.length === 0) tokens[PLACE] = root
  for (const [topicFilter, paths] of Object.entries(routeBy)) {
    for (const path of topicMatches(topicFilter, message.topic) ? paths : []) {
      const slot = slots.indexOf(fieldId(path))
      if (slot >= 0) tokens[1 + slot] = valueToken(readAttribute({ type: 'field', path }, message))
    }
  }
  return tokens
}

/** The selectors of every message that the filter matches fit one of these. Undefined if they may be any. */
export function patternsFor({ area, condition }: Filter, slots: Slots): Pattern[] | undefined {
  return both(area && ofArea(area), condition && ofCondition(condition, slots))
}

/** Whether all that fits the second fits the first. */
export function isAsWide(wide: Pattern, narrow: Pattern): boolean {
  return wide.every((token, at) => token === ANY || token === narrow[at])
}

function ofArea(area: Area): Pattern[] | undefined {
  const { places, touched, holders, onFloors, onGlobe } = partsOf(area)
  // Coordinates match whatever place comes with them.
  if (onFloors.length + onGlobe.length > 0) return undefined
  return pinned(PLACE, [...places, ...touched, ...holders].map(rootToken))
}

function ofCondition(condition: Condition, slots: Slots): Pattern[] | undefined {
  const cases = alternatives(condition)
  if (cases) {
    const patterns = cases.map((each) => ofCondition(each, slots))
    return patterns.includes(undefined) ? undefined : bounded((patterns as Pattern[][]).flat())
  }
  if (condition.type === 'and') return condition.operands.map((each) => ofCondition(each, slots)).reduce(both)
  if (condition.type === 'field') return ofEquality(condition, true, slots)
  if (condition.type !== 'compare' || condition.operator !== '=') return undefined
  const { left, right } = condition
  const [attribute, literal] = left.type === 'literal' ? [right, left] : [left, right]
  if (literal.type !== 'literal' || (attribute.type !== 'field' && attribute.type !== 'envelope')) return undefined
  return ofEquality(attribute, literal.value, slots)
}

function ofEquality(attribute: Attribute, value: unknown, slots: Slots): Pattern[] | undefined {
  if (attribute.type === 'envelope')
    return attribute.name === '$place' ? pinned(PLACE, [rootToken(`${value}`)]) : undefined
  const slot = slots.indexOf(fieldId(attribute.path))
  return slot < 0 ? undefined : pinned(1 + slot, [valueToken(value)])
}

function pinned(position: number, tokens: string[]): Pattern[] | undefined {
  const withToken = (token: string): Pattern => EVERYTHING.map((each, at) => (at === position ? token : each))
  return bounded([...new Set([...tokens, UNKNOWN])].map(withToken))
}

/** Where that takes too many patterns, either side alone will do. */
function both(a: Pattern[] | undefined, b: Pattern[] | undefined): Pattern[] | undefined {
  if (!a || !b) return a ?? b
  const common = a.flatMap((one) =>
    b
      .filter((other) => one.every((token, at) => token === ANY || other[at] === ANY || token === other[at]))
      .map((other) => one.map((token, at) => (token === ANY ? (other[at] as string) : token))),
  )
  return bounded(common) ?? (a.length <= b.length ? a : b)
}

function bounded(patterns: Pattern[]): Pattern[] | undefined {
  const distinct = new Map(patterns.map((pattern) => [pattern.join('.'), pattern]))
  return distinct.size < MAX_PATTERNS ? [...distinct.values()] : undefined
}

function rootToken(place: string): string {
  return bucketOf(place.split('.', 1)[0] as string)
}

function valueToken(value: unknown): string {
  return value === undefined || typeof value === 'object' ? NONE : bucketOf(`${value}`)
}
