import { createRequire } from 'node:module'
import type { Ajv, Format } from 'ajv'
import type { RE2JS } from 're2js'
import type { Budget } from './budget.ts'
import { COST_KEYWORD, type Vocabulary } from './expand-schema.ts'
import { canonicalJson, isObject } from './json-values.ts'

// Loaded on first use, so that a site without types never pays; and synchronously, so that no message passes meanwhile.
const load = createRequire(import.meta.url)

const MAX_PATTERN_STATES = 1000
const MAX_FORMATTED_LENGTH = 1024
const CHARACTERS_PER_STEP = 16
const FORMATS = ['date-time', 'date', 'time', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uri', 'uuid'] as const

export const DRAFTS = { '2020-12': 'ajv/dist/2020.js', '2019-09': 'ajv/dist/2019.js', 'draft-07': 'ajv' } as const
export type Draft = keyof typeof DRAFTS

/** Ajv, with everything whose cost a payload decides charged to `budget`. */
export function boundedValidator(draft: Draft, budget: Budget): { ajv: Ajv; vocabulary: Vocabulary } {
  const Validator: typeof Ajv = load(DRAFTS[draft]).default
  const regExp = (pattern: string): { test(text: string): boolean } => meteredPattern(pattern, budget)
  const ajv = new Validator({
    strictTypes: false,
    strictTuples: false,
    allowMatchingProperties: true,
    validateSchema: false,
    meta: false,
    ownProperties: true,
    // Without a tolerance, 21.3 would be no multiple of 0.1.
    multipleOfPrecision: 6,
    verbose: true,
    logger: false,
    code: { regExp: Object.assign(regExp, { code: 'meteredPattern' }) },
    formats: Object.fromEntries(FORMATS.map((name) => [name, meteredFormat(name, budget)])),
  })
  const spend = (steps: number): true => {
    budget.spend(steps)
    return true
  }
  const canonical = (value: unknown): string => {
    const text = canonicalJson(value)
    budget.spend(text.length)
    return text
  }
  ajv.addKeyword({
    keyword: COST_KEYWORD,
    before: 'const',
    errors: false,
    validate: (cost: number, value: unknown) => spend(cost + breadthOf(value)),
  })
  // Ajv's own compare each pair of values, and call a payload's "valueOf" as if it were a function.
  ajv.removeKeyword('uniqueItems').addKeyword({
    keyword: 'uniqueItems',
    type: 'array',
    errors: false,
    validate: (wanted: boolean, items: unknown[]) => !wanted || new Set(items.map(canonical)).size === items.length,
  })
  for (const keyword of ['enum', 'const']) {
    const compile = (given: unknown[]): ((value: unknown) => boolean) => {
      const allowed = new Set((keyword === 'enum' ? given : [given]).map(canonicalJson))
      return (value) => allowed.has(canonical(value))
    }
    ajv.removeKeyword(keyword).addKeyword({ keyword, errors: false, compile })
  }
  return { ajv, vocabulary: { keywords: Object.keys(ajv.RULES.keywords), formats: FORMATS, patternProblem } }
}

const schemaCheckers = new Map<Draft, Ajv>()

/** Checks schemas against their draft. It never sees a payload. */
export function schemaChecker(draft: Draft): Ajv {
  const checker: Ajv = schemaCheckers.get(draft) ?? new (load(DRAFTS[draft]).default)({ verbose: true, logger: false })
  schemaCheckers.set(draft, checker)
  return checker
}

function breadthOf(value: unknown): number {
  if (typeof value === 'string') return value.length / CHARACTERS_PER_STEP
  if (Array.isArray(value)) return value.length
  return isObject(value) ? 4 * Object.keys(value).length : 0
}

/** RE2 takes linear time, where JavaScript's own engine can take years over forty characters. */
function linearPattern(pattern: string): RE2JS {
  const engine: typeof RE2JS = load('re2js').RE2JS
  return engine.compile(engine.translateRegExp(pattern))
}

function patternProblem(pattern: string): string | undefined {
  try {
    if (linearPattern(pattern).programSize() <= MAX_PATTERN_STATES) return undefined
    return `the pattern has more than ${MAX_PATTERN_STATES} states. Use "maxLength" in place of a long repeat.`
  } catch (error) {
    return `${(error as Error).message}. Patterns take no lookaround or backreferences.`
  }
}

function meteredPattern(pattern: string, budget: Budget): { test(text: string): boolean; toString(): string } {
  const compiled = linearPattern(pattern)
  const states = compiled.programSize()
  return {
    test(text) {
      budget.spend(states * (text.length + 1))
      return compiled.matcher(text).find()
    },
    // Ajv tells patterns apart by this.
    toString: () => pattern,
  }
}

function meteredFormat(name: (typeof FORMATS)[number], budget: Budget): Format {
  const format = load('ajv-formats/dist/formats.js').fullFormats[name]
  const check: RegExp | ((text: string) => boolean) = format.validate ?? format
  return (text) => {
    if (text.length > MAX_FORMATTED_LENGTH) return false
    // These use JavaScript's engine, which may go over the text again from each character.
    budget.spend(text.length + text.length ** 2 / CHARACTERS_PER_STEP)
    return check instanceof RegExp ? check.test(text) : check(text)
  }
}
