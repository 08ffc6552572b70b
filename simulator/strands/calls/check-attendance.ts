import { type Message, NEVER, type Observed, SPREAD_MS } from '../observed.ts'
import { MeshState } from './mesh-state.ts'
import { ALERTS } from './ward.ts'

export const CARERS = ['attend-carer-1', 'attend-carer-2', 'attend-carer-3']
export const BUTTON = 'attend-button'
export const ROOM = 'attend-room'
const PROMPT_MS = 1000

export interface Shift {
  members: readonly string[]
  attendMs: number
  repeatMs: number | undefined
}

interface Shown {
  client: string
  atMs: number
  id: string
  state: 'raised' | 'accepted' | 'cleared'
  by?: string
  presses: number
}

type Said = Message & { id?: string; done?: boolean; place?: string }

interface Case extends Shift {
  observed: Observed
  mesh: MeshState
  shown: Shown[]
  presses: Said[]
  answers: Said[]
  reports: Said[]
  /** Who has asked to be off duty. */
  resting: Said | undefined
}

/** G10 for alerts that must be attended, as the handsets saw it. What must happen soon is owed only by a calm site. */
export function checkAttendance(observed: Observed, shift: Shift): void {
  const said = observed.messages('attend-').map((each): Said => ({ ...JSON.parse(each.payload), ...each }))
  const on = (topic: string): Said[] => said.filter((each) => each.topic.endsWith(topic))
  const subject: Case = {
    ...shift,
    observed,
    mesh: new MeshState(observed, shift.members),
    shown: CARERS.flatMap((client) => observed.deliveries(client))
      .filter(({ topic }) => topic === ALERTS)
      .map(({ client, atMs, payload }): Shown => ({ ...JSON.parse(payload), client, atMs }))
      .sort((a, b) => a.atMs - b.atMs),
    presses: on('attend/press'),
    answers: on(ALERTS),
    reports: on('$me/location'),
    resting: on('$me/duty')[0],
  }
  for (const check of [checkCauses, checkPresses, checkAcceptances, checkRepeats, checkDuty, checkEnd]) check(subject)
}

/** Nothing is accepted or ended but by what its `by` has done. */
function checkCauses({ observed, shown, answers, reports }: Case): void {
  for (const { client, atMs, id, state, by } of shown) {
    const own = answers.filter((each) => each.id === id && each.client === by && each.startMs < atMs)
    const hasCome = reports.some((each) => each.client === by && each.place === ROOM && each.startMs < atMs)
    const hasAccepted = own.some(({ done }) => !done)
    if (state === 'accepted' && !hasAccepted)
      observed.report('G10 withdrawn', atMs, `${client} was told that ${by} had accepted ${id}`)
    if (state === 'cleared' && !own.some(({ done }) => done) && !(hasAccepted && hasCome))
      observed.report('G10 withdrawn', atMs, `${client} was told that ${by} had dealt with ${id}`)
  }
}

/** Each press rings, and joins the alert that is open. */
function checkPresses(subject: Case): void {
  const { observed, mesh, shown, presses } = subject
  for (const { startMs, confirmed } of presses) {
    const dueMs = startMs + PROMPT_MS
    if (!confirmed || !mesh.wasCalm(startMs, dueMs)) continue
    const soon = shown.filter(({ atMs }) => atMs > startMs && atMs <= dueMs)
    const rang = soon.some((each) => each.state === 'raised' || isAcceptedWithPress(subject, each, startMs))
    if (!rang && CARERS.some((client) => wasAttentive(subject, client, startMs, dueMs)))
      observed.report('G10 unheard', dueMs, `the press at ${startMs.toFixed(1)} rang nobody`)
  }
  const [first, second] = [...new Set(shown.map(({ id }) => id))].map((id) => shown.find((each) => each.id === id))
  if (first && second && mesh.wasCalm(0, second.atMs) && !mayHaveEnded(subject, first.id, second.atMs))
    observed.report('G10 doubled', second.atMs, `${second.id} was raised while ${first.id} was open`)
}

/** An acceptance that is sent after a press can overtake its ring. The carers must still be shown the press. */
function isAcceptedWithPress({ shown, answers }: Case, { id, state, by, presses }: Shown, pressedMs: number): boolean {
  const acceptance = answers.find((each) => each.id === id && each.client === by && !each.done)
  const before = shown.filter((each) => each.id === id && each.atMs <= pressedMs)
  return (
    state === 'accepted' && (acceptance?.startMs ?? 0) > pressedMs && before.every((each) => each.presses < presses)
  )
}

