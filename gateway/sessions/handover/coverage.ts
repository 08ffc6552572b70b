import { matches } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { isBackbone } from '../../log/origin.ts'
import type { Delivery } from '../delivery/delivery.ts'
import type { SubscriptionRecord } from '../subscription.ts'
import { parseHeldFilter } from '../subscriptions.ts'

export const MAX_COVERAGE_EACH = 4

/**
 * A subscription has had, or is owed, all that it matches past `since`. That is in the terms of the site where it was
 * made: a subscription's own `began` is rewritten at each site, and cannot say this of the others' origins.
 */
export interface Coverage {
  text: string
  /** It holds for as long as the subscription has this token. */
  token: string
  since: Frontier
}

/** What is `noted` of each of the subscriptions, or else its beginning. */
export function coverageOf(records: readonly SubscriptionRecord[], noted: readonly Coverage[] = []): Coverage[] {
  const byText = new Map<string, Coverage[]>()
  for (const each of noted) byText.set(each.text, [...(byText.get(each.text) ?? []), each])
  return records.flatMap(({ text, tokens, options, began }) => {
    const valid = (byText.get(text) ?? []).filter(({ token }) => tokens.includes(token))
    if (options.qos === 0) return []
    return valid.length > 0 ? valid : { text, token: tokens.at(-1) ?? '', since: began }
  })
}

/** The same subscriptions at their present site, whose own origins they know by name. */
export function ownCoverageOf(records: readonly SubscriptionRecord[], stream: string): Coverage[] {
  return coverageOf(records).map((each) => ({ ...each, since: { ...each.since, [stream]: Number.MAX_SAFE_INTEGER } }))
}

export function joinedCoverage(a: readonly Coverage[], b: readonly Coverage[]): Coverage[] {
  const counts = new Map<string, number>()
  const distinct = new Map([...b, ...a].map((each) => [JSON.stringify([each.text, each.token, each.since]), each]))
  return [...distinct.values()].filter(({ text }) => {
    counts.set(text, (counts.get(text) ?? 0) + 1)
    return (counts.get(text) as number) <= MAX_COVERAGE_EACH
  })
}

/** Gives, for an entry and the subscription that it is owed to, the beginnings of those that would send it alike. */
export function beginningsIn(coverage: readonly Coverage[]): (entry: Entry, text: string) => Frontier[] {
  const parsed = coverage.map((each) => ({ ...each, filter: parseHeldFilter(each.text) }))
  return (entry, text) => {
    const { prefix, share } = parseHeldFilter(text)
    const isAlike = ({ filter }: (typeof parsed)[number]): boolean =>
      filter.text === text ||
      (filter.prefix === prefix &&
        !share &&
        !filter.share &&
        !filter.area &&
        matches({ ...filter, area: undefined }, entry))
    return parsed.filter(isAlike).map(({ since }) => since)
  }
}

/** A site that names the entry's own origin had it from there, and not from the backbone. */
export function isPast(entry: Entry, frontier: Frontier): boolean {
  const source = entry.extras?.relayed
  const { origin, seq } = source && source.origin in frontier ? source : entry
  return seq > seqAt(frontier, origin)
}

/**
 * Whether the session covers what another version with these subscriptions has in flight, and for which of them that is.
 * It is `in doubt` if that depends on the entry's place in the stream, which an entry from its own origin lacks.
 */
export function judgeInFlight(
  theirs: readonly SubscriptionRecord[],
  coverage: readonly Coverage[],
): (delivery: Delivery) => { verdict: 'covered' | 'owed' | 'in doubt'; texts: string[] } {
  const beginningsOf = beginningsIn(coverage)
  const parsed = theirs.map((record) => ({ ...record, filter: parseHeldFilter(record.text) }))
  return ({ inline: entry, prefix, retain, state }) => {
    if (!entry || entry.origin === '' || retain || state === 'released') return { verdict: 'owed', texts: [] }
    const wanting = parsed.filter(
      ({ filter }) => filter.prefix === prefix && !filter.past && matches({ ...filter, area: undefined }, entry),
    )
    const texts = wanting.map(({ text }) => text)
    const beginnings = texts.flatMap((text) => beginningsOf(entry, text))
    const known = beginnings.filter((since) => isBackbone(entry.origin) || entry.origin in since)
    const isShared = wanting.every(({ tokens }) => coverage.some(({ token }) => tokens.includes(token)))
    const isInDoubt = known.length < beginnings.length
    const isCovered = known.some((since) => isPast(entry, since)) || (isInDoubt && isShared && known.length === 0)
    return { verdict: isCovered ? 'covered' : isInDoubt ? 'in doubt' : 'owed', texts }
  }
}
