import { LAST_MOMENTS_MS } from '../checker-splits.ts'
import { KEEP_ALIVE_MS } from '../simulated-client.ts'
import type { Stage } from '../strand.ts'
import { allGateways, type Feature, NOTICES } from './feature.ts'
import { type Connection, HANDOVER_MS, NEVER, type Observed, PATIENCE_MS, type Plea, SPREAD_MS } from './observed.ts'
import { Roamer } from './roamer.ts'

/** A gateway that starts waits up to 3 s for its peers, and half a second for their word of its clients. */
const STARTUP_MS = 3500
const UNSAVED = 'will: gateway down before it had saved'
const WATCHER = 'wills-watcher'

type Ending = 'goodbye' | 'hang up' | 'silence'

interface Will {
  payload: string
  askedMs: number
  /** How the client ended the connection, if it did. */
  ending?: Ending
}

interface Testator {
  id: string
  /** As it takes effect: a session that ends with its connection does not wait. */
  delayMs: number
  wills: Will[]
}

/** Clients leave a new will with each connection, and end it in every way. One watcher stays where it is. */
export class WillsStrand implements Feature {
  private readonly testators: Testator[] = []
  private readonly watcherAt: string

  constructor(private readonly stage: Stage) {
    this.watcherAt = stage.random.pick(allGateways(stage))
    new Roamer(WATCHER, stage).connect(this.watcherAt).subscribe('wills/#', 2).subscribe(NOTICES, 1)
  }

  schedule(): number[] {
    return [1, 2].flatMap((number) => this.scheduleTestator(`wills-client-${number}`))
  }

  comeToRest(): void {}

  check(observed: Observed): void {
    for (const testator of this.testators) {
      const connections = observed.connections(testator.id)
      for (const [index, connection] of connections.entries()) {
        const will = testator.wills.find(({ askedMs }) => askedMs === connection.askedMs) as Will
        this.checkWill(observed, will, testator, connection, connections.slice(index + 1))
      }
    }
  }

  private scheduleTestator(id: string): number[] {
    const { site, random, busyMs } = this.stage
    const client = site.client(id)
    const [persistent, delayMs] = [random.chance(0.6), random.pick([0, 0, 1000, 3000])]
    const testator: Testator = { id, delayMs: persistent ? delayMs : 0, wills: [] }
    this.testators.push(testator)
    const moments: number[] = []
    for (
      let afterMs = random.between(0, 300);
      afterMs < busyMs;
      afterMs += random.pick([0, 1]) * random.between(0, 6000)
    ) {
      const gateway = random.pick(allGateways(this.stage))
      const ending = random.pick(['goodbye', 'hang up', 'hang up', 'silence', 'silence', 'stay'] as const)
      const will: Will = { payload: `${id} ${moments.length}`, askedMs: site.timeline.nowMs + afterMs }
      const options = { will: { topic: `wills/${id}`, payload: will.payload, qos: 2, delayMs } } as const
      site.timeline.at(will.askedMs, () => {
        const former = testator.wills.at(-1)
        if (former && client.at) former.ending = 'silence'
        testator.wills.push(will)
        client.connect(gateway, persistent ? options : { ...options, cleanStart: true, expiryMs: 0 })
      })
      afterMs = Math.min(busyMs, afterMs + random.between(300, 300 + busyMs / 3))
      moments.push(afterMs)
      site.timeline.after(afterMs, () => {
        if (ending === 'stay' || !client.at) return
        will.ending = ending
        if (ending === 'silence') client.drop()
        else client.disconnect(ending === 'hang up')
      })
      afterMs += random.between(1, 50)
    }
    return moments
  }

