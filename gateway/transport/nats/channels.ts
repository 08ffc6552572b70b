// Which subjects a message is sent on, and which a site must read for its filters.
import type { Filter } from '../../filters/filter.ts'
import { isStub } from '../../filters/message.ts'
import type { Entry } from '../../log/entry.ts'
import {
  bucketOf,
  isAsWide,
  MAX_PATTERNS,
  type Pattern,
  patternsFor,
  type RouteBy,
  type Slots,
  selectorsOf,
} from './selectors.ts'
import { ANY, digest, NO_LEVEL } from './subjects.ts'

export const CHANNEL_PREFIX = 'waypost.channel'
/** In the stream, but too short for any channel, so that no site reads it. */
export const BARRIER_SUBJECT = `${CHANNEL_PREFIX}.barrier`
/** A channel is named by this many of a topic's first levels, each hashed to a bucket. */
const CHANNEL_LEVELS = 3
/** A site that needs more takes wider ones. */
const MAX_CHANNELS = 16
/** Each is a consumer at the cluster. A site that needs more takes some channels whole. */
const MAX_SUBJECTS = 48

/** What a site wants of a channel: the selectors that fit these patterns, or with none, all of it. */
type Wants = Map<string, Map<string, Pattern> | undefined>

/** The plain subject, which has no selectors. Every reader of the channel gets it. */
export function channelSubject(topic: string, origin: string): string {
  const levels = topic.split('/', CHANNEL_LEVELS)
  const tokens = Array.from({ length: CHANNEL_LEVELS }, (_, depth) => levelToken(levels[depth]))
  return [CHANNEL_PREFIX, ...tokens, digest(origin)].join('.')
}

export function routedSubject(entry: Entry, routeBy: RouteBy, slots: Slots): string {
  const plain = channelSubject(entry.topic, entry.origin)
  return tellsOfLoss(entry) ? plain : [plain, ...selectorsOf(entry, routeBy, slots)].join('.')
}

/** The plain subjects, and those with selectors. No one NATS filter has both. */
export function subjectsOfOrigin(origin: string): string[] {
  const plain = [CHANNEL_PREFIX, ...Array<string>(CHANNEL_LEVELS).fill(ANY), digest(origin)].join('.')
  return [plain, `${plain}.>`]
}

/** A few subject filters that hold every message that the filters match. */
export function subjectsFor(filters: readonly Filter[], slots: Slots): string[] {
  const exact = filters.map((filter) => ({ tokens: channelOf(filter.topic), patterns: patternsFor(filter, slots) }))
  for (let depth = CHANNEL_LEVELS; ; depth--) {
    const wants: Wants = new Map()
    for (const { tokens, patterns } of exact)
      addWant(wants, tokens.map((token, at) => (at < depth ? token : ANY)).join('.'), patterns)
    let needed = neededOf(wants)
    if (needed.length > MAX_CHANNELS) continue
    while (needed.flatMap(({ subjects }) => subjects).length > MAX_SUBJECTS) {
      const costliest = needed.reduce((most, each) => (each.subjects.length > most.subjects.length ? each : most))
      needed = neededOf(wants.set(costliest.channel, undefined))
    }
    return needed.flatMap(({ subjects }) => subjects).sort()
  }
}

function tellsOfLoss(entry: Entry): boolean {
  return isStub(entry) || entry.extras?.relayed?.afterLoss === true
}

function addWant(wants: Wants, channel: string, patterns: Pattern[] | undefined): void {
  const known = wants.has(channel) ? wants.get(channel) : new Map<string, Pattern>()
  for (const pattern of patterns ?? []) known?.set(pattern.join('.'), pattern)
  wants.set(channel, patterns && known && known.size < MAX_PATTERNS ? known : undefined)
}

/** Leaves out what a wider channel or pattern brings anyway. */
function neededOf(wants: Wants): { channel: string; subjects: string[] }[] {
  const all = [...wants].map(([channel, patterns]) => {
    const wider = widerThan(channel).filter((each) => wants.has(each))
    if (wider.some((each) => !wants.get(each))) return { channel, subjects: [] }
    if (!patterns) return { channel, subjects: [`${CHANNEL_PREFIX}.${channel}.>`] }
    const rivals = [channel, ...wider].flatMap((each) =>
      [...(wants.get(each)?.values() ?? [])].map((pattern) => ({ each, pattern })),
    )
    const selected = [...patterns.values()]
      .filter(
        (own) => !rivals.some(({ each, pattern }) => (each !== channel || pattern !== own) && isAsWide(pattern, own)),
      )
      .map((pattern) => [ANY, ...pattern].join('.'))
    const endings = wider.length > 0 ? selected : [ANY, ...selected]
    return { channel, subjects: endings.map((ending) => `${CHANNEL_PREFIX}.${channel}.${ending}`) }
  })
  return all.filter(({ subjects }) => subjects.length > 0)
}

function levelToken(level: string | undefined): string {
  return level === undefined ? NO_LEVEL : bucketOf(level)
}

function channelOf(topicFilter: string): string[] {
  const levels = topicFilter.split('/', CHANNEL_LEVELS)
  return Array.from({ length: CHANNEL_LEVELS }, (_, depth) =>
    levels[depth] === '+' || levels.slice(0, depth + 1).includes('#') ? ANY : levelToken(levels[depth]),
  )
}

function widerThan(channel: string): string[] {
  const variants = channel
    .split('.')
    .reduce<string[][]>((heads, token) => heads.flatMap((head) => [token, ANY].map((each) => [...head, each])), [[]])
  return [...new Set(variants.map((tokens) => tokens.join('.')))].filter((variant) => variant !== channel)
}
