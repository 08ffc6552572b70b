import { CALL_EXCUSES } from './checker-call-excuses.ts'
import { FEATURE_EXCUSES } from './checker-feature-excuses.ts'
import type { Happening } from './history.ts'

/**
 * Why something that looks like a violation is let pass.
 * - `term`: the guarantee or MQTT itself allows it.
 * - `out of reach`: a link was broken, or a gateway was down and for all that the others knew would never return.
 */
export type Ground = 'term' | 'out of reach'

/**
 * Each excuse holds only in the case that its comment gives. Clock jumps alone excuse nothing that needs a broken link.
 *
 * Two gateways are out of reach while a link or gateway between them is down, and for 2 s after. A session is split
 * from when its client connects to one gateway while another that had the session is out of reach, until that ends. A
 * gateway whose earlier connection has evicted a later one counts as having the session again.
 */
export const EXCUSES = {
  // The message is QoS 1, and comes on a later connection.
  'repeat: not acknowledged': 'term',
  // The message is QoS 1, and comes no more often than it was published.
  'repeat: sent again by its publisher': 'term',
  // Its gateway died or was cut off within 2 s of the acknowledgement. At QoS 2, only in a split, if the gateway
  // was destroyed, or if power was cut on its origin's hung disk.
  'repeat: last two seconds': 'term',
  // The message was first delivered while the two gateways of a split were apart, or was in flight at QoS 2 in one.
  'repeat: both sides of a partition': 'term',
  // A later notice has some of its `count` left, and the buffer can have been full.
  'loss: counted in a gap notice': 'term',
  // The notice is `missing` with no count, the buffer can have been full, and the session moved or lost its gateway.
  'loss: buffer full in a handover': 'term',
  // The overtaken message had not been acknowledged yet.
  'disorder: QoS 0 passed a failing disk': 'term',
  // The message was published before the UNSUBACK.
  'unwanted: waiting at the UNSUBSCRIBE': 'term',
  // A count is too high for a client that subscribes to the gateways' health, which the history leaves out.
  'gap: QoS 0 of the gateways': 'term',
  // The message was acknowledged less than the links' delay before the SUBSCRIBE.
  'unwanted: in transit': 'term',
  // Two CONNECTs came less than the links' delay apart, so neither gateway can have known of the other's. For a
  // refused clean start, the delay of each move between them counts.
  'eviction: connections raced': 'term',

  // `sessionPresent` is 0 while the session is split.
  'no session: holder out of reach': 'out of reach',
  // The newest connection is closed while the session is split.
  'eviction: two versions met': 'out of reach',
  // The session is split, and no subscription that was owed the message can have come to this side. The message comes
  // with the merge.
  'disorder: subscription out of reach': 'out of reach',
  // The session is split, and no replica with the subscription can have come to this side.
  'wait: subscription out of reach': 'out of reach',
  // The session had left a mesh in the 70 s before a split, and that mesh's replica took over.
  'repeat: old copy across an uplink': 'out of reach',
  // A subscription whose ending was cut off from another version comes back in a merge, and repeats a message once.
  'repeat: ending out of reach': 'out of reach',
  // The message is QoS 2, and its publisher's session was split while it was sent again.
  'repeat: publisher on both sides': 'out of reach',
  // A message older than a subscription that could not ask its origin had been delivered before a clean start, or
  // before `sessionPresent` 0 in a split that still lasts.
  'repeat: new session, origin out of reach': 'out of reach',
  // A message older than a subscription that could not ask its origin where to begin comes after a newer one.
  'disorder: origin out of reach at the SUBSCRIBE': 'out of reach',
  // A clean start or an UNSUBSCRIBE was cut off from another version of the session.
  'unwanted: ending out of reach': 'out of reach',
  // The message is older than a subscription that could not ask its origin where to begin.
  'unwanted: origin out of reach at the SUBSCRIBE': 'out of reach',
  // The notice is `missing` with no count, history or buffers are small, and the message's origin or the session was
  // out of reach.
  'loss: limit passed while out of reach': 'out of reach',
  // Buffers are small, and the session was split before the notice, or its gateway destroyed just after a delivery.
  'gap: dropped on one side, delivered on the other': 'out of reach',
  // The notice is `missing` with no count, history or buffers are small, and a gateway had been out of reach.
  'gap: may have been, while out of reach': 'out of reach',
  // A gateway died before its failing disk could take a session, a subscription, an ending, an acknowledgement, a will
  // or a report, and no member of its mesh stayed up and linked from then until 2 s after its start.
  'unsaved: died with no member in reach': 'out of reach',

  ...CALL_EXCUSES,
  ...FEATURE_EXCUSES,
} as const satisfies Record<string, Ground>

export type Excuse = keyof typeof EXCUSES

/** How often each was needed. */
export type Excused = Partial<Record<Excuse, number>>

const GROUNDS: readonly Ground[] = ['term', 'out of reach']

/** Of several that would do, the one that concedes least. */
export function mildest(excuses: readonly (Excuse | undefined)[]): Excuse | undefined {
  return byGround(excuses)[0]
}

/** Of several that are all needed, the one that concedes most. */
export function gravest(excuses: readonly (Excuse | undefined)[]): Excuse | undefined {
  return byGround(excuses).at(-1)
}

/** Those that blame a link or a gateway, in a run in which none failed. A carrier gives up its link when its disk fails. */
export function unfounded(excused: Excused, history: readonly Happening[], carriers: readonly string[] = []): Excuse[] {
  const breaksLink = (each: Happening): boolean =>
    (each.type === 'disk-full' || each.type === 'disk-hung') && carriers.includes(each.gateway)
  if (history.some((each) => 'between' in each || each.type === 'crash' || each.type === 'stop' || breaksLink(each)))
    return []
  return (Object.keys(excused) as Excuse[]).filter((name) => EXCUSES[name] === 'out of reach')
}

export function addExcused(sums: Excused, more: Excused): void {
  for (const [name, count] of Object.entries(more) as [Excuse, number][]) sums[name] = (sums[name] ?? 0) + count
}

/** A line for each excuse that was needed, under its ground. */
export function describeExcused(excused: Excused): string[] {
  return GROUNDS.flatMap((ground) => {
    const names = (Object.keys(EXCUSES) as Excuse[]).filter((name) => EXCUSES[name] === ground && excused[name])
    const lines = names.map((name) => `${String(excused[name]).padStart(8)} ${name}`)
    return lines.length > 0 ? [`Excused, ${ground}:`, ...lines] : []
  })
}

/** Those that concede least come first. */
export function byGround(excuses: readonly (Excuse | undefined)[]): Excuse[] {
  const rank = (name: Excuse): number => GROUNDS.indexOf(EXCUSES[name])
  return excuses.filter((name) => name !== undefined).sort((a, b) => rank(a) - rank(b))
}
