import { seqAt } from '../log/frontier.ts'
import type { Span } from './span.ts'
import type { Stretch, Upstream } from './upstream.ts'

const NEVER = Number.POSITIVE_INFINITY

/** How to complete a backlog from one `seq` up to `until`. With neither part, there is nothing in that range. */
export interface Step {
  until: number
  /** Whether some span's entries are in this gateway's log. */
  local: boolean
  /** The spans whose entries have to be fetched. */
  remote: Stretch[]
}

/** Each span is a hole up to the point from which the log is complete for it, and local from there on. */
export function nextStep(spans: Iterable<Span>, origin: string, at: number, upstream: Upstream): Step {
  const holes: Stretch[] = []
  let firstHole = NEVER
  let firstLocal = NEVER
  for (const span of spans) {
    const after = Math.max(at, seqAt(span.begins, origin))
    const ends = span.ends ? seqAt(span.ends, origin) : NEVER
    if (after >= ends) continue
    const complete = Math.max(after, upstream.coveredAfter(span, origin), seqAt(span.unpinned ?? {}, origin))
    if (complete < ends) firstLocal = Math.min(firstLocal, complete)
    if (complete === after) continue
    holes.push({ filter: span.filter, after, through: Math.min(complete, ends) })
    firstHole = Math.min(firstHole, after)
  }
  if (firstHole > at) return { until: firstHole, local: firstLocal < firstHole, remote: [] }
  const lastHoleEnd = holes.reduce((last, hole) => Math.max(last, hole.through), at)
  const local = firstLocal === at
  const until = local ? lastHoleEnd : Math.min(firstLocal, lastHoleEnd)
  return { until, local, remote: holes.filter((hole) => hole.after < until) }
}
