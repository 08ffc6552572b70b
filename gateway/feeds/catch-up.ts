import type { Cancel, Clock } from '../base/clock.ts'
import type { Entry } from '../log/entry.ts'
import { seqAt } from '../log/frontier.ts'
import type { Log } from '../log/log.ts'
import { mergedPage } from '../log/merged-page.ts'
import type { Page } from '../log/store.ts'
import { nextStep, type Step } from './catch-up-plan.ts'
import type { Feed } from './feed.ts'
import type { Lane } from './lane.ts'
import { type Span, skipEarlierThanMove } from './span.ts'
import type { Upstream } from './upstream.ts'

const NEVER = Number.POSITIVE_INFINITY
/** A gateway whose disk hangs may never answer. After this long the feed's other lanes go on without it. */
const PATIENCE_MS = 2000

/** The part of an origin that each of some lanes is being given. */
export type Ranges = ReadonlyMap<Lane, { after: number; through: number }>

export interface CatchUpHost {
  readonly log: Log
  readonly upstream: Upstream
  offer(entry: Entry, ranges: Ranges): void
}

/**
 * Completes the backlogs of lanes that are behind, from this gateway's log where that is complete and from other
 * gateways where it is not. A restart, a handover, a move and a link that comes back all end up here.
 */
export class CatchUp {
  private readonly behind = new Map<string, Map<Lane, Feed>>()
  private readonly due = new Set<string>()
  /** One read of the log at a time serves all the lanes of an origin. */
  private readonly scanning = new Set<string>()
  private readonly fetching = new Set<Lane>()

  constructor(
    private readonly host: CatchUpHost,
    private readonly clock: Clock,
  ) {}

  /** The feed's backlog is complete only up to `indexed`. */
  resume(feed: Feed, origin: string, indexed: number): void {
    const lane = feed.lane(origin)
    lane.behindAt = indexed
    lane.stalled = false
    this.behind.set(origin, (this.behind.get(origin) ?? new Map()).set(lane, feed))
    this.retry(origin)
  }

  /** Stops a live lane if the log can no longer be counted on to bring all that `spans` match. */
  review(feed: Feed, origin: string, spans: Iterable<Span> = feed.spans): void {
    if (!feed.carries(origin)) return
    const indexed = feed.indexed(origin)
    if (feed.existingLane(origin)?.behindAt !== undefined) {
      this.retry(origin)
      return
    }
    const { until, remote } = nextStep(spans, origin, indexed, this.host.upstream)
    if (remote.length > 0 || until < NEVER || origin in feed.holds) this.resume(feed, origin, indexed)
  }

  /** Something has changed that may let lanes go on. */
  retry(origin: string): void {
    if (!this.behind.has(origin) || this.due.has(origin)) return
    this.due.add(origin)
    this.clock.soon(() => {
      this.due.delete(origin)
      this.advance(origin)
    })
  }

  retryAll(): void {
    for (const origin of this.behind.keys()) this.retry(origin)
  }

  forget(lane: Lane): void {
    const lanes = this.behind.get(lane.origin)
    if (lanes?.delete(lane) && lanes.size === 0) this.behind.delete(lane.origin)
  }

  private stepOf(feed: Feed, lane: Lane): Step {
    const step = nextStep(feed.carries(lane.origin) ? feed.spans : [], lane.origin, lane.indexed, this.host.upstream)
    return { ...step, until: Math.min(step.until, feed.holds[lane.origin] ?? NEVER) }
  }

  private advance(origin: string): void {
    const head = this.host.log.head(origin)
    let scanAfter = NEVER
    for (const [lane, feed] of this.behind.get(origin) ?? []) {
      if (this.fetching.has(lane)) continue
      const step = this.stepOf(feed, lane)
      const at = lane.indexed
      let stalled = false
      if (step.until <= at) stalled = true
      else if (step.remote.length > 0) stalled = (step.local && at >= head) || !this.fetch(feed, lane, step)
      else if (step.until === NEVER && (at >= head || !step.local)) this.goLive(feed, lane)
      else if (!step.local) this.resume(feed, origin, step.until)
      else if (at < head) scanAfter = Math.min(scanAfter, at)
      else stalled = true
      if (stalled) this.stall(feed, lane)
      else lane.stalled = false
    }
    if (scanAfter < NEVER && !this.scanning.has(origin)) this.scan(origin, scanAfter)
  }

