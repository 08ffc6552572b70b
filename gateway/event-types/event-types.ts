import { Buffer, isUtf8 } from 'node:buffer'
import { quote, Reason, Refusal } from '../base/refusal.ts'
import { topicMatches } from '../filters/topic.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { TypeDefinition } from '../site/type-definition.ts'
import { BadSchema } from './bad-schema.ts'
import { Budget, MAX_STEPS, OverBudget } from './budget.ts'
import { type Check, compileSchema } from './compile-schema.ts'
import { nestsDeeperThan } from './json-values.ts'

const MAX_PAYLOAD_BYTES = 64_000
const MAX_PAYLOAD_NESTING = 32

type NamedType = [name: string, definition: TypeDefinition]

/** Holds messages to the site's event types, as the registry has them now. */
export class EventTypes {
  readonly #budget = new Budget()
  readonly #checks = new WeakMap<TypeDefinition, Check>()
  /** By name, so that every member gives the same reason. */
  #types: NamedType[] = []

  constructor(registry: Registry) {
    const read = (): void => {
      this.#types = [...registry.all('types')].sort(([a], [b]) => (a < b ? -1 : 1))
    }
    read()
    registry.onChange(({ kind }) => kind === 'types' && read())
  }

  get isEmpty(): boolean {
    return this.#types.length === 0
  }

  covers(topic: string): boolean {
    return this.#types.some(([, type]) => topicMatches(type.topic, topic))
  }

  refusalOf({ topic, payload, retain }: Pick<Posting, 'topic' | 'payload' | 'retain'>): Refusal | undefined {
    if (this.isEmpty) return undefined
    const clearsRetained = retain && payload.length === 0
    if (clearsRetained) return undefined
    const types = this.#types.filter(([, type]) => topicMatches(type.topic, topic))
    if (types.length === 0) return undefined
    const parsed = parsePayload(payload)
    this.#budget.refill()
    for (const [name, type] of types) {
      const problem = typeof parsed === 'string' ? parsed : this.#problemWith(parsed.value, type)
      if (problem) return new Refusal(Reason.invalidPayload, `it is not of type ${quote(name)}: ${problem}`)
    }
    return undefined
  }

  #problemWith(value: unknown, type: TypeDefinition): string | undefined {
    try {
      const mismatch = this.#checkOf(type)(value)
      if (!mismatch) return undefined
      return `${mismatch.path.length > 0 ? `field ${quote(mismatch.path.join('.'))}` : 'the payload'} ${mismatch.cause}`
    } catch (error) {
      if (error instanceof OverBudget) return `the payload takes more than ${MAX_STEPS} steps to check`
      throw error
    }
  }

  #checkOf(type: TypeDefinition): Check {
    const check = this.#checks.get(type) ?? this.#compile(type)
    this.#checks.set(type, check)
    return check
  }

  #compile({ schema }: TypeDefinition): Check {
    try {
      return compileSchema(schema, this.#budget)
    } catch (error) {
      if (!(error instanceof BadSchema)) throw error
      // A member of another version may have accepted it.
      const cause = `cannot be checked by this gateway: ${['schema', ...error.path].join('.')}: ${error.message}`
      return () => ({ path: [], cause })
    }
  }
}

/** Its value, or why it has none. */
function parsePayload(payload: Uint8Array): { value: unknown } | string {
  if (payload.length === 0) return 'the payload is empty'
  if (payload.length > MAX_PAYLOAD_BYTES) return `the payload is larger than ${MAX_PAYLOAD_BYTES} bytes`
  if (!isUtf8(payload)) return 'the payload is not UTF-8'
  const text = Buffer.from(payload.buffer, payload.byteOffset, payload.length).toString()
  let value: unknown
  try {
    value = JSON.parse(text.replace(/^\ufeff/, ''))
  } catch {
    // The parser's message quotes the payload, which must stay out of the log.
    return 'the payload is not JSON'
  }
  if (!nestsDeeperThan(MAX_PAYLOAD_NESTING, value)) return { value }
  return `the payload is nested more than ${MAX_PAYLOAD_NESTING} levels deep`
}
