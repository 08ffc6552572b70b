import { Reason, type Refusal } from '../base/refusal.ts'
import type { AgentRequest } from '../broker/agent-requests.ts'
import { type Draft, entryOf } from '../log/entry.ts'
import { ACL_TOPIC, aclString } from '../sessions/delivery/conversation.ts'
import { addressedTo } from '../sessions/private-topic.ts'
import { type AclMessage, addresseeOf, agentExpression, replyHeader } from './acl-message.ts'
import { type Expression, literal, textOf, writeExpression } from './expression.ts'

/** One message from an agent, and the ways to answer it. Each of those ends the request. */
export class Exchange {
  readonly header: string
  /** What the answer says was done, or not. It leaves payloads out, so that the log has each only once. */
  act: Expression

  constructor(
    readonly request: AgentRequest,
    readonly message: AclMessage,
  ) {
    this.header = replyHeader(message, request.session.id)
    this.act = [/^[a-z][a-z-]{0,30}$/.test(message.performative) ? message.performative : 'unknown']
  }

  get action(): Expression {
    return ['action', agentExpression(addresseeOf(this.message)), this.act]
  }

  text(parameter: string): string | undefined {
    return textOf(this.message.slots.get(parameter))
  }

  /** Through the log, so that it waits for an agent that has gone meanwhile, and follows one that moves. */
  answer(performative: string, ...content: Expression[]): void {
    const { broker, done } = this.request
    broker.log.appendDurably(this.draft(performative, content), done)
  }

  /** Straight into the outbox, ahead of the retained and past events that the subscription is already owed. */
  agree(): void {
    const { broker, session, done } = this.request
    session.deliverNow(entryOf(this.draft('agree', [this.action, 'true']), '', 0, broker.clock.wallMs(), 0))
    done()
  }

  informDone(): void {
    this.answer('inform', ['done', this.action])
  }

  decline(performative: 'refuse' | 'failure' | 'not-understood', predicate: string, why: string): void {
    this.answer(performative, this.action, [predicate, literal(why)])
  }

  declineFor({ reason, message }: Refusal): void {
    if (reason === Reason.notAuthorized) this.decline('refuse', 'unauthorised', message)
    else if (reason === Reason.quotaExceeded) this.decline('refuse', 'limit-exceeded', message)
    else if (reason === Reason.implementationSpecific) this.decline('failure', 'internal-error', message)
    else this.decline('refuse', 'unrecognised-parameter-value', message)
  }

  private draft(performative: string, content: Expression[]): Draft {
    const { id, user = '' } = this.request.session
    const asked = this.message.slots.get('language')
    const language = typeof asked === 'string' && /^fipa-sl[012]?$/i.test(asked) ? asked : 'fipa-sl0'
    const said = aclString(writeExpression(content, 'sl'))
    const payload = literal(`(${performative} ${this.header} :language ${language} :content ${said})`)
    return { topic: addressedTo(id, ACL_TOPIC), payload, qos: 1, retain: false, publisher: '', extras: { user } }
  }
}
