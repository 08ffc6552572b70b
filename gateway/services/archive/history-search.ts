import type { Core } from '../../broker/core.ts'
import { ownField, payloadFields } from '../../filters/conditions/payload-fields.ts'
import type { Filter } from '../../filters/filter.ts'
import { gatewayOf } from '../../log/origin.ts'
import { PastMerge } from '../../sessions/replay/past-merge.ts'
import type { ArchivedEntry, ArchivePosition } from '../../store/archive/archive-file.ts'
import { archived, GAP_TOPIC } from './archive.ts'
import type { SiteArchives } from './site-archives.ts'

/** Copies of one entry have one time, so they meet within this many. */
const MAX_RECENT = 20_000
const EVERYTHING = Number.MAX_SAFE_INTEGER

export interface Search {
  filter: Filter
  fromMs: number
  /** Exclusive. */
  toMs: number
}

/** `undefined` only says that the search is getting on, so that whoever waits can be answered in time. */
export type Found = ArchivedEntry | { gap: string } | undefined

/** All that the site's archives and every origin's log have, in order of time, each entry once. */
export async function* searchHistory(core: Core, archives: SiteArchives, search: Search): AsyncGenerator<Found> {
  const streams = [...archives.keepers().map((keeper) => fromArchive(archives, keeper, search)), fromLogs(core, search)]
  const heads = new Map<AsyncGenerator<Found>, ArchivedEntry>()
  const recent = new Set<string>()
  for (let due = streams; ; ) {
    for (const stream of due) {
      heads.delete(stream)
      for (let next = await stream.next(); !next.done; next = await stream.next()) {
        if (next.value && 'topic' in next.value) {
          heads.set(stream, next.value)
          break
        }
        yield next.value
      }
    }
    const [[stream, entry] = []] = [...heads].sort((a, b) => a[1].time - b[1].time)
    if (!stream || !entry) return
    due = [stream]
    const name = `${entry.origin}/${entry.seq}`
    if (recent.has(name)) continue
    if (recent.add(name).size > MAX_RECENT) recent.delete(recent.values().next().value as string)
    yield entry
  }
}

async function* fromArchive(
  archives: SiteArchives,
  keeper: string,
  { filter, fromMs, toMs }: Search,
): AsyncGenerator<Found> {
  const filters = [filter, { topic: GAP_TOPIC }]
  const start: ArchivePosition = [fromMs, '', -1]
  try {
    for (let after: ArchivePosition | undefined = start; after; ) {
      const { entries, next, prunedThroughMs } = await archives.search(keeper, { filters, after, toMs })
      if (after === start && prunedThroughMs !== undefined && prunedThroughMs >= fromMs) {
        yield {
          gap: `The archive at ${keeper} has given up what came before ${new Date(prunedThroughMs).toISOString()}.`,
        }
      }
      for (const entry of entries) {
        const noted = (): string =>
          `${new Date(entry.time).toISOString()}: ${ownField(payloadFields(entry.payload), 'message')}`
        yield entry.topic === GAP_TOPIC ? { gap: `The archive at ${keeper} noted at ${noted()}` } : entry
      }
      yield undefined
      after = next
    }
  } catch (error) {
    yield { gap: `The archive at ${keeper} could not be searched: ${(error as Error).message}.` }
  }
}

async function* fromLogs({ overlay, clock, registry }: Core, { filter, fromMs, toMs }: Search): AsyncGenerator<Found> {
  const during = {
    type: 'between',
    operand: { type: 'envelope', name: '$time' },
    low: { type: 'literal', value: fromMs },
    high: { type: 'literal', value: toMs - 1 },
  } as const
  const bounded: Filter = {
    ...filter,
    condition: filter.condition ? { type: 'and', operands: [during, filter.condition] } : during,
  }
  const queries = overlay.past
    .origins(filter, undefined)
    .map((origin) => ({ origin, filter: bounded, after: 0, through: EVERYTHING }))
  const gaps = new Map<string, string>()
  let onPage = (): void => {}
  const merge = new PastMerge(overlay.past, queries, (origin, { unreachable, expiredAgeMs }) => {
    const gateway = gatewayOf(origin)
    const keptFromMs = expiredAgeMs === undefined ? undefined : clock.wallMs() - expiredAgeMs
    if (unreachable) gaps.set(origin, `Gateway ${gateway} is out of reach, so its log was not searched.`)
    else if (keptFromMs !== undefined && keptFromMs >= fromMs && !gaps.has(origin)) {
      const unless = registry.get('archive', 'site') ? ', and only archived topics are left' : ''
      gaps.set(
        origin,
        `The log at ${gateway} has given up what came before ${new Date(keptFromMs).toISOString()}${unless}.`,
      )
    }
    onPage()
  })
  for (let next = merge.next(); next !== 'ended'; next = merge.next()) {
    if (next === 'waiting') {
      await new Promise<void>((resolve) => {
        onPage = resolve
      })
    }
    yield next === 'waiting' ? undefined : archived(next)
  }
  for (const gap of gaps.values()) yield { gap }
}
