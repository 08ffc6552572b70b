import type { AgentRequest } from '../broker/agent-requests.ts'
import { messageOf, salvagedMessage } from './acl-message.ts'
import { Exchange } from './exchange.ts'
import { AclError, readExpression } from './expression.ts'
import { request } from './fipa-request.ts'
import { cancel, subscribe } from './fipa-subscribe.ts'

const ACTS = new Map([
  ['subscribe', { perform: subscribe, protocol: /^fipa-subscribe$/i }],
  ['request', { perform: request, protocol: /^fipa-request$/i }],
  ['cancel', { perform: cancel, protocol: /^fipa-(subscribe|request)$/i }],
])
/** To answer a complaint with another could go on for ever. */
const COMPLAINTS = ['not-understood', 'failure', 'refuse']

/** The event service agent: answers one ACL message. */
export function serveAgent(asked: AgentRequest): void {
  let exchange: Exchange | undefined
  try {
    const message = messageOf(readExpression(asked.payload))
    if (COMPLAINTS.includes(message.performative)) {
      asked.done()
      return
    }
    exchange = new Exchange(asked, message)
    const act = ACTS.get(message.performative)
    const protocol = exchange.text('protocol')
    if (!act) exchange.decline('not-understood', 'unsupported-act', 'there are only subscribe, cancel and request')
    else if (protocol === undefined || act.protocol.test(protocol)) act.perform(exchange)
    else exchange.decline('not-understood', 'unsupported-value', 'the protocol does not have this act')
  } catch (error) {
    if (!(error instanceof AclError)) throw error
    exchange ??= new Exchange(asked, salvagedMessage(asked.payload, asked.session.id))
    exchange.decline('not-understood', 'unrecognised-value', error.message)
  }
}
