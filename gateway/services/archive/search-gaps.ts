import { ENDS_OF_TIME_MS } from '../../base/clock.ts'
import type { Core } from '../../broker/core.ts'
import { covers, topicsOverlap } from '../../filters/cover.ts'
import { parseSubscriptionFilter } from '../../filters/subscription-filter.ts'
import { gatewayOf } from '../../log/origin.ts'
import { type CoveredRange, type Hole, holesIn, type SeqRange, united } from '../../store/archive/coverage.ts'
import { withDefaults } from './archive-defaults.ts'
import type { ArchiveSummary } from './archive-source.ts'
import type { Search } from './history-search.ts'

/** What one origin's log gave a search. */
export interface LogReach {
  ranges: SeqRange[]
  unreachable: boolean
  /** The origin is gone, and this is of its second copy. */
  isCopy: boolean
}

/** Works out what a search lacks, from what each archive and log has vouched for. */
export class SearchGaps {
  /** By keeper: the archives that have been searched to the end. */
  readonly archives = new Map<string, ArchiveSummary>()
  /** By keeper: why an archive has not. */
  readonly failures = new Map<string, string>()
  /** By origin. One that is gone and has no second copy is not here: this gateway has only what came its way. */
  readonly logs = new Map<string, LogReach>()

  constructor(
    private readonly core: Core,
    private readonly search: Search,
  ) {}

  describe(): string[] {
    const summaries = [...this.archives.values()]
    const gaps = [...this.pruned(), ...this.origins().flatMap((origin) => this.gapsOf(origin, summaries, this.search))]
    const isArchived = withDefaults(this.core.registry.get('archive', 'site')).topics.some((topic) =>
      this.overlaps(topic),
    )
    // An archive that could not be searched matters only if the others may lack what it has.
    const failures = [...this.failures]
      .filter(([keeper]) => gaps.length > 0 || summaries.every(({ behind }) => behind.includes(keeper)))
      .map(([keeper, cause]) => `The archive at ${keeper} could not be searched: ${cause}.`)
    return [...new Set([...(isArchived ? failures : []), ...gaps])]
  }

  private origins(): string[] {
    const covered = [...this.archives.values()].flatMap(({ coverage }) => coverage.map(({ origin }) => origin))
    return [...new Set([...this.logs.keys(), ...covered])].sort()
  }

  /** What an archive's limits have removed is a gap unless the logs, or archives that reach further back, have it. */
  private pruned(): string[] {
    const { fromMs, toMs } = this.search
    const summaries = [...this.archives.values()]
    const horizonOf = ({ prunedThroughMs }: ArchiveSummary): number => prunedThroughMs ?? Number.NEGATIVE_INFINITY
    for (const [keeper, summary] of [...this.archives].sort((a, b) => horizonOf(b[1]) - horizonOf(a[1]))) {
      const horizonMs = horizonOf(summary)
      const isRelevant = summary.coverage.some(({ ranges }) => ranges.some(({ topic }) => this.overlaps(topic)))
      if (horizonMs < fromMs || !isRelevant) continue
      const longer = summaries.filter((other) => horizonOf(other) < horizonMs)
      const period = { fromMs, toMs: Math.min(toMs, horizonMs + 1) }
      if (this.origins().some((origin) => this.gapsOf(origin, longer, period).length > 0))
        return [`The archive at ${keeper} has given up what came before ${dateOf(horizonMs + 1)}.`]
    }
    return []
  }

