import type { Entry } from '../../log/entry.ts'
import type { HistoryQuery } from '../../log/history.ts'
import type { PastPage, PastSource } from './past-source.ts'

/** Clocks that seem to differ by less are believed, since an age is only as exact as the link is quick. */
const CLOCK_SLACK_MS = 1000

interface Cursor {
  /** What is left to read. */
  query: HistoryQuery
  /** The next to be taken is last. */
  entries: Entry[]
  lagMs?: number | undefined
  state: 'open' | 'loading' | 'last'
}

/** Reads several origins' histories as one, by time, with one page of each in memory. */
export class PastMerge {
  private readonly cursors: Cursor[]

  /** Either every query reads from the `newest` end, or none does. */
  constructor(
    private readonly source: Pick<PastSource, 'read'>,
    queries: readonly HistoryQuery[],
    private readonly onPage: (origin: string, page: PastPage) => void,
  ) {
    this.cursors = queries.map((query) => ({ query, entries: [], state: 'open' }))
  }

  next(): Entry | 'waiting' | 'ended' {
    for (const cursor of this.cursors) if (cursor.entries.length === 0 && cursor.state === 'open') this.load(cursor)
    let chosen: Cursor | undefined
    for (const cursor of this.cursors) {
      if (cursor.state === 'loading') return 'waiting'
      if (cursor.entries.length === 0) continue
      // Ties fall the opposite way in each direction, so that both give one order.
      if (!chosen || (cursor.query.newest ? leadMs(cursor, chosen) >= 0 : leadMs(cursor, chosen) < 0)) chosen = cursor
    }
    return chosen?.entries.pop() ?? 'ended'
  }

  private load(cursor: Cursor): void {
    const { query } = cursor
    cursor.state = 'loading'
    this.source.read(query, (page) => {
      cursor.entries = query.newest ? page.entries : page.entries.toReversed()
      cursor.query = query.newest ? { ...query, through: page.after } : { ...query, after: page.through }
      cursor.lagMs = page.lagMs
      cursor.state = page.last ? 'last' : 'open'
      this.onPage(query.origin, page)
    })
  }
}

/** How much newer one cursor's next entry is than the other's: by their times, unless their ages show a wrong clock. */
function leadMs(a: Cursor, b: Cursor): number {
  const [entry, rival] = [a.entries.at(-1) as Entry, b.entries.at(-1) as Entry]
  const [byTimeMs, byAgeMs] = [entry.time - rival.time, entry.enteredMs - rival.enteredMs]
  if (a.lagMs === undefined || b.lagMs === undefined) return byTimeMs
  return Math.abs(byTimeMs - byAgeMs) > CLOCK_SLACK_MS + Math.max(a.lagMs, b.lagMs) ? byAgeMs : byTimeMs
}
