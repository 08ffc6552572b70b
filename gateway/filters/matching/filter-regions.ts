import { greater, lesser } from '../../places/box-tree.ts'
import type { Attribute, Comparison, Condition } from '../conditions/condition.ts'
import { likePrefix } from '../conditions/like.ts'
import type { Filter } from '../filter.ts'
import { areaRegions } from './area-regions.ts'
import {
  attributeAxis,
  type Constraint,
  greatestText,
  type Range,
  type Region,
  textsStartingWith,
  toBound,
} from './axis.ts'

// Passing either bound only widens a region, which costs time but never a match.
const maxAxesPerRegion = 6
const maxCrossedRegions = 64

const everything: readonly Region[] = [[]]
const mirrored: Record<Comparison, Comparison> = { '=': '=', '!=': '!=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' }
const opposite: Record<Comparison, Comparison> = { '=': '!=', '!=': '=', '<': '>=', '<=': '>', '>': '<=', '>=': '<' }

/**
 * Regions that between them hold every message that the filter's condition and area accept, and perhaps more.
 * There are no more of them than `maxCrossedRegions` for each comparison, `in` option and place level in the filter.
 */
export function filterRegions({ condition, area }: Filter): readonly Region[] {
  return allOf([condition ? regionsWhere(condition, true) : everything, area ? areaRegions(area) : everything])
}

/** Where the condition can come out as `outcome`. Asking for false is how `not` reaches the comparisons. */
function regionsWhere(condition: Condition, outcome: boolean): readonly Region[] {
  const [both, either] = outcome ? [allOf, anyOf] : [anyOf, allOf]
  const comparing = (left: Condition, operator: Comparison, right: Condition): readonly Region[] =>
    comparisonRegions(left, outcome ? operator : opposite[operator], right)

  switch (condition.type) {
    case 'and':
      return both(condition.operands.map((operand) => regionsWhere(operand, outcome)))
    case 'or':
      return either(condition.operands.map((operand) => regionsWhere(operand, outcome)))
    case 'not':
      return regionsWhere(condition.operand, !outcome)
    case 'compare':
      return comparing(condition.left, condition.operator, condition.right)
    case 'between':
      return both([
        comparing(condition.operand, '>=', condition.low),
        comparing(condition.operand, '<=', condition.high),
      ])
    case 'in':
      return either(condition.options.map((option) => comparing(condition.operand, '=', option)))
    case 'field':
      return comparisonRegions(condition, '=', { type: 'literal', value: outcome })
    case 'like':
      if (!outcome || !isAttribute(condition.operand)) return everything
      return [[{ axis: attributeAxis(condition.operand, ''), range: textsStartingWith(likePrefix(condition.pattern)) }]]
    default:
      return everything
  }
}

function comparisonRegions(left: Condition, operator: Comparison, right: Condition): readonly Region[] {
  if (left.type === 'literal' && isAttribute(right)) return comparisonRegions(right, mirrored[operator], left)
  if (!isAttribute(left) || right.type !== 'literal') return everything
  if (right.value === null) return []
  return [[{ axis: attributeAxis(left, right.value), range: comparisonRange(operator, right.value) }]]
}

function comparisonRange(operator: Comparison, value: string | number | boolean): Range {
  const bound = toBound(value)
  const [least, greatest] = typeof bound === 'string' ? ['', greatestText] : [-Infinity, Infinity]
  switch (operator) {
    case '=':
      return [bound, bound]
    case '!=':
      return [least, greatest]
    case '<=':
      return [least, bound]
    case '>=':
      return [bound, greatest]
    case '<':
      return [least, typeof bound === 'number' ? -justAbove(-bound) : bound]
    case '>':
      return [typeof bound === 'number' ? justAbove(bound) : bound, greatest]
  }
}

/** The next number up, so that a stream of zeros does not wake every `errors > 0`. */
function justAbove(value: number): number {
  if (value === 0) return Number.MIN_VALUE
  const bytes = new DataView(new ArrayBuffer(8))
  bytes.setFloat64(0, value)
  bytes.setBigInt64(0, bytes.getBigInt64(0) + (value > 0 ? 1n : -1n))
  return bytes.getFloat64(0)
}

function isAttribute(condition: Condition): condition is Attribute {
  return condition.type === 'field' || condition.type === 'envelope'
}

function anyOf(parts: (readonly Region[])[]): readonly Region[] {
  const regions = parts.flat()
  return regions.some((region) => region.length === 0) ? everything : regions
}

function allOf(parts: (readonly Region[])[]): readonly Region[] {
  return parts.reduce((a, b) => {
    // Of two lists too long to cross, the longer is kept: it tends to name devices, and the shorter their states.
    if (a.length * b.length > Math.max(maxCrossedRegions, a.length, b.length)) return a.length >= b.length ? a : b
    return a.flatMap((first) => b.map((second) => intersect(first, second))).filter(isInhabited)
  }, everything)
}

/** The result has its narrowest constraints first, which is the order that suits a `BoxTree`. */
function intersect(a: Region, b: Region): Region {
  const byAxis = new Map(a.map((constraint) => [constraint.axis.key, constraint]))
  for (const { axis, range } of b) {
    const [low, high] = byAxis.get(axis.key)?.range ?? range
    byAxis.set(axis.key, { axis, range: [greater(low, range[0]), lesser(high, range[1])] })
  }
  return [...byAxis.values()]
    .sort((first, second) => looseness(first) - looseness(second) || (first.axis.key < second.axis.key ? -1 : 1))
    .slice(0, maxAxesPerRegion)
}

function looseness({ range: [low, high] }: Constraint): number {
  if (low === high) return 0
  return low === -Infinity || low === '' || high === Infinity || high === greatestText ? 2 : 1
}

function isInhabited(region: Region): boolean {
  return region.every(({ range: [low, high] }) => low <= high)
}
