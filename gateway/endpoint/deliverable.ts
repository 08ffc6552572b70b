import { Buffer } from 'node:buffer'
import type { Entry } from '../log/entry.ts'
import { hasDisallowedCharacter } from './disallowed-characters.ts'
import { areForwardable } from './message-properties.ts'

/** Whether an entry that no client of this site has published would have been accepted from one. */
export function isDeliverable({ topic, extras }: Entry): boolean {
  const properties = extras?.properties
  return !hasDisallowedCharacter(topic) && (!properties || areForwardable(Buffer.from(properties)))
}
