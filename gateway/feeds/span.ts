import type { Filter } from '../filters/filter.ts'
import type { Entry } from '../log/entry.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import type { Feed } from './feed.ts'

/** A fixed filter over a stretch of the log. It gives the same answer whenever and wherever it is replayed. */
export interface Span {
  readonly feed: Feed
  readonly filter: Filter
  /** It applies to entries past this frontier, and up to `ends` once it has one. */
  begins: Frontier
  ends?: Frontier | undefined
  /** Up to here this gateway's log may have lost its entries, since it came from elsewhere. */
  unpinned?: Frontier | undefined
  /** For a span that a move began: when, and how to make it begin later. It is not saved. */
  entered?: { atMs: number; postpone(begins: Frontier): void } | undefined
  /** What it matches is delivered at QoS 0, so nothing is kept for a client that is away. */
  bestEffort: boolean
}

export function spansEntry(
  span: Pick<Span, 'begins' | 'ends'>,
  { origin, seq }: Pick<Entry, 'origin' | 'seq'>,
): boolean {
  return seq > seqAt(span.begins, origin) && (!span.ends || seq <= seqAt(span.ends, origin))
}

/**
 * A gateway hears only now and then how far an origin has got, so a move's span may begin too early. Fetched entries
 * show it: had everything been sent here, those that entered before the move would have come before it.
 */
export function skipEarlierThanMove(span: Span, fetched: readonly Entry[]): void {
  const { entered } = span
  const earlier = entered && fetched.findLast((entry) => entry.enteredMs < entered.atMs && spansEntry(span, entry))
  if (earlier) entered.postpone({ [earlier.origin]: earlier.seq })
}
