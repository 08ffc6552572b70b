import { createHash } from 'node:crypto'
import type { Subscription } from '../sessions/subscription.ts'
import type { Subscriptions } from '../sessions/subscriptions.ts'
import { type AclMessage, messageOf } from './acl-message.ts'
import { AclError, type Expression, headOf, literal, readExpression, textOf } from './expression.ts'

/** A platform's agents share its session, and choose their ids without knowing of each other. */
export function keyOf(message: AclMessage): string {
  const names = JSON.stringify([message.sender?.name.toLowerCase(), idOf(message) ?? message.content?.toString()])
  return createHash('sha256').update(names).digest('base64url').slice(0, 16)
}

/** Every parameter of a `cancel` is optional, so it ends the one subscription that fits what it does say. */
export function cancelledBy(cancel: AclMessage, subscriptions: Subscriptions): Subscription | undefined {
  const quoted = cancel.slots.has('conversation-id') ? undefined : quotedSubscribe(cancel)
  const named = quoted ? { ...quoted, sender: cancel.sender ?? quoted.sender } : cancel
  const exact =
    subscriptions.ofConversation(keyOf(named)) ?? subscriptions.ofConversation(keyOf({ ...named, sender: undefined }))
  const id = idOf(named)
  if (exact || (id === undefined ? named.content : named.sender)) return exact
  const agent = named.sender?.name.toLowerCase()
  const fitting = [...subscriptions.inConversations()].filter(({ options }) => {
    const answer = messageOf(readExpression(literal(`(inform ${options.conversation?.header})`)))
    if (id !== undefined) return idOf(answer) === id
    return agent === undefined || answer.receivers.some(({ name }) => name.toLowerCase() === agent)
  })
  return fitting.length === 1 ? fitting[0] : undefined
}

function idOf({ slots }: AclMessage): string | undefined {
  return textOf(slots.get('conversation-id') ?? slots.get('in-reply-to') ?? slots.get('reply-with'))
}

/** The content of a `cancel` may be the message that it ends, alone or as `((action <agent> <message>))`. */
function quotedSubscribe({ content }: AclMessage): AclMessage | undefined {
  try {
    let act: Expression | undefined = content && readExpression(content)
    if (Array.isArray(act) && headOf(act) === undefined) act = act[0]
    if (Array.isArray(act) && headOf(act) === 'action') act = act[2]
    const message = act && headOf(act) === 'subscribe' ? messageOf(act) : undefined
    return message?.content && message
  } catch (error) {
    if (error instanceof AclError) return undefined
    throw error
  }
}
