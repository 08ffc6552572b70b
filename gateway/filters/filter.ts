import { type Area, overlaps } from '../places/area.ts'
import type { Condition } from './conditions/condition.ts'
import { holds } from './conditions/condition-evaluator.ts'
import { heldFor } from './conditions/payload-outline.ts'
import { isRelayed, type Message } from './message.ts'
import { topicMatches } from './topic.ts'
import { isVisible, type Visibility } from './visibility.ts'

/** Which messages are wanted. It is plain JSON, and gives the same answer whenever and wherever it is asked. */
export interface Filter {
  topic: string
  condition?: Condition | undefined
  area?: Area | undefined
  /** It matches nothing that the backbone has brought from another site, and the backbone is not asked for it. */
  local?: true | undefined
  visible?: Visibility | undefined
}

export function matches(filter: Filter, message: Message): boolean {
  return topicMatches(filter.topic, message.topic) && matchesBesidesTopic(filter, message)
}

/** A retained message has committed, and is there for whoever sees a message that is in no transaction. */
export function matchesRetained(filter: Filter, message: Message): boolean {
  return filter.visible !== 'abort' && matches(filter.visible ? { ...filter, visible: undefined } : filter, message)
}

export function matchesBesidesTopic({ area, condition, local, visible }: Filter, message: Message): boolean {
  if ((local && isRelayed(message)) || !isVisible(visible, message.extras?.tx?.stage)) return false
  const lost = message.extras?.relayed?.lost
  if (lost === 'topic') return area?.type !== 'nowhere'
  // The area goes first because it needs no parsing.
  if (area && !overlaps(area, message.location)) return false
  return !condition || (lost ? heldFor(condition, message, lost) !== false : holds(condition, message))
}
