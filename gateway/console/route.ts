import type { IncomingMessage } from 'node:http'
import { z } from 'zod'
import type { Watches } from '../services/watches.ts'
import type { ConsoleHost } from './host.ts'
import { HttpError } from './reply.ts'
import type { Visitor, Visitors } from './visitors.ts'

export const MAX_BODY_BYTES = 128 << 10

export interface Call extends ConsoleHost {
  request: IncomingMessage
  visitor: Visitor
  visitors: Visitors
  watches: Watches
  /** Whether the visitor could read that topic over MQTT. */
  mayRead(topic: string): boolean
}

interface Terms {
  /** `user`: anybody who is logged in. Such a route gives only what `mayRead` allows. */
  for: 'user' | 'admin'
  /** The answer waits until the change is on disk. */
  saves?: true
  maxBytes?: number
}

export interface Route extends Terms {
  /** Such as `GET /api/devices`. A GET takes its input from the query, the others from a JSON body. */
  name: string
  /** Gives a `Reply`, or a value to send as JSON. */
  answer(call: Call, input: unknown): unknown
}

export const noInput = z.object({})

export function route<Input>(
  name: `${'GET' | 'POST' | 'PUT' | 'DELETE'} /${string}`,
  terms: Terms,
  schema: z.ZodType<Input>,
  answer: (call: Call, input: Input) => unknown,
): Route {
  return { name, ...terms, answer: (call, input) => answer(call, checked(schema, input)) }
}

export function checked<Input>(schema: z.ZodType<Input>, input: unknown): Input {
  const parsed = schema.safeParse(input)
  if (parsed.success) return parsed.data
  const [issue] = parsed.error.issues
  throw new HttpError(400, `${issue?.path.join('.') || 'the body'}: ${issue?.message}`)
}
