import type { FetchedPage, Stretch, Wanted } from '../../feeds/upstream.ts'
import { matches } from '../../filters/filter.ts'
import { topicMatches } from '../../filters/topic.ts'
import { asReadAt } from '../../log/claimed-places.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import type { HistoryPage, HistoryQuery } from '../../log/history.ts'
import type { Network } from '../links/network.ts'
import type { Cluster, StreamPage } from './cluster.ts'
import { isEcho, relayed } from './relayed.ts'
import type { BackboneTerms } from './terms.ts'

/** The stream is read forwards only, so it is searched backwards in windows that grow while they hold nothing. */
const FIRST_WINDOW = 1024
const WINDOW_GROWTH = 8
/** How many pages one answer reads while it finds nothing. */
const MAX_READS = 12
const PAGE_BYTES = 256 << 10

/** Catch-up and `$past` from the backbone's stream. `done` gets nothing if the cluster failed. */
export class StreamHistory {
  constructor(
    private readonly cluster: Cluster,
    private readonly network: Network,
    private readonly joinedAt: number,
    private readonly terms: Pick<BackboneTerms, 'claims'>,
  ) {}

  fetch({ stretches, through, withOwn, ...wanted }: Wanted, done: (page?: FetchedPage) => void): void {
    const after = withOwn ? wanted.after : Math.max(wanted.after, this.joinedAt)
    const open = stretches.filter(({ filter }) => !filter.local)
    if (after >= through || open.length === 0) {
      done({ entries: [], through, gap: false })
      return
    }
    this.cluster.call('read', { filters: open.map(({ filter }) => filter), after, through }, (page) => {
      const over = (seq: number): Stretch[] => open.filter((each) => seq > each.after && seq <= each.through)
      // A session that has moved reads locations as its former site did, so it tests them itself.
      const isWanted = (entry: Entry): boolean =>
        over(entry.seq).some(({ filter }) =>
          withOwn && entry.location ? topicMatches(filter.topic, entry.topic) : matches(filter, entry),
        )
      done(
        page && {
          entries: this.entriesOf(page, withOwn).filter(isWanted),
          through: page.through,
          gap: page.after > after || (page.unreadable ?? []).some((at) => over(at).length > 0),
        },
      )
    })
  }

  recall(query: HistoryQuery, done: (page?: HistoryPage) => void): void {
    const { newest, after, through } = query
    if (after >= through || query.filter.local) done({ entries: [], after, through, last: true })
    else if (!newest) this.forwards(query, done)
    else {
      this.cluster.call('since', { ageMs: newest.ageMs ?? Number.MAX_SAFE_INTEGER }, (since) => {
        if (!since) return done()
        const start = Math.min(through, Math.max(after, since.at))
        const expiredAgeMs = since.at > after ? since.expiredAgeMs : undefined
        if (newest.count === 0) return done({ entries: [], after: start, through, last: true, expiredAgeMs })
        this.backwards({ ...query, after: start }, newest.count, (page) =>
          done(page?.last ? { ...page, expiredAgeMs } : page),
        )
      })
    }
  }

  private forwards({ filter, after, through }: HistoryQuery, done: (page?: HistoryPage) => void): void {
    this.cluster.call('read', { filters: [filter], after, through }, (page) => {
      if (!page) return done()
      const entries = this.entriesOf(page).filter((entry) => matches(filter, entry))
      const last = page.through >= through || page.through <= after
      done({
        entries,
        after: Math.max(after, page.after),
        through: page.through,
        last,
        expiredAgeMs: page.expiredAgeMs,
      })
    })
  }

  private backwards(query: HistoryQuery, count: number, done: (page?: HistoryPage) => void): void {
    const { through } = query
    let reads = 0
    const search = (end: number, width: number): void => {
      const start = Math.max(query.after, end - width)
      let found: Entry[] = []
      let after = start
      const readFrom = (seq: number): void =>
        this.forwards({ ...query, after: seq, through: end }, (page) => {
          if (!page) return done()
          const all = found.concat(page.entries)
          found = newestOf(all, count)
          if (found.length < all.length) after = (found[0] as Entry).seq - 1
          const spent = ++reads >= MAX_READS
          if (!page.last && spent && end < through) done({ entries: [], after: end, through, last: false })
          else if (!page.last) readFrom(page.through)
          else if (found.length === 0 && start > query.after && !spent) search(start, width * WINDOW_GROWTH)
          else done({ entries: found, after, through, last: after === query.after })
        })
      readFrom(start)
    }
    search(through, FIRST_WINDOW)
  }

  private entriesOf({ posts }: StreamPage, withOwn = false): Entry[] {
    const wanted = posts.filter(({ entry }) => withOwn || !isEcho(entry, this.network))
    const entries = wanted.map((post) => relayed(this.cluster.origin, post))
    return withOwn ? entries : entries.map((entry) => asReadAt(entry, this.terms.claims()))
  }
}

/** At least one entry, if there is any. */
function newestOf(entries: readonly Entry[], count: number): Entry[] {
  let first = entries.length
  for (let bytes = 0; first > 0 && entries.length - first < count && bytes < PAGE_BYTES; ) {
    bytes += sizeOf(entries[--first] as Entry)
  }
  return entries.slice(first)
}
