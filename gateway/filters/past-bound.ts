import { parseDurationMs } from './duration.ts'
import { FilterError } from './filter-error.ts'

/** How far back `$past` looks. At least one of `count` and `ageMs` is set. */
export interface PastBound {
  count?: number
  ageMs?: number
  reach?: 'local' | 'site'
}

/** Reads `10`, `15min`, `10,15min` or `10,local`, or throws a `FilterError`. */
export function parsePastBound(text: string): PastBound {
  const bound: PastBound = {}
  for (const part of text.split(',')) {
    const addition = parsePart(part.trim())
    if (Object.keys(addition).some((key) => key in bound)) {
      throw new FilterError('$past takes at most one count, one age and one of "local" and "site"')
    }
    Object.assign(bound, addition)
  }
  if (bound.count === undefined && bound.ageMs === undefined) {
    throw new FilterError('$past needs a count (10), an age (15min) or both')
  }
  return bound
}

function parsePart(part: string): PastBound {
  if (part === 'local' || part === 'site') return { reach: part }
  if (/^\d{1,15}$/.test(part)) return { count: Number(part) }
  const ageMs = parseDurationMs(part)
  if (ageMs !== undefined) return { ageMs }
  throw new FilterError(`"${part.slice(0, 64)}" in $past is not a count (10), an age (15min), "local" or "site"`)
}
