// How topics, origins and clients are written as NATS subjects and keys. Users' text is hashed, so it is never syntax.
import { createHash } from 'node:crypto'
import { hashText } from '../../base/text-hash.ts'
import { clientKey } from '../../overlay/roaming/directory.ts'
import type { Identity } from '../../sessions/identity.ts'

export const CHANNEL_PREFIX = 'waypost.channel'
export const RETAINED_PREFIX = 'waypost.retained'
/** A channel is named by this many of a topic's first levels, each hashed to one of `BUCKETS`. */
const CHANNEL_LEVELS = 3
const BUCKETS = 4096
/** Each is a consumer at the cluster. A site that needs more takes wider ones. */
const MAX_CHANNELS = 16
const RETAINED_LEVELS = 16
const ANY = '*'
const NO_LEVEL = '_'

export function channelSubject(topic: string, origin: string): string {
  const levels = topic.split('/', CHANNEL_LEVELS)
  const tokens = Array.from({ length: CHANNEL_LEVELS }, (_, depth) => bucketOf(levels[depth]))
  return [CHANNEL_PREFIX, ...tokens, digest(origin)].join('.')
}

export function subjectsOfOrigin(origin: string): string {
  return [CHANNEL_PREFIX, ...Array<string>(CHANNEL_LEVELS).fill(ANY), digest(origin)].join('.')
}

/** As few subject filters as hold every topic that the topic filters match. */
export function channelsFor(topicFilters: readonly string[]): string[] {
  const exact = [...new Set(topicFilters)].map(patternOf)
  for (let depth = CHANNEL_LEVELS; ; depth--) {
    const patterns = new Set(exact.map((tokens) => tokens.map((token, at) => (at < depth ? token : ANY)).join('.')))
    const needed = [...patterns].filter((pattern) => !widerThan(pattern).some((wider) => patterns.has(wider)))
    if (needed.length <= MAX_CHANNELS) return needed.sort().map((pattern) => `${CHANNEL_PREFIX}.${pattern}.${ANY}`)
  }
}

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

function bucketOf(level: string | undefined): string {
  return level === undefined ? NO_LEVEL : (hashText(level) % BUCKETS).toString(16)
}

function patternOf(topicFilter: string): string[] {
  const levels = topicFilter.split('/', CHANNEL_LEVELS)
  return Array.from({ length: CHANNEL_LEVELS }, (_, depth) =>
    levels[depth] === '+' || levels.slice(0, depth + 1).includes('#') ? ANY : bucketOf(levels[depth]),
  )
}

function widerThan(pattern: string): string[] {
  const variants = pattern
    .split('.')
    .reduce<string[][]>((heads, token) => heads.flatMap((head) => [token, ANY].map((each) => [...head, each])), [[]])
  return variants.map((tokens) => tokens.join('.')).filter((variant) => variant !== pattern)
}
