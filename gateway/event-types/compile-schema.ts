import { Buffer } from 'node:buffer'
import type { ErrorObject } from 'ajv'
import { BadSchema, type SchemaPath } from './bad-schema.ts'
import { boundedValidator, DRAFTS, type Draft, schemaChecker } from './bounded-validator.ts'
import type { Budget } from './budget.ts'
import { expandSchema } from './expand-schema.ts'
import { isObject, nestsDeeperThan } from './json-values.ts'
import { type Mismatch, mismatchOf } from './mismatch.ts'

const MAX_SCHEMA_BYTES = 32_000
const MAX_EXPANDED_BYTES = 128_000
const MAX_SCHEMA_NESTING = 48

/** Throws `OverBudget`. */
export type Check = (value: unknown) => Mismatch | undefined

/** Throws `BadSchema`. */
export function compileSchema(schema: unknown, budget: Budget): Check {
  if (!isObject(schema)) throw new BadSchema([], 'expected a JSON Schema, with keys such as "type".')
  if (nestsDeeperThan(MAX_SCHEMA_NESTING, schema))
    throw new BadSchema([], `is nested more than ${MAX_SCHEMA_NESTING} levels deep.`)
  if (bytesOf(schema) > MAX_SCHEMA_BYTES) throw new BadSchema([], `is larger than ${MAX_SCHEMA_BYTES} bytes as JSON.`)
  refuseUnstorable(schema, [])
  const { $schema, ...body } = schema
  const draft = draftOf($schema)
  const checker = schemaChecker(draft)
  if (!checker.validateSchema(body)) {
    const { path, cause } = mismatchOf(checker.errors?.[0] as ErrorObject)
    throw new BadSchema(path, `${cause}.`)
  }
  const { ajv, vocabulary } = boundedValidator(draft, budget)
  const expanded = expandSchema(body, vocabulary)
  if (bytesOf(expanded) > MAX_EXPANDED_BYTES)
    throw new BadSchema([], `is larger than ${MAX_EXPANDED_BYTES} bytes with each $ref written out.`)
  try {
    const validate = ajv.compile(expanded)
    // Any errors before the last are of alternatives that were tried.
    return (value) => (validate(value) ? undefined : mismatchOf(validate.errors?.at(-1) as ErrorObject))
  } catch (error) {
    throw new BadSchema([], `${(error as Error).message.replace('strict mode: ', '')}.`)
  }
}

function bytesOf(schema: object): number {
  return Buffer.byteLength(JSON.stringify(schema))
}

function draftOf(declared: unknown): Draft {
  if (declared === undefined) return '2020-12'
  const drafts = Object.keys(DRAFTS) as Draft[]
  const draft = drafts.find((name) => typeof declared === 'string' && declared.includes(`/${name}/schema`))
  if (draft) return draft
  throw new BadSchema(['$schema'], `unknown draft. These are supported: ${drafts.join(', ')}.`)
}

/** What would not come back from the registry, or from an export, as it went in. */
function refuseUnstorable(value: unknown, path: SchemaPath): void {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new BadSchema(path, 'the number is too large.')
  if (typeof value !== 'object' || value === null) return
  for (const [key, child] of Object.entries(value)) {
    if (key === '__proto__') throw new BadSchema([...path, key], 'a field of this name cannot be checked.')
    refuseUnstorable(child, [...path, key])
  }
}