  private stall(feed: Feed, lane: Lane): void {
    if (!lane.stalled) feed.reader.wake()
    lane.stalled = true
  }

  private goLive(feed: Feed, lane: Lane): void {
    lane.floor = lane.indexed
    lane.behindAt = undefined
    this.forget(lane)
    feed.reader.wake()
  }

  private scan(origin: string, after: number): void {
    const { log } = this.host
    this.scanning.add(origin)
    log.read(origin, after, (page) => {
      this.scanning.delete(origin)
      // What came in while the page was read is in memory; taking it now lets a lane go live under any load.
      const rest = log.recentPast(origin, page.through)
      const through = rest ? Math.max(page.through, log.head(origin)) : page.through
      const ranges = new Map<Lane, { after: number; through: number }>()
      for (const [lane, feed] of this.behind.get(origin) ?? []) {
        if (this.fetching.has(lane) || lane.indexed < after || lane.indexed >= through) continue
        const { until, remote } = this.stepOf(feed, lane)
        if (remote.length === 0 && until > lane.indexed) {
          ranges.set(lane, { after: lane.indexed, through: Math.min(until, through) })
        }
      }
      for (const entry of rest ? page.entries.concat(rest) : page.entries) this.host.offer(entry, ranges)
      for (const [lane, range] of ranges) lane.behindAt = range.through
      this.advance(origin)
    })
  }

  /** Returns false if there is nobody to ask. */
  private fetch(feed: Feed, lane: Lane, step: Step): boolean {
    const { log, upstream } = this.host
    const { origin, indexed: after } = lane
    const { rewinds } = feed
    const spans = new Map([...feed.spans].map((span) => [span, seqAt(span.begins, origin)]))
    const current = (): boolean =>
      feed.rewinds === rewinds && this.behind.get(origin)?.get(lane)?.indexed(origin) === after
    let cancelPatience: Cancel | undefined
    const finish = (page: Page | undefined, gap: boolean): void => {
      cancelPatience?.()
      this.fetching.delete(lane)
      // The page knows nothing of spans that were added meanwhile. Discarded whole, it could never outrun a walker.
      const added = [...feed.spans].filter((span) => !spans.has(span))
      const through = Math.min(page?.through ?? after, ...added.map(({ begins }) => seqAt(begins, origin)))
      // What is gone may be from before a span's true beginning, or of a span that has ended. Asking again tells.
      const isMoot =
        gap && [...spans].some(([span, began]) => !feed.spans.has(span) || seqAt(span.begins, origin) > began)
      if (page && through > after && current() && !isMoot) {
        this.admit(feed, lane, { entries: page.entries.filter(({ seq }) => seq <= through), through }, gap)
      }
      this.retry(origin)
    }
    const through = step.local && step.until < NEVER ? Math.min(step.until, log.head(origin)) : step.until
    const asked = upstream.fetch(feed, { origin, after, through, stretches: step.remote }, (fetched) => {
      if (!fetched || !step.local) finish(fetched, fetched?.gap ?? false)
      else {
        log.read(origin, after, (local) => {
          const end = Math.min(local.through, fetched.through)
          finish(
            mergedPage({ entries: local.entries.filter(({ seq }) => seq <= end), through: end }, fetched.entries),
            fetched.gap,
          )
        })
      }
    })
    if (!asked) return false
    this.fetching.add(lane)
    cancelPatience = this.clock.after(PATIENCE_MS, () => current() && this.stall(feed, lane))
    return true
  }

  private admit(feed: Feed, lane: Lane, { entries, through }: Page, gap: boolean): void {
    const ranges = new Map([[lane, { after: lane.indexed, through }]])
    this.host.log.fill(entries)
    for (const span of feed.spans) skipEarlierThanMove(span, entries)
    for (const entry of entries) this.host.offer(entry, ranges)
    lane.behindAt = through
    if (gap) {
      lane.lost = Math.max(lane.lost, through)
      feed.reader.gap({ cause: 'missing', count: 0 })
    }
    feed.reader.checkpoint()
    feed.reader.wake()
  }
}
