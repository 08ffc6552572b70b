import { BadSchema } from '../../event-types/bad-schema.ts'
import { Budget } from '../../event-types/budget.ts'
import { compileSchema } from '../../event-types/compile-schema.ts'
import type { Problem } from '../../site/problem.ts'
import type { SiteDefinition } from '../../site/site-definition.ts'
import { MAX_TYPES } from '../../site/type-definition.ts'

const PREFIXED = /^\$(at|me|where|near|past|share)(\/|$)/

export function* findTypeProblems({ types = {} }: SiteDefinition): Iterable<Problem> {
  for (const [index, [name, { topic, schema }]] of Object.entries(types).entries()) {
    if (index >= MAX_TYPES) {
      yield { path: ['types', name], message: `a site holds at most ${MAX_TYPES} types.` }
      continue
    }
    if (PREFIXED.test(topic))
      yield { path: ['types', name, 'topic'], message: 'would match nothing. Give a plain filter, such as door/#.' }
    for (const { path, message } of schemaProblems(schema)) yield { path: ['types', name, 'schema', ...path], message }
  }
}

/** Paths start inside the schema. */
export function schemaProblems(schema: unknown): Problem[] {
  try {
    compileSchema(schema, new Budget())
    return []
  } catch (error) {
    if (error instanceof BadSchema) return [{ path: error.path, message: error.message }]
    throw error
  }
}
