import { stockClient } from '../support/stock-client.ts'

export const site = `types:
  door-event:
    topic: door/#
    schema: { type: object, required: [state], properties: { state: { enum: [open, closed] } } }
`
export const OPEN = '{"state":"open"}'
export const AJAR = '{"state":"ajar"}'
export const REASON = 'it is not of type "door-event": field "state" must be one of "open", "closed"'
export const publish = (client, topic, text, options = {}) => client.publishAsync(topic, text, { qos: 1, ...options })

export async function subscriber(url, filter, options = {}) {
  const client = await stockClient(url, options)
  await client.subscribeAsync(filter, { qos: 1 })
  return client
}
