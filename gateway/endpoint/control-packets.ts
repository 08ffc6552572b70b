import { type Buffer, isUtf8 } from 'node:buffer'
import {
  type IConnectPacket,
  type ISubscribePacket,
  type IUnsubscribePacket,
  type Packet,
  parser,
  writeToStream,
} from 'mqtt-packet'
import { Reason, Refusal } from '../base/refusal.ts'
import type { Client, SubscribeRequest } from '../broker/client.ts'
import { hasDisallowedCharacter } from './disallowed-characters.ts'
import { FieldReader } from './message-properties.ts'
import type { Passage } from './protocol.ts'

const RETAIN_HANDLING = ['always', 'if-new', 'never'] as const
const REPLACEMENT_CHARACTER = '\ufffd'

// Or the first CONNACK makes it keep a buffer for each of 65,536 numbers, which takes about 15 MB for good.
writeToStream.cacheNumbers = false

export interface Dialect {
  protocolVersion: number
  /** A Mosquitto bridge, which must not get its own messages back. */
  bridgeMode?: boolean | undefined
}

export type Subscriber = Pick<Client, 'subscribe' | 'unsubscribe'>

/** How one MQTT version words its answers. */
export interface Answers {
  /** Takes the requests in place of the gateway's client. */
  readonly subscriber?: Subscriber
  failureCode(refusal: Refusal): number
  answer(packet: Packet, refusal?: Refusal): void
}

export function parseFrame(frame: Buffer, dialect: Dialect): Packet | Refusal {
  let outcome: Packet | Refusal | undefined
  const malformed = (error: Error): void => {
    outcome = new Refusal(Reason.malformedPacket, `it sent a malformed packet: ${error.message}`)
  }
  const frameParser = parser({ ...dialect }).on('error', malformed)
  frameParser.on('packet', (packet) => {
    outcome ??= packet
  })
  try {
    frameParser.parse(frame)
  } catch (error) {
    malformed(error as Error)
  }
  return outcome ?? new Refusal(Reason.malformedPacket, 'it sent a packet that is cut short')
}

/** `mqtt-packet` puts U+FFFD in place of bytes that are not UTF-8; a real one is in the packet as such. */
function isMangled(text: string, frame: Buffer): boolean {
  return text.includes('\0') || (text.includes(REPLACEMENT_CHARACTER) && !isUtf8(frame) && !frame.includes(text))
}

/** Answers SUBSCRIBE, in any version. */
export function subscribe(passage: Passage, packet: ISubscribePacket, frame: Buffer, answers: Answers): void {
  const { messageId, subscriptions, properties } = packet
  const problem = listProblem(
    messageId,
    subscriptions.map(({ topic }) => topic),
    frame,
  )
  if (problem) {
    passage.fail(problem)
    return
  }
  const requests = subscriptions.map(
    ({ topic, qos, nl, rap, rh = 0 }): SubscribeRequest => ({
      text: topic,
      qos,
      noLocal: nl,
      retainAsPublished: rap,
      identifier: properties?.subscriptionIdentifier,
      retained: RETAIN_HANDLING[rh] ?? 'always',
    }),
  )
  const subscriber = answers.subscriber ?? passage.client
  subscriber.subscribe(requests, (outcomes) => {
    const granted = outcomes.map((outcome) => (outcome instanceof Refusal ? answers.failureCode(outcome) : outcome))
    answers.answer(
      { cmd: 'suback', messageId, granted },
      outcomes.find((outcome) => outcome instanceof Refusal),
    )
    passage.controlAnswered()
  })
}

/** Answers UNSUBSCRIBE, in any version. */
export function unsubscribe(passage: Passage, packet: IUnsubscribePacket, frame: Buffer, answers: Answers): void {
  const { messageId, unsubscriptions } = packet
  const problem = listProblem(messageId, unsubscriptions, frame)
  if (problem) {
    passage.fail(problem)
    return
  }
  const subscriber = answers.subscriber ?? passage.client
  subscriber.unsubscribe(unsubscriptions, (existed) => {
    const granted = existed.map((held) => (held ? Reason.success : Reason.noSubscriptionExisted))
    answers.answer({ cmd: 'unsuback', messageId, granted })
    passage.controlAnswered()
  })
}

function listProblem(packetId: number | undefined, filters: string[], frame: Buffer): Refusal | undefined {
  if (!packetId || packetId < 0) return new Refusal(Reason.malformedPacket, 'it sent a request with no packet id')
  if (filters.length === 0) return new Refusal(Reason.protocolError, 'it sent a request with no topic filter')
  if (!filters.some((filter) => isMangled(filter, frame))) return undefined
  return new Refusal(Reason.malformedPacket, 'a topic filter contains NUL or is not valid UTF-8')
}

/** What is wrong with a CONNECT that `mqtt-packet` would let pass. */
export function connectProblem(packet: IConnectPacket, frame: Buffer): string | undefined {
  const { protocolId, protocolVersion, clientId, username, password, will } = packet
  if ((protocolId === 'MQIsdp') !== (protocolVersion === 3)) return 'its protocol name and level do not agree'
  if (password !== undefined && username === undefined && protocolVersion !== 5)
    return 'it sent a password with no user name'
  if ((will?.qos ?? 0) > 2) return 'its will has QoS 3'
  const mangled = [clientId, username, will?.topic].some((text) => text !== undefined && isMangled(text, frame))
  if (mangled) return 'its CONNECT has text that contains NUL or is not valid UTF-8'
  // A client id becomes a level of the topic that tells its location.
  if (hasDisallowedCharacter(clientId) || hasDisallowedCharacter(will?.topic ?? '')) {
    return 'its client id or will topic contains a control character or non-character'
  }
  return fieldsFillFrame(packet, frame) ? undefined : 'its CONNECT does not hold the fields that its flags announce'
}

function fieldsFillFrame({ protocolVersion, will, username, password }: IConnectPacket, frame: Buffer): boolean {
  const reader = new FieldReader(frame, 1, frame.length)
  const skipProperties = (): number => reader.skip(protocolVersion === 5 ? reader.varint() : 0)
  try {
    // The length, the protocol name, then its level, the flags and the keep-alive.
    reader.varint()
    reader.binary()
    reader.skip(4)
    skipProperties()
    reader.binary()
    if (will) skipProperties()
    for (const field of [will?.topic, will?.payload, username, password]) if (field !== undefined) reader.binary()
  } catch (error) {
    if (error instanceof Refusal) return false
    throw error
  }
  return reader.at === frame.length
}
