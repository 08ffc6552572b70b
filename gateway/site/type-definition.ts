import { z } from 'zod'
import { section, topicFilter } from './setting-schemas.ts'

export const MAX_TYPES = 100

export interface TypeDefinition {
  topic: string
  /** A JSON Schema. site.yaml may name a file instead, which is read before the type enters the registry. */
  schema: unknown
}

export const typeSchema: z.ZodType<TypeDefinition> = section({
  topic: topicFilter.describe('The messages that must be of this [event type](event-types.md).'),
  schema: z
    .custom((input) => typeof input === 'string' || (typeof input === 'object' && input && !Array.isArray(input)), {
      error: 'expected a JSON Schema, with keys such as "type: object", or the name of a .json file.',
    })
    .meta({ title: 'keys, or a file name', description: 'A JSON Schema for their payloads.' }),
})
