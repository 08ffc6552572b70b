import { FilterError } from './filter-error.ts'

export interface FilterLimits {
  /** Levels in a topic filter, not counting its prefixes. */
  topicDepth: number
  /** Characters in a condition. */
  conditionLength: number
  /** Parentheses, `not` and signs inside one another. */
  conditionNesting: number
  /** Characters after the first `%`, summed over a condition's `like` patterns. Each may cost a pass over the text. */
  likeCost: number
}

export const defaultFilterLimits: Readonly<FilterLimits> = {
  topicDepth: 64,
  conditionLength: 4096,
  conditionNesting: 32,
  likeCost: 128,
}

const whatIsPassed: Record<keyof FilterLimits, string> = {
  topicDepth: 'the topic filter has too many levels',
  conditionLength: 'the condition is too long',
  conditionNesting: 'the condition is nested too deeply',
  likeCost: 'the like patterns have too many characters after a %',
}

export function enforceLimit(limits: FilterLimits, name: keyof FilterLimits, amount: number): void {
  if (amount > limits[name]) throw new FilterError(`${whatIsPassed[name]}: the limit ${name} is ${limits[name]}`)
}
