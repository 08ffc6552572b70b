import { createHash } from 'node:crypto'
import { escapeLevel } from '../filters/topic.ts'
import type { Publication } from '../log/publication.ts'
import { OWN_TOPIC_PREFIX } from '../sessions/own-sessions.ts'
import type { Rule } from './rule-schema.ts'

/** A URL often holds a token, so it stays in the registry and the log has only this. */
export function webhookId(url: string): string {
  return createHash('sha256').update(url).digest('hex').slice(0, 16)
}

export function webhookTopic(gateway: string, url: string): string {
  return `${OWN_TOPIC_PREFIX}webhook/${escapeLevel(gateway)}/${webhookId(url)}`
}

/** A call that this gateway owes. It waits in the log until it has been made. */
export function webhookCall(gateway: string, url: string, body: object): Publication {
  return { topic: webhookTopic(gateway, url), body, qos: 1, durable: true }
}

export function webhooksOf({ webhook, alert = [] }: Rule): string[] {
  return [webhook, ...alert.map((step) => step.webhook)].filter((url) => url !== undefined)
}
