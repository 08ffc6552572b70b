import { type Frontier, seqAt } from '../../log/frontier.ts'
import { isBackbone } from '../../log/origin.ts'
import type { Delivery } from '../delivery/delivery.ts'
import { type Coverage, coverageOf, judgeInFlight } from './coverage.ts'
import type { SessionVersion } from './session-version.ts'
import type { TransferSpan } from './transfer-backlog.ts'

/** Finds a delivery's entry, and no other, in the backbone's `stream`. */
export function spansFinding(
  { origin, seq }: Delivery,
  texts: string[],
  stream: string,
  until: Frontier,
): TransferSpan[] {
  const begins = { [origin]: seq - 1, [stream]: Number.MAX_SAFE_INTEGER }
  return texts.map((text) => ({ text, begins, ends: { [origin]: seq }, until }))
}

/** `seqs`, but nowhere past `limits`. */
export function capped(seqs: Frontier, limits: Frontier = {}): Frontier {
  return Object.fromEntries(Object.entries(seqs).map(([at, seq]) => [at, Math.min(seq, limits[at] ?? seq)]))
}

/**
 * What a version has in flight from another site is not in its spans, and the session may have had it by itself. Where
 * only its place in the stream can tell, it is owed from there, up to where the session's coverage begins.
 */
export function withoutCovered(version: SessionVersion, covered: readonly Coverage[]): SessionVersion {
  const { arrears, subscriptions, exchange } = version
  if (!arrears) return version
  const judge = judgeInFlight(subscriptions, covered)
  const [stream, ...otherStreams] = new Set(covered.flatMap(({ since }) => Object.keys(since).filter(isBackbone)))
  const startsOf = (coverage: readonly Coverage[]): number[] => coverage.map(({ since }) => seqAt(since, stream ?? ''))
  const through = Math.max(0, ...startsOf(covered))
  const deliveries: Delivery[] = []
  const spans: TransferSpan[] = []
  const before: Record<string, number> = {}
  for (const delivery of exchange.deliveries) {
    const { origin, seq, logged } = delivery
    const { verdict, texts } = judge(delivery)
    const isInStream = stream !== undefined && otherStreams.length === 0 && !(origin in version.taken)
    if (!logged && verdict === 'in doubt' && isInStream) {
      spans.push(...spansFinding(delivery, texts, stream, { [stream]: through }))
      before[origin] = Math.min(before[origin] ?? seq, seq - 1)
    } else if (logged || verdict !== 'covered') deliveries.push(delivery)
  }
  const left = { ...version, exchange: { ...exchange, deliveries } }
  if (stream === undefined || spans.length === 0) return left
  const after = Math.min(through, ...startsOf(coverageOf(subscriptions, arrears.coverage)))
  const range = { id: `${version.key}/in-flight`, origin: stream, after, through, spans, had: [] }
  // The feed must not pass over such an entry if it reaches the stream later.
  const had = arrears.had.map((each) => ({ ...each, seqs: capped(each.seqs, before) }))
  return { ...left, arrears: { ...arrears, owed: [range, ...arrears.owed], had } }
}
