import { escapeLevel, unescapeLevel } from '../filters/topic.ts'
import type { Entry } from '../log/entry.ts'
import type { Identity } from './identity.ts'

const ME = '$me'
export const CLIENT_RULE_PREFIX = `${ME}/rules/`

export function isPrivate(topic: string): boolean {
  return topic[0] === '$' && topic.startsWith(ME) && (topic.length === ME.length || topic[ME.length] === '/')
}

/** In the log a `$me` topic names its client, so that it is buffered and ordered like any other and reaches nobody else. */
export function addressedTo(clientId: string, topic: string): string {
  return isPrivate(topic) ? `${ME}/${escapeLevel(clientId)}${topic.slice(ME.length)}` : topic
}

/** The topic as its client knows it. */
export function asDelivered(topic: string): string {
  return isPrivate(topic) ? ME + topic.slice(topic.indexOf('/', ME.length + 1)) : topic
}

export function addresseeOf(topic: string): string {
  return unescapeLevel(topic.split('/', 2)[1] ?? '')
}

/** The topic has the client's id, and the entry its user. One that names none was made by the session itself. */
export function isForUserOf({ user = '' }: Identity, { extras }: Entry): boolean {
  return (extras?.user ?? user) === user
}

/** For an entry that leaves or enters the site. Users are its own, and others must neither learn their names nor claim them. */
export function withoutPublishersUser(entry: Entry): Entry {
  if (entry.extras?.user === undefined || isPrivate(entry.topic)) return entry
  const { user: _, ...extras } = entry.extras
  return { ...entry, extras }
}
