import type { z } from 'zod'
import { ConfigError } from '../config/config-error.ts'

/** Reads a command's argument or option, or throws a usage error that names it as `what`. */
export function checkedOption<Value>(what: string, schema: z.ZodType<Value>, written: unknown): Value {
  const parsed = schema.safeParse(written)
  if (parsed.success) return parsed.data
  throw new ConfigError(parsed.error.issues.map(({ message }) => `${what}: ${message}`))
}
