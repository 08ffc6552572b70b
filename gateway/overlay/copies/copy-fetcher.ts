import type { Page } from '../../log/store.ts'
import type { CatchUpRequests } from '../routing/catch-up-requests.ts'
import type { CopyPins } from './copy-pins.ts'
import type { Pruning } from './kept-copies.ts'
import type { SeqRange } from './seq-ranges.ts'

/** `pruning` is given if part of the page is no longer history. */
export type CopyPage = Page & { pruning?: Pruning }

/** Fetches all of an origin's QoS 1 and 2 entries, a page of each origin at a time. */
export class CopyFetcher {
  private readonly busy = new Set<string>()

  constructor(
    private readonly requests: CatchUpRequests,
    private readonly pins: CopyPins,
  ) {}

  /** Does nothing while a page of the origin is on its way. `done` is not called on failure. */
  fetch(holder: string, origin: string, [after, through]: SeqRange, done: (page: CopyPage) => void): void {
    if (this.busy.has(origin)) return
    this.busy.add(origin)
    const finish = (page?: CopyPage): void => {
      this.busy.delete(origin)
      if (page) done(page)
    }
    this.requests.fetchAll(holder, { origin, after, through }, (page) => {
      if (page?.gap) this.pins.askForPruning(holder, origin, (pruning) => finish(pruning && { ...page, pruning }))
      else finish(page)
    })
  }
}
