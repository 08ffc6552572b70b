import { setTimeout as sleep } from 'node:timers/promises'
import mqtt from 'mqtt'
import { expect, onTestFinished } from 'vitest'
import { eventually } from './gateway-process.ts'
import { stockClient } from './stock-client.ts'

export const upTo = (count) => Array.from({ length: count }, (_, number) => number)

export const persistent = (clientId, protocolVersion = 4) => ({
  clientId,
  protocolVersion,
  clean: false,
  ...(protocolVersion === 5 && { properties: { sessionExpiryInterval: 3600 } }),
})

export async function publishAt(gateway, topic, texts, options = {}) {
  const publisher = await stockClient(gateway.url)
  await Promise.all(texts.map((text) => publisher.publishAsync(topic, String(text), { qos: 2, ...options })))
  await publisher.endAsync()
}

/** A short account of the first departure from 0, 1, 2… in place of a diff of many thousand lines. */
export function firstFault(numbers, count) {
  const at = upTo(Math.max(count, numbers.length)).find((index) => index >= count || numbers[index] !== index)
  return at === undefined ? undefined : `at ${at} of ${count}: ${numbers.slice(Math.max(0, at - 2), at + 4)}`
}

/** MQTT 3.1.1 and 5, each at QoS 1 and 2. */
export function handsetsOfEachKind(name = 'handset') {
  return [4, 5].flatMap((level) => [1, 2].map((qos) => roamingHandset(`${name}-level${level}-qos${qos}`, level, qos)))
}

/** MQTT.js with a persistent session, for topics on which the numbers from 0 up are published. */
function roamingHandset(id, protocolVersion, qos) {
  /** The client's half of the session, which outlives each connection. */
  const incomingStore = new mqtt.Store({ clean: false })
  const numbers = new Map()
  /** Messages whose acknowledgement a gateway has certainly read, and those for which that is not known yet. */
  const [settled, unsettled] = [new Set(), new Set()]
  const wrongRepeats = []
  let client: mqtt.MqttClient
  onTestFinished(() => client?.endAsync(true))

  const handset = {
    id,
    count: 0,
    numbersOn: (topic) => numbers.get(topic) ?? [],

    /** Resolves with `sessionPresent`. */
    connect({ url }) {
      const session = persistent(id, protocolVersion)
      client = mqtt.connect(url, { ...session, incomingStore, reconnectPeriod: 0, resubscribe: false })
      const thisStay = new Set()
      client.on('message', (topic, payload, packet) => {
        const message = `${topic} ${payload}`
        if (packet.qos !== qos) throw new Error(`${id} got ${message} at QoS ${packet.qos}`)
        if (settled.has(message) || thisStay.has(message)) wrongRepeats.push(message)
        thisStay.add(message)
        if (!numbers.has(topic)) numbers.set(topic, [])
        numbers.get(topic).push(Number(payload))
        handset.count++
        if (!client.disconnecting) unsettled.add(message)
      })
      return new Promise((resolve, reject) => {
        client.once('connect', ({ sessionPresent }) => resolve(sessionPresent)).on('error', reject)
        client.once('close', () => reject(new Error(`${id}: the connection closed before CONNACK`)))
      })
    },

    subscribe: (filter) => client.subscribeAsync(filter, { qos }),

    /** The answer to a packet sent after the acknowledgements shows that the gateway has read them. */
    async settle() {
      await sleep(0)
      const acknowledged = [...unsettled]
      await client.unsubscribeAsync('nothing')
      for (const message of acknowledged) settled.add(message)
      unsettled.clear()
    },

    async leave(abruptly = false) {
      await client.endAsync(abruptly)
      unsettled.clear()
    },

    /** Waits for `count` numbers: all of them, in order, and none twice but at QoS 1 what was unacknowledged. */
    async expectAll(topic, count) {
      const what = `${id} on ${topic}`
      await eventually(() => expect(handset.numbersOn(topic).includes(count - 1), what).toBe(true), 60_000)
      const got = handset.numbersOn(topic)
      expect(firstFault(qos === 2 ? got : [...new Set(got)], count), what).toBeUndefined()
      expect(wrongRepeats, what).toEqual([])
    },
  }
  return handset
}
