import { type AclMessage, messageOf } from '../../gateway/agents/acl-message.ts'
import { readExpression, textOf } from '../../gateway/agents/expression.ts'
import { ACL_TOPIC } from '../../gateway/sessions/delivery/conversation.ts'
import type { Evidence, Violation } from '../checker-case.ts'
import type { Excused } from '../checker-excuses.ts'
import type { Outages } from '../checker-outages.ts'
import type { Stage, Strand } from '../strand.ts'
import { allGateways, NOTICES } from './feature.ts'
import { describe, Observed } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

const AGENT = 'agents-agent'
const FILTER = 'agents/#'
const [KEPT, CANCELLED] = ['kept', 'cancelled']

/**
 * A roaming agent has two conversations and a plain subscription, all on one filter. The conversation that it keeps
 * must bring all that the plain subscription does, and the other nothing once its cancel has been answered.
 */
export class AgentsStrand implements Strand {
  private readonly senders: Senders
  private readonly agent: Roamer

  constructor(private readonly stage: Stage) {
    const gateways = allGateways(stage)
    this.senders = new Senders('agents', stage, gateways)
    this.agent = new Roamer(AGENT, stage).connect(stage.random.pick(gateways))
    this.agent.subscribe(ACL_TOPIC, 1).subscribe(NOTICES, 1).subscribe(FILTER, 1)
  }

  schedule(): number[] {
    const { site, random, busyMs } = this.stage
    for (const id of [KEPT, CANCELLED]) this.say('subscribe', id, `:language mqtt-filter :content "${FILTER}"`)
    const cancelMs = random.between(0, busyMs)
    site.timeline.after(cancelMs, () => this.say('cancel', CANCELLED))
    const moments = [...this.agent.wander(allGateways(this.stage)), cancelMs]
    for (const afterMs of this.senders.times(10, moments)) this.senders.send(afterMs, { topic: 'agents/news', qos: 1 })
    return moments
  }

  comeToRest(): void {
    this.agent.comeToRest(allGateways(this.stage))
  }

  check(evidence: Evidence, outages: Outages, excused?: Excused): Violation[] {
    const observed = new Observed(evidence, outages, excused)
    const deliveries = observed.deliveries(AGENT)
    const heard = (id: string): (AclMessage & { atMs: number })[] =>
      deliveries
        .filter(({ topic }) => topic === ACL_TOPIC)
        .map(({ payload, atMs }) => ({ atMs, ...messageOf(readExpression(Buffer.from(payload))) }))
        .filter(({ slots }) => textOf(slots.get('conversation-id')) === id)
    const ifSplit = (fromMs: number, untilMs: number): ReturnType<Observed['ifSplit']> =>
      observed.ifSplit('agents: session split', AGENT, fromMs, untilMs)

    const kept = heard(KEPT)
    const agreedMs = kept.find(({ performative }) => performative === 'agree')?.atMs ?? Number.POSITIVE_INFINITY
    for (const message of observed.messages('agents-sender')) {
      const isOwed =
        observed.heardBy(observed.connections(AGENT)[0]?.gateway ?? '', message.gateway, agreedMs) < message.startMs
      if (!isOwed || !deliveries.some(({ payload }) => payload === message.payload)) continue
      if (kept.some(({ content }) => content?.toString() === message.payload)) continue
      observed.report('agent missed', message.startMs, `${AGENT} was not informed of ${describe(message)}`, [
        observed.ifToldOfLoss(AGENT, message.startMs),
        ifSplit(0, message.startMs),
      ])
    }

    const cancelled = heard(CANCELLED)
    const endedAt = cancelled.findIndex(({ content }) => content?.includes('(done '))
    const late = endedAt < 0 ? undefined : cancelled.slice(endedAt).find(({ slots }) => slots.has('x-topic'))
    if (late) {
      const detail = `${AGENT} got "${late.content}" after the answer to its cancel`
      observed.report('agent not cancelled', late.atMs, detail, [ifSplit(0, late.atMs)])
    }
    return observed.violations
  }

  private say(act: string, id: string, rest = ''): void {
    this.agent.client.publish(ACL_TOPIC, `(${act} :conversation-id ${id} ${rest})`)
  }
}
