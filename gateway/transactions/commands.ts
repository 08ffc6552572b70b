import { z } from 'zod'
import { parseDurationMs } from '../filters/duration.ts'
import { MAX_MESSAGES, parseName } from './transaction.ts'

export const MAX_ID_LENGTH = 64
export const MAX_AWAITED = 64
export const DEFAULT_TIMEOUT_MS = 60_000
export const MAX_TIMEOUT_MS = 86_400_000
const MIN_TIMEOUT_MS = 1000
const MAX_COMMAND_BYTES = 4096

const ID_RULE = `an id is 1 to ${MAX_ID_LENGTH} characters`
const id = z.union([z.string(), z.number().transform(String)], ID_RULE).refine(isValidId, ID_RULE)
const clientIds = z.array(z.string(), 'it must be a list of client ids').min(1).max(MAX_AWAITED)
const TIMEOUT_RULE = 'it must be from "1s" to "24h", in s, min or h'

const begin = z
  .strictObject({
    do: z.literal('begin'),
    id,
    timeout: z
      .string(TIMEOUT_RULE)
      .transform((text) => parseDurationMs(text) ?? 0)
      .refine((ms) => ms >= MIN_TIMEOUT_MS && ms <= MAX_TIMEOUT_MS, TIMEOUT_RULE)
      .optional(),
    awaitDelivery: clientIds.optional(),
    awaitReaction: clientIds.optional(),
    trigger: z
      .string()
      .transform(parseName)
      .refine((name) => name !== undefined, 'it must be the user property "tx" of a message')
      .optional(),
    if: z.enum(['committed', 'aborted'], 'it must be "committed" or "aborted"').optional(),
    vital: z.boolean().optional(),
    shared: z.boolean().optional(),
  })
  .refine((given) => given.trigger || !(given.if || given.vital || given.shared), 'if, vital and shared need a trigger')
  .refine((given) => given.if !== 'aborted' || !(given.vital || given.shared), 'a reaction to an abort cannot be vital')

const command = z.discriminatedUnion(
  'do',
  [
    begin,
    z.strictObject({
      do: z.literal('commit'),
      id,
      count: z.int().min(0).max(MAX_MESSAGES).optional(),
      begun: z.boolean().optional(),
    }),
    z.strictObject({ do: z.literal('abort'), id }),
  ],
  'it must be "begin", "commit" or "abort"',
)

export type Command = z.output<typeof command>

export interface BadCommand {
  problem: string
  id?: string | undefined
  isBegin?: boolean
}

export function isValidId(text: string): boolean {
  return text !== '' && text.length <= MAX_ID_LENGTH
}

export function readCommand(payload: Uint8Array): Command | BadCommand {
  if (payload.length > MAX_COMMAND_BYTES) return { problem: `a command may take ${MAX_COMMAND_BYTES} bytes at most` }
  const given = parsed(payload)
  if (!given) return { problem: 'a command is JSON, such as {"id": "order-7", "do": "commit"}' }
  const { data, error } = command.safeParse(given)
  if (data) return data
  const [{ path, message }] = error.issues as [z.core.$ZodIssue]
  const problem = path.length > 0 ? `${String(path[0])}: ${message}` : message
  return { problem: problem.slice(0, 256), id: id.safeParse(given.id).data, isBegin: given.do === 'begin' }
}

function parsed(payload: Uint8Array): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(new TextDecoder().decode(payload))
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : undefined
  } catch {
    return undefined
  }
}