  private gapsOf(origin: string, summaries: readonly ArchiveSummary[], period: Omit<Search, 'filter'>): string[] {
    const [gateway, reach] = [gatewayOf(origin), this.reachOf(origin)]
    const log = reach?.isCopy ? undefined : reach
    const isSearched = (hole: Hole): boolean => hole.fromMs < period.toMs && hole.toMs >= period.fromMs
    const rangesIn = (some: Iterable<ArchiveSummary>): CoveredRange[] =>
      [...some].flatMap(({ coverage }) => coverage.find((each) => each.origin === origin)?.ranges ?? [])
    const archived = rangesIn(summaries)
    const seen = united(rangesIn(this.archives.values()))
    const { covered, end } = extentOf(reach, seen, this.core.network.isInSite(origin))
    const holesBeside = (ranges: readonly SeqRange[]): Hole[] => {
      const holes = holesIn([...ranges, ...covered])
      return (log ? holes : beforeEnd(holes, seen, end)).filter(isSearched)
    }
    const missing = (what: string, hole: Hole): string =>
      log?.unreachable && hole.through === Number.POSITIVE_INFINITY
        ? `Gateway ${gateway} is out of reach, so its log was not searched${during(hole, ' for what came')}.`
        : `${what} that entered at ${gateway}${during(hole)} may be missing: no archive or log has that time.`

    const whole = archived.filter(({ topic }) => this.isWithin(topic))
    if (whole.length > 0) return holesBeside(whole).map((hole) => missing('Messages', hole))
    const topics = [...new Set(archived.map(({ topic }) => topic))].filter((topic) => this.overlaps(topic))
    const left = topics.length > 0 ? ', and only archived topics are left' : ''
    const inLog = holesBeside([]).map((hole) => {
      if (reach?.unreachable) return `Gateway ${gateway} is out of reach, so its log was not searched.`
      if (!log) return `The log at ${gateway} went with its data folder${during(hole, ', for what came')}${left}.`
      return `The log at ${gateway} has given up what came${during(hole)}${left}.`
    })
    const inArchives = topics.flatMap((topic) =>
      holesBeside(archived.filter((range) => range.topic === topic))
        .filter((hole) => !log?.unreachable || Number.isFinite(hole.through))
        .map((hole) => missing(`Messages on ${topic}`, hole)),
    )
    return [...inLog, ...inArchives]
  }

  /** A parent's replacement does not know of a child's origin until they link, so until then it only seems to be gone. */
  private reachOf(origin: string): LogReach | undefined {
    const { registry, network } = this.core
    const gateway = gatewayOf(origin)
    const invitation = registry.get('uplinks', gateway)
    if (!invitation || invitation.revoked) return this.logs.get(origin)
    const isKnown = [...network.routes.entries()].some(([id, { gone }]) => !gone && gatewayOf(id) === gateway)
    return isKnown ? this.logs.get(origin) : { ranges: [], unreachable: true, isCopy: false }
  }

  private isWithin(archivedTopic: string): boolean {
    const { topic, condition, area } = parseSubscriptionFilter(archivedTopic)
    return !area && covers({ topic, condition }, this.search.filter)
  }

  private overlaps(archivedTopic: string): boolean {
    return topicsOverlap(parseSubscriptionFilter(archivedTopic).topic, this.search.filter.topic)
  }
}

/** What the log or the copy has vouched for, and where the origin is taken to have ended if it is gone. */
function extentOf(
  reach: LogReach | undefined,
  archived: readonly SeqRange[],
  isInSite: boolean,
): { covered: SeqRange[]; end: SeqRange | undefined } {
  const { ranges = [], isCopy, unreachable } = reach ?? {}
  const seenEnd = archived.findLast(({ after, through }) => through > after)
  const last = isCopy && !unreachable ? ranges.at(-1) : undefined
  if (!last) return { covered: ranges, end: seenEnd }
  // A copy ends at the last entry above QoS 0. Any later one that a member saw would be in it too.
  const extended = { ...last, through: Math.max(last.through, seenEnd?.through ?? 0) }
  // Only the archives of the origin's own site can say whether it went on alone.
  return { covered: [...ranges, extended], end: isInSite && seenEnd ? seenEnd : { ...extended, isLast: true } }
}

/** Cuts the holes of an origin that is gone to the time in which it may have had entries. */
function beforeEnd(holes: readonly Hole[], archived: readonly SeqRange[], end: SeqRange | undefined): Hole[] {
  const goneMs = archived.at(-1)?.goneMs ?? Number.POSITIVE_INFINITY
  return holes.flatMap((hole) => {
    const isPastEnd = end !== undefined && hole.after >= end.through
    if (isPastEnd && end.isLast) return []
    const fromMs = isPastEnd ? Math.max(hole.fromMs, end.toMs ?? hole.fromMs) : hole.fromMs
    return { ...hole, fromMs, toMs: Math.max(fromMs, Math.min(hole.toMs, goneMs)) }
  })
}

function during({ fromMs, toMs }: Hole, lead = ''): string {
  if (Number.isFinite(fromMs) && Number.isFinite(toMs)) return `${lead} between ${dateOf(fromMs)} and ${dateOf(toMs)}`
  if (Number.isFinite(fromMs)) return `${lead} after ${dateOf(fromMs)}`
  return Number.isFinite(toMs) ? `${lead} before ${dateOf(toMs)}` : ''
}

function dateOf(timeMs: number): string {
  return new Date(Math.min(timeMs, ENDS_OF_TIME_MS)).toISOString()
}
