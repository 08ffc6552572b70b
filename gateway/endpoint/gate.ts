import type { Buffer } from 'node:buffer'
import type { Duplex } from 'node:stream'
import type { ClientAddress } from '../auth/client-address.ts'
import { Queue } from '../base/queue.ts'
import type { Holder } from '../base/quota.ts'
import { Reason, Refusal } from '../base/refusal.ts'
import { type Broker, Client } from '../broker/client.ts'
import { describeLimit } from '../broker/limits.ts'
import type { Entry } from '../log/entry.ts'
import type { Connection, Eviction, Sent } from '../sessions/connection.ts'
import type { Delivery } from '../sessions/delivery/delivery.ts'
import { asDelivered } from '../sessions/private-topic.ts'
import { noteBuffers } from '../store/spent-buffers.ts'
import { FrameReader } from './frame-reader.ts'
import * as packet from './packet-type.ts'
import { PacketWriter } from './packet-writer.ts'
import type { Passage, Protocol, ProtocolFactory } from './protocol.ts'
import type { Carrier, Transit } from './transit.ts'

const CONNECT_TIMEOUT_MS = 10_000
const MAX_CONNECT_BYTES = 256 << 10
/** What one client may have waiting for the disk. */
const MAX_UNANSWERED = 4096
const MAX_UNANSWERED_BYTES = 2 << 20
/** A flood from one client leaves room in each turn of the event loop for everybody else. */
const MESSAGES_PER_TURN = 1024
/** Checking a type is dear, so a client's turn, and what it has unanswered, hold only this much of typed messages. */
const TYPED_BYTES_AT_ONCE = 4096
/** How long a control packet or a close waits for the publishes before it, should the disk be failing. */
const BARRIER_MS = 2000
const READ_AHEAD_BYTES = 64 << 10
/** Answers that a client may leave unread, beyond one delivery, before it is no longer listened to. */
const MAX_UNREAD_BYTES = 256 << 10
const LINGER_MS = 10_000
/** A connection that holds no more than this is not counted, and never closed to make room. */
const TRIFLE_BYTES = 2048

const evictions: Record<Eviction, Refusal> = {
  'taken-over': new Refusal(Reason.takenOver, 'another connection has taken over the session'),
  'not-authorized': new Refusal(Reason.notAuthorized, 'its user has been removed or changed'),
  stopping: new Refusal(Reason.shuttingDown, 'the gateway is stopping'),
}
const pingResponse = Uint8Array.of(packet.PINGRESP << 4, 0)

/** Stands between a socket and its protocol: it bounds what a client may cost, and keeps its packets in order. */
export class Gate implements Connection, Passage, Carrier {
  readonly client: Client
  readonly writer: PacketWriter
  private readonly reader = new FrameReader()
  private protocol: Protocol | undefined
  /** `answering`: CONNECT, SUBSCRIBE or UNSUBSCRIBE is being dealt with, and nothing else passes either way. */
  private state: 'new' | 'answering' | 'open' | 'closed' = 'new'
  /** Where the messages begin that have been read past and not yet handed on. */
  private runStart = -1
  private readonly unanswered = new Queue<number>()
  private unansweredBytes = 0
  private turnBudget = MESSAGES_PER_TURN
  private holding = false
  private inputEnded = false
  private advanceDue = false
  private barrier: NodeJS.Timeout | 'lifted' | undefined
  private deadline: NodeJS.Timeout | undefined
  private keepingAlive = false
  private heard = false
  private weighingDue = false
  private user: Holder = null
  private stopWaitingForLog: (() => void) | undefined

  constructor(
    private readonly socket: Duplex & { gatheredBytes?: number },
    peer: ClientAddress,
    private readonly broker: Broker,
    private readonly protocols: ProtocolFactory,
    private readonly transit: Transit,
  ) {
    this.client = new Client(broker, this, peer)
    this.writer = new PacketWriter(socket, this.weigh)
    const late = new Refusal(Reason.keepAliveTimeout, `it did not connect within ${CONNECT_TIMEOUT_MS / 1000} s`)
    // A login that a stop has cut short must not keep the process alive.
    this.deadline = setTimeout(() => this.fail(late), CONNECT_TIMEOUT_MS).unref()
    socket.on('data', (chunk: Buffer) => {
      noteBuffers(chunk.length)
      if (this.state === 'closed') return
      if (this.keepingAlive) this.deadline?.refresh()
      this.heard = true
      this.reader.push(chunk)
      this.advance()
    })
    socket.on('gathering', () => this.weighSoon())
    socket.on('drain', () => {
      this.writer.resume()
      transit.progressed(this)
      this.weighSoon()
      this.client.session?.wake()
      this.advanceSoon()
    })
    for (const event of ['end', 'close', 'error']) {
      socket.on(event, () => {
        this.inputEnded = true
        this.weighSoon()
        this.advance()
      })
    }
  }

