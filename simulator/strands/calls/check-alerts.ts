import { type Connection, type Message, NEVER, type Observed, SPREAD_MS, touches } from '../observed.ts'
import { MeshState } from './mesh-state.ts'
import { ALERTS, DESK, MANAGER, type Press, type Ward } from './ward.ts'

export interface CallTiming {
  /** From a press to a handset in a healthy site, and from a step's time or a connection. */
  promptMs: number
  /** The same in a site that has a fault: the others have to notice it, or a start has to give up on them. */
  despiteFaultMs: number
  /** From a gateway to its client. */
  lastHopMs: number
}

const SIMULATED: CallTiming = { promptMs: 1000, despiteFaultMs: 6000, lastHopMs: 10 }

/** One message on `$me/alerts`. */
interface Shown {
  client: string
  gateway: string
  atMs: number
  id: string
  state: string
  place: string
  by?: string
  events: { payload: Pick<Press, 'device' | 'action'> }[]
}

/** A connection, from when its client was subscribed. */
type Attendance = Connection & { client: string; readyMs: number }

interface Case {
  observed: Observed
  mesh: MeshState
  ward: Omit<Ward, 'acts'>
  timing: CallTiming
  attendances: Attendance[]
}

/** All that concerns one alert. */
interface Story {
  name: string
  press: Press
  shown: Shown[]
  /** By those whom its steps name. */
  answers: Message[]
}

/** G10, as the handsets saw it. */
export function checkAlerts(observed: Observed, ward: Case['ward'], timing = SIMULATED): void {
  const clients = [...ward.staff, MANAGER]
  const mesh = new MeshState(observed, ward.members)
  const subject = {
    observed,
    mesh,
    ward,
    timing,
    attendances: clients.flatMap((client) => attendancesOf(observed, client)),
  }
  const all = clients
    .flatMap((client) => observed.deliveries(client))
    .map(({ client, gateway, atMs, payload }): Shown => ({ ...JSON.parse(payload), client, gateway, atMs }))
    .sort((a, b) => a.atMs - b.atMs)
  const answers = observed.messages('calls-').filter(({ topic, client }) => topic === ALERTS && client !== DESK)
  for (const press of ward.presses) {
    const name = `the ${press.action} of ${press.device} at ${press.atMs.toFixed(1)}`
    const ofPress = all.filter(
      ({ events: [cause] }) => cause?.payload.device === press.device && cause.payload.action === press.action,
    )
    const ids = [...new Set(ofPress.map(({ id }) => id))]
    checkArrival(subject, press, name, ofPress)
    if (ids.length > 1)
      observed.report('G10 doubled', press.atMs, `${name} raised ${ids.length} alerts`, [
        !wasHeardTogether(subject, press) && 'call: doubled, its hearers out of reach',
      ])
    for (const id of ids) {
      const shown = ofPress.filter((each) => each.id === id)
      const story = { name, press, shown, answers: answers.filter(({ payload }) => JSON.parse(payload).id === id) }
      checkPlace(subject, story)
      checkRinging(subject, story)
      checkEnding(subject, story)
    }
  }
}

function attendancesOf(observed: Observed, client: string): Attendance[] {
  return observed.connections(client).flatMap((connection) => {
    const isDuring = ({ atMs }: { atMs: number }): boolean =>
      atMs >= connection.acceptedMs && atMs <= connection.closedMs
    const granted = observed.of(client, 'suback').find(isDuring)?.atMs ?? NEVER
    const readyMs = observed.of(client, 'subscribe').some(isDuring) ? granted : connection.acceptedMs
    return readyMs < NEVER ? { ...connection, client, readyMs } : []
  })
}

/** A press that a live radio has heard reaches a person, and soon if one is in reach. */
function checkArrival(
  { observed, mesh, ward, timing, attendances }: Case,
  press: Press,
  name: string,
  shown: Shown[],
): void {
  const { atMs, hearers } = press
  const firstMs = shown.find(({ state }) => state === 'raised')?.atMs ?? NEVER
  const cuts = observed.evidence.history.filter((each) => each.type === 'crash' && each.atMs >= atMs)
  const live = hearers.filter(
    (gateway) =>
      !cuts.some((each) => 'gateway' in each && each.gateway === gateway && each.atMs < atMs + timing.despiteFaultMs),
  )
  if (hearers.length > 0 && firstMs === NEVER)
    observed.report('G10 unheard', atMs, `${name} reached nobody`, [live.length === 0 && 'call: all its hearers died'])
  const limitMs = mesh.wasCalm(atMs, atMs + timing.promptMs) ? timing.promptMs : timing.despiteFaultMs
  if (firstMs <= atMs + limitMs) return
  // The nearest may be one who is just walking out of range, or whose gateway has just died.
  const waiting = attendances.filter(
    ({ client, readyMs, closedMs }) =>
      client !== MANAGER && !ward.nearestOnly && readyMs < atMs && closedMs > atMs + limitMs,
  )
  for (const { client, gateway } of hearers.length > 0 ? waiting : []) {
    const inReach = mesh.sideOf(gateway, atMs).some((member) => hearers.includes(member))
    observed.report('G10 late', atMs + limitMs, `${name} has not reached ${client} at ${gateway}`, [
      !(inReach && mesh.wasSteady(atMs, atMs + limitMs)) && 'call: late, out of reach',
    ])
  }
}

