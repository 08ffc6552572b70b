import { isSubscriptionPrefix } from '../filters/subscription-filter.ts'

export const TX_TOPIC = '$me/tx'
export const TX_PREFIX = '$tx/'
export const CONSUME_PREFIX = '$me/consume/'

export function isTransactionTopic(topic: string): boolean {
  return topic[0] === '$' && (topic === TX_TOPIC || topic.startsWith(TX_PREFIX) || topic.startsWith(CONSUME_PREFIX))
}

/** Takes apart the topic on which a message has arrived. */
export function splitPrefixes(delivered: string): { prefix: string; topic: string } {
  let topic = delivered
  while (isSubscriptionPrefix(topic)) topic = topic.slice(topic.split('/', 2).join('/').length + 1)
  return { prefix: delivered.slice(0, delivered.length - topic.length), topic }
}
