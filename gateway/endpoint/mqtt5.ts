import type { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { generate, type IConnectPacket, type IDisconnectPacket, type ISubscribePacket, type Packet } from 'mqtt-packet'
import { Reason, Refusal } from '../base/refusal.ts'
import type { Broker } from '../broker/client.ts'
import type { Entry } from '../log/entry.ts'
import type { Qos } from '../log/publication.ts'
import type { Delivery } from '../sessions/delivery/delivery.ts'
import type { Posting, Will } from '../sessions/wills.ts'
import { type Answers, connectProblem, parseFrame, subscribe, unsubscribe } from './control-packets.ts'
import { withoutDisallowedCharacters } from './disallowed-characters.ts'
import { type MessageHandler, type PublishHead, readMessages } from './message-frames.ts'
import {
  deliveryProperties,
  FieldReader,
  type MessageProperties,
  readMessageProperties,
  withTopicAlias,
} from './message-properties.ts'
import { PUBACK, PUBCOMP, PUBREC } from './packet-type.ts'
import { MAX_PACKET_BYTES } from './packet-writer.ts'
import type { Passage, Protocol } from './protocol.ts'
import { MAX_TOPIC_ALIASES, TopicAliases } from './topic-aliases.ts'

/** Only QoS 2 is held to it: some stock clients ignore it, and at QoS 1 the gate's own bound is enough. */
const RECEIVE_MAXIMUM = 8192
const NEVER_EXPIRES = 0xffff_ffff
const MAX_REASON_LENGTH = 2000
const dialect = { protocolVersion: 5 }

/** MQTT 5, on the same session interface as the older versions. */
export class Mqtt5 implements Protocol, Answers, MessageHandler {
  readonly hasReasonCodes = true
  readonly repeatFlag = 0
  window = 0xffff
  private aliases = new TopicAliases(0)
  private maxPacketBytes = MAX_PACKET_BYTES
  private wantsReasons = true
  private acknowledged = false

  constructor(
    private readonly broker: Broker,
    private readonly passage: Passage,
  ) {}

  get heldBytes(): number {
    return this.aliases.bytes
  }

  connect(frame: Buffer): void {
    this.guarded(() => {
      const packet = parsed(frame) as IConnectPacket
      const { clientId, clean = false, keepalive = 0, username, password, properties = {} } = packet
      const problem = connectProblem(packet, frame)
      if (problem) throw new Refusal(Reason.malformedPacket, problem)
      this.adopt(properties)
      const assigned = clientId === '' ? `auto-${randomUUID()}` : undefined
      const hello = {
        clientId: assigned ?? clientId,
        cleanStart: clean,
        expiryMs: expiryMsOf(properties.sessionExpiryInterval ?? 0),
        username,
        password,
        will: packet.will && willOf(packet.will, frame),
        hearsRefusals: true,
      }
      this.passage.client.connect(hello, (outcome) => {
        if (outcome instanceof Refusal) this.passage.fail(outcome)
        else this.accept(outcome.present, assigned, keepalive)
      })
    })
  }

  messages(frames: Buffer): void {
    this.guarded(() => readMessages(frames, this))
  }

  control(frame: Buffer): void {
    this.guarded(() => {
      const packet = parsed(frame)
      if (packet.cmd === 'subscribe') subscribe(this.passage, checkedSubscribe(packet), frame, this)
      else if (packet.cmd === 'unsubscribe') unsubscribe(this.passage, packet, frame, this)
      else this.disconnect(packet as IDisconnectPacket)
    })
  }

  send(delivery: Delivery, topic: string, entry: Entry, duplicate: boolean): boolean {
    const { aliases, maxPacketBytes } = this
    const { writer } = this.passage
    const nowMs = entry.extras ? this.broker.clock.monotonicMs() : 0
    const properties = deliveryProperties(delivery, entry, nowMs)
    const known = aliases.known(topic)
    const alias = known ?? aliases.candidate(topic)
    if (alias !== undefined) {
      const aliased = withTopicAlias(properties, alias)
      if (writer.publish(delivery, duplicate, known ? '' : topic, aliased, entry.payload, maxPacketBytes)) {
        if (!known) aliases.assign(topic, alias)
        return true
      }
    }
    return writer.publish(delivery, duplicate, topic, properties, entry.payload, maxPacketBytes)
  }

  failureCode(refusal: Refusal): number {
    return refusal.reason
  }

  /** The reason is left out if the client does not want it, or if it would make the packet too large. */
  answer(packet: Packet, refusal?: Refusal): void {
    const always = packet.cmd === 'connack' || packet.cmd === 'disconnect'
    if (refusal && (always || this.wantsReasons)) {
      const properties = { reasonString: withoutDisallowedCharacters(refusal.message.slice(0, MAX_REASON_LENGTH)) }
      const explained = generate({ ...packet, properties } as Packet, dialect)
      if (explained.length <= this.maxPacketBytes) {
        this.passage.writer.raw(explained)
        return
      }
    }
    this.passage.writer.raw(generate(packet, dialect))
  }

  close(refusal: Refusal | undefined): void {
    if (!refusal) return
    if (this.acknowledged) this.answer({ cmd: 'disconnect', reasonCode: refusal.reason }, refusal)
    else this.answer({ cmd: 'connack', sessionPresent: false, reasonCode: connackCode(refusal) }, refusal)
  }

  private guarded(work: () => void): void {
    try {
      work()
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      this.passage.fail(error)
    }
  }

  private adopt(properties: NonNullable<IConnectPacket['properties']>): void {
    const { receiveMaximum, maximumPacketSize, topicAliasMaximum = 0, authenticationMethod } = properties
    if (receiveMaximum === 0 || maximumPacketSize === 0) {
      throw new Refusal(Reason.protocolError, 'its receive maximum or maximum packet size is 0')
    }
    this.window = receiveMaximum ?? this.window
    this.maxPacketBytes = Math.min(maximumPacketSize ?? MAX_PACKET_BYTES, MAX_PACKET_BYTES)
    this.aliases = new TopicAliases(topicAliasMaximum)
    this.wantsReasons = properties.requestProblemInformation ?? true
    if (authenticationMethod !== undefined) {
      throw new Refusal(Reason.badAuthenticationMethod, 'only passwords and client certificates are supported')
    }
  }

  private accept(sessionPresent: boolean, assigned: string | undefined, keepAliveS: number): void {
    const { session } = this.passage.client
    if (!session) return
    const { packetSize, keepAliveMs, absenceMs } = this.broker.limits
    const suggestedS = Math.ceil(keepAliveMs / 1000)
    const properties = {
      receiveMaximum: RECEIVE_MAXIMUM,
      maximumPacketSize: Math.min(packetSize, MAX_PACKET_BYTES),
      topicAliasMaximum: MAX_TOPIC_ALIASES,
      ...(assigned !== undefined && { assignedClientIdentifier: assigned }),
      ...(session.expiryMs > absenceMs && { sessionExpiryInterval: Math.floor(absenceMs / 1000) }),
      ...(keepAliveS > suggestedS && { serverKeepAlive: suggestedS }),
    }
    this.answer({ cmd: 'connack', sessionPresent, reasonCode: Reason.success, properties })
    this.acknowledged = true
    // Some stock clients ignore the server's keep-alive, so each is held only to its own.
    this.passage.connected(keepAliveS)
  }

  publish({ topic: written, qos, retain, duplicate, packetId }: PublishHead, reader: FieldReader): void {
    const { passage } = this
    const properties = readMessageProperties(reader, 'publish')
    const topic = this.aliases.resolve(written, properties?.topicAlias)
    const inbound = passage.client.session?.inbound
    if (qos === 2 && inbound && inbound.size >= RECEIVE_MAXIMUM && !inbound.has(packetId)) {
      throw new Refusal(Reason.receiveMaximumExceeded, `it left over ${RECEIVE_MAXIMUM} QoS 2 messages unreleased`)
    }
    const full = qos === 2 && passage.client.refuseUnreleased(packetId)
    if (full) throw full
    const payload = reader.bytes.subarray(reader.at, reader.end)
    const posting = postingOf(topic, payload, qos, retain, properties)
    passage.client.publish(duplicate ? { ...posting, duplicate } : posting, packetId, (refusal) => {
      if (qos > 0 && refusal) {
        this.answer({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId: packetId, reasonCode: refusal.reason }, refusal)
      } else if (qos > 0) {
        passage.writer.answer(qos === 1 ? PUBACK : PUBREC, packetId)
      }
      passage.messageAnswered()
    })
  }

  release(packetId: number): void {
    this.passage.client.release(packetId, (known) => {
      if (known) this.passage.writer.answer(PUBCOMP, packetId)
      else this.answer({ cmd: 'pubcomp', messageId: packetId, reasonCode: Reason.packetIdNotFound })
      this.passage.messageAnswered()
    })
  }

  private disconnect({ reasonCode, properties }: IDisconnectPacket): void {
    const { session } = this.passage.client
    const expiryS = properties?.sessionExpiryInterval
    if (session && expiryS !== undefined) {
      if (!session.persistent && expiryS > 0) {
        throw new Refusal(Reason.protocolError, 'a session that was to end with its connection cannot be extended')
      }
      session.expiryMs = expiryMsOf(expiryS)
    }
    this.passage.disconnected(Boolean(reasonCode))
  }
}

/** Throws a `Refusal`. */
function parsed(frame: Buffer): Packet {
  const packet = parseFrame(frame, dialect)
  if (packet instanceof Refusal) throw packet
  for (const [name, value] of Object.entries(('properties' in packet && packet.properties) || {})) {
    if (Array.isArray(value)) throw new Refusal(Reason.protocolError, `the property ${name} is given twice`)
    if (value === null || value === -1) throw new Refusal(Reason.malformedPacket, `the property ${name} is cut short`)
  }
  return packet
}

function checkedSubscribe(packet: ISubscribePacket): ISubscribePacket {
  const identifier = packet.properties?.subscriptionIdentifier
  if (identifier !== undefined && !identifier) throw new Refusal(Reason.protocolError, 'a subscription identifier is 0')
  if (packet.subscriptions.some(({ topic, nl }) => nl && topic.startsWith('$share/'))) {
    throw new Refusal(Reason.protocolError, 'a shared subscription cannot have No Local')
  }
  return packet
}

function expiryMsOf(intervalS: number): number {
  return intervalS === NEVER_EXPIRES ? Number.POSITIVE_INFINITY : intervalS * 1000
}

/** Some reasons for closing have no code of their own in CONNACK. */
function connackCode({ reason }: Refusal): number {
  const unavailable = 0x88
  return reason === Reason.takenOver || reason === Reason.shuttingDown || reason === Reason.keepAliveTimeout
    ? unavailable
    : reason
}

function postingOf(
  topic: string,
  payload: Uint8Array,
  qos: Qos,
  retain: boolean,
  properties?: MessageProperties,
): Posting {
  if (!properties) return { topic, payload, qos, retain }
  const { forwarded, expiresAfterMs, position } = properties
  const extras = { ...(forwarded && { properties: forwarded }), ...(expiresAfterMs && { expiresAfterMs }) }
  return { topic, payload, qos, retain, position, extras: forwarded || expiresAfterMs ? extras : undefined }
}

function willOf({ topic, payload, qos = 0, retain = false }: NonNullable<IConnectPacket['will']>, frame: Buffer): Will {
  const reader = new FieldReader(frame, 1, frame.length)
  // Past the length, the protocol name, its level, the flags, the keep-alive, the properties and the client id.
  reader.varint()
  reader.binary()
  reader.skip(4)
  reader.skip(reader.varint())
  reader.binary()
  const properties = readMessageProperties(reader, 'will')
  return {
    posting: postingOf(topic, payload as Buffer, qos, retain, properties),
    delayMs: properties?.willDelayMs ?? 0,
  }
}
