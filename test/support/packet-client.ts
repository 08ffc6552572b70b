import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import { generate, parser } from 'mqtt-packet'
import { expect } from 'vitest'
import { eventually } from './gateway-process.ts'

/** An MQTT string or binary field. */
export function field(text) {
  const bytes = Buffer.from(text)
  return Buffer.concat([Buffer.of(bytes.length >> 8, bytes.length & 255), bytes])
}

/** The parts behind their length, as a packet's body and a list of properties are written. */
export function counted(...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)))
  const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)])
  return Buffer.concat([Buffer.from(varint(bytes.length)), bytes])
}

export const frame = (header, ...parts) => Buffer.concat([Buffer.of(header), counted(...parts)])
export const userProperty = (name, value) => Buffer.concat([Buffer.of(0x26), field(name), field(value)])

/** A client that sends only what it is told to, and acknowledgements while `acknowledging` is set. */
export class PacketClient {
  /** Every packet received, and those not yet taken by `next` or `drain`. */
  history = []
  inbox = []
  bytes = Buffer.alloc(0)
  acknowledging = true
  connack
  id
  #lastId = 0
  #unreleased = new Set()

  constructor(port, version) {
    this.version = version
    this.socket = connect({ port, host: '127.0.0.1', noDelay: true })
    this.closed = new Promise((resolve) => this.socket.on('close', resolve).on('error', () => {}))
    const packets = parser({ protocolVersion: version }).on('packet', (packet) => this.#receive(packet))
    // What cannot be parsed is kept for a test to find: a damaged CONNECT may be answered in the other version.
    packets.on('error', (error) => this.#receive({ cmd: 'unreadable', message: error.message }))
    this.socket.on('data', (chunk) => {
      this.bytes = Buffer.concat([this.bytes, chunk])
      packets.parse(chunk)
    })
  }

  encode(packet) {
    return Buffer.isBuffer(packet) ? packet : generate(packet, { protocolVersion: this.version })
  }

  /** In one write. */
  send(...packets) {
    this.socket.write(Buffer.concat(packets.map((packet) => this.encode(packet))))
  }

  /** `lasting` asks for a session that outlives the connection, in the words of either version. */
  hello({ lasting = false, ...options } = {}) {
    const properties = { ...(lasting && { sessionExpiryInterval: 3600 }), ...options.properties }
    const defaults = { clientId: randomUUID(), clean: !lasting, keepalive: 0 }
    return { cmd: 'connect', protocolVersion: this.version, ...defaults, ...options, properties }
  }

  async connect({ acknowledging = true, ...options } = {}) {
    const hello = this.hello(options)
    this.id = hello.clientId
    this.acknowledging = acknowledging
    this.send(hello)
    this.connack = await this.next('connack')
    return this
  }

  async next(cmd, matches = (_packet) => true) {
    const signal = AbortSignal.timeout(20_000)
    for (;;) {
      const index = this.inbox.findIndex((packet) => packet.cmd === cmd && matches(packet))
      if (index >= 0) return this.inbox.splice(index, 1)[0]
      await once(this.socket, 'data', { signal }).catch(() => {
        throw new Error(`No ${cmd} came; the last packets were ${JSON.stringify(this.history.slice(-3))}`)
      })
    }
  }

  async take(count) {
    const messages = []
    while (messages.length < count) messages.push(await this.next('publish'))
    return messages
  }

  /** Resolves with PUBACK or PUBREC once the exchange is over. */
  async publish(topic, payload, { qos = 1, ...options } = {}) {
    const messageId = ++this.#lastId
    const answer = (cmd) => this.next(cmd, (packet) => packet.messageId === messageId)
    this.send({ cmd: 'publish', topic, payload, qos, messageId, ...options })
    if (qos === 0) return undefined
    const first = await answer(qos === 1 ? 'puback' : 'pubrec')
    if (qos === 2 && !first.reasonCode) {
      this.send({ cmd: 'pubrel', messageId })
      await answer('pubcomp')
    }
    return first
  }

  subscribe(topic, { properties, ...options } = {}) {
    const subscriptions = [{ topic, qos: 2, ...options }]
    this.send({ cmd: 'subscribe', messageId: ++this.#lastId, subscriptions, properties })
    return this.next('suback')
  }

  unsubscribe(...unsubscriptions) {
    this.send({ cmd: 'unsubscribe', messageId: ++this.#lastId, unsubscriptions })
    return this.next('unsuback')
  }

  ping() {
    this.send({ cmd: 'pingreq' })
    return this.next('pingresp')
  }

  /** Takes every message that is due, which it knows by sending itself one behind them all. */
  async drain() {
    const marker = `$marker/${randomUUID().slice(0, 8)}`
    await this.subscribe(marker, { qos: 0 })
    await this.publish(marker, '')
    await this.next('publish', ({ topic }) => topic === marker)
    await eventually(() => expect(this.#unreleased.size).toBe(0))
    await this.unsubscribe(marker)
    return this.take(this.inbox.filter(({ cmd }) => cmd === 'publish').length)
  }

  async texts() {
    return (await this.drain()).map(({ text }) => text)
  }

  /** Resolves once the gateway has closed the connection. */
  disconnect(options = {}) {
    this.send({ cmd: 'disconnect', ...options })
    return this.closed
  }

  /** Closes with no DISCONNECT. */
  vanish() {
    this.socket.end()
    return this.closed
  }

  #receive(packet) {
    const { cmd, qos, messageId } = packet
    if (cmd === 'publish') packet.text = packet.payload.toString()
    this.history.push(packet)
    this.inbox.push(packet)
    if (!this.acknowledging) return
    if (cmd === 'publish' && qos > 0) this.send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId })
    if (cmd === 'publish' && qos === 2) this.#unreleased.add(messageId)
    if (cmd === 'pubrel') {
      this.#unreleased.delete(messageId)
      this.send({ cmd: 'pubcomp', messageId })
    }
  }
}
