import { connect, type Socket } from 'node:net'
import { generate, type IConnackPacket, type IPublishPacket, type Packet, parser } from 'mqtt-packet'
import { type GatewayProcess, MQTT_PORT } from './gateway-process.ts'
import type { Recording } from './recording.ts'

const KEEP_ALIVE_S = 60
/** The socket of a client that has walked away stays open and silent for this long. */
const LINGER_MS = 20_000
/** With this many unacknowledged, it publishes no more. */
const MAX_OUTGOING = 200
const FIRST_FAILURE_CODE = 0x80

export type Parting = 'goodbye' | 'reset' | 'silence'

interface Outgoing {
  topic: string
  payload: string
  qos: 1 | 2
  stage: 'new' | 'sent' | 'received'
}

interface Connection {
  gateway: string
  socket: Socket
  stage: 'dialling' | 'asked' | 'accepted'
  /** For each PINGREQ that is unanswered, the delivery that was acknowledged just before it. */
  pings: ({ topic: string; payload: string } | undefined)[]
}

/**
 * An MQTT client with a persistent session, which does what the standard says and records it. It works on packets, since
 * a library would hide repeats and acknowledgements.
 */
export class RecordedClient {
  onAccepted: () => void = () => {}
  onMessage: (payload: string) => void = () => {}
  /** The gateway refused or closed the connection. */
  onLost: () => void = () => {}
  private connection: Connection | undefined
  /** The QoS 2 deliveries that have not been released, by packet id. */
  private readonly heldIds = new Map<number, { topic: string; payload: string }>()
  private readonly outgoing = new Map<number, Outgoing>()
  private readonly subscribing = new Map<number, () => void>()
  private lastPacketId = 0

  constructor(
    readonly id: string,
    private readonly version: 4 | 5,
    private readonly recording: Recording,
  ) {
    setInterval(() => this.connected && this.ping(), (KEEP_ALIVE_S * 1000) / 2)
  }

  get connected(): boolean {
    return this.connection?.stage === 'accepted'
  }

  connect({ name: gateway, machine }: GatewayProcess): void {
    this.leave('silence')
    const socket = connect({ host: machine.address, port: MQTT_PORT, noDelay: true })
    const connection: Connection = { gateway, socket, stage: 'dialling', pings: [] }
    this.connection = connection
    const packets = parser({ protocolVersion: this.version })
    packets.on('packet', (packet) => this.connection === connection && this.receive(packet, connection))
    packets.on('error', ({ message }: Error) => this.fail(`could not read a packet from ${gateway}: ${message}`))
    socket.on('data', (chunk: Buffer) => {
      socket.cork()
      packets.parse(chunk)
      socket.uncork()
    })
    socket.on('connect', () => this.greet(connection))
    // An error is followed by `close`.
    socket.on('error', () => {})
    socket.on('close', () => {
      if (this.connection !== connection) return
      this.forget(connection, 'gateway')
      this.onLost()
    })
  }

  leave(parting: Parting): void {
    const { connection } = this
    if (!connection) return
    const { socket, stage } = connection
    if (stage === 'dialling') socket.destroy()
    else if (parting === 'reset') socket.resetAndDestroy()
    else if (parting === 'goodbye') socket.end(this.encode({ cmd: 'disconnect' }))
    setTimeout(() => socket.destroy(), LINGER_MS)
    this.forget(connection, 'client')
  }

  subscribe(filter: string, qos: 1 | 2): Promise<void> {
    const messageId = this.nextPacketId()
    this.recording.record({ type: 'subscribe', client: this.id, filter, qos })
    this.send({ cmd: 'subscribe', messageId, subscriptions: [{ topic: filter, qos }] })
    return new Promise((resolve) =>
      this.subscribing.set(messageId, () => {
        this.recording.record({ type: 'suback', client: this.id, filter })
        resolve()
      }),
    )
  }

  /** What is not acknowledged is sent again on the next connection that resumes the session. */
  publish(topic: string, payload: string, qos: 1 | 2): void {
    if (!this.connection || !this.connected || this.outgoing.size >= MAX_OUTGOING) return
    const messageId = this.nextPacketId()
    const message: Outgoing = { topic, payload, qos, stage: 'new' }
    this.outgoing.set(messageId, message)
    this.transmit(messageId, message, this.connection)
  }

  private greet(connection: Connection): void {
    const { id: client, version: protocolVersion } = this
    connection.stage = 'asked'
    this.recording.record({ type: 'connect', client, gateway: connection.gateway, cleanStart: false, persistent: true })
    const properties = { sessionExpiryInterval: 86_400, receiveMaximum: 16 }
    this.send({ cmd: 'connect', clientId: client, protocolVersion, clean: false, keepalive: KEEP_ALIVE_S, properties })
  }

