import type { Stage } from '../strand.ts'
import { allGateways, type Feature, homeMesh, RECOVERED_MS, TRANSIENT } from './feature.ts'
import { describe, HANDOVER_MS, type Message, type Observed, type Plea, SPREAD_MS } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

const TOPICS = ['retained/mode', 'retained/door/front', 'retained/door/back']
const FILTER = 'retained/#'
const VISIT_MS = 2000

/** One site's members set and clear retained messages. Readers subscribe once each, anywhere, and some roam at once. */
export class RetainedStrand implements Feature {
  private readonly senders: Senders
  private readonly roamers: Roamer[] = []
  private readonly visitors: string[] = []
  private readonly lastVisitors: string[] = []

  constructor(private readonly stage: Stage) {
    this.senders = new Senders('retained', stage, homeMesh(stage))
  }

  schedule(): number[] {
    const { site, random, busyMs } = this.stage
    const gateways = allGateways(this.stage)
    const writes = this.senders.times(4 + random.below(8))
    for (const afterMs of writes) {
      const payload = random.chance(0.25) ? '' : undefined
      this.senders.send(afterMs, { topic: random.pick(TOPICS), qos: random.pick([1, 2]), retain: true, payload })
    }
    for (const afterMs of this.senders.times(3, writes)) this.visitors.push(this.visit(random.pick(gateways), afterMs))

    const roamer = new Roamer('retained-roamer', this.stage, { window: random.pick([1, 8]) })
    const subscribeMs = random.between(100, busyMs)
    const next = random.pick(gateways)
    this.roamers.push(roamer.connect(random.pick(gateways)))
    site.timeline.after(subscribeMs, () => roamer.subscribe(FILTER, 1))
    site.timeline.after(subscribeMs + random.between(0, random.pick([20, 200])), () => roamer.connect(next))
    return [...writes, subscribeMs]
  }

  comeToRest(): void {
    for (const gateway of allGateways(this.stage)) this.lastVisitors.push(this.visit(gateway, RECOVERED_MS))
  }

  check(observed: Observed): void {
    const messages = observed.messages('retained-')
    for (const topic of TOPICS) {
      const writes = messages.filter((message) => message.topic === topic)
      for (const reader of [...this.visitors, ...this.lastVisitors, ...this.roamers.map(({ id }) => id)]) {
        checkReader(observed, reader, topic, writes)
      }
      const answers = this.lastVisitors.map(
        (id) => observed.deliveries(id).find((each) => each.topic === topic)?.payload,
      )
      if (new Set(answers).size > 1) {
        observed.report(
          'retained differs',
          observed.evidence.endMs,
          `the gateways give ${JSON.stringify(answers)} for ${topic}`,
        )
      }
    }
  }

  private visit(gateway: string, afterMs: number): string {
    const { timeline } = this.stage.site
    const visitor = new Roamer(
      `retained-visitor-${this.visitors.length + this.lastVisitors.length}`,
      this.stage,
      TRANSIENT,
    )
    timeline.after(Math.max(0, afterMs), () => visitor.connect(gateway).subscribe(FILTER, 1))
    timeline.after(Math.max(0, afterMs) + VISIT_MS, () => visitor.leave('disconnect'))
    return visitor.id
  }
}

function checkReader(observed: Observed, reader: string, topic: string, writes: readonly Message[]): void {
  const [asked] = observed.of(reader, 'subscribe')
  const [granted] = observed.of(reader, 'suback')
  if (!asked || !granted) return
  const connections = observed.connections(reader).filter(({ closedMs }) => closedMs >= asked.atMs)
  // Another site's retained messages are fetched for each subscription, so that site has to be in reach.
  const canAsk = (gateway: string, write: Message): boolean =>
    observed.outages.inOneMesh(gateway, write.gateway) ||
    observed.inTouch(gateway, write.gateway, asked.atMs - SPREAD_MS, granted.atMs + HANDOVER_MS)
  const known = writes.filter((write) =>
    connections.every(({ gateway }) => observed.mustKnow(gateway, write, asked.atMs)),
  )
  const fetched = known.filter((write) => connections.every(({ gateway }) => canAsk(gateway, write)))
  const mayBe = (payload: string, heard: readonly Message[]): boolean =>
    (payload === '' && heard.length === 0) ||
    writes.some((write) => write.payload === payload && !heard.some((later) => observed.replaces(later, write)))
  const ifNotFetched = (payload: string): Plea =>
    mayBe(payload, fetched) && 'retained: site out of reach at the SUBSCRIBE'

  const arrivals = observed.deliveries(reader).filter((each) => each.topic === topic)
  for (const { payload, retain, atMs } of arrivals) {
    if (!retain || (payload !== '' && mayBe(payload, known))) continue
    observed.report(
      'retained stale',
      atMs,
      `${reader} got "${payload}" on ${topic}, which had been replaced or cleared`,
      [payload !== '' && ifNotFetched(payload)],
    )
  }
  const [first] = connections
  const leftEarly = reader.includes('visitor') && first && first.closedMs < granted.atMs + SPREAD_MS
  if (arrivals.length > 0 || mayBe('', known) || leftEarly) return
  observed.report('retained missing', granted.atMs, `${reader} never got ${describe(known.at(-1) as Message)}`, [
    ifNotFetched(''),
    // A member's copy of a session does not say which retained messages it is still owed.
    observed.ifSplit('retained: session split', reader, asked.atMs, granted.atMs + HANDOVER_MS),
  ])
}
