import { Buffer } from 'node:buffer'
import { quote, Reason } from '../base/refusal.ts'
import { hasDisallowedCharacter } from '../endpoint/disallowed-characters.ts'
import { publishPrefixOf } from '../filters/publish-prefix.ts'
import { topicMatches } from '../filters/topic.ts'
import { addresseeOf } from './acl-message.ts'
import { search } from './directory.ts'
import type { Exchange } from './exchange.ts'
import { AclError, type Expression, headOf, literal, slotsOf, textOf } from './expression.ts'
import { slContent } from './sl-content.ts'

/** The protocol lets `agree` be left out, so a request has exactly one answer. */
export function request(exchange: Exchange): void {
  const { slots, content } = exchange.message
  if (slots.has('x-topic')) {
    publish(exchange, slots.get('x-topic'), content, slots.get('x-retain'))
    return
  }
  const action = slContent(exchange, ':X-topic')
  const act = action[2]
  const name = headOf(act)
  if (headOf(action) !== 'action' || name === undefined)
    throw new AclError('the content of a request is ((action <agent> (<function> …)))')
  if (name === 'publish') {
    const given = slotsOf(act, name)
    const unknown = [...given.keys()].find((key) => !['topic', 'payload', 'retain'].includes(key))
    if (unknown !== undefined) exchange.decline('refuse', 'unexpected-parameter', quote(unknown))
    else publish(exchange, given.get('topic'), given.get('payload'), given.get('retain'))
  } else if (name === 'search') {
    const { broker, session } = exchange.request
    const found = search(broker, session, addresseeOf(exchange.message), (act as Expression[]).slice(1))
    // Without the template, whose text could be taken for the end of the action by a reader that counts parentheses.
    exchange.act = ['search', ['df-agent-description'], ['search-constraints']]
    exchange.answer('inform', ['result', exchange.action, ['sequence', ...found]])
  } else exchange.decline('refuse', 'unsupported-function', `${quote(name)}: there are only publish and search`)
}

function publish(exchange: Exchange, ...[named, content, retained]: (Expression | undefined)[]): void {
  const topic = textOf(named)
  const retain = textOf(retained)?.toLowerCase() ?? 'false'
  if (retain !== 'true' && retain !== 'false') throw new AclError('retain is true or false')
  if (topic === undefined) {
    exchange.decline('refuse', 'missing-parameter', 'publish needs a :topic')
    return
  }
  exchange.act = ['publish', ':topic', literal(topic.slice(0, 1024))]
  const problem = topicProblemOf(exchange, topic)
  if (problem) {
    exchange.decline('refuse', 'unrecognised-parameter-value', problem)
    return
  }
  const payload = Buffer.isBuffer(content) ? content : literal(textOf(content) ?? '')
  exchange.request.publish({ topic, payload, qos: 1, retain: retain === 'true' }, (refusal) => {
    if (!refusal) exchange.informDone()
    else if (refusal.reason === Reason.quotaExceeded) exchange.decline('failure', 'limit-exceeded', refusal.message)
    else exchange.declineFor(refusal)
  })
}

/** What the intake does not check. An event that is said to be of a type must be where that type is enforced. */
function topicProblemOf(exchange: Exchange, topic: string): string | undefined {
  if (hasDisallowedCharacter(topic)) return 'the topic has a control character'
  const ontology = exchange.text('ontology') ?? ''
  const type = exchange.request.broker.registry.get('types', ontology)
  if (!type || topicMatches(type.topic, topic.slice(publishPrefixOf(topic).length))) return undefined
  return `the topic is not one of the event type ${quote(ontology)}`
}
