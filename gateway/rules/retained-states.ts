import { escapeLevel } from '../filters/topic.ts'
import type { Entry } from '../log/entry.ts'
import type { Publish } from '../log/publication.ts'
import type { Retained } from '../sessions/retained.ts'
import { STATE_PREFIX } from './rule-schema.ts'

interface StateParts {
  retained: Retained
  publish: Publish
}

/** Such a message is no event, so no rule reads it. */
export function isStateRemoval({ topic, payload }: Entry): boolean {
  return payload.length === 0 && topic.startsWith(STATE_PREFIX)
}

/** The removal is located where the state was, so that it reaches the same subscribers. */
export function clearState({ retained, publish }: StateParts, rule: string, topic: string): void {
  const location = retained.get(topic)?.location
  publish({ topic, body: undefined, qos: 1, retain: true, durable: true, publisher: rule, location })
}

export function clearStatesOf(parts: StateParts, isObsolete: (rule: string) => boolean): void {
  for (const entry of parts.retained.matching({ topic: `${STATE_PREFIX}#` })) {
    const { topic, publisher } = entry
    // An admin may publish here too, and another site may have a rule of that name.
    const isOwnRules = topic.split('/')[2] === escapeLevel(publisher) && !parts.retained.isPassing(entry)
    if (isOwnRules && isObsolete(publisher)) clearState(parts, publisher, topic)
  }
}