  private receive(packet: Packet, connection: Connection): void {
    const messageId = packet.messageId as number
    const place = { client: this.id, gateway: connection.gateway }
    if (packet.cmd === 'connack') this.accepted(packet, connection)
    else if (packet.cmd === 'publish') this.arrive(packet, connection)
    else if (packet.cmd === 'pubcomp') this.outgoing.delete(messageId)
    else if (packet.cmd === 'pubrel') {
      const held = this.heldIds.get(messageId)
      if (held) this.recording.record({ type: 'acknowledged', ...place, ...held })
      this.heldIds.delete(messageId)
      this.send({ cmd: 'pubcomp', messageId })
    } else if (packet.cmd === 'pingresp') {
      const delivery = connection.pings.shift()
      if (delivery) this.recording.record({ type: 'acknowledged', ...place, ...delivery })
    } else if (packet.cmd === 'suback') {
      if (Number(packet.granted[0]) >= FIRST_FAILURE_CODE) this.fail(`was refused a subscription by ${place.gateway}`)
      this.subscribing.get(messageId)?.()
      this.subscribing.delete(messageId)
    } else if (packet.cmd === 'puback' || packet.cmd === 'pubrec') {
      const message = this.outgoing.get(messageId)
      if (!message || (packet.reasonCode ?? 0) >= FIRST_FAILURE_CODE) {
        this.fail(
          `got ${packet.cmd} ${packet.reasonCode ?? 0} from ${place.gateway} for ${message?.payload ?? 'nothing'}`,
        )
        this.outgoing.delete(messageId)
        return
      }
      this.recording.record({ type: 'puback', ...place, payload: message.payload })
      message.stage = 'received'
      if (message.qos === 1) this.outgoing.delete(messageId)
      else this.transmit(messageId, message, connection)
    }
  }

  private accepted({ returnCode, reasonCode, sessionPresent: present }: IConnackPacket, connection: Connection): void {
    // The gateway closes a connection that it refuses, and the checker judges that as an eviction.
    if (returnCode || reasonCode) return
    connection.stage = 'accepted'
    this.recording.record({ type: 'connack', client: this.id, gateway: connection.gateway, present })
    if (!present) {
      this.heldIds.clear()
      this.outgoing.clear()
    }
    for (const [messageId, message] of this.outgoing) this.transmit(messageId, message, connection)
    this.onAccepted()
  }

  private arrive({ topic, payload: bytes, qos, retain, messageId = 0 }: IPublishPacket, { gateway }: Connection): void {
    const payload = bytes.toString()
    if (qos < 2 || !this.heldIds.has(messageId)) {
      this.recording.record({ type: 'deliver', client: this.id, gateway, topic, payload, qos, retain })
    }
    this.onMessage(payload)
    if (qos === 0) return
    if (qos === 2 && !this.heldIds.has(messageId)) this.heldIds.set(messageId, { topic, payload })
    this.send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId })
    // Nothing answers a PUBACK. The answer to a ping behind it shows that the gateway has read it.
    if (qos === 1) this.ping({ topic, payload })
  }

  private transmit(messageId: number, message: Outgoing, { gateway }: Connection): void {
    const { topic, payload, qos, stage } = message
    if (stage === 'received') {
      this.send({ cmd: 'pubrel', messageId })
      return
    }
    message.stage = 'sent'
    this.recording.record({ type: 'publish', client: this.id, gateway, topic, payload, qos })
    this.send({ cmd: 'publish', messageId, topic, payload, qos, retain: false, dup: stage === 'sent' })
  }

  private ping(delivery?: Connection['pings'][number]): void {
    this.connection?.pings.push(delivery)
    this.send({ cmd: 'pingreq' })
  }

  private nextPacketId(): number {
    do this.lastPacketId = (this.lastPacketId % 0xffff) + 1
    while (this.outgoing.has(this.lastPacketId))
    return this.lastPacketId
  }

  private forget({ gateway, stage }: Connection, by: 'client' | 'gateway'): void {
    this.connection = undefined
    if (stage !== 'dialling') this.recording.record({ type: 'closed', client: this.id, gateway, by })
  }

  private fail(what: string): void {
    this.recording.add('mishaps', { kind: 'client failed', detail: `${this.id} ${what}` })
  }

  private send(packet: Packet): void {
    this.connection?.socket.write(this.encode(packet))
  }

  private encode(packet: Packet): Buffer {
    return generate(packet, { protocolVersion: this.version })
  }
}
