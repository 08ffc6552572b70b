// The kinds of value in waypost.yaml and site.yaml. A `title` says what to type; the reference page shows it.
import { z } from 'zod'
import { parseDurationMs } from '../filters/duration.ts'
import { topicFilterProblem } from '../filters/topic.ts'
import { nearestName } from '../places/nearest-name.ts'

const MAX_NAME_LENGTH = 200
const MAX_TEXT_LENGTH = 4096
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i

export function didYouMean(word: string, candidates: Iterable<string>): string {
  const nearest = nearestName(word, [...candidates])
  return nearest === undefined ? '' : ` Did you mean "${nearest}"?`
}

function isMapping(input: unknown): input is Record<string, unknown> {
  return typeof input === 'object' && input !== null && !Array.isArray(input)
}

function mismatch(expected: string, input: unknown, secret = false): string {
  if (input === undefined) return `missing: expected ${expected}.`
  if (input === null || input === '') return `expected ${expected}, but it is empty.`
  if (typeof input === 'object') return `expected ${expected}, not ${Array.isArray(input) ? 'a list' : 'keys'}.`
  if (secret) return `expected ${expected}.`
  return `expected ${expected}, not ${JSON.stringify(String(input).slice(0, 80))}.`
}

interface ScalarOptions {
  /** Never repeat the value in an error. */
  secret?: boolean
  /** Advice to append to the error. */
  advise?: (text: string) => string
}

/** One value, read from its text whatever type YAML gave it. `parse` returns `undefined` to refuse it. */
export function scalar<T>(
  expected: string,
  parse: (text: string) => T | undefined,
  { secret, advise }: ScalarOptions = {},
): z.ZodType<T> {
  return z
    .unknown()
    .transform((input, context) => {
      const written = input === undefined || typeof input === 'object' ? '' : String(input)
      const readable = written !== '' && written.length <= MAX_TEXT_LENGTH
      const value = readable ? parse(written) : undefined
      if (value !== undefined) return value
      const advice = readable ? (advise?.(written) ?? '') : ''
      context.addIssue({ code: 'custom', message: mismatch(expected, input, secret) + advice })
      return z.NEVER
    })
    .meta({ title: expected })
}

export const text = scalar('text', (written) => written)

function isName(written: string): boolean {
  return written.trim() !== '' && written.length <= MAX_NAME_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(written)
}

export const name = scalar('a name', (written) => (isName(written) ? written : undefined), {
  advise: () => ` A name has at most ${MAX_NAME_LENGTH} characters and no control characters.`,
})

export const flag = scalar('true or false', (written) => {
  if (/^(true|yes|on)$/i.test(written)) return true
  return /^(false|no|off)$/i.test(written) ? false : undefined
})

export function decimal(expected: string, accepts: (value: number) => boolean = () => true): z.ZodType<number> {
  return scalar(expected, (written) => {
    const value = DECIMAL.test(written.trim()) ? Number(written) : Number.NaN
    return Number.isFinite(value) && accepts(value) ? value : undefined
  })
}

export const count = decimal('a whole number above 0', (value) => Number.isSafeInteger(value) && value > 0)

export const durationMs = scalar('a duration such as 30s, 10min, 2h or 7d', (written) => {
  const ms = parseDurationMs(written)
  return ms !== undefined && ms > 0 ? ms : undefined
})

export const topicFilter = scalar(
  'a topic filter',
  (written) => (topicFilterProblem(written) === undefined ? written : undefined),
  { advise: (written) => ` (${topicFilterProblem(written)})` },
)

export function oneOf<const Word extends string>(words: readonly Word[]): z.ZodType<Word> {
  const expected = `${words.slice(0, -1).join(', ')} or ${words.at(-1)}`
  return scalar(expected, (written) => words.find((word) => word === written.toLowerCase()), {
    advise: (written) => didYouMean(written, words),
  })
}

/** A list. One item may be written without brackets. */
export function list<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((input) => (Array.isArray(input) ? input : [input]), z.array(item))
}

/** Fixed keys. A section with nothing under it is an empty one. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const keys = Object.keys(shape)
  const fields = z.object(shape, { error: ({ input }) => mismatch(`keys such as "${keys[0]}: …"`, input) })
  return z.preprocess((input, context) => {
    for (const key of isMapping(input) ? Object.keys(input) : []) {
      if (keys.includes(key)) continue
      const advice = didYouMean(key, keys) || ` The keys here are ${keys.join(', ')}.`
      // Unlike other issues, this one lets zod go on to check the known keys.
      context.addIssue({ code: 'unrecognized_keys', keys: [key], path: [key], message: `unknown key.${advice}` })
    }
    return input ?? {}
  }, fields)
}

/** Keys that the user chooses. They pass through a Map, because zod's records drop `__proto__`. */
export function named<Value extends z.ZodType>(
  value: Value,
  key: z.ZodType<string> = name,
): z.ZodType<Record<string, z.output<Value>>> {
  const entries = z.map(key, value, { error: ({ input }) => mismatch('entries written as "name: …"', input) })
  return z
    .preprocess((input) => (isMapping(input) || input === null ? new Map(Object.entries(input ?? {})) : input), entries)
    .transform((map) => Object.fromEntries(map))
}

/** A section that `false` turns off and `true` turns on with its defaults. */
export function switchable<Settings extends z.ZodType>(settings: Settings): z.ZodType<z.output<Settings> | undefined> {
  return z.preprocess((input) => {
    const on = flag.safeParse(input).data
    if (on === undefined) return input
    return on ? {} : undefined
  }, settings.optional())
}

export const sizeBytes = scalar('a size such as 500kB, 64MB or 2GiB', (written) => {
  const [, amount, prefix = '', binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?b|b)?$/i.exec(written) ?? []
  const power = ['', 'k', 'm', 'g', 't'].indexOf(prefix.toLowerCase())
  const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** power)
  return Number.isSafeInteger(bytes) && bytes > 0 ? bytes : undefined
})

/** The URL of another server. It may hold a password, so errors do not repeat it. */
export function serverUrl(schemes: readonly string[]): z.ZodType<string> {
  const parse = (written: string): string | undefined => {
    const url = URL.canParse(written) ? new URL(written) : undefined
    return url?.hostname && schemes.includes(url.protocol.slice(0, -1)) ? written : undefined
  }
  return scalar(`a URL such as ${schemes[0]}://host`, parse, { secret: true })
}

/** Whether each `%` in a URL's login begins an escape. */
export function hasSoundEscapes(url: string): boolean {
  const { username, password } = new URL(url)
  try {
    decodeURIComponent(`${username}:${password}`)
    return true
  } catch {
    return false
  }
}
