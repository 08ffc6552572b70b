import { type Excuse, gravest } from '../checker-excuses.ts'
import type { Stage } from '../strand.ts'
import { allGateways, type Feature, homeMesh, NOTICES } from './feature.ts'
import { type Connection, describe, FLUSH_MS, type Message, NEVER, type Observed } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

const WALKER = 'myloc-walker'
const LOCATION = '$me/location'
const ROOMS = ['myloc-1', 'myloc-2', 'myloc-3', 'myloc-4']

const roomOf = ({ topic }: Message): string => topic.split('/')[1] as string
const placeIn = ({ payload }: { payload: string }): string | null => JSON.parse(payload).place

/** A handset reports its room as it roams within its site, and follows that room's alarms from every gateway. */
export class MyLocStrand implements Feature {
  private readonly senders: Senders
  private readonly walker: Roamer

  constructor(private readonly stage: Stage) {
    const { site, random } = stage
    const home = homeMesh(stage)
    // They lie in a row, so that some moves are foreseen and others are jumps.
    for (const [index, room] of ROOMS.entries()) {
      site.gateway(home[0] as string).core?.registry.set('places', room, { doors: ROOMS.slice(index + 1, index + 2) })
    }
    this.senders = new Senders('myloc', stage, allGateways(stage))
    const walker = new Roamer(WALKER, stage).connect(random.pick(home))
    const qos = random.pick([1, 2] as const)
    this.walker = walker
    site.timeline.after(400, () => {
      this.report(random.pick(ROOMS))
      walker.subscribe(LOCATION, 1).subscribe('$near/room@myLoc/myloc/#', qos).subscribe(NOTICES, 1)
    })
  }

  schedule(): number[] {
    const { site, random, busyMs } = this.stage
    const moves = this.walker.wander(homeMesh(this.stage))
    const steps = this.senders.times(2 + random.below(4), moves).sort((a, b) => a - b)
    for (const [index, afterMs] of steps.entries()) {
      const room = random.pick(ROOMS)
      site.timeline.after(Math.max(0, afterMs), () => this.report(room))
      const stayMs = (steps[index + 1] ?? busyMs) - afterMs
      for (const sinceMs of [random.between(-50, 0), random.between(0, 150), random.between(0, stayMs)]) {
        this.senders.send(afterMs + sinceMs, { topic: `$at/${room}/myloc/alarm`, qos: 2 })
      }
    }
    for (const afterMs of this.senders.times(8, steps)) {
      this.senders.send(afterMs, { topic: `$at/${random.pick(ROOMS)}/myloc/alarm`, qos: 2 })
    }
    return [...moves, ...steps]
  }

  comeToRest(): void {
    this.walker.comeToRest(homeMesh(this.stage))
  }

  check(observed: Observed): void {
    const alarms = observed.messages('myloc-sender')
    const reports = observed.messages(WALKER)
    checkStrays(observed, alarms)
    checkTold(observed, reports)
    for (const alarm of alarms) checkBlackout(observed, alarm, reports)
  }

  private report(place: string): void {
    this.walker.client.publish(LOCATION, JSON.stringify({ place }))
  }
}

/** Each alarm comes while its room is the one that the handset was last told. */
function checkStrays(observed: Observed, alarms: readonly Message[]): void {
  const seen = new Set<string>()
  let told: { place: string | null; atMs: number } | undefined
  for (const delivery of observed.deliveries(WALKER)) {
    const { topic, payload, atMs } = delivery
    const isRepeat = seen.has(payload)
    seen.add(payload)
    if (topic === LOCATION) told = { place: placeIn(delivery), atMs }
    const alarm = alarms.find((each) => each.payload === payload)
    if (!alarm || isRepeat || !told || roomOf(alarm) === told.place) continue
    // What was being fetched for an earlier stay when its link broke is not waited for.
    const toldMs = told.atMs
    const wasCutOff = ({ gateway, askedMs, closedMs }: Connection): boolean =>
      askedMs <= toldMs && closedMs >= alarm.startMs && !observed.inTouch(alarm.gateway, gateway, alarm.startMs, toldMs)
    observed.report('G7 old place', atMs, `${describe(alarm)} came while the handset was in ${told.place}`, [
      observed.ifSplit('myLoc: session split', WALKER, Math.min(toldMs, alarm.startMs), atMs),
      alarm.startMs < toldMs &&
        observed.connections(WALKER).some(wasCutOff) &&
        'myLoc: origin out of reach at the move',
    ])
  }
}

/** What it is told last is what it reported last. */
function checkTold(observed: Observed, reports: readonly Message[]): void {
  const told = observed.deliveries(WALKER).findLast(({ topic }) => topic === LOCATION)
  const alike = reports.filter((report) => told && placeIn(report) === placeIn(told))
  // For each report of that place, why each later one may have been lost.
  const losses = alike.map((report) =>
    reports.filter((later) => observed.replaces(later, report)).map((later) => ifLost(observed, later)),
  )
  if (losses.some((each) => each.length === 0)) return
  const pleas = losses.map((each) => each.every(Boolean) && gravest(each))
  observed.report('G7 not told', observed.evidence.endMs, `the handset was last told ${told?.payload}`, pleas)
}

/** A report is saved by the member that publishes the handset's location, which may be any. */
function ifLost(observed: Observed, { gateway, endMs }: Message): Excuse | undefined {
  const { outages, gateways } = observed
  const wasUnsaved = gateways.some(
    (each) => outages.inOneMesh(each, gateway) && outages.diedAlone(each, endMs, FLUSH_MS),
  )
  const forgotten = observed.ifForgotten('myLoc: gateway down before it had saved', gateway, endMs)
  return forgotten ?? (wasUnsaved ? 'unsaved: died with no member in reach' : undefined)
}

function checkBlackout(observed: Observed, alarm: Message, reports: readonly Message[]): void {
  const deliveries = observed.deliveries(WALKER)
  const told = deliveries.findLast(({ topic, atMs }) => topic === LOCATION && atMs < alarm.startMs)
  if (!alarm.confirmed || !told || placeIn(told) !== roomOf(alarm)) return
  if (deliveries.some(({ payload }) => payload === alarm.payload)) return
  // An alarm is judged by where the handset is when it reaches the handset's gateway, whichever that is by then.
  const connections = observed.connections(WALKER).filter(({ acceptedMs }) => acceptedMs < NEVER)
  const reachedMs = Math.min(
    ...connections.map(({ gateway, acceptedMs }, index) => {
      const heardMs = observed.heardBy(alarm.gateway, gateway, Math.max(alarm.endMs, acceptedMs))
      return heardMs < (connections[index + 1]?.askedMs ?? NEVER) ? heardMs : NEVER
    }),
  )
  const sinceMs = reports.findLast(({ startMs }) => startMs < told.atMs)?.startMs ?? 0
  const hasMoved = reports.some(
    (each) => each.startMs >= sinceMs && each.startMs <= reachedMs && placeIn(each) !== roomOf(alarm),
  )
  if (hasMoved) return
  const wasTold = observed.gaps(WALKER).some(({ cause }) => cause === 'moves')
  observed.report(
    'G7 blackout',
    alarm.endMs,
    `${describe(alarm)} never came, though the handset had been told that room`,
    [
      observed.ifToldOfLoss(WALKER, alarm.startMs),
      wasTold && observed.ifSplit('myLoc: session split', WALKER, 0, NEVER),
    ],
  )
}
