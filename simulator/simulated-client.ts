import { Refusal } from '../gateway/base/refusal.ts'
import type { Qos } from '../gateway/log/publication.ts'
import { type Arrival, ClientSocket } from './client-socket.ts'
import type { Recorder } from './history.ts'
import type { Random } from './random.ts'
import type { SimulatedGateway } from './simulated-gateway.ts'
import type { Timeline } from './timeline.ts'

const ANSWER_MS = 3000
export const KEEP_ALIVE_MS = 15_000
const utf8 = new TextEncoder()

export interface ConnectOptions {
  cleanStart?: boolean
  /** 0 for a session that ends with its connection. By default it never expires. */
  expiryMs?: number
  window?: number
  /** It is taken to have proved that it is this user. */
  user?: string
  will?: { topic: string; payload: string; qos?: Qos; delayMs?: number }
}

export interface Surroundings {
  timeline: Timeline
  random: Random
  record: Recorder
  gateway(name: string): SimulatedGateway
  /** The gateway that answers to a name. */
  addressOf(name: string): string
  /** Whether each call runs the simulation until it is answered, as a scripted scenario wants. */
  waits: boolean
}

interface Outgoing {
  topic: string
  payload: string
  qos: Qos
  retain: boolean
  expiresAfterMs: number | undefined
  sent: boolean
  received: boolean
}

/** A stock MQTT client, which does what the standard says and no more. */
export class SimulatedClient {
  readonly arrivals: Arrival[] = []
  /** Of the latest CONNACK. */
  sessionPresent = false
  connected = false
  /** Whether it takes the lowest free packet id, as the standard allows, rather than the next. */
  reusesPacketIds = false
  /** Whether each arrival waits for a call of `acknowledge`. */
  acknowledgesByHand = false
  onConnected: (() => void) | undefined
  onArrival: ((arrival: Arrival) => void) | undefined
  private socket: ClientSocket | undefined
  private readonly heldIds = new Set<number>()
  private readonly outgoing = new Map<number, Outgoing>()
  /** What has come on this connection and waits for `acknowledge`. */
  private readonly unanswered: Arrival[] = []
  private lastPacketId = 0

  constructor(
    readonly id: string,
    private readonly site: Surroundings,
  ) {}

  /** The payloads, in order of arrival. */
  get received(): string[] {
    return this.arrivals.map(({ payload }) => payload)
  }

  /** Where it is connected or connecting. */
  get at(): string | undefined {
    return this.socket?.gateway.name
  }

  get unacknowledged(): number {
    return this.outgoing.size
  }

  /** Leaves any earlier connection without a word. A dead gateway refuses at once. */
  connect(wanted: string, options: ConnectOptions = {}): this {
    const name = this.site.addressOf(wanted)
    const { cleanStart = false, expiryMs = Number.POSITIVE_INFINITY, window = 8, will } = options
    const { timeline, random, record } = this.site
    const { id: client } = this
    this.drop()
    const gateway = this.site.gateway(name)
    if (!gateway.listens) return this
    record({ type: 'connect', client, gateway: name, cleanStart, persistent: expiryMs > 0 })
    const socket: ClientSocket = new ClientSocket(
      gateway,
      window,
      timeline,
      () => random.between(0.1, 3),
      {
        publish: (arrival) => this.arrive(arrival, socket),
        release: (packetId) => {
          this.heldIds.delete(packetId)
          socket.toGateway(() => socket.server.session?.outbox.completed(packetId))
        },
        closed: () => this.forget('gateway'),
      },
      options.user,
    )
    this.socket = socket
    const posting = will && { topic: will.topic, payload: utf8.encode(will.payload), qos: will.qos ?? 1, retain: false }
    const hello = {
      clientId: client,
      cleanStart,
      expiryMs,
      will: posting && { posting, delayMs: will.delayMs ?? 0 },
      hearsRefusals: true,
    }
    if (cleanStart) this.forgetExchange()
    socket.request((answer) =>
      socket.server.connect(hello, (outcome) => {
        if (outcome instanceof Refusal) socket.closeAtGateway(false)
        else answer(() => this.accepted(socket, outcome.present))
      }),
    )
    return this.waitFor(() => this.connected)
  }

  subscribe(filter: string, qos: Qos = 1): this {
    return this.change({ type: 'subscribe', client: this.id, filter, qos }, 'suback', (socket, done) =>
      socket.server.subscribe([{ text: filter, qos, retained: 'always' }], done),
    )
  }

  unsubscribe(filter: string): this {
    return this.change({ type: 'unsubscribe', client: this.id, filter }, 'unsuback', (socket, done) =>
      socket.server.unsubscribe([filter], done),
    )
  }