/** The first acceptance gives quiet for `attend` and no longer, and an arrival ends the alert. */
function checkAcceptances(subject: Case): void {
  const { observed, mesh, shown, presses, answers, reports, attendMs } = subject
  for (const { id = '', client, startMs, endMs } of answers.filter(({ done, confirmed }) => confirmed && !done)) {
    const ofAlert = shown.filter((each) => each.id === id)
    const wasPressed = (untilMs: number): boolean =>
      presses.some(
        (each) => each.startMs < untilMs && Math.min(each.endMs, each.startMs + 10_000) + PROMPT_MS > startMs,
      )
    const isFirst = answers.find((each) => each.id === id)?.startMs === startMs
    const dueMs = endMs + attendMs + PROMPT_MS
    if (isFirst && mesh.wasCalm(0, dueMs)) {
      const rings = ofAlert.filter(({ state, atMs }) => state === 'raised' && atMs > endMs + SPREAD_MS)
      const [firstMs = NEVER] = rings.map(({ atMs }) => atMs)
      if (firstMs < startMs + attendMs - SPREAD_MS && !wasPressed(firstMs))
        observed.report('G10 rang again', firstMs, `${id} rang while ${client} was on the way`)
      const isOwed =
        !mayHaveEnded(subject, id, dueMs) && !wasPressed(dueMs) && wasAttentive(subject, client, startMs, dueMs)
      if (firstMs > dueMs && isOwed) observed.report('G10 silent', dueMs, `nobody came to ${id}, and it did not ring`)
    }
    const [before, ...after] = [
      reports.findLast((each) => each.client === client && each.startMs < startMs),
      ...reports.filter((each) => each.client === client && each.startMs > endMs),
    ]
    const [arrival, next] = after
    if (before?.place === ROOM || arrival?.place !== ROOM || !arrival.confirmed) continue
    const seenMs = arrival.endMs + PROMPT_MS
    const isOwed =
      mesh.wasCalm(startMs, seenMs) &&
      (next?.startMs ?? NEVER) > seenMs &&
      !presses.some((each) => Math.abs(each.startMs - arrival.startMs) < PROMPT_MS) &&
      wasAttentive(subject, client, arrival.startMs, seenMs)
    if (isOwed && !ofAlert.some(({ state, atMs }) => state === 'cleared' && atMs <= seenMs))
      observed.report('G10 left ringing', seenMs, `${client} has come to ${id}, which goes on`)
  }
}

function checkRepeats(subject: Case): void {
  const { observed, mesh, shown, repeatMs } = subject
  if (repeatMs === undefined) return
  for (const [index, { client, id, state, atMs }] of shown.entries()) {
    const dueMs = atMs + repeatMs + PROMPT_MS
    const nextMs = shown.slice(index + 1).find((each) => each.client === client && each.id === id)?.atMs ?? NEVER
    if (state === 'raised' && nextMs > dueMs && mesh.wasCalm(atMs, dueMs) && wasAttentive(subject, client, atMs, dueMs))
      observed.report('G10 silent', dueMs, `${id} was not repeated to ${client}`)
  }
}

function checkDuty(subject: Case): void {
  const { observed, mesh, shown, resting } = subject
  const first = resting?.confirmed && shown.find(({ client }) => client === resting.client)
  if (!first || !mesh.wasCalm(0, first.atMs)) return
  const fromMs = (subject.presses[0]?.startMs ?? 0) - PROMPT_MS
  const working = CARERS.find((client) => client !== first.client && wasAttentive(subject, client, fromMs, first.atMs))
  if (working && resting.endMs < fromMs)
    observed.report('G10 early', first.atMs, `${first.client} was rung while off duty, though ${working} was there`)
}

/** Whatever has happened meanwhile, no alert stays accepted, and all agree on whether each is over. */
function checkEnd({ observed, shown, answers }: Case): void {
  const { endMs } = observed.evidence
  const last = [...new Map(shown.map((each) => [`${each.client} ${each.id}`, each])).values()]
  for (const { client, id, state } of last) {
    const isOver =
      answers.some((each) => each.id === id && each.done && each.confirmed) ||
      last.some((each) => each.id === id && each.state === 'cleared')
    if (state === 'accepted') observed.report('G10 silent', endMs, `${id} is still accepted at ${client}`)
    else if (state === 'raised' && isOver) observed.report('G10 left ringing', endMs, `${client} still has ${id}`)
  }
}

function mayHaveEnded({ answers, reports }: Case, id: string, atMs: number): boolean {
  const own = answers.filter((each) => each.id === id && each.startMs < atMs)
  const hasCome = ({ client }: Said): boolean =>
    reports.some((each) => each.client === client && each.place === ROOM && each.startMs < atMs)
  return own.some((answer) => answer.done || hasCome(answer))
}

/** It was connected and subscribed all that time. One that is off duty counts only from a moment at which it was rung. */
function wasAttentive({ observed, shown, resting }: Case, client: string, fromMs: number, untilMs: number): boolean {
  if (resting?.client === client && !shown.some((each) => each.client === client && each.atMs === fromMs)) return false
  const isSubscribed = observed.of(client, 'suback').some(({ atMs }) => atMs <= fromMs)
  const isConnected = observed
    .connections(client)
    .some(({ acceptedMs, closedMs }) => acceptedMs <= fromMs && closedMs > untilMs)
  return isSubscribed && isConnected && untilMs < observed.evidence.endMs
}
