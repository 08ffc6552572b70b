import type { Clock } from '../../base/clock.ts'
import { entryOf } from '../../log/entry.ts'
import type { Location } from '../../places/location.ts'
import { addressedTo } from '../private-topic.ts'
import type { Session } from '../session.ts'
import type { Sessions } from '../sessions.ts'

const utf8 = new TextEncoder()

export interface StateParts {
  clock: Clock
  sessions: Sessions
}

interface StateMessage {
  topic: string
  /** It replaces any message of that key that has not been sent. */
  key: string
  body: unknown
  location?: Location | undefined
  onAcknowledged?: (() => void) | undefined
}

/** Of the session's subscriptions to a topic directly under `$me`, or empty. Each SUBSCRIBE gives another. */
export function subscriptionTokens({ subscriptions }: Session, topic: string): string {
  const filters = [topic, '$me/#', '$me/+', `${topic}/#`]
  const ofAgents = [...subscriptions.inConversations()].filter(({ filter }) => filters.includes(filter.topic))
  return [...filters.map((filter) => subscriptions.get(filter)), ...ofAgents]
    .flatMap((subscription) => subscription?.tokens.slice(-1) ?? [])
    .join()
}

/** Tells a session's present connection how something stands. */
export function tellState({ clock }: StateParts, session: Session, message: StateMessage): void {
  const { topic, key, body, location, onAcknowledged = (): void => {} } = message
  const payload = utf8.encode(JSON.stringify(body))
  const draft = {
    topic: addressedTo(session.id, topic),
    payload,
    qos: 1,
    retain: false,
    publisher: '',
    location,
  } as const
  session.restate(key, entryOf(draft, '', 0, clock.wallMs(), 0), onAcknowledged)
}
