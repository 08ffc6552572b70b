import fc from 'fast-check'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { matches } from '../../gateway/filters/filter.ts'
import { area, condition, local, message, optional, topicFilter } from './arbitraries.ts'

export const seeded = (numRuns) => ({ seed: 5, numRuns, endOnFailure: true })
const messages = fc.sample(message, { seed: 5, numRuns: 400 })
const bound = fc.constantFrom(-1, 0, 1, 2)
const range = fc.oneof(
  fc.tuple(fc.constantFrom('=', '!=', '<', '<=', '>', '>='), bound).map(([operator, at]) => `a ${operator} ${at}`),
  fc.tuple(bound, bound).map(([low, high]) => `a between ${low} and ${high}`),
  fc.tuple(bound, bound).map((options) => `a in (${options})`),
)
const ranges = fc.oneof(
  range,
  fc.tuple(range, fc.constantFrom('and', 'or', 'and not'), fc.oneof(range, condition)).map((parts) => parts.join(' ')),
)
const parsed = (texts) => texts.map((text) => parseCondition(text))
const anyTopic = fc.constant('#')
export const kinds = Object.entries({
  topics: { topic: fc.oneof(topicFilter, topicFilter, topicFilter, anyTopic) },
  ranges: { topic: anyTopic, condition: parsed(ranges) },
  conditions: { topic: anyTopic, condition: parsed(fc.oneof(condition, ranges)) },
  areas: { topic: anyTopic, area },
  'all three': {
    topic: fc.oneof(topicFilter, anyTopic, anyTopic),
    condition: optional(parsed(range)),
    area: optional(area),
  },
}).map(([kind, parts]) => [kind, fc.array(fc.record({ ...parts, local }), { minLength: 2, maxLength: 8 })])

const wanted = (table, each) => table.some((filter) => matches(filter, each))
/** A message that `table` matches and `other` does not. */
export const lost = (table, other) => messages.find((each) => wanted(table, each) && !wanted(other, each))
