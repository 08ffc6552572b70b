import type { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { generate, type IConnectPacket, type Packet } from 'mqtt-packet'
import { Reason, Refusal } from '../base/refusal.ts'
import type { Hello } from '../broker/client.ts'
import type { Entry } from '../log/entry.ts'
import type { Sent } from '../sessions/connection.ts'
import type { Delivery } from '../sessions/delivery/delivery.ts'
import type { Posting } from '../sessions/wills.ts'
import { type Answers, connectProblem, type Dialect, parseFrame, subscribe, unsubscribe } from './control-packets.ts'
import { type MessageHandler, type PublishHead, readMessages } from './message-frames.ts'
import type { FieldReader } from './message-properties.ts'
import { PUBACK, PUBCOMP, PUBREC } from './packet-type.ts'
import { MAX_PACKET_BYTES } from './packet-writer.ts'
import type { Passage, Protocol } from './protocol.ts'

/** MQTT 3 has no way for a client to name its window. */
const WINDOW = 1024
const DUP = 8
const SUBSCRIPTION_FAILED = 0x80
const returnCodes: Partial<Record<Refusal['reason'], number>> = {
  [Reason.unsupportedVersion]: 1,
  [Reason.invalidClientId]: 2,
  [Reason.implementationSpecific]: 3,
  [Reason.serverBusy]: 3,
  [Reason.quotaExceeded]: 3,
  [Reason.badCredentials]: 4,
}
const NOT_AUTHORIZED = 5

type ConnectPacket = IConnectPacket & { bridgeMode?: boolean }

/** MQTT 3.1 and 3.1.1. */
export class Mqtt3 implements Protocol, Answers, MessageHandler {
  readonly window = WINDOW
  readonly hasReasonCodes = false
  readonly repeatFlag: number
  private readonly dialect: Dialect

  constructor(
    version: number,
    protected readonly passage: Passage,
  ) {
    this.dialect = { protocolVersion: version }
    this.repeatFlag = version === 3 ? DUP : 0
  }

  connect(frame: Buffer): void {
    const { protocolVersion } = this.dialect
    if (protocolVersion !== 3 && protocolVersion !== 4) {
      this.refuse(new Refusal(Reason.unsupportedVersion, `MQTT protocol level ${protocolVersion} is unknown`))
      return
    }
    const packet = parseFrame(frame, this.dialect) as ConnectPacket | Refusal
    const problem = packet instanceof Refusal ? undefined : connectProblem(packet, frame)
    if (packet instanceof Refusal) this.passage.fail(packet)
    else if (problem) this.passage.fail(new Refusal(Reason.malformedPacket, problem))
    else {
      this.dialect.bridgeMode = packet.bridgeMode
      this.admit(packet, frame)
    }
  }

  messages(frames: Buffer): void {
    readMessages(frames, this)
  }

  /** MQTT 3 cannot refuse a message. It is acknowledged, and the reason goes to `$me/notices` and the log. */
  publish({ topic, qos, retain, duplicate, packetId }: PublishHead, { bytes, at, end }: FieldReader): void {
    const { passage } = this
    if (topic === '') {
      passage.fail(new Refusal(Reason.protocolError, 'it published on an empty topic'))
      return
    }
    this.take({ topic, payload: bytes.subarray(at, end), qos, retain, duplicate }, packetId)
  }

  release(packetId: number): void {
    this.passage.client.release(packetId, () => {
      this.passage.writer.answer(PUBCOMP, packetId)
      this.passage.messageAnswered()
    })
  }

  control(frame: Buffer): void {
    frame[0] = (frame[0] as number) & ~this.repeatFlag
    const packet = parseFrame(frame, this.dialect)
    if (packet instanceof Refusal) this.passage.fail(packet)
    else if (packet.cmd === 'subscribe') subscribe(this.passage, packet, frame, this)
    else if (packet.cmd === 'unsubscribe') unsubscribe(this.passage, packet, frame, this)
    else this.passage.disconnected(frame.length > 2)
  }

  send(delivery: Delivery, topic: string, entry: Entry, duplicate: boolean): Sent {
    return this.passage.writer.publish(delivery, duplicate, topic, undefined, entry.payload, MAX_PACKET_BYTES)
  }

  failureCode(): number {
    return SUBSCRIPTION_FAILED
  }

  answer(packet: Packet): void {
    this.passage.writer.raw(generate(packet))
  }

  /** MQTT 3 has no way to say why. */
  close(): void {}

  /** `answeredQos` is what the client has sent it at. */
  protected take(
    posting: Posting,
    packetId: number,
    answeredQos = posting.qos,
    then?: (refusal?: Refusal) => void,
  ): void {
    const { passage } = this
    const full = posting.qos === 2 && passage.client.refuseUnreleased(packetId)
    if (full) {
      passage.fail(full)
      return
    }
    passage.client.publish(posting, packetId, (refusal) => {
      if (answeredQos > 0) passage.writer.answer(answeredQos === 1 ? PUBACK : PUBREC, packetId)
      passage.messageAnswered()
      then?.(refusal)
    })
  }

  protected admit(packet: ConnectPacket, _frame: Buffer): void {
    this.passage.client.connect(helloOf(packet), (outcome) => {
      if (outcome instanceof Refusal) this.refuse(outcome)
      else if (this.passage.client.session) {
        // In MQTT 3.1 that byte is reserved.
        const sessionPresent = outcome.present && this.dialect.protocolVersion === 4
        this.answer({ cmd: 'connack', returnCode: 0, sessionPresent })
        this.passage.connected(packet.keepalive ?? 0)
      }
    })
  }

  protected refuse(refusal: Refusal): void {
    this.answer({ cmd: 'connack', returnCode: returnCodeOf(refusal), sessionPresent: false })
    this.passage.fail(refusal)
  }
}

export function returnCodeOf({ reason }: Refusal): number {
  return returnCodes[reason] ?? NOT_AUTHORIZED
}

export function helloOf({ clientId, clean = false, username, password, will, bridgeMode }: ConnectPacket): Hello {
  const { topic = '', payload, qos = 0, retain = false } = will ?? {}
  return {
    clientId: clientId === '' && clean ? `auto-${randomUUID()}` : clientId,
    cleanStart: clean,
    expiryMs: clean ? 0 : Number.POSITIVE_INFINITY,
    username,
    password,
    will: will && { posting: { topic, payload: payload as Buffer, qos, retain }, delayMs: 0 },
    hearsRefusals: false,
    isBridge: bridgeMode,
  }
}
