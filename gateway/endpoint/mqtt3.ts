import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { Duplex, Readable } from 'node:stream'
import { Aedes, type Client as AedesClient, type AuthenticateError } from 'aedes'
import { generate, type IConnectPacket, type IPublishPacket, type Packet } from 'mqtt-packet'
import type { Entry } from '../log/entry.ts'
import type { Delivery } from '../sessions/delivery.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Hello } from './client.ts'
import { type Answers, connectProblem, type Dialect, parseFrame, subscribe, unsubscribe } from './control-packets.ts'
import { MAX_PACKET_BYTES } from './packet-writer.ts'
import type { Passage, Protocol } from './protocol.ts'
import { Reason, Refusal } from './refusal.ts'

/** MQTT 3 has no way for a client to name its window. */
const WINDOW = 1024
const SUBSCRIPTION_FAILED = 0x80
const UNSUPPORTED_VERSION = Uint8Array.of(0x20, 2, 0, 1)

const returnCodes: Partial<Record<Refusal['reason'], number>> = {
  [Reason.invalidClientId]: 2,
  [Reason.serverBusy]: 3,
  [Reason.quotaExceeded]: 3,
  [Reason.badCredentials]: 4,
}
const NOT_AUTHORIZED = 5

/** One aedes serves every connection. It keeps nothing: sessions, routing and storage are the gateway's. */
export async function startAedes(): Promise<Aedes> {
  const nothing = async (): Promise<void> => {}
  const aedes = await Aedes.createBroker({
    mq: { on: () => {}, close: (done: () => void) => done(), emit: (_: unknown, done: () => void) => done() },
    persistence: {
      setup: nothing,
      cleanSubscriptions: nothing,
      delWill: nothing,
      streamWill: () => [],
      outgoingStream: () => Readable.from([]),
      // aedes sets `sessionPresent` only if there is something to restore.
      subscriptionsByClient: async ({ id }: { id: string }) => (connections.get(id)?.present ? [{ topic: 'any' }] : []),
      // To aedes every QoS 2 packet id is known: the session has already told a repeat from a new message.
      incomingGetPacket: async () => true,
      incomingDelPacket: (client: AedesClient, { messageId }: { messageId: number }) => of(client).release(messageId),
    },
    drainTimeout: 0,
    preConnect: (client, packet, done) => {
      of(client).introduce(packet as IConnectPacket)
      done(null, true)
    },
    authenticate: (client, _username, _password, done) => of(client).authenticate(done),
    authorizeSubscribe: (_client, _subscription, done) => done(null, null),
    // aedes acknowledges as soon as this calls back, so this is where a message is logged.
    authorizePublish: (client, packet, done) => of(client as AedesClient).publish(packet as IPublishPacket, done),
  })
  // Its own ceiling protects a matcher that is not used, and would disconnect where `topicDepth` refuses.
  Object.assign(aedes, { maxTopicLevels: Number.POSITIVE_INFINITY })
  aedes.publish = (_packet: unknown, ...rest: unknown[]): void => (rest.at(-1) as () => void)()
  aedes.on('clientReady', (client) => of(client).ready())
  aedes.on('clientError', (client, error) => of(client).broken(error))
  aedes.on('connectionError', (client, error) => of(client).broken(error))
  return aedes
}

/** By the name under which aedes knows them, while they are connecting. */
const connections = new Map<string, Mqtt3>()

function of(client: AedesClient): Mqtt3 {
  return (client.conn as AedesStream).owner
}

class AedesStream extends Duplex {
  constructor(
    readonly owner: Mqtt3,
    private readonly passage: Passage,
  ) {
    super()
  }

  override _read(): void {}

  // Straight to the gate's buffer, which has the backpressure.
  override write(chunk: Buffer | string): boolean {
    if (!this.destroyed) this.passage.writer.raw(typeof chunk === 'string' ? Buffer.from(chunk) : chunk)
    return true
  }

  override cork(): void {}
  override uncork(): void {}
}

/**
 * MQTT 3.1 and 3.1.1. aedes runs the handshake and the client's publishes. SUBSCRIBE goes past it, because it closes
 * the connection over a bad filter and gives one answer for two equal ones.
 */
export class Mqtt3 implements Protocol, Answers {
  readonly window = WINDOW
  readonly hasReasonCodes = false
  present = false
  /** aedes gets a name of its own for each connection, so that it never takes one over. */
  private readonly alias = randomUUID()
  private readonly stream: AedesStream
  private readonly dialect: Dialect
  private hello: Hello | undefined
  private keepAliveS = 0
  private connectFrame: Buffer = Buffer.alloc(0)
  private refusal: Refusal | undefined

