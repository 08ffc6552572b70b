import type { Core } from '../../broker/core.ts'
import type { Filter } from '../../filters/filter.ts'
import { seqAt } from '../../log/frontier.ts'
import type { Session } from '../../sessions/session.ts'
import type { Subscription } from '../../sessions/subscription.ts'
import type { ArchivedEntry } from '../../store/archive/archive-file.ts'
import { Coverage } from '../../store/archive/coverage.ts'

/** One of the archive's topics, and the session that takes it. */
export interface Subscribed {
  topic: string
  filter: Filter
  session: Session
  subscription: Subscription
}

interface Sighting {
  head: number
  wallMs: number | undefined
  reach: 'never' | 'reached' | 'lost'
}

interface Progress {
  /** All that the session was given up to here is in the file. */
  done: number
  /** What has just been written of the origin, with times that can be trusted. */
  written: ArchivedEntry[]
  /** The entries past the origin's head are no earlier than this. */
  headMs: number | undefined
  sighting: Sighting
}

/** Turns the progress of the archive's sessions into coverage. */
export class CoverageTracker {
  coverage = new Coverage()
  /** For a file of format 1, which has its gaps as records, and is otherwise whole from this time on. */
  private migratedFromMs: number | undefined
  /** The sessions may have been given entries that the file does not have. */
  private isBroken = false
  private readonly sightings = new Map<string, Sighting>()
  /** By origin: the time of the latest entry since the last review, unless that is uncertain. */
  private readonly newest = new Map<string, number | undefined>()

  constructor(
    private readonly core: Core,
    private readonly subscribedAt: (origin: string) => Subscribed[],
    private readonly tell: (what: 'incomplete' | 'reached') => void,
  ) {
    core.log.watch({
      revealed: ({ origin, time, extras }) => this.newest.set(origin, extras?.timeUncertain ? undefined : time),
    })
  }

  /** `isBroken` if the file is new, or the log has lost entries that waited for it. */
  begin(coverage: Coverage, isBroken: boolean, migratedFromMs?: number): void {
    this.coverage = coverage
    this.isBroken = isBroken
    this.migratedFromMs = migratedFromMs
  }

  /** `written` has just been committed, and `waiting` has been taken from the sessions and has not. */
  review(written: readonly ArchivedEntry[], waiting: readonly ArchivedEntry[]): void {
    const { log, network, clock } = this.core
    const wallMs = clock.isUncertain?.() ? undefined : clock.wallMs()
    for (const origin of log.origins()) {
      const subscribed = this.subscribedAt(origin)
      const before = this.sightings.get(origin)
      const isReached = network.reaches(origin)
      const reach = isReached ? 'reached' : (before?.reach ?? 'never') === 'never' ? 'never' : 'lost'
      const sighting = { head: log.head(origin), wallMs, reach } as const
      this.sightings.set(origin, sighting)
      if (isReached && before?.reach !== 'reached') this.tell('reached')
      const [first] = subscribed
      if (first) {
        const own = written.filter((entry) => entry.origin === origin && !entry.timeUncertain)
        const done = doneAt(first.session, origin, waiting)
        this.extend(origin, subscribed, { done, written: own, headMs: this.headMs(origin, before), sighting })
      }
      if (network.routes.get(origin)?.gone) this.noteGone(origin, wallMs)
    }
    this.newest.clear()
    this.isBroken = false
    this.migratedFromMs = undefined
  }

  /** A stream that moves on and brings nothing is up to date. One that brings entries may be working off a backlog. */
  private headMs(origin: string, before: Sighting | undefined): number | undefined {
    if (this.newest.has(origin)) return this.newest.get(origin)
    return before?.reach === 'reached' && this.core.log.head(origin) > before.head ? before.wallMs : undefined
  }

  private extend(origin: string, subscribed: readonly Subscribed[], progress: Progress): void {
    const { coverage, migratedFromMs } = this
    const { done, written, headMs, sighting } = progress
    const { network } = this.core
    const floor = this.floorAt(origin, subscribed, done)
    if (Math.max(floor, done, sighting.head) === 0) return
    if (floor > (coverage.floorOf(origin) ?? 0)) this.tell('incomplete')
    coverage.raiseFloor(origin, floor)
    const isAtHead = done >= Math.max(floor, sighting.head)
    const ends = {
      through: Math.max(floor, done),
      toMs: (isAtHead ? headMs : undefined) ?? written.findLast(({ seq }) => seq <= done)?.time,
      // A gateway behind an uplink often goes on recording out of reach.
      isLast: (isAtHead && sighting.reach === 'lost' && network.isInSite(origin)) || undefined,
    }
    for (const { topic, subscription } of subscribed) {
      const fromMs = migratedFromMs ?? written.find(({ seq }) => seq > floor)?.time ?? sighting.wallMs
      const after = migratedFromMs === undefined ? floor : Math.min(floor, seqAt(subscription.began, origin))
      // A range of nothing marks where the archive began, which says nothing new of an origin that is gone.
      const saysNothing = after === ends.through && !ends.isLast && network.routes.get(origin)?.gone
      if (saysNothing && coverage.rangesOf(origin, topic).length > 0) continue
      coverage.add(origin, { topic, after, fromMs, ...ends })
    }
  }

  private floorAt(origin: string, subscribed: readonly Subscribed[], done: number): number {
    const known = this.coverage.floorOf(origin)
    const floors = subscribed.map(({ session, subscription }) => {
      const { lost = 0, missed = 0 } = session.feed.existingLane(origin) ?? {}
      // A session that was merged with that of this gateway's predecessor goes on from where that one was.
      const isInherited = known === undefined && subscription.tokens.length > 1
      return Math.max(lost, missed, seqAt(subscription.began, origin), this.isBroken || isInherited ? done : 0)
    })
    return Math.max(known ?? 0, ...floors)
  }

  private noteGone(origin: string, goneMs: number | undefined): void {
    const { coverage } = this
    for (const topic of coverage.topicsOf(origin)) {
      const last = coverage.rangesOf(origin, topic).at(-1)
      if (last) coverage.add(origin, { ...last, goneMs })
    }
  }
}

function doneAt(session: Session, origin: string, waiting: readonly ArchivedEntry[]): number {
  const handedOut = session.feed.existingLane(origin)?.handedOut ?? session.feed.indexed(origin)
  const unwritten = [
    ...session.inFlight(origin),
    ...waiting.flatMap((entry) => (entry.origin === origin ? entry.seq : [])),
  ]
  return unwritten.reduce((done, seq) => Math.min(done, seq - 1), handedOut)
}
