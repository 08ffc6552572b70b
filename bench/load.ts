import { generate } from 'mqtt-packet'
import { type ProtocolVersion, packetType, RawClient } from './raw-client.ts'

/** One publisher sends `messages` at QoS 1, and each subscriber gets them all. */
export interface Load {
  protocolVersion: ProtocolVersion
  subscribers: number
  messages: number
}

/** How many messages the publisher may have unacknowledged. */
export const publisherWindow = 1000
/** A payload ends in its message's number. */
export const payloadBytes = 64

export const topic = 'bench/load'
const roundTimeoutMs = 120_000
const pubackHeader = 0x4002

/** Seconds until all is acknowledged and delivered. Fails if a message is lost, repeated or out of order. */
export async function runLoad(port: number, load: Load): Promise<number> {
  const clients: RawClient[] = []
  let fail!: (error: Error) => void
  const failure = new Promise<never>((_, reject) => {
    fail = reject
  })
  const timeout = setTimeout(() => fail(new Error(`messages still missing after ${roundTimeoutMs} ms`)), roundTimeoutMs)

  async function connected(clientId: string): Promise<RawClient> {
    const client = new RawClient(port, load.protocolVersion, fail)
    clients.push(client)
    await client.connect(clientId)
    return client
  }

  async function timeRound(): Promise<number> {
    const deliveries: Promise<void>[] = []
    for (let index = 0; index < load.subscribers; index++) {
      const subscriber = await connected(`subscriber-${index}`)
      await subscriber.subscribe(topic)
      deliveries.push(receiveAll(subscriber, load.messages))
    }
    const publisher = await connected('publisher')
    const packets = encodePublishes(load)
    const startMs = performance.now()
    await Promise.all([publishAll(publisher, packets, load.messages), ...deliveries])
    return (performance.now() - startMs) / 1000
  }

  try {
    return await Promise.race([timeRound(), failure])
  } finally {
    clearTimeout(timeout)
    for (const client of clients) client.close()
  }
}

export function encodePublishes({ messages, protocolVersion }: Load): Buffer {
  const payload = Buffer.alloc(payloadBytes, 'x')
  const template = generate(
    { cmd: 'publish', topic, payload, qos: 1, messageId: 1, dup: false, retain: false },
    { protocolVersion },
  )
  const packetIdAt = template.indexOf(topic) + topic.length
  const packets = Buffer.alloc(template.length * messages, template)
  for (let number = 0; number < messages; number++) {
    packets.writeUInt16BE((number % 0xffff) + 1, number * template.length + packetIdAt)
    packets.writeUInt32BE(number, (number + 1) * template.length - 4)
  }
  return packets
}

export function publishAll(publisher: RawClient, packets: Buffer, messages: number): Promise<void> {
  const packetBytes = packets.length / messages
  let sent = 0
  let acknowledged = 0
  return new Promise((resolve) => {
    publisher.onPacket = (type): void => {
      if (type !== packetType.puback) throw new Error(`the publisher got a packet of type ${type}`)
      if (++acknowledged === messages) resolve()
    }
    publisher.afterRead = (): void => {
      const upTo = Math.min(messages, acknowledged + publisherWindow)
      if (upTo > sent) publisher.write(packets.subarray(sent * packetBytes, upTo * packetBytes))
      sent = upTo
    }
    publisher.afterRead()
  })
}

export function receiveAll(subscriber: RawClient, messages: number): Promise<void> {
  const packetIds: number[] = []
  let received = 0
  return new Promise((resolve) => {
    subscriber.onPacket = (type, bytes, start, end): void => {
      if (type !== packetType.publish) throw new Error(`a subscriber got a packet of type ${type}`)
      const number = bytes.readUInt32BE(end - 4)
      if (number !== received) throw new Error(`a subscriber got message ${number} when ${received} was due`)
      packetIds.push(bytes.readUInt16BE(start + 2 + topic.length))
      received++
    }
    subscriber.afterRead = (): void => {
      if (packetIds.length > 0) subscriber.write(encodePubacks(packetIds))
      packetIds.length = 0
      if (received === messages) resolve()
    }
  })
}

function encodePubacks(packetIds: number[]): Buffer {
  const packets = Buffer.allocUnsafe(packetIds.length * 4)
  for (let index = 0; index < packetIds.length; index++) {
    packets.writeInt32BE((pubackHeader << 16) | (packetIds[index] as number), index * 4)
  }
  return packets
}