  get holder(): Holder {
    return this.user
  }

  get window(): number {
    return this.protocol?.window ?? 0
  }

  get writable(): boolean {
    return this.state === 'open' && !this.inputEnded && this.writer.writable
  }

  send(delivery: Delivery, entry: Entry, duplicate: boolean): Sent {
    const topic = delivery.prefix === '' ? asDelivered(entry.topic) : delivery.prefix + asDelivered(entry.topic)
    return (this.protocol as Protocol).send(delivery, topic, entry, duplicate)
  }

  outboxChanged(): void {
    this.weighSoon()
  }

  shed(): void {
    const { socket, writer, broker } = this
    const isCutOff = this.state === 'closed' || writer.backlogBytes > 0
    const limit = describeLimit(broker.limits, 'transitSize')
    this.fail(new Refusal(Reason.quotaExceeded, `too much is partly received or sent: ${limit}`))
    this.reader.clear()
    if (!isCutOff) return
    writer.discard()
    socket.destroy()
  }

  release(packetId: number): void {
    this.writer.answer(packet.PUBREL, packetId)
  }

  evict(reason: Eviction): void {
    this.close(evictions[reason], false)
  }

  connected(keepAliveS: number): void {
    if (this.state === 'closed') return
    clearTimeout(this.deadline)
    this.user = this.client.session?.user
    this.keepingAlive = keepAliveS > 0
    if (this.keepingAlive) this.deadline = setTimeout(() => this.keepAliveRanOut(), keepAliveS * 1500)
    this.controlAnswered()
  }

  controlAnswered(): void {
    if (this.state === 'closed') return
    this.state = 'open'
    this.client.session?.wake()
    this.advanceSoon()
  }

  messageAnswered(): void {
    this.unansweredBytes -= this.unanswered.shift() ?? 0
    if (this.holding) this.advanceSoon()
  }

  disconnected(withWill: boolean): void {
    this.close(undefined, withWill)
  }

  fail(refusal: Refusal): void {
    if (this.state !== 'closed') this.client.warn('connection', `was disconnected: ${refusal.message}`)
    this.close(refusal, true)
  }

  private weighSoon(): void {
    if (this.weighingDue) return
    this.weighingDue = true
    process.nextTick(this.weigh)
  }

  /** It runs between turns, since it may close any connection. */
  private readonly weigh = (): void => {
    const { socket, reader, writer, transit } = this
    this.weighingDue = false
    if (this.state === 'closed') reader.clear()
    if (socket.destroyed) writer.discard()
    const inSocket = socket.destroyed ? 0 : socket.writableLength + socket.readableLength + (socket.gatheredBytes ?? 0)
    const ownBytes = inSocket + reader.heldBytes + (this.state === 'closed' ? 0 : (this.protocol?.heldBytes ?? 0))
    const payloads = writer.waitingPayloads.concat(this.client.session?.outbox.waitingPayloads() ?? [])
    const isTrifle = payloads.reduce((bytes, { length }) => bytes + length, ownBytes) <= TRIFLE_BYTES
    transit.hold(this, isTrifle ? 0 : ownBytes, isTrifle ? [] : payloads)
  }

  private advanceSoon(): void {
    if (this.advanceDue) return
    this.advanceDue = true
    setImmediate(() => {
      this.advanceDue = false
      this.turnBudget = MESSAGES_PER_TURN
      this.advance()
    })
  }

