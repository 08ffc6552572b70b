import type { ErrorObject } from 'ajv'
import { pointerSteps } from './json-values.ts'

const MAX_OWNER_RECORD_LENGTH = 200

export interface Mismatch {
  /** The keys that lead to the value at fault. */
  path: string[]
  cause: string
}

/** Names the field itself where Ajv names the object around it. */
export function mismatchOf({ keyword, instancePath, params, schema, message }: ErrorObject): Mismatch {
  const path = pointerSteps(instancePath)
  const unwanted = params.additionalProperty ?? params.unevaluatedProperty ?? params.propertyName
  if (unwanted !== undefined) return { path: [...path, unwanted], cause: 'is not allowed' }
  if (params.missingProperty !== undefined) return { path: [...path, params.missingProperty], cause: 'is missing' }
  if (keyword === 'enum') return { path, cause: `must be one of ${listing(schema as unknown[])}` }
  if (keyword === 'const') return { path, cause: `must be ${listing([schema])}` }
  if (keyword === 'uniqueItems') return { path, cause: 'must not hold an item twice' }
  if (keyword === 'false schema') return { path, cause: 'is not allowed' }
  return { path, cause: message?.replace('NOT', 'not') ?? `fails "${keyword}"` }
}

function listing(values: unknown[]): string {
  const text = values.map((value) => JSON.stringify(value)).join(', ')
  return text.length > MAX_OWNER_RECORD_LENGTH ? `${text.slice(0, MAX_OWNER_RECORD_LENGTH)}…` : text
}
