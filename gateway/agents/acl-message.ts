import { Buffer } from 'node:buffer'
import {
  AclError,
  type Expression,
  headOf,
  literal,
  membersOf,
  readableItems,
  slotsOf,
  textOf,
  writeExpression,
} from './expression.ts'

export const SERVICE_NAME = 'waypost'
/** A subscription keeps them, and repeats them with every event. */
const MAX_HEADER_LENGTH = 2000
/** Those that take an answer to its conversation, the most needed first. */
const REPLY_PARAMETERS = [':conversation-id', ':reply-with', ':sender', ':reply-to', ':receiver', ':protocol']

export interface AgentId {
  name: string
  addresses: string[]
}

export interface AclMessage {
  performative: string
  sender: AgentId | undefined
  receivers: AgentId[]
  replyTo: AgentId[]
  content: Buffer | undefined
  /** Every parameter, by its name in lower case. */
  slots: Map<string, Expression>
}

/** Throws only `AclError`. */
export function messageOf(expression: Expression): AclMessage {
  const performative = headOf(expression)
  if (performative === undefined) throw new AclError('a message is (performative :parameter value …)')
  const slots = slotsOf(expression, performative)
  const given = slots.get('content')
  const content = given === undefined || Buffer.isBuffer(given) ? given : literal(textOf(given) as string)
  const isBase64 = textOf(slots.get('x-jade-encoding'))?.toLowerCase() === 'base64'
  if (isBase64 && /[^\sA-Za-z\d+/=]/.test(content?.toString() ?? '')) throw new AclError('the content is not Base64')
  return {
    performative,
    sender: membersOf(slots.get('sender')).map(agentIdOf)[0],
    receivers: membersOf(slots.get('receiver')).map(agentIdOf),
    replyTo: membersOf(slots.get('reply-to')).map(agentIdOf),
    content: content && isBase64 ? Buffer.from(content.toString(), 'base64') : content,
    slots,
  }
}

/** What a malformed message still says of where its answer belongs. */
export function salvagedMessage(payload: Uint8Array, clientId: string): AclMessage {
  const items = readableItems(payload)
  const kept: Expression[] = [headOf(items) ?? 'unknown']
  for (const name of REPLY_PARAMETERS) {
    const at = items.findIndex((item) => typeof item === 'string' && item.toLowerCase() === name)
    const value = at < 0 ? undefined : items[at + 1]
    if (value === undefined || (typeof value === 'string' && value[0] === ':')) continue
    try {
      replyHeader(messageOf([...kept, name, value]), clientId)
      kept.push(name, value)
    } catch (error) {
      if (!(error instanceof AclError)) throw error
    }
  }
  return messageOf(kept)
}

export function agentIdOf(expression: Expression): AgentId {
  if (!Array.isArray(expression)) return { name: textOf(expression) as string, addresses: [] }
  const slots = slotsOf(expression, 'agent-identifier')
  const name = textOf(slots.get('name'))
  if (!name) throw new AclError('an agent-identifier needs a :name')
  return { name, addresses: membersOf(slots.get('addresses')).map((address) => textOf(address) as string) }
}

export function agentExpression({ name, addresses }: AgentId): Expression {
  const where = addresses.length > 0 ? [':addresses', ['sequence', ...addresses]] : []
  return ['agent-identifier', ':name', /^[:?]/.test(name) ? literal(name) : name, ...where]
}

/** The gateway answers to whatever it is called. An address with a password is left out, since answers are stored. */
export function addresseeOf({ receivers }: AclMessage): AgentId {
  const { name = SERVICE_NAME, addresses = [] } = receivers[0] ?? {}
  return { name, addresses: addresses.filter((address) => /^https?:\/\/[^@]+$/.test(address)) }
}

/** The parameters by which an answer belongs to `message`. */
export function replyHeader(message: AclMessage, clientId: string): string {
  const { sender, replyTo, slots } = message
  const receivers = replyTo.length > 0 ? replyTo : [sender ?? { name: clientId }]
  const parameters = {
    sender: agentExpression(addresseeOf(message)),
    receiver: ['set', ...receivers.map(({ name }) => agentExpression({ name, addresses: [] }))],
    protocol: slots.get('protocol'),
    'conversation-id': slots.get('conversation-id'),
    'in-reply-to': slots.get('reply-with'),
    ontology: slots.get('ontology'),
  }
  const header = Object.entries(parameters)
    .flatMap(([name, value]) => (value === undefined ? [] : `:${name} ${writeExpression(value)}`))
    .join(' ')
  if (header.length <= MAX_HEADER_LENGTH) return header
  throw new AclError(`the names and ids of a conversation may take ${MAX_HEADER_LENGTH} characters at most`)
}