  private advance(): void {
    if (this.state === 'closed') return
    this.weighSoon()
    try {
      this.holding = !this.passPackets()
      this.handOnMessages()
    } catch (error) {
      this.broker.logger.error(`${this.client.name} met a fault in the gateway: ${(error as Error).stack}`)
      this.close(new Refusal(Reason.implementationSpecific, 'the gateway met a fault'), true)
      return
    }
    this.broker.log.commitIfAmple()
    if (this.inputEnded && !this.holding) {
      this.holding = !this.passBarrier()
      if (!this.holding) this.close(undefined, true)
    }
    if (this.holding && this.reader.buffered > READ_AHEAD_BYTES) this.socket.pause()
    else if (this.socket.isPaused()) this.socket.resume()
  }

  /** Returns true when it has run out of input, and false when it holds some back. */
  private passPackets(): boolean {
    const { reader, broker } = this
    const { packetSize } = broker.limits
    while (this.state === 'open' || this.state === 'new') {
      if (this.writer.backlogBytes > packetSize + MAX_UNREAD_BYTES && !this.inputEnded) return false
      const maxBytes = this.state === 'new' ? Math.min(packetSize, MAX_CONNECT_BYTES) : packetSize
      const found = reader.peek(maxBytes, this.handOnMessages)
      if (found === false) return true
      const outcome = found === true ? this.passPacket() : found
      if (outcome === true) {
        reader.skip()
        continue
      }
      this.handOnMessages()
      // What came before a bad packet still counts.
      if (outcome === false || !this.passBarrier()) return false
      const tooLarge = `a packet is too large: ${describeLimit(broker.limits, 'packetSize')}`
      this.fail(outcome === 'too-large' ? new Refusal(Reason.packetTooLarge, tooLarge) : outcome)
    }
    return false
  }

  /** Returns whether the packet in view has been dealt with. */
  private passPacket(): boolean | Refusal {
    const { reader } = this
    const { type } = reader
    if (this.state === 'new') return this.passConnect()
    if (type === packet.PUBLISH || type === packet.PUBREL) return this.passMessage()
    this.handOnMessages()
    if (reader.isShortPuback(reader.start)) return this.passShortPubacks()
    switch (type) {
      case packet.PUBACK:
      case packet.PUBREC:
      case packet.PUBCOMP:
        return this.passAcknowledgement()
      case packet.PINGREQ:
        if (reader.flags !== 0 || reader.end > reader.body) return malformed('PINGREQ')
        this.writer.raw(pingResponse)
        this.protocol?.onPing?.()
        return true
      case packet.SUBSCRIBE:
      case packet.UNSUBSCRIBE:
      case packet.DISCONNECT:
        if (!this.passBarrier()) return false
        this.state = 'answering'
        this.protocol?.control(reader.frame())
        return true
      default:
        return new Refusal(Reason.protocolError, `a connected client may not send a packet of type ${type}`)
    }
  }

  private passConnect(): true | Refusal {
    const { type, bytes, body, end } = this.reader
    const versionAt = body + 2 + (body + 2 <= end ? bytes.readUInt16BE(body) : 0)
    if (type !== packet.CONNECT || versionAt >= end) {
      return new Refusal(Reason.protocolError, 'its first packet is not an MQTT CONNECT')
    }
    this.state = 'answering'
    // A bridge sets the top bit.
    this.protocol = this.protocols((bytes[versionAt] as number) & 127, this)
    this.protocol.connect(this.reader.frame())
    return true
  }

  private passMessage(): boolean | Refusal {
    const { reader, broker } = this
    if (this.unanswered.length >= MAX_UNANSWERED || this.unansweredBytes >= MAX_UNANSWERED_BYTES) return false
    if (this.turnBudget <= 0) {
      this.advanceSoon()
      return false
    }
    if (reader.type === packet.PUBREL) {
      if (!this.isAcknowledgement(2 | (reader.flags & (this.protocol as Protocol).repeatFlag)))
        return malformed('PUBREL')
    } else {
      const problem = reader.publishProblem()
      if (problem) return new Refusal(Reason.malformedPacket, problem)
      if (broker.log.congested((reader.flags >> 1) & 3)) {
        this.stopWaitingForLog = broker.log.whenRelieved(this.relieved)
        return false
      }
    }
    const bytes = reader.end - reader.start
    const typedShare = this.mayBeTyped() ? bytes / TYPED_BYTES_AT_ONCE : 0
    const weight = Math.max(bytes, typedShare * MAX_UNANSWERED_BYTES)
    this.turnBudget -= Math.max(1, typedShare * MESSAGES_PER_TURN)
    this.unanswered.push(weight)
    this.unansweredBytes += weight
    if (this.runStart < 0) this.runStart = reader.start
    return true
  }

