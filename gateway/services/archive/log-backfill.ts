import type { Core } from '../../broker/core.ts'
import type { PastPage } from '../../sessions/replay/past-source.ts'
import { type Hole, holesIn } from '../../store/archive/coverage.ts'
import type { Archive } from './archive.ts'
import { archived } from './archived-entry.ts'
import type { Subscribed } from './coverage-tracker.ts'

/** Fills the holes in the archive's coverage with what the origins' logs still have. */
export class LogBackfill {
  /** The holes that a log has given all it can for. */
  private tried = new Set<string>()

  constructor(
    private readonly core: Core,
    private readonly own: Archive,
    private readonly paced: <Result>(step: () => Promise<Result>) => Promise<Result>,
  ) {}

  async run(): Promise<void> {
    const { log, network } = this.core
    if (!this.own.isKept) return
    const tried = new Set<string>()
    for (const origin of [...log.origins()]) {
      const isGone = network.routes.get(origin)?.gone === true
      for (const subscribed of this.own.subscribedAt(origin)) {
        const ranges = await this.own.rangesOf(origin, subscribed.topic)
        // The last hole of a live origin is only its future.
        for (const hole of holesIn(ranges).slice(0, isGone ? undefined : -1)) {
          const name = JSON.stringify([origin, subscribed.topic, hole.through])
          if (this.tried.has(name) || (await this.fill(origin, subscribed, hole))) tried.add(name)
        }
      }
    }
    this.tried = tried
  }

  /** Returns false if the origin is out of reach. */
  private async fill(origin: string, { topic, filter, session }: Subscribed, hole: Hole): Promise<boolean> {
    const { overlay, network, clock } = this.core
    const through = Math.min(hole.through, Number.MAX_SAFE_INTEGER)
    const isGone = (): boolean => network.routes.get(origin)?.gone === true
    for (let after = hole.after; network.reaches(origin) || isGone(); ) {
      const page = await this.paced(async () => {
        const { generation } = await this.own.extent()
        const read = await new Promise<PastPage>((done) => overlay.past.read({ origin, filter, after, through }, done))
        await this.own.addCopies(read.entries.filter((entry) => session.mayRead(entry)).map(archived))
        // Of an origin that is gone, this gateway's log has only a part.
        const isWhole = !read.unreachable && !isGone() && generation === (await this.own.extent()).generation
        const end = Math.min(read.through, through)
        const fromMs = read.expiredAgeMs === undefined ? undefined : clock.wallMs() - read.expiredAgeMs
        const range = { topic, after: read.after, through: end, fromMs: clock.isUncertain?.() ? undefined : fromMs }
        if (isWhole && end > read.after) await this.own.adopt([{ origin, ranges: [range] }])
        return read
      })
      if (page.unreachable) return false
      if (page.last) return true
      after = page.through
    }
    return false
  }
}
