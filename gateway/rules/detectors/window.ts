import type { Attribute, Condition } from '../../filters/conditions/condition.ts'
import { ownField } from '../../filters/conditions/payload-fields.ts'
import type { Source } from '../rule-schema.ts'
import { type Detector, type Emit, holdsFor, type Input } from './detector.ts'

/** Inputs leave the window in this many slices, so that its state does not grow with their number. */
const SLICES = 60

interface Slice {
  fromMs: number
  lastMs: number
  count: number
  sum: number
  min: number
  max: number
}

interface Window {
  slices: Slice[]
  latest: Input
  /** The input at or after which it was raised. */
  raisedBy?: Input | undefined
  /** How many slices have left since `latest`, which tells the events of one input apart. */
  expiries: number
}

/** `when` with `over` and `having`: raised while the count, sum, mean, minimum and maximum meet the condition. */
export function windowed(
  source: Source,
  overMs: number,
  of: Attribute | undefined,
  having: Condition,
): Detector<Window> {
  function judge(window: Window, emit: Emit): Window | undefined {
    const { slices, latest, raisedBy } = window
    const details = totals(slices, of !== undefined)
    const met = holdsFor(having, details)
    if (met !== (raisedBy !== undefined)) {
      const inputs = raisedBy && raisedBy.id !== latest.id ? [raisedBy, latest] : [latest]
      emit({ inputs, state: met ? 'raised' : 'cleared', details, cause: `${latest.id} ${window.expiries}` })
      window.raisedBy = met ? latest : undefined
    }
    return slices.length > 0 || met ? window : undefined
  }

  return {
    sources: [source],
    ordered: true,
    take(held, input, _, emit) {
      const value = of?.type === 'field' ? of.path.reduce<unknown>(ownField, input.fields) : 0
      if (typeof value !== 'number') return held
      const window = { slices: [], ...held, latest: input, expiries: 0 } as Window
      const { atMs } = input
      const open = window.slices.at(-1)
      if (open && atMs - open.fromMs < overMs / SLICES) {
        Object.assign(open, { lastMs: atMs, count: open.count + 1, sum: open.sum + value })
        Object.assign(open, { min: Math.min(open.min, value), max: Math.max(open.max, value) })
      } else {
        window.slices.push({ fromMs: atMs, lastMs: atMs, count: 1, sum: value, min: value, max: value })
      }
      return judge(window, emit)
    },
    dueMs: ({ slices: [oldest] }) => oldest && oldest.lastMs + overMs,
    expire(window, _, emit) {
      window.slices.shift()
      window.expiries++
      return judge(window, emit)
    },
  }
}

function totals(slices: readonly Slice[], hasValues: boolean): Record<string, number> {
  const count = slices.reduce((all, slice) => all + slice.count, 0)
  if (count === 0 || !hasValues) return { count }
  const sum = slices.reduce((all, slice) => all + slice.sum, 0)
  const rounded = (value: number): number => Number(value.toPrecision(12))
  const [min, max] = [Math.min(...slices.map((slice) => slice.min)), Math.max(...slices.map((slice) => slice.max))]
  return { count, sum: rounded(sum), mean: rounded(sum / count), min, max }
}
