import { escapeLevel, unescapeLevel } from '../filters/topic.ts'

const ME = '$me'

export function isPrivate(topic: string): boolean {
  return topic.startsWith(ME) && (topic.length === ME.length || topic[ME.length] === '/')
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
