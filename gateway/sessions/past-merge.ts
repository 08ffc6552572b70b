import type { Entry } from '../log/entry.ts'
import type { HistoryQuery } from '../log/history.ts'
import type { PastPage, PastSource } from './past-source.ts'

interface Cursor {
  /** What is left to read. */
  query: HistoryQuery
  /** The next to be taken is last. */
  entries: Entry[]
  state: 'open' | 'loading' | 'last'
}

/** Reads several origins' histories as one, by time, with one page of each in memory. */
export class PastMerge {
  private readonly cursors: Cursor[]

  /** Either every query reads from the `newest` end, or none does. */
  constructor(
    private readonly source: PastSource,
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
      const [entry, rival] = [cursor.entries.at(-1), chosen?.entries.at(-1)]
      // Ties fall the opposite way in each direction, so that both give one order.
      if (entry && (!rival || (cursor.query.newest ? entry.time >= rival.time : entry.time < rival.time)))
        chosen = cursor
    }
    return chosen?.entries.pop() ?? 'ended'
  }

  private load(cursor: Cursor): void {
    const { query } = cursor
    cursor.state = 'loading'
    this.source.read(query, (page) => {
      cursor.entries = query.newest ? page.entries : page.entries.toReversed()
      cursor.query = query.newest ? { ...query, through: page.after } : { ...query, after: page.through }
      cursor.state = page.last ? 'last' : 'open'
      this.onPage(query.origin, page)
    })
  }
}
