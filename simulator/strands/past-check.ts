import { NOTICES } from './feature.ts'
import { describe, HANDOVER_MS, type Message, NEVER, type Observed, SPREAD_MS, touches } from './observed.ts'

export interface PastBound {
  /** Either is infinite if the filter does not give it. */
  count: number
  ageMs: number
  /** The gateways whose past is asked for. */
  origins: readonly string[]
}

interface Question extends PastBound {
  observed: Observed
  reader: string
  /** The past ends, at each origin, between these two. */
  askedMs: number
  grantedMs: number
  /** When each first arrived, in that order. */
  arrivals: Map<Message, number>
}

/** Judges one reader's `$past` subscription, which all the `messages` match. */
export function checkPast(observed: Observed, reader: string, bound: PastBound, messages: readonly Message[]): void {
  const askedMs = observed.of(reader, 'subscribe').find(({ filter }) => filter !== NOTICES)?.atMs
  const grantedMs = observed.of(reader, 'suback').find(({ filter }) => filter !== NOTICES)?.atMs
  if (askedMs === undefined || grantedMs === undefined) return
  const question: Question = { ...bound, observed, reader, askedMs, grantedMs, arrivals: new Map() }
  for (const { payload, atMs } of observed.deliveries(reader)) {
    const message = messages.find((each) => each.payload === payload)
    if (!message) observed.report('past excess', atMs, `${reader} got "${payload}", which does not match`)
    else if (!question.arrivals.has(message)) question.arrivals.set(message, atMs)
    else if (!wasSplit(question, atMs))
      observed.report('past repeated', atMs, `${reader} got ${describe(message)} twice`)
  }
  checkBounds(question)
  checkOrder(question)
  for (const message of messages)
    if (message.confirmed && !question.arrivals.has(message)) checkAbsence(question, message)
  checkNotices(question)
}

function wasSplit({ observed, reader, askedMs }: Question, untilMs: number): boolean {
  return touches(observed.splits(reader), askedMs, untilMs)
}

/** At an origin that is out of reach, or before a SUBACK that never came, live messages may begin earlier. */
function isPast({ observed, reader, askedMs, grantedMs }: Question, message: Message): boolean {
  const asking = observed
    .connections(reader)
    .find(({ acceptedMs, closedMs }) => acceptedMs <= askedMs && closedMs >= grantedMs)
  if (!asking || message.endMs > askedMs - SPREAD_MS) return false
  return observed.inTouch(message.gateway, asking.gateway, askedMs, grantedMs)
}

function checkBounds(question: Question): void {
  const { observed, reader, count, ageMs, askedMs, grantedMs, arrivals } = question
  const past = [...arrivals].filter(([message, atMs]) => isPast(question, message) && !wasSplit(question, atMs))
  if (past.length > count)
    observed.report('past excess', grantedMs, `${reader} asked for ${count} and got ${past.length}`)
  for (const [message, atMs] of past) {
    if (!question.origins.includes(message.gateway))
      observed.report('past excess', atMs, `${reader} asked for its own site and got ${describe(message)}`)
    // The time that the reader waits for its past is added to the age, by the wall clock.
    if (message.endMs > askedMs - ageMs - SPREAD_MS || observed.clockJumped) continue
    observed.report('past excess', atMs, `${reader} asked for ${ageMs} ms and got ${describe(message)}`)
  }
}

/** Each origin's messages come in order, and the past of all of them by their time. */
function checkOrder(question: Question): void {
  const { observed, reader, arrivals } = question
  const before: Message[] = []
  for (const [message, atMs] of arrivals) {
    const goesByTime = isPast(question, message) && !observed.clockJumped
    const overtaker = before.find(({ gateway, startMs }) =>
      gateway === message.gateway ? startMs > message.startMs : goesByTime && startMs > message.endMs + 5,
    )
    before.push(message)
    if (!overtaker || wasSplit(question, atMs)) continue
    observed.report('past out of order', atMs, `${reader} got ${describe(message)} after "${overtaker.payload}"`)
  }
}

function checkAbsence(question: Question, message: Message): void {
  const { observed, reader, count, ageMs, askedMs, grantedMs, arrivals } = question
  if (observed.wasToldOfLoss(reader, askedMs)) return
  const got = [...arrivals.keys()].filter(({ startMs }) => startMs <= grantedMs)
  const leavesHole = got.some(({ gateway, startMs }) => gateway === message.gateway && startMs < message.startMs)
  // By a wrong clock, any other origin's messages may be the newer.
  const newer = got.filter(
    ({ gateway, endMs }) => endMs + 5 > message.startMs || (observed.clockJumped && gateway !== message.gateway),
  )
  const mayBeTooOld = ageMs < NEVER && (message.startMs < grantedMs - ageMs + SPREAD_MS || observed.clockJumped)
  const isForeign = !question.origins.includes(message.gateway)
  const isOutOfBounds =
    (newer.length >= count || mayBeTooOld || isForeign) && (!leavesHole || wasSplit(question, NEVER))
  const wasTold = observed
    .gaps(reader)
    .some(({ cause, gateways }) => cause === 'history' || gateways?.split(', ').includes(message.gateway))
  if (
    message.startMs <= grantedMs &&
    (isOutOfBounds || wasTold || wasDebtForgotten(question) || wasTopicForgotten(question, message))
  )
    return
  observed.report('past lost', grantedMs, `${reader} never got ${describe(message)}`)
}

/** A member's copy of a session has its subscriptions, and not the past that they are owed. */
function wasDebtForgotten(question: Question): boolean {
  const { observed, reader, askedMs, grantedMs } = question
  const holders = observed
    .connections(reader)
    .filter((each) => each.closedMs >= askedMs && each.askedMs <= grantedMs + HANDOVER_MS)
  const diedUnsaved = holders.some((each) => observed.mayHaveForgotten(each.gateway, Math.max(askedMs, each.askedMs)))
  return diedUnsaved && wasSplit(question, NEVER)
}

/** Another site's gateway is asked only if it is known to have such a topic, and a relay's crash can lose that news. */
function wasTopicForgotten(
  { observed, reader, askedMs, grantedMs }: Question,
  { gateway: origin, endMs }: Message,
): boolean {
  const visited = observed.connections(reader).filter(({ closedMs }) => closedMs >= askedMs)
  return (
    observed.gateways.some((relay) => relay !== origin && observed.mayHaveForgotten(relay, endMs + SPREAD_MS)) &&
    visited.some(
      ({ gateway }) =>
        !observed.outages.inOneMesh(gateway, origin) &&
        !observed.inTouch(gateway, origin, askedMs, grantedMs + HANDOVER_MS),
    )
  )
}

function checkNotices({ observed, reader, askedMs }: Question): void {
  const visited = observed.connections(reader).filter(({ closedMs }) => closedMs >= askedMs)
  for (const { cause, atMs, gateways = '' } of observed.gaps(reader)) {
    const wasInReach = (name: string): boolean =>
      visited.every(({ gateway }) => observed.inTouch(name, gateway, askedMs, atMs))
    const isFalse =
      cause === 'history'
        ? !observed.evidence.smallLimits.includes('history')
        : cause === 'unreachable' && gateways.split(', ').some(wasInReach)
    if (isFalse)
      observed.report('past false gap', atMs, `${reader} was told of a gap with the cause ${cause} ${gateways}`)
  }
}
