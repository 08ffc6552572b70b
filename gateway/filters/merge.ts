import type { Condition } from './conditions/condition.ts'
import { alternatives, keyOf } from './cover.ts'
import type { Filter } from './filter.ts'
import { FilterSet } from './filter-set.ts'

/** How hard to look for a covering filter. Giving up costs a table entry, never a message. */
export const COVER_EFFORT = 200
const MAX_MERGED = 64

/** The filters that no other among them covers. */
export function withoutCovered(filters: Iterable<Filter>): Filter[] {
  const set = new FilterSet(filters)
  for (const filter of [...set.values()]) {
    if (set.covering(filter, COVER_EFFORT, (other) => other !== filter)) set.delete(filter)
  }
  return [...set.values()]
}

/** Fewer filters that match exactly the same messages: those that differ only in place, or only in condition, join. */
export function merged(filters: readonly Filter[]): Filter[] {
  const byPlace = joinAlike(
    filters,
    ({ area, ...rest }) => (area?.type === 'places' ? keyOf(rest) : undefined),
    (alike) => {
      const places = alike.flatMap(({ area }) => (area?.type === 'places' ? area.places : []))
      return { area: { type: 'places', places: [...new Set(places)].sort() } }
    },
  )
  return joinAlike(
    byPlace,
    ({ condition, ...rest }) => condition && keyOf(rest),
    (alike) => ({ condition: anyOf(alike.map(({ condition }) => condition as Condition)) }),
  )
}

/** At most about `limit` filters, which may match more: first conditions and areas go, then the lower topic levels. */
export function widened(filters: readonly Filter[], limit: number): readonly Filter[] {
  let table = filters
  for (const levels of [Number.POSITIVE_INFINITY, 2, 1, 0]) {
    if (table.length <= limit) break
    table = withoutCovered(
      table.map(({ topic, condition, area, ...rest }) => ({ ...rest, topic: cutTo(topic, levels) })),
    )
  }
  return table
}

function cutTo(topic: string, levels: number): string {
  const all = topic.split('/')
  // `#` alone would not match a `$` topic.
  const kept = all.slice(0, topic[0] === '$' ? Math.max(1, levels) : levels)
  return kept.length === all.length ? topic : [...kept, '#'].join('/')
}

function joinAlike(
  filters: readonly Filter[],
  likeness: (filter: Filter) => string | undefined,
  join: (alike: Filter[]) => Partial<Filter>,
): Filter[] {
  const joined: Filter[] = []
  const groups = new Map<string, Filter[]>()
  for (const filter of filters) {
    const key = likeness(filter)
    if (key === undefined) joined.push(filter)
    else if (!groups.get(key)?.push(filter)) groups.set(key, [filter])
  }
  for (const group of groups.values()) {
    for (let start = 0; start < group.length; start += MAX_MERGED) {
      const alike = group.slice(start, start + MAX_MERGED)
      joined.push(alike.length === 1 ? (alike[0] as Filter) : { ...(alike[0] as Filter), ...join(alike) })
    }
  }
  return joined
}

/** Equalities on one attribute become one `in`. */
function anyOf(conditions: readonly Condition[]): Condition {
  const operands: Condition[] = []
  const lists = new Map<string, Condition[]>()
  for (const each of conditions.flatMap((condition) => alternatives(condition) ?? condition)) {
    if (each.type !== 'compare' || each.operator !== '=' || each.right.type !== 'literal') {
      operands.push(each)
    } else if (!lists.get(keyOf(each.left))?.push(each.right)) {
      const options = [each.right]
      lists.set(keyOf(each.left), options)
      operands.push({ type: 'in', operand: each.left, options })
    }
  }
  return operands.length === 1 ? (operands[0] as Condition) : { type: 'or', operands }
}
