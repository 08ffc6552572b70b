import { describe, FLUSH_MS, HANDOVER_MS, type Observed, SPREAD_MS } from './observed.ts'
import { type Attempt, type Outcome, outcomesTold } from './transactions-party.ts'

/** A held job comes until a worker has consumed it, and then no more. */
export function checkHolds(
  observed: Observed,
  workers: readonly string[],
  attempts: readonly Attempt[],
  outcomeOf: (attempt: Attempt) => Outcome | undefined,
): void {
  const deliveries = workers.flatMap((id) => observed.deliveries(id))
  const consumptions = observed.messages('transactions-worker').filter(({ topic }) => topic.startsWith('$me/consume/'))
  for (const job of observed.messages('transactions-sender')) {
    const copies = deliveries.filter(({ payload }) => payload === job.payload)
    const explicit = consumptions.filter(({ payload }) => payload === job.payload)
    const atomic = attempts.filter((each) => each.job?.payload === job.payload && each.askedMs !== undefined)
    // One with no outcome yet is reported as undecided.
    const isDone = explicit.length > 0 || atomic.some((each) => outcomeOf(each) !== 'aborted')
    if (!isDone && (job.confirmed || copies.length > 0)) {
      const pleas = workers.map((id) => observed.ifToldOfLoss(id, job.startMs))
      const detail = `${describe(job)} came ${copies.length} times, and was never consumed`
      observed.report('hold lost', copies.at(-1)?.atMs ?? job.endMs, detail, pleas)
    }

    const told = atomic.flatMap(outcomesTold).filter(({ state }) => state === 'committed')
    // One that is sent again after a reconnection is ignored.
    const heeded = explicit.filter(
      (each, index) => explicit.slice(0, index).findLast(({ client }) => client === each.client)?.confirmed !== false,
    )
    const doneMs = Math.min(...heeded.map(({ endMs }) => endMs), ...told.map(({ atMs }) => atMs))
    const again = copies.find(({ atMs }) => atMs > doneMs + SPREAD_MS)
    if (!again) continue
    const fromMs = job.startMs - HANDOVER_MS
    const gateways = workers.flatMap((id) => observed.connections(id)).map(({ gateway }) => gateway)
    observed.report(
      'hold not ended',
      again.atMs,
      `${describe(job)} came after its consumption at ${doneMs.toFixed(1)}`,
      [
        ...workers.map((id) => observed.ifSplit('hold: consumed out of reach', id, fromMs, again.atMs)),
        gateways.some((name) => observed.wentDown(name, doneMs - FLUSH_MS, again.atMs)) &&
          'hold: consumed out of reach',
      ],
    )
  }
}