  /** What is not acknowledged is sent again on the next connection that resumes the session. */
  publish(topic: string, payload: string, qos: Qos = 1, retain = false, expiresAfterMs?: number): this {
    if (!this.socket || !this.connected) return this
    let packetId = this.reusesPacketIds ? 1 : ++this.lastPacketId
    while (this.outgoing.has(packetId)) packetId++
    const message = { topic, payload, qos, retain, expiresAfterMs, sent: false, received: false }
    if (qos > 0) this.outgoing.set(packetId, message)
    this.transmit(this.socket, packetId, message)
    return this.waitFor(() => !this.outgoing.has(packetId))
  }

  /** The oldest `count` arrivals that wait for it, or all of them. */
  acknowledge(count: number = this.unanswered.length): this {
    for (const arrival of this.unanswered.splice(0, count)) this.answer(arrival, this.socket as ClientSocket)
    return this.pause()
  }

  /** Says goodbye. With `abruptly`, it only closes its socket, as a process does that is killed. */
  disconnect(abruptly = false): this {
    const { socket } = this
    socket?.toGateway(() => socket.closeAtGateway(abruptly))
    socket?.abandon(false)
    this.forget('client')
    return this.pause()
  }

  /** Walks out of range: the gateway finds out by the keep-alive. */
  drop(): this {
    const { socket } = this
    if (!socket) return this
    socket.abandon(true)
    this.site.timeline.after(KEEP_ALIVE_MS, () => socket.closeAtGateway(true))
    this.forget('client')
    return this
  }

  private change(
    asking: Extract<Parameters<Recorder>[0], { type: 'subscribe' | 'unsubscribe' }>,
    answerType: 'suback' | 'unsuback',
    perform: (socket: ClientSocket, done: () => void) => void,
  ): this {
    const { socket } = this
    if (!socket || !this.connected) return this
    let answered = false
    this.site.record(asking)
    socket.request((answer) =>
      perform(socket, () =>
        answer(() => {
          answered = true
          this.site.record({ type: answerType, client: this.id, filter: asking.filter })
        }),
      ),
    )
    return this.waitFor(() => answered)
  }

  private accepted(socket: ClientSocket, present: boolean): void {
    this.connected = true
    this.sessionPresent = present
    this.site.record({ type: 'connack', client: this.id, gateway: socket.gateway.name, present })
    if (!present) this.forgetExchange()
    for (const [packetId, message] of this.outgoing) this.transmit(socket, packetId, message)
    this.onConnected?.()
  }

  private transmit(socket: ClientSocket, packetId: number, message: Outgoing): void {
    const { topic, payload, qos, retain, expiresAfterMs } = message
    const place = { client: this.id, gateway: socket.gateway.name }
    const finish = (): void => void this.outgoing.delete(packetId)
    if (message.received) {
      socket.toGateway(() => socket.server.release(packetId, () => socket.toClient(finish)))
      return
    }
    const acknowledged = (): void => {
      this.site.record({ type: 'puback', ...place, payload })
      message.received = true
      if (qos === 1) finish()
      else this.transmit(socket, packetId, message)
    }
    this.site.record({ type: 'publish', ...place, topic, payload, qos })
    const extras = expiresAfterMs === undefined ? undefined : { expiresAfterMs }
    const posting = { topic, payload: utf8.encode(payload), qos, retain, extras, duplicate: message.sent }
    message.sent = true
    socket.toGateway(() => socket.server.publish(posting, packetId, () => qos > 0 && socket.toClient(acknowledged)))
  }

  private arrive(arrival: Arrival, socket: ClientSocket): void {
    const { topic, payload, qos, retain, packetId } = arrival
    const place = { client: this.id, gateway: socket.gateway.name, topic, payload }
    const isNew = qos < 2 || !this.heldIds.has(packetId)
    if (isNew) {
      this.arrivals.push(arrival)
      this.site.record({ type: 'deliver', ...place, qos, retain })
    }
    if (qos === 2) this.heldIds.add(packetId)
    if (qos > 0 && this.acknowledgesByHand) this.unanswered.push(arrival)
    else if (qos > 0) this.answer(arrival, socket)
    if (isNew) this.onArrival?.(arrival)
  }

  private answer({ topic, payload, qos, packetId }: Arrival, socket: ClientSocket): void {
    const place = { client: this.id, gateway: socket.gateway.name, topic, payload }
    socket.toGateway(() => {
      const outbox = socket.server.session?.outbox
      if (outbox) this.site.record({ type: 'acknowledged', ...place })
      if (qos === 1) outbox?.acknowledged(packetId)
      else outbox?.received(packetId, false)
    })
  }

  private forgetExchange(): void {
    this.heldIds.clear()
    this.outgoing.clear()
  }

  private forget(by: 'client' | 'gateway'): void {
    if (this.socket) this.site.record({ type: 'closed', client: this.id, gateway: this.socket.gateway.name, by })
    this.socket = undefined
    this.unanswered.length = 0
    this.connected = false
  }

  private waitFor(done: () => boolean): this {
    if (this.site.waits) this.site.timeline.run(ANSWER_MS, () => done() || !this.socket)
    return this
  }

  private pause(): this {
    if (this.site.waits) this.site.timeline.run(10)
    return this
  }
}
