/** The checker's own reading of a subscription, so that a fault in the gateway's cannot hide itself. */
export interface Matcher {
  /** What stands before the topic in its deliveries. */
  prefix: string
  matches(topic: string, payload: string): boolean
}

export function splitPrefix(text: string): { prefix: string; rest: string } {
  const prefix = /^\$where\/[^/]*\//.exec(text)?.[0] ?? ''
  return { prefix, rest: text.slice(prefix.length) }
}

/** Knows wildcards, and conditions such as `a > 1 and b in (2, 3)`. */
export function matcherFor(filter: string): Matcher {
  const { prefix, rest } = splitPrefix(filter)
  const levels = rest.split('/')
  const tests = prefix === '' ? [] : prefix.slice('$where/'.length, -1).split(' and ').map(comparison)
  return {
    prefix,
    matches: (topic, payload) => levelsMatch(levels, topic.split('/')) && tests.every((test) => test(payload)),
  }
}

function levelsMatch(wanted: string[], levels: string[]): boolean {
  if (levels[0]?.startsWith('$') && wanted[0] !== levels[0]) return false
  const open = wanted.at(-1) === '#'
  const fixed = open ? wanted.slice(0, -1) : wanted
  if (open ? levels.length < fixed.length : levels.length !== fixed.length) return false
  return fixed.every((level, depth) => level === '+' || level === levels[depth])
}

function comparison(text: string): (payload: string) => boolean {
  const [, listed, options] = /^(\w+) in \(([\d, ]+)\)$/.exec(text) ?? []
  if (listed && options) return (payload) => options.split(',').map(Number).includes(JSON.parse(payload)[listed])
  const [, field, sign, bound] = /^(\w+) ([<>]) (\d+)$/.exec(text) ?? []
  if (!field) throw new Error(`the checker cannot read the condition "${text}"`)
  return (payload) => {
    const value = JSON.parse(payload)[field]
    return sign === '<' ? value < Number(bound) : value > Number(bound)
  }
}
