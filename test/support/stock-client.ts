import { randomUUID } from 'node:crypto'
import mqtt from 'mqtt'
import { expect, onTestFinished } from 'vitest'
import { eventually } from './gateway-process.ts'

/** An MQTT.js client that remembers what it receives. It does not reconnect unless told to. */
export async function stockClient(url, options = {}) {
  const client = mqtt.connect(url, {
    clientId: `test-${randomUUID()}`,
    reconnectPeriod: 0,
    resubscribe: false,
    ...options,
  })
  onTestFinished(() => client.endAsync(true))
  const received = []
  client.on('message', (topic, payload, { qos, retain, dup, properties }) => {
    received.push({ topic, text: payload.toString(), qos, retain, dup, properties })
  })
  const connack = await new Promise((resolve, reject) => {
    client.once('connect', resolve).on('error', reject)
    client.once('close', () => reject(new Error('the connection closed before CONNACK')))
  })
  const on = (suffix = '') => received.filter(({ topic }) => topic.endsWith(suffix))

  return Object.assign(client, {
    connack,
    received,
    /** The payloads on topics that end with `suffix`. */
    texts: (suffix) => on(suffix).map(({ text }) => text),
    bodies: (suffix) => on(suffix).map(({ text }) => JSON.parse(text)),
    /** Resolves once everything published before has arrived, by sending itself a message behind it all. */
    async caughtUp() {
      const topic = `$marker/${randomUUID()}`
      await client.subscribeAsync(topic, { qos: 1 })
      await client.publishAsync(topic, '', { qos: 1 })
      await eventually(() => expect(received.findLast((message) => message.topic === topic)).toBeDefined(), 120_000)
      received.splice(
        received.findLastIndex((message) => message.topic === topic),
        1,
      )
      await client.unsubscribeAsync(topic)
    },
  })
}
