// How topics, origins and clients are written as NATS subjects and keys. Users' text is hashed, so it is never syntax.
import { createHash } from 'node:crypto'
import { clientKey } from '../../overlay/roaming/directory.ts'
import type { Identity } from '../../sessions/identity.ts'

export const RETAINED_PREFIX = 'waypost.retained'
const RETAINED_LEVELS = 16
export const ANY = '*'
export const NO_LEVEL = '_'

/** The last token lets `a/#` match `a`. */
export function retainedSubject(topic: string): string {
  const levels = topic.split('/')
  const rest = levels.splice(RETAINED_LEVELS)
  return [RETAINED_PREFIX, ...levels.map(digest), rest.length > 0 ? digest(rest.join('/')) : NO_LEVEL].join('.')
}

export function retainedSubjectsFor(topicFilter: string): string {
  const levels = topicFilter.split('/')
  const open = levels.at(-1) === '#' || levels.length > RETAINED_LEVELS
  const named = levels.filter((level) => level !== '#').slice(0, RETAINED_LEVELS)
  return [RETAINED_PREFIX, ...named.map((level) => (level === '+' ? ANY : digest(level))), open ? '>' : NO_LEVEL].join(
    '.',
  )
}

export function unicastSubject(origin: string): string {
  return `waypost.gateway.${digest(origin)}`
}

export function ownerKey(client: Identity): string {
  return `owner.${parcelsKey(client)}`
}

/** Where 0.1.0 kept a session's owner, with the versions on their way to it. */
export function parcelsKey(client: Identity): string {
  return createHash('sha256').update(clientKey(client)).digest('base64url')
}

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16)
}
