import { ownField, payloadFields } from '../../filters/payload-fields.ts'
import type { Draft } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import type { Identity } from '../../sessions/surroundings.ts'

export const ANSWER_TOPIC = `${OWN_TOPIC_PREFIX}answer`
const MAX_ANSWER_BYTES = 65_536
const MAX_ID_LENGTH = 128

/** What a client publishes on `$me/alerts`, as it enters the log. The gateway says who it is from. */
export function answerDraft(client: Identity, published: Uint8Array): Draft | undefined {
  const id = published.length <= MAX_ANSWER_BYTES ? ownField(payloadFields(published), 'id') : undefined
  if (typeof id !== 'string' || id.length > MAX_ID_LENGTH) return undefined
  const payload = new TextEncoder().encode(JSON.stringify({ id, user: client.user }))
  return { topic: ANSWER_TOPIC, payload, qos: 1, retain: false, publisher: client.id }
}
