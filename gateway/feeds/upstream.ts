import type { Filter } from '../filters/filter.ts'
import type { Frontier } from '../log/frontier.ts'
import type { Page } from '../log/store.ts'
import type { Area } from '../places/area.ts'
import type { Feed } from './feed.ts'
import type { Span } from './span.ts'

/** A filter over part of one origin: past `after`, and up to `through`. */
export interface Stretch {
  filter: Filter
  after: number
  through: number
}

export interface Wanted {
  origin: string
  after: number
  /** Infinity while the origin has yet to say from where it sends these by itself. */
  through: number
  stretches: Stretch[]
  /** Asks the backbone also for the entries that this site has sent to it. */
  withOwn?: boolean | undefined
  /** Asks for every QoS 1 and 2 entry, in place of stretches. A `gap` then says that some are no longer history. */
  all?: boolean | undefined
}

export interface FetchedPage extends Page {
  /** Retention or a buffer's limit may have taken some of them. */
  gap: boolean
}

/** Another gateway that still holds a session's backlog, complete up to `through`. */
export interface Source {
  holder: string
  key: string
  through: Frontier
}

/** A moving subscription, as far as it can be foreseen. */
export interface MovingFilter extends Omit<Filter, 'area'> {
  /** How long its object usually stays in one place. */
  dwellMs: number
  /** All that its area can come to hold within that many moves. */
  areaAt(steps: number): Area
}

/** The other gateways, as feeds see them. */
export interface Upstream {
  spanAdded(span: Span): void
  spanRemoved(span: Span): void
  /** The `seq` past which this gateway is sent all of an origin's entries that the span matches. Infinity if unknown. */
  coveredAfter(span: Span, origin: string): number
  /** Of two origins of one gateway: whether the first is known to have been replaced. */
  isReplaced(origin: string, namesake: string): boolean
  /** Whether the end of the origin's stream has yet to come from its second copy. */
  isUnfinished(origin: string): boolean
  /** Asks for one page. Returns false if there is nobody to ask just now; `done` gets nothing if asking failed. */
  fetch(feed: Feed, wanted: Wanted, done: (page?: FetchedPage) => void): boolean
  /** Asks the backbone for one page, this site's own entries included. `done` runs later, with nothing on failure. */
  fetchWithOwn(wanted: Wanted, done: (page?: FetchedPage) => void): void
  /** Fetches the filters' retained messages, and finds how far each origin has got. It takes a second at most. */
  begin(filters: Filter[], done: (frontier: Frontier) => void): void
  /** Calls back once the reachable members have the sessions' records as they are now, or a second is up. */
  whenCopied(done: () => void): void
  /** Replaces what was said under that id. Without a filter, the subscription has ended. */
  widen(id: string, moving?: MovingFilter): void
}
