import { byGround, type Excuse, mildest } from '../checker-excuses.ts'
import { NOTICES } from './feature.ts'
import {
  type Connection,
  describe,
  HANDOVER_MS,
  type Message,
  NEVER,
  type Observed,
  type Plea,
  SPREAD_MS,
} from './observed.ts'

/** Right clocks order two gateways' messages to within this. */
const TIE_MS = 5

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
    else observed.report('past repeated', atMs, `${reader} got ${describe(message)} twice`, [ifSplit(question, atMs)])
  }
  checkBounds(question)
  checkOrder(question)
  for (const message of messages)
    if (message.confirmed && !question.arrivals.has(message)) checkAbsence(question, message)
  checkNotices(question)
}

function ifSplit({ observed, reader, askedMs }: Question, untilMs: number): Excuse | undefined {
  return observed.ifSplit('past: session split', reader, askedMs, untilMs)
}

function isPast({ askedMs }: Question, message: Message): boolean {
  return message.endMs <= askedMs - SPREAD_MS
}

/** The reader's connections from its SUBSCRIBE until that time. */
function visits({ observed, reader, askedMs }: Question, untilMs: number): Connection[] {
  return observed.connections(reader).filter((each) => each.closedMs >= askedMs && each.askedMs <= untilMs)
}

/** At an origin that is out of reach, live messages may begin earlier. */
function ifLive(question: Question, message: Message): Excuse | undefined {
  const { observed, askedMs, grantedMs } = question
  const asking = visits(question, grantedMs)
  const inTouch = asking.every(({ gateway }) => observed.inTouch(message.gateway, gateway, askedMs, grantedMs))
  return inTouch ? undefined : 'past: origin out of reach at the SUBSCRIBE'
}

/** How long a gateway was off is known by its wall clock alone. */
function ifTimeLost({ observed }: Question, gateways: readonly string[], fromMs: number): Plea {
  const isUnsure = (gateway: string): boolean =>
    observed.wentDown(gateway, fromMs, NEVER) && observed.clockJumpedAt(gateway)
  return gateways.some(isUnsure) && 'past: clock jumped, and its gateway was down'
}

/** An age is measured at the origin, and the time that the reader has waited is added where its session was. */
function ifAgeLost(question: Question, { gateway, startMs }: Message): Plea {
  const holders = visits(question, NEVER).map((each) => each.gateway)
  return ifTimeLost(question, [gateway], startMs) || ifTimeLost(question, holders, question.askedMs)
}

/** Why `older` may be taken for the newer of two gateways' messages. Wrong clocks leave only their ages to go by. */
function ifMisdated(question: Question, older: Message, newer: Message): Plea {
  if (
    older.gateway === newer.gateway ||
    ![older, newer].some(({ gateway }) => question.observed.clockJumpedAt(gateway))
  )
    return undefined
  if (newer.startMs < older.endMs + SPREAD_MS) return 'past: close in time, by clocks that differ'
  return ifTimeLost(question, [older.gateway, newer.gateway], older.startMs)
}

function checkBounds(question: Question): void {
  const { observed, reader, count, ageMs, askedMs, grantedMs, arrivals } = question
  const past = [...arrivals]
    .filter(([message]) => isPast(question, message))
    .map(([message, atMs]) => ({ message, atMs, plea: mildest([ifLive(question, message), ifSplit(question, atMs)]) }))
  if (past.length > count) {
    // Each one too many needs an excuse of its own.
    const needed = byGround(past.map(({ plea }) => plea))[past.length - count - 1]
    observed.report('past excess', grantedMs, `${reader} asked for ${count} and got ${past.length}`, [needed])
  }
  for (const { message, atMs, plea } of past) {
    if (!question.origins.includes(message.gateway))
      observed.report('past excess', atMs, `${reader} asked for its own site and got ${describe(message)}`, [plea])
    if (message.endMs > askedMs - ageMs - SPREAD_MS) continue
    observed.report('past excess', atMs, `${reader} asked for ${ageMs} ms and got ${describe(message)}`, [
      plea,
      ifAgeLost(question, message),
    ])
  }
}

/** Each origin's messages come in order, and the past of all of them by their time. */
function checkOrder(question: Question): void {
  const { observed, reader, arrivals } = question
  const before: Message[] = []
  for (const [message, atMs] of arrivals) {
    for (const other of before) {
      const isOwn = other.gateway === message.gateway && other.client === message.client
      if (
        isOwn ? other.startMs <= message.startMs : !isPast(question, message) || other.startMs <= message.endMs + TIE_MS
      )
        continue
      observed.report('past out of order', atMs, `${reader} got ${describe(message)} after "${other.payload}"`, [
        ifSplit(question, atMs),
        !isOwn && ifLive(question, message),
        ifMisdated(question, message, other),
      ])
    }
    before.push(message)
  }
}

function checkAbsence(question: Question, message: Message): void {
  const { observed, reader, count, ageMs, askedMs, grantedMs, arrivals } = question
  const got = [...arrivals.keys()].filter(({ startMs }) => startMs <= grantedMs)
  const leavesHole = got.some(({ gateway, startMs }) => gateway === message.gateway && startMs < message.startMs)
  const newer = got.filter(({ endMs }) => endMs + TIE_MS > message.startMs)
  const mayBeTooOld = ageMs < NEVER && message.startMs < grantedMs - ageMs + SPREAD_MS
  const isOutOfBounds = newer.length >= count || mayBeTooOld || !question.origins.includes(message.gateway)
  const mayBePast = message.startMs <= grantedMs
  if (mayBePast && isOutOfBounds && !leavesHole) return

  const misdated = got
    .filter((each) => !newer.includes(each))
    .map((each) => ifMisdated(question, each, message) || undefined)
  const byClock = byGround(misdated)[count - newer.length - 1] ?? (ageMs < NEVER && ifAgeLost(question, message))
  const gaps = observed.gaps(reader)
  const ofThePast: Plea[] = [
    leavesHole ? (isOutOfBounds || byClock) && ifSplit(question, NEVER) : byClock,
    gaps.some(({ cause }) => cause === 'history') && 'past: history limit told',
    gaps.some(({ gateways }) => gateways?.split(', ').includes(message.gateway)) && 'past: origin told as unreachable',
    ...ifReplayForgotten(question),
    wasTopicForgotten(question, message) && 'past: topic forgotten by a relay that died',
  ]
  observed.report('past lost', grantedMs, `${reader} never got ${describe(message)}`, [
    observed.ifToldOfLoss(reader, askedMs),
    ...(mayBePast ? ofThePast : []),
  ])
}

/** A member's copy of a session has its subscriptions, and the past that they are owed only while a disk fails. */
function ifReplayForgotten(question: Question): Plea[] {
  const { observed, askedMs, grantedMs } = question
  const wasSplit = ifSplit(question, NEVER)
  return visits(question, grantedMs + HANDOVER_MS).map(({ gateway, askedMs: cameMs }) => {
    const atMs = Math.max(askedMs, cameMs)
    if (observed.outages.diedAlone(gateway, atMs)) return 'unsaved: died with no member in reach'
    return wasSplit && observed.ifForgotten('past: gateway down before it had saved', gateway, atMs)
  })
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
