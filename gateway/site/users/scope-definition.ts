import type { z } from 'zod'
import { list, name, section, text, topicFilter } from '../setting-schemas.ts'

export interface ScopeDefinition {
  members?: string[] | undefined
  area?: string | undefined
  where?: string | undefined
  root?: string[] | undefined
  confine?: string[] | undefined
  managers?: string[] | undefined
  deployers?: string[] | undefined
}

export const scopeSchema: z.ZodType<ScopeDefinition> = section({
  members: list(name)
    .optional()
    .describe('Names of devices, clients, users and gateways; `*` is any text. By default all.'),
  area: text.optional().describe('Only those that are in this area.'),
  where: text
    .optional()
    .describe('Only those that meet this condition on `name`, `kind`, `profile`, `battery`, `role` or `$place`.'),
  root: list(name).optional().describe('The users who may send to the members, and get what they send.'),
  confine: list(topicFilter).optional().describe('Topics that nobody outside the scope may read.'),
  managers: list(name).optional().describe('The users in charge of it, and of the scopes nested in it.'),
  deployers: list(name).optional().describe('The users who may deploy tasks to it.'),
})