  private mayBeTyped(): boolean {
    const { types } = this.broker.intake
    if (types.isEmpty || this.reader.type !== packet.PUBLISH) return false
    const { bytes, body } = this.reader
    const topic = bytes.toString('utf8', body + 2, body + 2 + bytes.readUInt16BE(body))
    // An empty topic stands for an alias, which only the protocol can look up.
    return topic === '' || types.covers(topic.replace(/^\$at\/[^/]*\//, ''))
  }

  private readonly relieved = (): void => this.advanceSoon()

  private readonly handOnMessages = (): void => {
    if (this.runStart < 0) return
    const frames = this.reader.bytes.subarray(this.runStart, this.reader.start)
    this.runStart = -1
    this.transit.progressed(this)
    this.client.inOneRead(() => this.protocol?.messages(frames))
  }

  /** They come by the thousand. The last is left in view. */
  private passShortPubacks(): true {
    const { reader, protocol } = this
    const { bytes } = reader
    for (let at = reader.start; reader.isShortPuback(at) && this.state === 'open'; at = reader.end) {
      const packetId = ((bytes[at + 2] as number) << 8) | (bytes[at + 3] as number)
      this.client.session?.outbox.acknowledged(packetId)
      protocol?.onAcknowledgement?.(packet.PUBACK, packetId)
      reader.end = at + 4
    }
    return true
  }

  private passAcknowledgement(): true | Refusal {
    if (!this.isAcknowledgement(0)) return malformed('acknowledgement')
    const { type, bytes, body, end } = this.reader
    const packetId = bytes.readUInt16BE(body)
    const outbox = this.client.session?.outbox
    if (type === packet.PUBACK) outbox?.acknowledged(packetId)
    else if (type === packet.PUBCOMP) outbox?.completed(packetId)
    else outbox?.received(packetId, end > body + 2 && (bytes[body + 2] as number) >= 0x80)
    this.protocol?.onAcknowledgement?.(type, packetId)
    return true
  }

  private isAcknowledgement(flags: number): boolean {
    const length = this.reader.end - this.reader.body
    return this.reader.flags === flags && (length === 2 || (length > 2 && this.protocol?.hasReasonCodes === true))
  }

  /** Whether everything before this point has been answered, or has been waited for long enough. */
  private passBarrier(): boolean {
    if (this.unanswered.length === 0 || this.barrier === 'lifted') {
      if (this.barrier !== 'lifted') clearTimeout(this.barrier)
      this.barrier = undefined
      return true
    }
    this.barrier ??= setTimeout(() => {
      this.barrier = 'lifted'
      this.advance()
    }, BARRIER_MS)
    return false
  }

  private keepAliveRanOut(): void {
    this.heard = false
    // After a stall, timers run before the sockets are read.
    setImmediate(() => {
      if (this.state === 'closed') return
      const heldByGate = this.holding && !this.inputEnded && this.writer.backlogBytes <= MAX_UNREAD_BYTES
      if (this.heard || heldByGate) this.deadline?.refresh()
      else this.fail(new Refusal(Reason.keepAliveTimeout, 'it was silent for longer than its keep-alive'))
    })
  }

  private close(refusal: Refusal | undefined, withWill: boolean): void {
    if (this.state === 'closed') return
    this.state = 'closed'
    clearTimeout(this.deadline)
    if (this.barrier !== 'lifted') clearTimeout(this.barrier)
    this.stopWaitingForLog?.()
    this.protocol?.close(refusal, withWill)
    this.client.close(withWill)
    const { socket } = this
    this.weighSoon()
    this.writer.end()
    if (socket.destroyed) return
    // Reading on until the client closes keeps the last packets from being lost to a reset.
    socket.resume()
    const linger = setTimeout(() => socket.destroy(), LINGER_MS)
    socket.once('close', () => clearTimeout(linger))
  }
}

function malformed(what: string): Refusal {
  return new Refusal(Reason.malformedPacket, `it sent a malformed ${what}`)
}
