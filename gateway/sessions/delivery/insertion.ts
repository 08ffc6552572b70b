import type { Entry } from '../../log/entry.ts'
import { type Frontier, isWithin } from '../../log/frontier.ts'
import type { Subscription } from '../subscription.ts'

/** A message that does not come from the session's feed. */
export interface Insertion {
  entry: Entry
  subscriptions: Subscription[]
  source: 'retained' | 'past' | 'notice'
}

/** Messages that are sent after the feed's entries up to a frontier, and before those past it. */
export interface Insertions {
  /** Where the first one stands, if there is any. */
  readonly at: Frontier | undefined
  /** Its next message. `waiting` holds up the feed, and the session is woken later. */
  next(): Insertion | 'waiting' | 'ended'
}

/** The one that is due first. Of those at one frontier, the first in the list. */
export function firstDue(all: readonly Insertions[]): Insertions | undefined {
  let first: Insertions | undefined
  for (const each of all) {
    const { at } = each
    if (at && (!first?.at || (isWithin(at, first.at) && !isWithin(first.at, at)))) first = each
  }
  return first
}
