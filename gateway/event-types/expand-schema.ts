import { Buffer } from 'node:buffer'
import { ownField } from '../filters/conditions/payload-fields.ts'
import { didYouMean } from '../site/setting-schemas.ts'
import { BadSchema, type SchemaPath } from './bad-schema.ts'
import { isObject, pointerSteps } from './json-values.ts'

/** Added to every subschema, to charge the budget each time that it is applied. */
export const COST_KEYWORD = 'waypostCost'

const MAX_SUBSCHEMAS = 500
const MAX_LEVELS = 32
/** A subschema that fails makes an error object, even where it is only one of several alternatives. */
const STEPS_PER_ALTERNATIVE = 8
const ALTERNATIVES = ['anyOf', 'oneOf']

const DEFINITIONS = ['$defs', 'definitions']
const BY_NAME = [...DEFINITIONS, 'properties', 'patternProperties', 'dependentSchemas', 'dependencies']
const IN_PLACE = [
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else', 'propertyNames', 'contains', 'items', 'prefixItems'],
  ...['additionalProperties', 'additionalItems', 'unevaluatedProperties', 'unevaluatedItems'],
]
const ONLY_AT_TOP = ['$schema', '$id']
/** The validator knows these, but they would go round the bounds, or check nothing. */
const UNSUPPORTED = /^(\$(async|anchor|vocabulary|(dynamic|recursive)(Ref|Anchor))|id|contentSchema|waypostCost)$/

export interface Vocabulary {
  keywords: readonly string[]
  formats: readonly string[]
  patternProblem(pattern: string): string | undefined
}

/**
 * The schema as the validator gets it: each `$ref` replaced by its target, so that there is nothing to fetch, and each
 * subschema with its cost. Throws `BadSchema`, with the path that the validator's own errors lack.
 */
export function expandSchema(root: object, vocabulary: Vocabulary): object {
  let count = 0

  function expand(schema: unknown, path: SchemaPath, enclosing: readonly object[]): unknown {
    if (!isObject(schema)) return schema
    if (++count > MAX_SUBSCHEMAS)
      throw new BadSchema([], `has more than ${MAX_SUBSCHEMAS} subschemas, counting each use of a $ref.`)
    if (enclosing.length >= MAX_LEVELS) throw new BadSchema(path, `is nested more than ${MAX_LEVELS} schemas deep.`)
    const within = [...enclosing, schema]
    const expanded: Record<string, unknown> = {}
    for (const [keyword, value] of Object.entries(schema)) {
      const here = [...path, keyword]
      const problem = keywordProblem(keyword, value, path.length === 0, vocabulary)
      if (problem) throw new BadSchema(here, problem)
      const result = expandValue(keyword, value, (child, ...step) => expand(child, [...here, ...step], within))
      if (![...DEFINITIONS, ...ONLY_AT_TOP, '$ref'].includes(keyword)) expanded[keyword] = result
    }
    if (typeof schema.$ref === 'string') {
      const here = [...path, '$ref']
      const { target, steps } = follow(root, schema.$ref, here)
      if (within.includes(target as object)) throw new BadSchema(here, 'a schema may not refer to itself.')
      expanded.allOf = [expand(target, steps, within), ...((expanded.allOf as unknown[] | undefined) ?? [])]
    }
    return { ...expanded, [COST_KEYWORD]: costOf(expanded) }
  }

  return expand(root, [], []) as object
}

function expandValue(
  keyword: string,
  value: unknown,
  expand: (child: unknown, ...step: SchemaPath) => unknown,
): unknown {
  if (BY_NAME.includes(keyword) && isObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, expand(child, name)]))
  if (!IN_PLACE.includes(keyword)) return value
  return Array.isArray(value) ? value.map((child, index) => expand(child, index)) : expand(value)
}

function keywordProblem(keyword: string, value: unknown, atTop: boolean, vocabulary: Vocabulary): string | undefined {
  const { keywords, formats, patternProblem } = vocabulary
  if (UNSUPPORTED.test(keyword)) return 'this keyword is not supported.'
  if (!keywords.includes(keyword)) return `unknown keyword.${didYouMean(keyword, keywords)}`
  if (ONLY_AT_TOP.includes(keyword) && !atTop) return 'may stand only at the top of a schema.'
  if (keyword === 'format' && !formats.includes(String(value)))
    return `unknown format. Choose from: ${formats.join(', ')}.`
  if (keyword === 'pattern') return patternProblem(String(value))
  if (keyword !== 'patternProperties') return undefined
  return Object.keys(value as object)
    .map(patternProblem)
    .find(Boolean)
}

function follow(root: object, ref: string, path: SchemaPath): { target: unknown; steps: string[] } {
  if (ref !== '#' && !ref.startsWith('#/'))
    throw new BadSchema(path, 'must point inside this schema, as "#/$defs/name" does. Nothing is fetched.')
  const steps = pointerSteps(
    ref.replace(/(%[\da-f]{2})+/gi, (hex) => Buffer.from(hex.replaceAll('%', ''), 'hex').toString()),
  )
  const target = steps.reduce<unknown>(ownField, root)
  if (!isObject(target) && typeof target !== 'boolean') throw new BadSchema(path, `there is no schema at "${ref}".`)
  return { target, steps }
}

/** A step for each keyword, and for each item that it lists. */
function costOf(schema: object): number {
  const items = (value: unknown): number => (typeof value === 'object' && value ? Object.keys(value).length : 0)
  const stepsPerItem = (keyword: string): number => (ALTERNATIVES.includes(keyword) ? STEPS_PER_ALTERNATIVE : 1)
  return Object.entries(schema).reduce((sum, [keyword, value]) => sum + 1 + items(value) * stepsPerItem(keyword), 1)
}
