import type { Cancel, Clock } from '../base/clock.ts'
import type { Feed } from '../feeds/feed.ts'
import type { Feeds } from '../feeds/feeds.ts'
import type { Filter } from '../filters/filter.ts'
import { isRelayed } from '../filters/message.ts'
import { escapeLevel, unescapeLevel } from '../filters/topic.ts'
import type { Entry } from '../log/entry.ts'
import type { Location } from '../places/location.ts'
import type { Retained } from '../sessions/retained.ts'
import { LOCATION_PREFIX } from '../site/users/access.ts'
import { parseAnnouncement } from './location-topics.ts'

interface Watch {
  local?: boolean
  watchers: number
  feed?: Feed
  latest?: Entry
}

interface DistantParts {
  feeds: Feeds
  retained: Retained
  /** Whether it is one of this site's. What the backbone says of that name is then about a namesake. */
  isOwn(object: string): boolean
  clock: Clock
  /** Without a location, the object is lost or no longer watched. */
  onLocation(object: string, location: Location | undefined): void
}

/** Follows `waypost/location/<object>` in other sites, for as long as somebody here watches. Nothing of it is saved. */
export class DistantObjects {
  readonly #watches = new Map<string, Watch>()
  #fetching = false

  constructor(private readonly parts: DistantParts) {}

  watch(object: string): Cancel {
    const watch = this.#watches.get(object) ?? { watchers: 0 }
    this.#watches.set(object, watch)
    // Later, since the watcher may be in the middle of a subscription.
    if (watch.watchers++ === 0) this.parts.clock.soon(() => watch.watchers > 0 && this.#open(object, watch))
    let cancelled = false
    return () => {
      if (cancelled) return
      cancelled = true
      if (--watch.watchers > 0) return
      this.#watches.delete(object)
      if (watch.feed) this.parts.feeds.close(watch.feed)
      if (watch.latest) this.parts.clock.soon(() => this.#tell(object))
    }
  }

  /** Nothing is kept for this feed while a link is down. */
  fetchAllSoon(): void {
    if (this.#fetching || this.#watches.size === 0) return
    this.#fetching = true
    this.parts.clock.soon(() => {
      this.#fetching = false
      this.#fetch([...this.#watches.keys()].map((object) => this.#filterFor(object)))
    })
  }

  /** The object may have joined or left the site. */
  review(object: string): void {
    const watch = this.#watches.get(object)
    if (!watch?.feed || watch.local === this.parts.isOwn(object)) return
    this.parts.feeds.close(watch.feed)
    if (watch.latest && isRelayed(watch.latest)) delete watch.latest
    this.#open(object, watch)
    this.#tell(object)
  }

  /** Takes a location message, however it came. */
  take(entry: Entry): void {
    const object = unescapeLevel(entry.topic.slice(LOCATION_PREFIX.length))
    const watch = this.#watches.get(object)
    if (!watch || this.parts.retained.isInSite(entry.origin)) return
    if (isRelayed(entry) && this.parts.isOwn(object)) return
    const { latest } = watch
    if (latest && (latest.origin === entry.origin ? latest.seq >= entry.seq : latest.time > entry.time)) return
    watch.latest = entry
    this.#tell(object)
  }

  #tell(object: string): void {
    const latest = this.#watches.get(object)?.latest
    const known = latest && parseAnnouncement(latest.payload)?.lost === false
    this.parts.onLocation(object, known ? latest.location : undefined)
  }

  #open(object: string, watch: Watch): void {
    const { feeds, retained, clock } = this.parts
    const filter = this.#filterFor(object)
    const read = (): void => {
      for (let entry = feed.peek(); entry && watch.watchers > 0; entry = feed.peek()) {
        feed.take(entry)
        this.take(entry)
      }
      feed.releaseTaken()
    }
    const reader = { wake: () => clock.soon(read), gap: () => {}, checkpoint: () => {}, inFlight: () => [] }
    const feed = feeds.open(reader, { carries: (origin) => !retained.isInSite(origin) })
    watch.feed = feed
    watch.local = filter.local === true
    feed.attend(true)
    feeds.addSpan({ feed, filter, begins: feed.present(), bestEffort: true })
    this.#fetch([filter])
  }

  #fetch(filters: Filter[]): void {
    const { feeds, retained } = this.parts
    feeds.upstream.begin(filters, () => {
      for (const entry of filters.flatMap(({ topic }) => retained.ofAnySite(topic) ?? [])) this.take(entry)
    })
  }

  #filterFor(object: string): Filter {
    return { topic: LOCATION_PREFIX + escapeLevel(object), ...(this.parts.isOwn(object) && { local: true }) }
  }
}