  constructor(
    private readonly aedes: Aedes,
    version: number,
    private readonly passage: Passage,
  ) {
    this.dialect = { protocolVersion: version }
    this.stream = new AedesStream(this, passage)
  }

  connect(frame: Buffer): void {
    const { protocolVersion } = this.dialect
    if (protocolVersion !== 3 && protocolVersion !== 4) {
      this.passage.writer.raw(UNSUPPORTED_VERSION)
      this.passage.fail(new Refusal(Reason.unsupportedVersion, `MQTT protocol level ${protocolVersion} is unknown`))
      return
    }
    this.connectFrame = frame
    connections.set(this.alias, this)
    this.stream.on('close', () => this.broken(new Error('the protocol was broken')))
    this.aedes.handle(this.stream)
    this.stream.push(frame)
  }

  messages(frames: Buffer): void {
    this.stream.push(frames)
  }

  control(frame: Buffer): void {
    const packet = parseFrame(frame, this.dialect)
    if (packet instanceof Refusal) this.passage.fail(packet)
    else if (packet.cmd === 'subscribe') subscribe(this.passage, packet, frame, this)
    else if (packet.cmd === 'unsubscribe') unsubscribe(this.passage, packet, frame, this)
    else this.passage.disconnected(frame.length > 2)
  }

  send(delivery: Delivery, topic: string, entry: Entry, duplicate: boolean): boolean {
    return this.passage.writer.publish(delivery, duplicate, topic, undefined, entry.payload, MAX_PACKET_BYTES)
  }

  failureCode(): number {
    return SUBSCRIPTION_FAILED
  }

  answer(packet: Packet): void {
    this.passage.writer.raw(generate(packet))
  }

  close(): void {
    connections.delete(this.alias)
    this.stream.destroy()
  }

  /** Takes what the gateway needs from CONNECT, and leaves aedes no will, keep-alive or client id to act on. */
  introduce(packet: IConnectPacket & { bridgeMode?: boolean }): void {
    const problem = connectProblem(packet, this.connectFrame)
    if (problem) this.passage.fail(new Refusal(Reason.malformedPacket, problem))
    const { clientId, clean = false, username, password, will } = packet
    this.hello = {
      clientId: clientId === '' && clean ? `auto-${this.alias}` : clientId,
      cleanStart: clean,
      expiryMs: clean ? 0 : Number.POSITIVE_INFINITY,
      username,
      password,
      will: will && { posting: postingOf(will), delayMs: 0 },
      hearsRefusals: false,
    }
    this.keepAliveS = packet.keepalive ?? 0
    this.dialect.bridgeMode = packet.bridgeMode
    this.connectFrame = Buffer.alloc(0)
    Object.assign(packet, { clientId: this.alias, keepalive: 0, will: undefined, protocolVersion: 4 })
  }

  authenticate(done: (error: AuthenticateError | null, success: boolean) => void): void {
    this.passage.client.connect(this.hello as Hello, (outcome) => {
      if (outcome instanceof Refusal) {
        this.refusal = outcome
        const returnCode = returnCodes[outcome.reason] ?? NOT_AUTHORIZED
        done(Object.assign(new Error(outcome.message), { returnCode }), false)
        return
      }
      this.present = outcome.present
      done(null, true)
    })
    this.hello = undefined
  }

  ready(): void {
    connections.delete(this.alias)
    this.passage.connected(this.keepAliveS)
  }

  /** MQTT 3 cannot refuse a message. It is acknowledged, and the reason goes to `$me/notices` and the log. */
  publish(packet: IPublishPacket, done: () => void): void {
    this.passage.client.publish(postingOf(packet), packet.messageId ?? 0, () => {
      done()
      this.passage.messageAnswered()
    })
  }

  release(packetId: number): Promise<void> {
    return new Promise((resolve) =>
      this.passage.client.release(packetId, () => {
        resolve()
        this.passage.messageAnswered()
      }),
    )
  }

  broken(error: Error): void {
    this.passage.fail(this.refusal ?? new Refusal(Reason.malformedPacket, `it sent a bad packet: ${error.message}`))
  }
}

function postingOf({ topic, payload, qos = 0, retain = false }: NonNullable<IConnectPacket['will']>): Posting {
  return { topic, payload: payload as Buffer, qos, retain }
}
