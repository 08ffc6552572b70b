import type { Core } from '../../gateway/broker/core.ts'
import type { Evidence, Violation } from '../checker-case.ts'
import type { SimulatedClient } from '../simulated-client.ts'
import type { Stage, Strand } from '../strand.ts'
import { homeMesh, RECOVERED_MS } from './feature.ts'

const USER = 'active-user'
const TOPIC = '$me/rules/count'
/** Each instance numbers its inputs, and reports those numbers and the ones that it hears. */
const CODE = `
function onEvent(event, { state, params, send, emit }) {
  state.count = (state.count ?? 0) + 1
  send(state.count)
  emit({ at: params.at, from: params.at, count: state.count, input: event.payload })
}
function onPeer(count, { params, emit }, sender) {
  emit({ at: params.at, from: sender.gateway, count })
}`

interface Report {
  at: string
  from: string
  count: number
  input?: string
  state?: string
}

/** An active subscription has an instance at each member and at their children. No fault may make one skip or repeat. */
export class ActiveStrand implements Strand {
  private readonly home: string
  private readonly gateways: string[]
  private readonly owner: SimulatedClient
  private readonly sent: { input: string; isAcknowledged: boolean }[] = []

  constructor(private readonly stage: Stage) {
    const { site, random } = stage
    const members = homeMesh(stage)
    const children = Object.entries(site.layout.uplinks ?? {}).flatMap(([child, parent]) =>
      members.includes(parent) ? child : [],
    )
    this.home = random.pick(members)
    this.gateways = [...members, ...children]
    const user = { role: 'service', ids: [] as string[], code: true, incarnation: 'first' } as const
    const { registry } = site.gateway(this.home).core as Core
    registry.set('users', USER, user)
    for (const child of children) {
      registry.set('uplinks', child, { key: 'key', users: [USER] })
      site.gateway(child).core?.registry.set('users', USER, { ...user, inheritedBy: child })
    }
    const active = this.gateways.map((at) => ({ topic: `active/${at}`, params: { at } }))
    this.owner = site.client('active-owner').connect(this.home, { user: USER })
    site.timeline.after(300, () =>
      this.owner.subscribe(TOPIC, 2).publish(TOPIC, JSON.stringify({ active, code: CODE })),
    )
  }

  schedule(): number[] {
    const { site, random, busyMs } = this.stage
    const moments = Array.from({ length: 10 }, () => random.between(0, busyMs))
    for (const afterMs of moments) {
      const gateway = random.pick(this.gateways)
      site.timeline.after(afterMs, () => this.publishAt(gateway))
    }
    return moments
  }

  comeToRest(): void {
    const { site } = this.stage
    site.timeline.after(RECOVERED_MS, () => {
      this.owner.connect(this.home, { user: USER })
      for (const gateway of this.gateways) this.publishAt(gateway)
    })
  }

  check({ history, endMs }: Evidence): Violation[] {
    // State is kept at one gateway only, and a failing disk lets a call act before it is saved.
    if (history.some(({ type }) => ['wipe', 'disk-full', 'disk-hung'].includes(type))) return []
    const violations: Violation[] = []
    const report = (detail: string): unknown => violations.push({ kind: 'active subscription', atMs: endMs, detail })
    // A crash may repeat a delivery at QoS 1, which is the same text again.
    const reports = [...new Set(this.owner.received)].map((text): Report => JSON.parse(text))
    const countsOf = (at: string, from: string): number[] =>
      reports.filter((each) => each.at === at && each.from === from).map(({ count }) => count)
    if (reports.some(({ state }) => state === 'stopped')) report('it was stopped')
    if (this.sent.length === 0) report('no gateway has it')
    const isWhole = this.stage.smallLimits.length === 0
    for (const { input, isAcknowledged } of this.sent) {
      const calls = reports.filter((each) => each.input === input).length
      if (calls > 1 || (calls === 0 && isAcknowledged && isWhole)) report(`${input} was taken ${calls} times`)
    }
    for (const from of this.gateways) {
      const own = countsOf(from, from)
      if (own.some((count, at) => (isWhole ? count !== at + 1 : count <= (own[at - 1] ?? 0))))
        report(`${from} counted ${own}`)
      for (const at of isWhole ? this.gateways : [])
        if (String(countsOf(at, from)) !== String(own)) report(`${at} heard ${countsOf(at, from)} of ${from}'s ${own}`)
    }
    return violations
  }

  private publishAt(gateway: string): void {
    const { core } = this.stage.site.gateway(gateway)
    if (!core?.active.names().includes('count')) return
    const sent = { input: `input ${this.sent.length}`, isAcknowledged: false }
    this.sent.push(sent)
    const posting = { topic: `active/${gateway}`, payload: Buffer.from(sent.input), qos: 1, retain: false } as const
    core.intake.take({ id: 'active-sensor' }, posting, () => (sent.isAcknowledged = true))
  }
}
