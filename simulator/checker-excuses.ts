import { CALL_EXCUSES } from './checker-call-excuses.ts'
import { FEATURE_EXCUSES } from './checker-feature-excuses.ts'
import type { Happening } from './history.ts'

/**
 * Why something that looks like a violation is let pass.
 * - `term`: the guarantee or MQTT itself allows it.
 * - `out of reach`: a link was broken, or a gateway was down and for all that the others knew would never return.
 * - `shortfall`: neither. The product falls short here, on a backbone alone, and docs/guides/backbone.md lists the limit.
 */
export type Ground = 'term' | 'out of reach' | 'shortfall'

export const EXCUSES = {
  'repeat: not acknowledged': 'term',
  'repeat: sent again by its publisher': 'term',
  'repeat: last two seconds': 'term',
  'repeat: both sides of a partition': 'term',
  'loss: counted in a gap notice': 'term',
  'loss: buffer full in a handover': 'term',
  'disorder: QoS 0 passed a failing disk': 'term',
  'unwanted: waiting at the UNSUBSCRIBE': 'term',
  'gap: QoS 0 of the gateways': 'term',
  'unwanted: in transit': 'term',
  'eviction: connections raced': 'term',

  'no session: holder out of reach': 'out of reach',
  'eviction: two versions met': 'out of reach',
  'disorder: subscription out of reach': 'out of reach',
  'wait: subscription out of reach': 'out of reach',
  'repeat: old copy across an uplink': 'out of reach',
  'repeat: ending out of reach': 'out of reach',
  'repeat: publisher on both sides': 'out of reach',
  'repeat: new session, origin out of reach': 'out of reach',
  'disorder: origin out of reach at the SUBSCRIBE': 'out of reach',
  'unwanted: ending out of reach': 'out of reach',
  'unwanted: origin out of reach at the SUBSCRIBE': 'out of reach',
  'loss: limit passed while out of reach': 'out of reach',
  'gap: dropped on one side, delivered on the other': 'out of reach',
  'gap: may have been, while out of reach': 'out of reach',
  'unsaved: died with no member in reach': 'out of reach',

  'eviction: raced between sites': 'shortfall',

  ...CALL_EXCUSES,
  ...FEATURE_EXCUSES,
} as const satisfies Record<string, Ground>

export type Excuse = keyof typeof EXCUSES

/** How often each was needed. */
export type Excused = Partial<Record<Excuse, number>>

const GROUNDS: readonly Ground[] = ['term', 'out of reach', 'shortfall']

/** Of several that would do, the one that concedes least. */
export function mildest(excuses: readonly (Excuse | undefined)[]): Excuse | undefined {
  return byGround(excuses)[0]
}

/** Of several that are all needed, the one that concedes most. */
export function gravest(excuses: readonly (Excuse | undefined)[]): Excuse | undefined {
  return byGround(excuses).at(-1)
}

/** Those that blame a link or a gateway, in a run in which only disks and clocks failed. */
export function unfounded(excused: Excused, history: readonly Happening[]): Excuse[] {
  if (history.some((each) => 'between' in each || each.type === 'crash' || each.type === 'stop')) return []
  return (Object.keys(excused) as Excuse[]).filter((name) => EXCUSES[name] === 'out of reach')
}

export function addExcused(sums: Excused, more: Excused): void {
  for (const [name, count] of Object.entries(more) as [Excuse, number][]) sums[name] = (sums[name] ?? 0) + count
}

/** A line for each excuse that was needed, under its ground. */
export function describeExcused(excused: Excused): string[] {
  return GROUNDS.flatMap((ground) => {
    const names = (Object.keys(EXCUSES) as Excuse[]).filter((name) => EXCUSES[name] === ground && excused[name])
    const lines = names.map((name) => `${String(excused[name]).padStart(8)} ${name}`)
    return lines.length > 0 ? [`Excused, ${ground}:`, ...lines] : []
  })
}

/** Those that concede least come first. */
export function byGround(excuses: readonly (Excuse | undefined)[]): Excuse[] {
  const rank = (name: Excuse): number => GROUNDS.indexOf(EXCUSES[name])
  return excuses.filter((name) => name !== undefined).sort((a, b) => rank(a) - rank(b))
}
