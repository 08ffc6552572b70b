import { generate } from 'mqtt-packet'
import { type ProtocolVersion, packetType, RawClient } from './raw-client.ts'

/** Each subscriber gets all that every publisher sends. */
export interface Load {
  protocolVersion: ProtocolVersion
  qos: 0 | 1
  publishers: number
  subscribers: number
}

/** How many messages the publishers together may have unacknowledged. */
export const publisherWindow = 1000
/** How far they may be ahead of the slowest subscriber, so that no broker has a reason to drop any. */
const deliveryWindow = 5000
/** A payload ends in its publisher's number and its own. */
export const payloadBytes = 64
export const topic = 'bench/load'
const pubackHeader = 0x4002
const PUBACKS_BYTES = 64 << 10
const roundTimeoutMs = 120_000

type Connect = (port: number, clientId: string, options?: { clean: boolean }) => Promise<RawClient>

/** Runs `work` with clients that are closed afterwards. Fails if any of them does, or if it takes too long. */
export async function withClients<Result>(
  protocolVersion: ProtocolVersion,
  work: (connect: Connect, open: (port: number) => RawClient) => Promise<Result>,
): Promise<Result> {
  const clients: RawClient[] = []
  let timeout: NodeJS.Timeout | undefined
  try {
    return await new Promise<Result>((resolve, fail) => {
      timeout = setTimeout(() => fail(new Error(`messages still missing after ${roundTimeoutMs} ms`)), roundTimeoutMs)
      const open = (port: number): RawClient =>
        clients[clients.push(new RawClient(port, protocolVersion, fail)) - 1] as RawClient
      const connect: Connect = async (port, clientId, options) => {
        const client = open(port)
        await client.connect(clientId, options)
        return client
      }
      work(connect, open).then(resolve, fail)
    })
  } finally {
    clearTimeout(timeout)
    for (const client of clients) client.close()
  }
}

/**
 * Seconds until each publisher's `messages` are acknowledged and delivered. With a `window` of 1 they go one at a time,
 * and `onDelivered` can time them. Fails if a message is lost, repeated or out of order.
 */
export function runLoad(
  ports: { publish: number; subscribe: number },
  load: Load,
  messages: number,
  { window = deliveryWindow, onDelivered = (): void => {} } = {},
): Promise<number> {
  return withClients(load.protocolVersion, async (connect) => {
    const receivers: Receiver[] = []
    const senders: Sender[] = []
    let delivered = 0
    const advance = (): void => {
      const slowest = Math.min(...receivers.map(({ count }) => count))
      if (slowest === delivered) return
      delivered = slowest
      onDelivered()
      for (const sender of senders) sender.allow(Math.ceil((delivered + window) / load.publishers))
    }
    for (let index = 0; index < load.subscribers; index++) {
      const client = await connect(ports.subscribe, `subscriber-${index}`)
      await client.subscribe(topic, load.qos)
      receivers.push(new Receiver(client, load.qos, messages * load.publishers, advance))
    }
    for (let index = 0; index < load.publishers; index++) {
      const client = await connect(ports.publish, `publisher-${index}`)
      senders.push(new Sender(client, encodePublishes(load, messages, index), messages, load))
    }
    const startMs = performance.now()
    for (const sender of senders) sender.allow(Math.ceil(window / load.publishers))
    await Promise.all([...senders, ...receivers].map(({ finished }) => finished))
    return (performance.now() - startMs) / 1000
  })
}

export function encodePublishes({ protocolVersion, qos }: Load, messages: number, publisher = 0): Buffer {
  const payload = Buffer.alloc(payloadBytes, publisher)
  const template = generate(
    { cmd: 'publish', topic, payload, qos, messageId: 1, dup: false, retain: false },
    { protocolVersion },
  )
  const packetIdAt = template.indexOf(topic) + topic.length
  const packets = Buffer.alloc(template.length * messages, template)
  for (let number = 0; number < messages; number++) {
    if (qos > 0) packets.writeUInt16BE((number % 0xffff) + 1, number * template.length + packetIdAt)
    packets.writeUInt32BE(number, (number + 1) * template.length - 4)
  }
  return packets
}

/** Sends packets of one length, as far as it is allowed and its share of the window lets it. */
export class Sender {
  readonly finished: Promise<void>
  private allowed = 0
  private sent = 0
  private acknowledged = 0
  private readonly window: number

  constructor(
    private readonly client: RawClient,
    private readonly packets: Buffer,
    private readonly messages: number,
    { qos, publishers }: Pick<Load, 'qos' | 'publishers'>,
  ) {
    this.window = qos > 0 ? Math.floor(publisherWindow / publishers) : messages
    this.finished = new Promise((resolve) => {
      if (qos === 0) resolve()
      client.onPacket = (type): void => {
        if (type !== packetType.puback) throw new Error(`a publisher got a packet of type ${type}`)
        if (++this.acknowledged === messages) resolve()
      }
    })
    client.afterRead = (): void => this.allow(this.allowed)
  }

  allow(count: number): void {
    const packetBytes = this.packets.length / this.messages
    const upTo = Math.min(this.messages, count, this.acknowledged + this.window)
    this.allowed = count
    if (upTo <= this.sent) return
    this.client.write(this.packets.subarray(this.sent * packetBytes, upTo * packetBytes))
    this.sent = upTo
  }
}

/** Acknowledges what it gets, and checks each publisher's numbers. */
export class Receiver {
  readonly finished: Promise<void>
  count = 0

  constructor(client: RawClient, qos: 0 | 1, total: number, afterRead: () => void = () => {}) {
    const due = new Uint32Array(256)
    let pubacks = Buffer.allocUnsafe(PUBACKS_BYTES)
    let [written, filled] = [0, 0]
    const acknowledge = (): void => {
      if (filled > written) client.write(pubacks.subarray(written, filled))
      written = filled
    }
    // By single bytes, since Buffer's checked readers would make the load dearer than the fastest brokers.
    client.onPacket = (type, bytes, start, end): void => {
      if (type !== packetType.publish) throw new Error(`a subscriber got a packet of type ${type}`)
      const publisher = bytes[end - 5] as number
      let number = 0
      for (let at = end - 4; at < end; at++) number = (number << 8) | (bytes[at] as number)
      if (number !== due[publisher])
        throw new Error(`a subscriber got message ${number} when ${due[publisher]} was due`)
      due[publisher] = number + 1
      this.count++
      if (qos === 0) return
      pubacks[filled++] = pubackHeader >> 8
      pubacks[filled++] = pubackHeader & 255
      pubacks[filled++] = bytes[start + 2 + topic.length] as number
      pubacks[filled++] = bytes[start + 3 + topic.length] as number
      if (filled < PUBACKS_BYTES) return
      acknowledge()
      pubacks = Buffer.allocUnsafe(PUBACKS_BYTES)
      written = filled = 0
    }
    this.finished = new Promise((resolve) => {
      client.afterRead = (): void => {
        acknowledge()
        afterRead()
        if (this.count === total) resolve()
      }
    })
  }
}

export function encodePubacks(packetIds: number[]): Buffer {
  const packets = Buffer.allocUnsafe(packetIds.length * 4)
  for (let index = 0; index < packetIds.length; index++) {
    packets.writeInt32BE((pubackHeader << 16) | (packetIds[index] as number), index * 4)
  }
  return packets
}
