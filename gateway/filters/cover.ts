import type { Area } from '../places/area.ts'
import { areaCovers } from './area-cover.ts'
import type { Condition } from './conditions/condition.ts'
import type { Filter } from './filter.ts'

const keys = new WeakMap<object, string>()

/** Equal for conditions, areas or filters that are written alike. */
export function keyOf(part: Filter | Condition | Area): string {
  let key = keys.get(part)
  if (key === undefined) {
    key = JSON.stringify('topic' in part ? partsOf(part) : part)
    keys.set(part, key)
  }
  return key
}

/** Keys are on disk, so the later parts are there only if they are used. */
function partsOf({ topic, condition, area, local, visible }: Filter): unknown[] {
  if (visible) return [topic, condition, area, local, visible]
  return local ? [topic, condition, area, local] : [topic, condition, area]
}

/** Whether `wide` matches every message that `narrow` does. It may say no when it cannot tell. */
export function covers(wide: Filter, narrow: Filter): boolean {
  if ((wide.local && !narrow.local) || (wide.visible !== narrow.visible && wide.visible !== 'any')) return false
  if (!topicCovers(wide.topic, narrow.topic) || !areaCovers(wide.area, narrow.area)) return false
  return !wide.condition || (narrow.condition !== undefined && implies(narrow.condition, wide.condition))
}

export function topicCovers(wide: string, narrow: string): boolean {
  if (wide === narrow) return true
  if (narrow[0] === '$' && wide[0] !== '$') return false
  // By character, since a routing table asks this of each filter and many others, and most differ early.
  let inNarrow = 0
  for (let inWide = 0; inWide < wide.length; inWide++) {
    const wanted = wide[inWide]
    if (wanted === '#') return true
    if (wanted === '+') {
      if (narrow[inNarrow] === '#') return false
      while (inNarrow < narrow.length && narrow[inNarrow] !== '/') inNarrow++
    } else if (inNarrow === narrow.length) return wanted === '/' && wide[inWide + 1] === '#'
    else if (narrow[inNarrow++] !== wanted) return false
  }
  return inNarrow === narrow.length
}

/** Whether some topic matches both filters. */
export function topicsOverlap(a: string, b: string): boolean {
  if ((a[0] === '$') !== (b[0] === '$')) return false
  const [levels, others] = [a.split('/'), b.split('/')]
  for (let depth = 0; depth < Math.max(levels.length, others.length); depth++) {
    const [level, other] = [levels[depth], others[depth]]
    if (level === '#' || other === '#') return true
    if (level === undefined || other === undefined || (level !== other && level !== '+' && other !== '+')) return false
  }
  return true
}

function implies(a: Condition, b: Condition): boolean {
  if (keyOf(a) === keyOf(b)) return true
  const [cases, otherCases] = [alternatives(a), alternatives(b)]
  if (cases) return cases.every((each) => implies(each, b))
  if (b.type === 'and') return b.operands.every((each) => implies(a, each))
  if (otherCases?.some((each) => implies(a, each))) return true
  if (a.type === 'and' && a.operands.some((each) => implies(each, b))) return true
  const [inner, outer] = [intervalOf(a), intervalOf(b)]
  if (!inner || !outer || keyOf(inner.subject) !== keyOf(outer.subject)) return false
  const lowInside = inner.low > outer.low || (inner.low === outer.low && (inner.openLow || !outer.openLow))
  return lowInside && (inner.high < outer.high || (inner.high === outer.high && (inner.openHigh || !outer.openHigh)))
}

const spelledOut = new WeakMap<Condition, Condition[]>()

/** The conditions of which one must hold, if it is an `or` or an `in`. */
export function alternatives(condition: Condition): Condition[] | undefined {
  if (condition.type === 'or') return condition.operands
  if (condition.type !== 'in') return undefined
  const { operand: left, options } = condition
  const cases =
    spelledOut.get(condition) ?? options.map((right): Condition => ({ type: 'compare', operator: '=', left, right }))
  spelledOut.set(condition, cases)
  return cases
}

interface Interval {
  subject: Condition
  low: number
  high: number
  openLow: boolean
  openHigh: boolean
}

function intervalOf(condition: Condition): Interval | undefined {
  if (condition.type === 'between') {
    const [low, high] = [numberIn(condition.low), numberIn(condition.high)]
    if (low === undefined || high === undefined) return undefined
    return { subject: condition.operand, low, high, openLow: false, openHigh: false }
  }
  if (condition.type !== 'compare' || condition.operator === '!=') return undefined
  const { left: subject, operator } = condition
  const value = numberIn(condition.right)
  if (value === undefined) return undefined
  const low = operator[0] === '<' ? Number.NEGATIVE_INFINITY : value
  const high = operator[0] === '>' ? Number.POSITIVE_INFINITY : value
  return { subject, low, high, openLow: operator === '>', openHigh: operator === '<' }
}

function numberIn(condition: Condition): number | undefined {
  return condition.type === 'literal' && typeof condition.value === 'number' ? condition.value : undefined
}
