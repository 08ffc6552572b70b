import { DecodeError } from './reading.ts'

/** Typed access to a JSON object. A field that is absent, null or of another type is unavailable. */
export class JsonFields {
  readonly #fields: Record<string, unknown>

  constructor(text: string) {
    let parsed: unknown
    try {
      parsed = JSON.parse(text)
    } catch (error) {
      throw new DecodeError(`not JSON: ${(error as Error).message}`)
    }
    if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) {
      throw new DecodeError('not a JSON object')
    }
    this.#fields = parsed as Record<string, unknown>
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#fields, name)
  }

  number(name: string): number | undefined {
    const value = this.#fields[name]
    // Some firmware puts its numbers in quotes.
    const number = typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : value
    return typeof number === 'number' && Number.isFinite(number) ? number : undefined
  }

  boolean(name: string): boolean | undefined {
    const value = this.#fields[name]
    return typeof value === 'boolean' ? value : undefined
  }

  string(name: string): string | undefined {
    const value = this.#fields[name]
    return typeof value === 'string' ? value : undefined
  }
}
