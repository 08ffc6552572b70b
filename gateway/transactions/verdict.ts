import { quote } from '../base/refusal.ts'
import { formatDuration } from '../filters/duration.ts'
import { type Frontier, joined, seqAt } from '../log/frontier.ts'
import { gatewayOf } from '../log/origin.ts'
import type { Ballot, Vote } from './ballots.ts'
import type { Outcome, Transaction } from './transaction.ts'

/** Long enough for what another gateway has sent to arrive. */
export const SETTLE_MS = 3000

/** What the coordinator knows besides the transaction's own record. */
export interface Facts {
  ageMs: number
  /** How many of each origin's messages are here. */
  held: Frontier
  /** How many messages its twins have. */
  twinsMessages: number
  /** A member that may not have heard of it, where its client could go on. */
  unaware: string | undefined
  ballot: Ballot | undefined
  triggerResult: Ballot['result']
  /** A topic of its messages on which the client may no longer publish. */
  forbidden(): string | undefined
  isInSite(origin: string): boolean
  reaches(origin: string): boolean
}

export type Verdict =
  Omit<Outcome, 'included'> | { state: 'prepared' } | { state: 'waiting'; gateway?: string | undefined }

interface Obstacle {
  what: string
  /** The gateway that is out of reach, if that is why. */
  gateway?: string | undefined
}

/** What becomes of a transaction now. */
export function judge(ref: string, transaction: Transaction, facts: Facts): Verdict {
  const { terms, commit, abort, isPrepared } = transaction
  const { trigger, awaitReaction = [], timeoutMs } = terms
  const { ageMs, unaware, triggerResult } = facts
  const vital = (facts.ballot?.votes ?? []).filter((vote) => vote.isTrusted || awaitReaction.includes(vote.clientId))
  const counted = vital.map((vote) => vote.ref)
  const aborted = (reason: string | undefined): Verdict => ({ state: 'aborted', reason, counted: [] })

  const ruledOut = triggerProblem(ref, transaction, triggerResult)
  if (ruledOut) return aborted(ruledOut)
  const triggerDoubt = trigger && !facts.reaches(trigger.coordinator) ? gatewayOf(trigger.coordinator) : undefined
  if (isPrepared) return triggerResult ? { state: 'committed', counted } : waitingFor(triggerDoubt)

  if (abort && abort.cause !== 'absence') return aborted(abort.reason)
  // Where it was sent first, its conditions may have come out otherwise.
  const hasConditions = trigger?.if || terms.awaitDelivery || terms.awaitReaction
  if (terms.isResent && hasConditions && unaware !== undefined) return waitingFor(unaware)
  const failed = vital.find(({ state }) => state === 'failed')
  if (failed) return aborted(`the vital reaction of client ${quote(failed.clientId)} has aborted`)
  const timeIsUp = `its time limit of ${formatDuration(timeoutMs)} has passed`
  if (!commit) {
    if (!abort && ageMs <= timeoutMs) return waitingFor(undefined)
    return unaware === undefined ? aborted(abort?.reason ?? timeIsUp) : waitingFor(unaware)
  }

  const messages = total(joined(transaction.staged, facts.held)) + facts.twinsMessages
  const isShort = messages < (commit.count ?? 0)
  const lacksBegin = commit.needsBegin === true && !terms.isBegun
  if ((isShort || lacksBegin) && unaware === undefined && ageMs > commit.afterMs + SETTLE_MS)
    return aborted(isShort ? `it has ${messages} of its ${commit.count} messages` : 'it has had no begin')
  const isShared = trigger?.if === 'committed' && trigger.isVital
  const obstacle =
    (isShort && { what: 'some of its messages', gateway: unaware }) ||
    (lacksBegin && { what: 'its begin', gateway: unaware }) ||
    missingMessages(transaction, facts) ||
    missingAnswers(transaction, vital, facts.ballot) ||
    (trigger?.if && !isShared && !triggerResult && { what: "its trigger's outcome", gateway: triggerDoubt })
  if (obstacle)
    return ageMs > timeoutMs ? aborted(`${timeIsUp}, waiting for ${obstacle.what}`) : waitingFor(obstacle.gateway)
  const forbidden = facts.forbidden()
  if (forbidden !== undefined) return aborted(`this client may no longer publish on ${quote(forbidden)}`)
  return isShared ? { state: 'prepared' } : { state: 'committed', counted }
}

export function outOfReach(gateway: string): string {
  return `the gateway ${quote(gateway)} is out of reach`
}

export function total(counts: Frontier): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0)
}

function waitingFor(gateway: string | undefined): Verdict {
  return { state: 'waiting', gateway }
}

function triggerProblem(
  ref: string,
  { terms: { trigger } }: Transaction,
  result: Ballot['result'],
): string | undefined {
  if (!trigger?.if || !result) return undefined
  if (result.state === 'unknown') return 'its trigger is unknown, or ended too long ago'
  if (result.state !== trigger.if) return `its trigger has ${result.state}`
  return trigger.isVital && !result.counted.includes(ref) ? 'its trigger has committed without it' : undefined
}

/** Those in this mesh must be here. Those across an uplink enter there, so the outcome must be able to follow at once. */
function missingMessages({ staged }: Transaction, facts: Facts): Obstacle | undefined {
  const origin = Object.keys(staged).find((each) =>
    facts.isInSite(each)
      ? seqAt(facts.held, each) < seqAt(staged, each)
      : seqAt(staged, each) > 0 && !facts.reaches(each),
  )
  if (origin === undefined) return undefined
  const gateway = gatewayOf(origin)
  return { what: `its messages at the gateway ${quote(gateway)}`, gateway: facts.reaches(origin) ? undefined : gateway }
}

function missingAnswers({ terms }: Transaction, vital: Vote[], ballot: Ballot | undefined): Obstacle | undefined {
  const undelivered = terms.awaitDelivery?.find((id) => !ballot?.receipts.includes(id))
  if (undelivered !== undefined) return { what: `delivery to client ${quote(undelivered)}` }
  const silent =
    terms.awaitReaction?.find((id) => !vital.some(({ clientId }) => clientId === id)) ??
    vital.find(({ state }) => state === 'open')?.clientId
  return silent === undefined ? undefined : { what: `the vital reaction of client ${quote(silent)}` }
}
