import type { Stage } from '../strand.ts'
import { allGateways, type Feature, NOTICES, RECOVERED_MS, TRANSIENT } from './feature.ts'
import { describe, type Message, NEVER, type Observed, type Plea, SPREAD_MS } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

const READER = 'expiry-reader'
const LEAVER = 'expiry-leaver'
/** The way to and from a client, and a sync. */
const SLACK_MS = 50
const RELAY_WAIT_MS = 3000

/** Messages that expire while their reader is away, and a session that expires while its client is. */
export class ExpiryStrand implements Feature {
  private readonly senders: Senders
  private readonly reader: Roamer
  private readonly visitor: Roamer
  private readonly leaver: Roamer
  private readonly sessionLifeMs: number
  private readonly livesMs = new Map<string, number>()

  constructor(private readonly stage: Stage) {
    const { random, busyMs } = stage
    const gateways = allGateways(stage)
    this.senders = new Senders('expiry', stage, gateways)
    this.reader = new Roamer(READER, stage, { window: 32 }).connect(random.pick(gateways))
    this.reader.subscribe('expiry/news/#', 1).subscribe(NOTICES, 1)
    this.visitor = new Roamer('expiry-visitor', stage, TRANSIENT)
    this.sessionLifeMs = Math.max(1000, Math.round(random.between(0, busyMs / 4000)) * 1000)
    this.leaver = new Roamer(LEAVER, stage, { expiryMs: this.sessionLifeMs }).connect(random.pick(gateways))
    this.leaver.subscribe('expiry/nothing', 1)
  }

  schedule(): number[] {
    const { site, random, busyMs } = this.stage
    const gateways = allGateways(this.stage)
    const moves = [this.reader, this.leaver].flatMap((roamer) => roamer.wander(gateways, 0, ['disconnect']))
    for (const afterMs of this.senders.times(6 + random.below(8))) {
      const expiresAfterMs = 1000 * (1 + random.below(1 + busyMs / 5000))
      const retain = random.chance(0.3)
      const topic = `expiry/${retain ? 'state' : 'news'}/${this.livesMs.size}`
      this.livesMs.set(this.senders.send(afterMs, { topic, qos: 1, retain, expiresAfterMs }), expiresAfterMs)
    }
    const gateway = random.pick(gateways)
    site.timeline.after(random.between(busyMs / 2, busyMs + RECOVERED_MS), () =>
      this.visitor.connect(gateway).subscribe('expiry/state/#', 1),
    )
    return moves
  }

  comeToRest(): void {
    this.reader.comeToRest(allGateways(this.stage))
    this.leaver.leave('disconnect')
  }

  check(observed: Observed): void {
    for (const message of observed.messages('expiry-sender')) this.checkMessage(observed, message)
    this.checkSession(observed)
  }

  private checkMessage(observed: Observed, message: Message): void {
    const lifeMs = this.livesMs.get(message.payload) as number
    const roamer = message.topic.startsWith('expiry/state/') ? this.visitor : this.reader
    const client = roamer.id
    const connections = observed.connections(client)
    const arrival = observed.deliveries(client).find(({ payload }) => payload === message.payload)
    const diesMs = message.startMs + lifeMs
    const named = `${describe(message)}, which had ${lifeMs} ms`

    if (arrival) {
      // Running time stands still in a gateway that is off, and an age does not grow on a link that is stalled.
      const wasHeld = connections.some(
        ({ gateway, askedMs }) =>
          askedMs <= arrival.atMs && !observed.inTouch(message.gateway, gateway, message.startMs, arrival.atMs),
      )
      // What was sent on a connection that then ended is sent again, expired or not.
      const wasSent = connections.some(
        (each) =>
          each.askedMs <= diesMs + SPREAD_MS &&
          each.closedMs <= arrival.atMs &&
          roamer.foundGoneMs(each) >= message.startMs - SLACK_MS,
      )
      if (arrival.atMs > diesMs + SPREAD_MS)
        observed.report('expired message', arrival.atMs, `${client} got ${named}`, [
          wasSent && 'expiry: sent again after its end',
          wasHeld && 'expiry: held out of reach',
        ])
      return
    }
    const subscribedMs = observed.of(client, 'suback')[0]?.atMs ?? NEVER
    // A relay waits for its silent peers before it installs a filter, and the first message on a topic waits with it.
    const isCalm = observed.gateways.every((other) => observed.inTouch(message.gateway, other, message.startMs, diesMs))
    const chances = connections.flatMap(({ gateway, acceptedMs, closedMs }): Plea[] => {
      const dueMs = Math.max(acceptedMs, message.endMs, subscribedMs) + 2 * SPREAD_MS
      const untilMs = dueMs + (isCalm ? 0 : RELAY_WAIT_MS)
      const wasThere = (atMs: number): boolean =>
        atMs < Math.min(closedMs, diesMs) && observed.inTouch(message.gateway, gateway, message.startMs, atMs)
      if (!wasThere(dueMs)) return []
      if (!wasThere(untilMs)) return ['expiry: relay waited for a broken link']
      return [observed.ifSplit('expiry: session split', client, message.startMs, untilMs)]
    })
    if (chances.length === 0) return
    observed.report('expired early', diesMs, `${client} was there for ${named}`, [
      observed.ifToldOfLoss(client, message.startMs),
      ...(chances.every(Boolean) ? chances : []),
    ])
  }

  private checkSession(observed: Observed): void {
    const { leaver, sessionLifeMs } = this
    const all = observed.connections(LEAVER)
    const accepted = all.filter(({ acceptedMs }) => acceptedMs < NEVER)
    for (const [index, next] of accepted.entries()) {
      const last = accepted[index - 1]
      if (!last) continue
      const split = observed.ifSplit('expiry: session split', LEAVER, last.askedMs, next.acceptedMs)
      const away = `${LEAVER} left ${last.gateway} at ${last.closedMs.toFixed(1)} with ${sessionLifeMs} ms`
      const wasUnsaved = observed.outages.diedAlone(last.gateway, last.acceptedMs)
      if (!next.present && next.acceptedMs < last.closedMs + sessionLifeMs - SLACK_MS) {
        observed.report('session expired early', next.acceptedMs, away, [
          split,
          wasUnsaved && 'unsaved: died with no member in reach',
        ])
      }
      // Its time away may start again when its gateway does, and when a connection is tried that is never accepted.
      const tries = all.filter(({ askedMs }) => askedMs >= last.askedMs && askedMs < next.askedMs)
      const restarts = tries
        .flatMap(({ gateway }) => observed.faults.crashes(gateway))
        .filter(({ fromMs }) => fromMs < next.askedMs)
      const isOver = (awayMs: number): boolean => next.askedMs > awayMs + sessionLifeMs + SLACK_MS
      if (!next.present || !tries.every((each) => isOver(leaver.foundGoneMs(each)))) continue
      observed.report('session outlived', next.acceptedMs, away, [
        split,
        restarts.some(({ untilMs }) => !isOver(untilMs)) && 'expiry: time away began again at a restart',
      ])
    }
    const { sessions, endMs } = observed.evidence
    for (const { gateway, client } of sessions) {
      if (client === LEAVER) observed.report('session outlived', endMs, `${gateway} still has ${LEAVER}`)
    }
  }
}