  private checkWill(
    observed: Observed,
    will: Will,
    { id, delayMs }: Testator,
    own: Connection,
    later: Connection[],
  ): void {
    const { gateway, closedMs } = own
    const arrivals = observed.deliveries(WATCHER).filter(({ payload }) => payload === will.payload)
    const [first, second] = arrivals
    const named = `the will "${will.payload}", left at ${gateway} at ${own.askedMs.toFixed(1)},`
    if (first && second) {
      const isForgotten = observed.outages.wasDestroyed(first.gateway, first.atMs, first.atMs + LAST_MOMENTS_MS)
      observed.report('will repeated', second.atMs, `${named} came twice`, [
        isForgotten && arrivals.length === 2 && 'repeat: last two seconds',
      ])
    }

    // When the gateway can know that the client has gone, and when the will is due, at the earliest and the latest.
    const crashes = observed.faults.crashes(gateway).filter(({ untilMs }) => untilMs > own.askedMs)
    const foundMs = will.ending === 'silence' ? closedMs + KEEP_ALIVE_MS : closedMs
    const earliestMs = Math.min(foundMs, crashes[0]?.fromMs ?? NEVER) + delayMs
    let dueMs = foundMs + delayMs
    for (const { fromMs, untilMs } of crashes) {
      if (observed.mayHaveForgotten(gateway, dueMs) || fromMs <= dueMs) dueMs = untilMs + STARTUP_MS + delayMs
    }
    if (first && first.atMs < earliestMs - 10)
      observed.report('will early', first.atMs, `${named} came before it was due`)

    const saidGoodbye = will.ending === 'goodbye' && own.acceptedMs < NEVER
    if (first && saidGoodbye) {
      observed.report('will unwanted', first.atMs, `${named} came after DISCONNECT`, [
        observed.ifForgotten(UNSAVED, gateway, closedMs),
      ])
    }
    const takeovers = later.flatMap((next) => takeover(observed, own, next, earliestMs, delayMs) ?? [])
    if (first && takeovers.length > 0) {
      const pleas = takeovers.map(({ plea }) => plea)
      observed.report(
        'will unwanted',
        first.atMs,
        `${named} came although its client had connected again`,
        pleas.every(Boolean) ? pleas : [],
      )
    }

    const mayBeWithdrawn = will.ending === 'goodbye' || later.some(({ askedMs }) => askedMs < dueMs + SPREAD_MS)
    if (own.acceptedMs === NEVER || dueMs === NEVER || mayBeWithdrawn) return
    const pleas: Plea[] = [
      // Connections on two sides of a split have no order, so the earlier may take the later one's place.
      observed.ifSplit('will: session split', id, own.askedMs, own.askedMs + HANDOVER_MS),
      observed.outages.diedAlone(gateway, own.acceptedMs) && 'unsaved: died with no member in reach',
    ]
    if (!first)
      observed.report('will lost', dueMs, `${named} never came`, [...pleas, observed.ifToldOfLoss(WATCHER, earliestMs)])
    if (first && first.atMs > observed.heardBy(gateway, this.watcherAt, dueMs) + PATIENCE_MS) {
      observed.report('will late', first.atMs, `${named} was due at ${dueMs.toFixed(1)}`, pleas)
    }
  }
}

/** Present if the will's gateway must have heard of the next connection before it published the will. */
function takeover(
  observed: Observed,
  own: Connection,
  next: Connection,
  earliestMs: number,
  delayMs: number,
): { plea?: Plea } | undefined {
  const { gateway } = own
  if (next.acceptedMs === NEVER) return undefined
  const heardMs = next.acceptedMs + (next.gateway === gateway ? 0 : SPREAD_MS)
  const heardAlive = heardMs < earliestMs - 10 && observed.inTouch(gateway, next.gateway, next.askedMs, heardMs)
  if (asksAtStart(observed, own, next, earliestMs, delayMs)) return {}
  return heardAlive ? { plea: observed.ifForgotten(UNSAVED, gateway, heardMs) } : undefined
}

/** Whether the will's gateway died first, and could ask about the next connection at its start. */
function asksAtStart(
  observed: Observed,
  own: Connection,
  next: Connection,
  earliestMs: number,
  delayMs: number,
): boolean {
  const { gateway } = own
  const death = observed.faults.crashes(gateway).find(({ untilMs }) => untilMs > own.askedMs)
  if (!death || next.gateway === gateway || earliestMs < death.fromMs + delayMs) return false
  const [fromMs, untilMs] = [death.untilMs, death.untilMs + STARTUP_MS + HANDOVER_MS]
  const wasAlone = observed.faults.during(gateway, next.gateway, fromMs + 1e-6, untilMs) !== undefined
  return next.acceptedMs < fromMs && next.closedMs > untilMs && !wasAlone
}