/** All that heard it were running and linked, and nothing had just broken or been mended. */
function wasHeardTogether({ observed, mesh, timing }: Case, { atMs, hearers }: Press): boolean {
  const side = mesh.sideOf(hearers[0] ?? '', atMs)
  const isSteady = mesh.wasSteady(atMs - observed.outages.recoveryMs, atMs + timing.despiteFaultMs)
  return mesh.wasCalm(atMs, atMs + timing.promptMs) || (isSteady && hearers.every((each) => side.includes(each)))
}

function checkPlace(subject: Case, { name, press, shown }: Story): void {
  const { observed } = subject
  const { nearest, hearers, place } = press
  const wrong = shown.find((each) => each.place !== place)
  if (!wrong) return
  const isUnseen = nearest !== undefined && !(hearers.includes(nearest) && wasHeardTogether(subject, press))
  observed.report('G10 wrong place', wrong.atMs, `${name} was made in ${place}, not ${wrong.place}`, [
    isUnseen && "call: its room's radio out of reach",
  ])
}

/** Until it is answered, each connection of those whom a step has named is given it, and nobody before their step. */
function checkRinging(
  { observed, mesh, ward, timing, attendances }: Case,
  { name, press, shown, answers }: Story,
): void {
  const raised = shown.filter(({ state }) => state === 'raised')
  const [first] = raised
  if (!first) return
  const early = raised.find(({ client, atMs }) => client === MANAGER && atMs < press.atMs + ward.widenMs)
  // How long a gateway was off is known by its wall clock alone.
  if (early && !ward.passesOn)
    observed.report('G10 early', early.atMs, `${name} reached the manager before its step`, [
      observed.clockJumped && mesh.wasBroken(press.atMs, early.atMs) && 'call: clock jumped, and a gateway was down',
    ])

  const answeredMs = answers[0]?.startMs ?? NEVER
  for (const { client, gateway, acceptedMs, readyMs, closedMs } of attendances) {
    if (closedMs < first.atMs || readyMs > answeredMs) continue
    const hadItMs = raised.find((each) => each.client === client)?.atMs ?? NEVER
    const stepMs = client === MANAGER ? first.atMs + ward.widenMs : ward.nearestOnly ? NEVER : first.atMs
    const knownMs = Math.max(readyMs, Math.min(hadItMs, stepMs), mesh.heardBy(first.gateway, gateway, first.atMs))
    if (knownMs === NEVER) continue
    const lastMs = Math.min(closedMs, answeredMs, observed.evidence.endMs)
    const missed = (dueMs: number): boolean =>
      dueMs < lastMs && !raised.some((each) => each.client === client && each.atMs >= acceptedMs && each.atMs <= dueMs)
    const dueMs = dueAfter({ mesh, observed, timing }, gateway, knownMs, first.atMs)
    const unhinderedMs = Math.max(readyMs, Math.min(hadItMs, stepMs)) + timing.despiteFaultMs + SPREAD_MS
    if (missed(Math.min(dueMs, unhinderedMs)))
      observed.report('G10 silent', dueMs, `${client} at ${gateway} has not been given ${name}, which is open`, [
        !missed(dueMs) && 'call: late, out of reach',
        observed.outages.diedAlone(first.gateway, press.atMs, first.atMs - press.atMs) &&
          ward.members.every((member) => observed.mayHaveForgotten(member, first.atMs)) &&
          'unsaved: died with no member in reach',
      ])
  }
}

/** The end of the first stretch in which the gateway had the peace to ring. */
function dueAfter(
  { mesh, observed, timing }: Pick<Case, 'mesh' | 'observed' | 'timing'>,
  gateway: string,
  fromMs: number,
  raisedMs: number,
): number {
  const steadyMs = mesh.firstStretch(fromMs, timing.despiteFaultMs, 'wasSteady')
  // If all that had the alert were off, and their clocks are wrong, that time may not count.
  const lostTime = observed.clockJumped && touches(observed.faults.crashes(gateway), raisedMs, fromMs)
  if (lostTime) return observed.evidence.endMs - 1
  const despiteFault = mesh.sideOf(gateway, steadyMs).length > 0 ? steadyMs + timing.despiteFaultMs : NEVER
  return Math.min(mesh.firstStretch(fromMs, timing.promptMs, 'wasCalm') + timing.promptMs, despiteFault)
}

/** It ends by an answer alone, on every handset, and for good. */
function checkEnding({ observed, mesh, timing }: Case, { name, shown, answers }: Story): void {
  for (const { client, gateway, atMs, state, by } of shown) {
    const isAnswered = ({ confirmed, gateway: at, endMs }: Message): boolean =>
      confirmed && (at === gateway ? endMs : mesh.heardBy(at, gateway, endMs - SPREAD_MS / 2)) + timing.lastHopMs < atMs
    const isOld = ({ confirmed, endMs }: Message): boolean => confirmed && endMs + SPREAD_MS + timing.lastHopMs < atMs
    if (state === 'raised' && answers.some((answer) => isAnswered(answer) || isOld(answer)))
      observed.report('G10 rang again', atMs, `${client} at ${gateway} was given ${name}, which has been answered`, [
        !answers.some(isAnswered) && 'call: rang while cut off from its answer',
      ])
    if (state === 'cleared' && !answers.some((answer) => answer.client === by && answer.startMs < atMs))
      observed.report('G10 withdrawn', atMs, `${client} was told that ${by} had answered ${name}`)
  }
  if (!answers.some(({ confirmed }) => confirmed)) return
  for (const [client, { state }] of new Map(shown.map((each) => [each.client, each]))) {
    if (state === 'raised') observed.report('G10 left ringing', observed.evidence.endMs, `${client} still has ${name}`)
  }
}
