import { quote, Refusal } from '../base/refusal.ts'
import { hasDisallowedCharacter } from '../endpoint/disallowed-characters.ts'
import { ACL_PREFIX, ACL_TOPIC } from '../sessions/delivery/conversation.ts'
import { cancelledBy, keyOf } from './conversation-key.ts'
import { mayUse } from './directory.ts'
import type { Exchange } from './exchange.ts'
import { AclError, type Expression, headOf, textOf } from './expression.ts'
import { slContent } from './sl-content.ts'

/** Makes an ordinary subscription of the agent's session. Sent again, it is agreed to again and changes nothing. */
export function subscribe(exchange: Exchange): void {
  const { client, session } = exchange.request
  const filter = filterOf(exchange)
  if (filter === undefined) return
  const key = keyOf(exchange.message)
  // A group is known by its filter, so that must be the same for every member.
  const text = filter.startsWith('$share/') ? filter : `${ACL_PREFIX}${key}/${filter}`
  const held = session.subscriptions.ofConversation(key) ?? session.subscriptions.get(text)
  if (held && (held.filter.text !== text || held.options.conversation?.key !== key)) {
    const why =
      held.filter.text === text ? 'this client is already in that group' : 'it has another filter until it is cancelled'
    exchange.decline('refuse', 'already-registered', why)
    return
  }
  if (session.outbox.isClogged) {
    exchange.decline('refuse', 'limit-exceeded', 'too many earlier answers have not been acknowledged')
    return
  }
  const { qos = 1, identifier } = session.subscriptions.get(ACL_TOPIC)?.options ?? {}
  const conversation = { key, header: exchange.header }
  session.outbox.isPaused = true
  client.subscribe([{ text, qos: qos > 0 ? 1 : 0, identifier, conversation, retained: 'if-new' }], ([outcome]) => {
    if (client.session !== session) return
    session.outbox.isPaused = false
    session.wake()
    if (outcome instanceof Refusal) exchange.declineFor(outcome)
    else exchange.agree()
  })
}

/** The cancel meta-protocol. The outbox drops what it still holds for a conversation that has ended. */
export function cancel(exchange: Exchange): void {
  const { client, session } = exchange.request
  const held = cancelledBy(exchange.message, session.subscriptions)
  if (held) client.unsubscribe([held.filter.text], () => exchange.informDone())
  else
    exchange.decline(
      'failure',
      'not-registered',
      'this names no one subscription: give its :sender and :conversation-id',
    )
}

/** Gives `undefined` if it has answered. */
function filterOf(exchange: Exchange): string | undefined {
  const { broker, session } = exchange.request
  if (exchange.text('language')?.toLowerCase() === 'mqtt-filter') {
    const filter = textOf(exchange.message.content)
    if (!filter) throw new AclError('there is no filter in :content')
    if (!hasDisallowedCharacter(filter)) return filter
    exchange.decline('refuse', 'unrecognised-parameter-value', 'the filter has a control character')
    return undefined
  }
  const reference = slContent(exchange, ':language mqtt-filter')
  const [, variable, predicate] = reference
  const [name, argument, ...more]: Expression[] = Array.isArray(predicate) ? predicate : []
  if (!/^(iota|any|all)$/.test(headOf(reference) ?? '') || !name || argument !== variable || more.length > 0)
    throw new AclError('in SL, a subscription is ((all ?e (<event type> ?e)))')
  const typeName = textOf(name) as string
  const type = broker.registry.get('types', typeName)
  if (type && mayUse(broker, session, type.topic)) return type.topic
  exchange.decline('refuse', 'unrecognised-parameter-value', `there is no event type ${quote(typeName)}`)
  return undefined
}
