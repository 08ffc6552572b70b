import { type Area, overlaps } from '../places/area.ts'
import type { Condition } from './condition.ts'
import { holds } from './condition-evaluator.ts'
import type { Message } from './message.ts'
import { topicMatches } from './topic.ts'

/** Which messages are wanted. It is plain JSON, and gives the same answer whenever and wherever it is asked. */
export interface Filter {
  topic: string
  condition?: Condition | undefined
  area?: Area | undefined
}

export function matches(filter: Filter, message: Message): boolean {
  return topicMatches(filter.topic, message.topic) && matchesBesidesTopic(filter, message)
}

export function matchesBesidesTopic({ area, condition }: Filter, message: Message): boolean {
  // The area goes first because it needs no parsing.
  return (!area || overlaps(area, message.location)) && (!condition || holds(condition, message))
}
