import { LazyMap } from '../../base/lazy-collections.ts'
import { Queue } from '../../base/queue.ts'
import type { Charge } from '../../base/quota.ts'
import type { Gap } from '../../feeds/gap.ts'
import { BLANK_TOPIC, blanked } from '../../log/blank-entries.ts'
import { detached, type Entry, sizeOf } from '../../log/entry.ts'
import type { Log } from '../../log/log.ts'
import type { Connection, Sent } from '../connection.ts'
import { type Conversation, informOf } from './conversation.ts'
import type { Delivery } from './delivery.ts'
import { Holds, type HoldTerms, isHeld } from './holds.ts'
import { InFlight } from './in-flight.ts'
import { FIRST_QOS1_ID, firstIdOf, LAST_PACKET_ID, QOS2_BLOCK_IDS } from './packet-ids.ts'
import { RestoredDeliveries } from './restored-deliveries.ts'

const MAX_IN_FLIGHT = 1024
/** A handover carries what is in flight in one message. */
const MAX_IN_FLIGHT_BYTES = 4 << 20
/** Entries in hand, and those that have to be saved with the session, are bounded by these. */
const MAX_QUEUED = 128
const MAX_QUEUED_BYTES = 256 << 10
const MAX_INLINE_BYTES = 64 << 10
/** The pump stops far below this, so only answers that a client asks for and never acknowledges reach it. */
const CLOGGED_BYTES = 16 << 20
/** What a delivery takes in memory, and an entry that it has inline. */
const DELIVERY_BYTES = 200
const INLINE_BYTES = 500
const HOLD_BYTES = 700
/** This much may be in flight whatever other sessions hold. */
const ASSURED_BYTES = 16 * DELIVERY_BYTES
/** A smaller payload that has to wait is copied, so that it does not keep a whole page in memory. */
const MIN_SHARED_BYTES = 16 << 10

export interface OutboxOwner {
  readonly id: string
  /** The agent's conversation that a delivery belongs to, if any. */
  conversationOf(delivery: Delivery): Conversation | 'ended' | undefined
  wake(): void
  gap(gap: Gap): void
  mayRead(entry: Entry): boolean
  /** What is in flight has changed, and losing the change would at worst repeat a message at QoS 1. */
  drifted(): void
  /** The client must not hear of this change before it is on disk. */
  secure(then: () => void): void
  finished(delivery: Delivery): void
  /** The client has acknowledged a delivery that has a `receipt`. */
  receipted(transaction: string): void
  holdTerms(): HoldTerms
}

interface Turn {
  delivery: Delivery
  entry: Entry | undefined
  /** Waiting for the disk, to write the packet id or to read the entry. */
  held: boolean
}

/** A session's deliveries from the moment they leave its feed until the client has finished with them. */
export class Outbox {
  /** Absent until a delivery is held. */
  holds: Holds | undefined
  /** It takes no more entries on this connection, while an agent's `agree` has yet to go ahead of them. */
  isPaused = false
  readonly restored = new RestoredDeliveries()
  private readonly inFlight = new InFlight()
  /** Waiting for a packet id: the deliveries of one entry at most. */
  private readonly unnumbered = new Queue<Turn>()
  /** To be written, in this order. */
  private readonly queue = new Queue<Turn>()
  /** In flight for this connection only, each with whom to tell of its acknowledgement. */
  private readonly transient = new LazyMap<Delivery, () => void>()
  /** In flight, and not yet written on this connection. */
  private unwritten = 0
  private queuedBytes = 0
  private inlineBytes = 0
  private inFlightBytes = 0
  private lastQos1Id = LAST_PACKET_ID
  private connection: Connection | undefined
  /** How many may be in flight on this connection. */
  private window = 0
  private hadWaiting = false

  constructor(
    private readonly log: Log,
    private readonly owner: OutboxOwner,
    public qos2Block: number,
    private readonly charge: Charge,
  ) {}

  get busy(): boolean {
    return this.inFlight.size > 0
  }

  /** Whether nothing waits here, and the connection takes more. */
  get isFlowing(): boolean {
    return this.unnumbered.length + this.queue.length === 0 && !this.isPaused && this.connection?.writable === true
  }

  get isClogged(): boolean {
    return this.inlineBytes + this.unnumbered.length * INLINE_BYTES > CLOGGED_BYTES
  }

  /** Whether a message at QoS 1 or 2 would have to wait for an acknowledgement. */
  get windowFull(): boolean {
    return this.unacknowledged >= this.window || this.inFlight.size >= MAX_IN_FLIGHT
  }

  private get unacknowledged(): number {
    return this.holds ? this.inFlight.size - this.holds.resting.size : this.inFlight.size
  }

  /** What must outlive the connection, oldest first. */
  unfinished(): Delivery[] {
    const waiting = this.unnumbered.toArray().map((turn) => turn.delivery)
    const lasting = this.inFlight.values().filter((delivery) => !this.transient.has(delivery))
    return [...lasting, ...waiting.filter((delivery) => delivery.qos > 0)]
  }

  /** The payloads of the entries that wait to be written. */
  waitingPayloads(): Uint8Array[] {
    const payloads: Uint8Array[] = []
    for (const turn of this.hadWaiting ? [...this.queue.toArray(), ...this.unnumbered.toArray()] : []) {
      if (!turn.entry) continue
      const { length, buffer } = turn.entry.payload
      if (length < MIN_SHARED_BYTES && length < buffer.byteLength) turn.entry = detached(turn.entry)
      payloads.push(turn.entry.payload)
    }
    return payloads
  }

  restore(deliveries: readonly Delivery[]): void {
    for (const saved of deliveries) {
      // A group may rightly give a member again what it has taken back from it.
      if (!saved.share && saved.origin !== '' && !(saved.inline && saved.retain)) {
        if (!saved.packetId && this.restored.has(saved, saved.inline)) continue
        this.restored.add(saved, saved.inline)
      }
      // It may have been sent after it was saved.
      const delivery: Delivery = { ...saved, state: saved.state === 'new' && saved.packetId ? 'sent' : saved.state }
      // Its time begins anew when it is sent, or it would be passed on again while its entry is read from disk.
      if (delivery.hold && !delivery.packetId)
        delivery.hold = { ...delivery.hold, isAcknowledged: undefined, dueMs: undefined }
      if (delivery.inline) this.inlineBytes += sizeOf(delivery.inline)
      if (delivery.packetId) this.launch(delivery)
      else this.unnumbered.push({ delivery, entry: undefined, held: false })
      if (delivery.packetId >= FIRST_QOS1_ID) this.lastQos1Id = delivery.packetId
    }
  }

  /** Sends PUBREL for packet ids that another version of the session may have left with the client. */
  releaseForeign(packetIds: readonly number[]): void {
    for (const packetId of packetIds) {
      if (this.inFlight.has(packetId)) continue
      const nothing = {
        origin: '',
        seq: 0,
        size: 0,
        prefix: '',
        share: undefined,
        identifiers: undefined,
        inline: undefined,
      }
      const delivery: Delivery = { ...nothing, qos: 2, retain: false, packetId, state: 'released' }
      this.launch(delivery)
      if (this.connection) this.enqueue({ delivery, entry: undefined, held: false })
    }
  }

  /** Gives up the deliveries from the log that `isDone` picks. It is asked later of those whose entry is on disk. */
  forgo(isDone: (delivery: Delivery, entry: Entry) => boolean): void {
    for (const delivery of this.unfinished()) {
      const { origin, seq, state, share, inline, logged } = delivery
      if (state === 'released' || share || (inline && !logged)) continue
      const judge = (entry: Entry | undefined): unknown => entry && isDone(delivery, entry) && this.giveUp(delivery)
      const entry = inline ?? this.log.recent(origin, seq)
      if (entry) judge(entry)
      else this.log.pick(origin, [seq], ({ entries }) => judge(entries[0]))
    }
  }

  /** Gives up what has been erased, with no gap. Returns whether what is saved of the session held any. */
  dropErased(): boolean {
    const { isErased } = this.log
    const queued = new Set(this.queue.toArray())
    for (const turn of [...queued, ...this.unnumbered.toArray()]) {
      if (!turn.entry || !isErased(turn.entry)) continue
      const left = this.log.unlessErased(turn.entry)
      if (queued.has(turn)) this.queuedBytes -= turn.entry.payload.length - left.payload.length
      turn.entry = left
    }
    const saved = this.unfinished().filter(({ inline }) => inline && isErased(inline))
    for (const delivery of saved) {
      const before = costOf(delivery)
      this.letGo(delivery)
      delivery.inline = blanked(delivery.inline as Entry)
      if (this.inFlight.get(delivery.packetId) === delivery) this.charge.add(costOf(delivery) - before)
      this.inlineBytes += sizeOf(delivery.inline)
      this.giveUp(delivery)
    }
    this.forgo((_, { topic }) => topic === BLANK_TOPIC)
    return saved.length > 0
  }

  /** Everything in flight is sent again, in order and with the same packet ids. */
  attach(connection: Connection): void {
    this.connection = connection
    this.window = Math.min(connection.window, MAX_IN_FLIGHT)
    for (const delivery of this.inFlight.values())
      if (!this.holds?.resting.has(delivery)) this.enqueue({ delivery, entry: undefined, held: false })
  }

  detach(): void {
    this.connection = undefined
    this.isPaused = false
    this.window = 0
    this.queue.takeAll()
    this.unwritten = 0
    this.queuedBytes = 0
    for (const delivery of this.transient.keys()) this.land(delivery)
    this.transient.clear()
    for (const { delivery } of this.unnumbered.takeAll()) {
      if (delivery.qos > 0) this.unnumbered.push({ delivery, entry: undefined, held: false })
    }
  }

  add(delivery: Delivery, entry: Entry): void {
    if (!delivery.inline && !delivery.share && this.restored.has(delivery, entry)) return
    if (delivery.inline && delivery.qos > 0) this.inlineBytes += sizeOf(entry)
    const { connection } = this
    const isNext = delivery.qos < 2 && this.unnumbered.length + this.queue.length === 0 && connection?.writable
    if (isNext && this.giveId(delivery)) {
      this.publish(connection, delivery, entry, false)
    } else this.unnumbered.push({ delivery, entry, held: false })
  }

  /** Sends at QoS 0 or 1 past all that waits, even for the disk, and never again. Returns false if there is no room. */
  sendAhead(delivery: Delivery, entry: Entry, onAcknowledged: () => void): boolean {
    const { connection } = this
    if (!connection?.writable || (this.isPaused && this.owner.conversationOf(delivery))) return false
    if (delivery.qos > 0) {
      if (this.unacknowledged - this.unwritten >= this.window) return false
      delivery.packetId = this.freeQos1Id()
      this.inlineBytes += sizeOf(entry)
      this.launch(delivery)
      this.transient.set(delivery, onAcknowledged)
    }
    this.publish(connection, delivery, entry, false)
    if (delivery.qos === 0) onAcknowledged()
    return true
  }

  /** Writes what it can. Returns whether there is room for another entry. */
  flush(): boolean {
    const { connection } = this
    if (!connection) return false
    while (this.number() || this.write(connection));
    const hasWaiting = this.queue.length + this.unnumbered.length > 0
    if (hasWaiting || this.hadWaiting) connection.outboxChanged?.()
    this.hadWaiting = hasWaiting
    return (
      connection.writable &&
      !this.isPaused &&
      this.unnumbered.length === 0 &&
      this.queue.length < MAX_QUEUED &&
      this.queuedBytes < MAX_QUEUED_BYTES &&
      this.inlineBytes < MAX_INLINE_BYTES
    )
  }

  /** PUBACK. */
  acknowledged(packetId: number): void {
    const delivery = this.inFlight.get(packetId)
    if (delivery?.qos !== 1 || delivery.state !== 'sent') return
    if (delivery.receipt) this.owner.receipted(delivery.receipt)
    if (isHeld(delivery)) this.holds?.acknowledged(delivery)
    else this.finish(delivery)
  }

  /** PUBREC. A client that `refused` the message expects no PUBREL. */
  received(packetId: number, refused: boolean): void {
    const { connection } = this
    const delivery = this.inFlight.get(packetId)
    if (!delivery) {
      if (!refused) connection?.release(packetId)
      return
    }
    if (delivery.qos !== 2 || delivery.state === 'new') return
    if (refused) {
      this.finish(delivery)
      return
    }
    if (delivery.receipt) this.owner.receipted(delivery.receipt)
    delivery.state = 'released'
    this.owner.secure(() => {
      if (this.connection === connection && this.inFlight.get(packetId) === delivery) connection?.release(packetId)
    })
  }

  /** PUBCOMP. */
  completed(packetId: number): void {
    const delivery = this.inFlight.get(packetId)
    if (delivery?.state === 'released') this.finish(delivery)
  }

  private number(): boolean {
    const turn = this.unnumbered.at(0)
    if (!turn || !this.giveId(turn.delivery)) return false
    this.unnumbered.shift()
    this.enqueue(turn)
    return true
  }

  /** Returns false if it has to wait for one. */
  private giveId(delivery: Delivery): boolean {
    if (delivery.qos === 0) return true
    if (this.windowFull || this.inFlightBytes >= MAX_IN_FLIGHT_BYTES) return false
    if (this.charge.bytes >= ASSURED_BYTES && !this.charge.hasRoom(DELIVERY_BYTES)) return false
    delivery.packetId = delivery.qos === 1 ? this.freeQos1Id() : this.freeQos2Id()
    if (delivery.packetId === 0) return false
    this.launch(delivery)
    return true
  }

  private launch(delivery: Delivery): void {
    this.inFlight.add(delivery)
    this.charge.add(costOf(delivery))
    this.inFlightBytes += delivery.size
    if (!isHeld(delivery)) return
    this.holds ??= new Holds(this.owner.holdTerms(), {
      finish: (held) => this.finish(held),
      sendAgain: (held) => this.sendAgain(held),
      changed: () => {
        this.owner.drifted()
        this.owner.wake()
      },
    })
    this.holds.add(delivery)
  }

  private sendAgain(delivery: Delivery): boolean {
    delivery.state = 'new'
    if (!this.connection) return false
    this.enqueue({ delivery, entry: undefined, held: false })
    this.owner.wake()
    return true
  }

  private enqueue(turn: Turn): void {
    this.queue.push(turn)
    if (turn.entry) this.queuedBytes += turn.entry.payload.length
    if (turn.delivery.qos > 0) this.unwritten++
    if (turn.delivery.qos < 2) return
    turn.held = true
    this.owner.secure(() => {
      turn.held = false
      this.owner.wake()
    })
  }

  private write(connection: Connection): boolean {
    const turn = this.queue.at(0)
    if (!turn || turn.held || !connection.writable) return false
    const { delivery } = turn
    const current = delivery.qos === 0 || this.inFlight.get(delivery.packetId) === delivery
    const publishing = current && delivery.state !== 'released'
    // A client may come back with a smaller window than it left with.
    if (publishing && delivery.qos > 0 && this.unacknowledged - this.unwritten >= this.window) return false
    const entry = turn.entry ?? delivery.inline ?? this.log.recent(delivery.origin, delivery.seq)
    if (publishing && !entry) {
      this.load(turn)
      return false
    }
    this.dequeue(turn)
    if (publishing && entry)
      this.publish(connection, delivery, entry, turn.entry === undefined || entry.topic === BLANK_TOPIC)
    else if (current) connection.release(delivery.packetId)
    return true
  }

  private publish(connection: Connection, delivery: Delivery, entry: Entry, recheck: boolean): void {
    if (isHeld(delivery) && this.holds?.withhold(delivery)) return
    const conversation = this.owner.conversationOf(delivery)
    const isBarred = conversation === 'ended' || (recheck && !this.owner.mayRead(entry))
    const sent = isBarred ? 'withheld' : this.send(connection, delivery, entry, conversation)
    if (sent === 'withheld') {
      this.abandon(connection, delivery)
    } else if (sent) {
      delivery.state = 'sent'
      if (isHeld(delivery)) this.holds?.sent(delivery, entry)
    } else {
      this.owner.gap({ cause: 'too-large', count: 1 })
      this.abandon(connection, delivery)
    }
  }

  private send(connection: Connection, delivery: Delivery, entry: Entry, conversation: Conversation | undefined): Sent {
    const duplicate = delivery.state === 'sent'
    if (!conversation) return connection.send(delivery, entry, duplicate)
    return connection.send(
      { ...delivery, prefix: '', retain: false },
      informOf(conversation, this.owner.id, delivery, entry),
      duplicate,
    )
  }

  private dequeue(turn: Turn): void {
    this.queue.shift()
    if (turn.entry) this.queuedBytes -= turn.entry.payload.length
    if (turn.delivery.qos > 0) this.unwritten--
  }

  /** Reads a page of the entries that have to be sent again, starting with `first`'s. */
  private load(first: Turn): void {
    const { origin, seq } = first.delivery
    const turns = this.queue
      .toArray()
      .filter(({ delivery, entry }) => !entry && !delivery.inline && delivery.origin === origin && delivery.seq >= seq)
    const seqs = [...new Set(turns.map((turn) => turn.delivery.seq))].sort((a, b) => a - b)
    first.held = true
    this.log.pick(origin, seqs, ({ entries }) => {
      first.held = false
      const { connection } = this
      if (!connection || this.queue.at(0) !== first) return
      const bySeq = new Map(entries.map((entry) => [entry.seq, entry]))
      for (const turn of turns) {
        const entry = bySeq.get(turn.delivery.seq)
        turn.entry = entry && this.owner.mayRead(entry) ? entry : undefined
        this.queuedBytes += turn.entry?.payload.length ?? 0
      }
      if (!first.entry) {
        if (!bySeq.has(seq)) this.owner.gap({ cause: 'missing', count: 1 })
        this.dequeue(first)
        this.abandon(connection, first.delivery)
      }
      this.owner.wake()
    })
  }

  private giveUp(delivery: Delivery): void {
    for (const turn of this.unnumbered.takeAll()) {
      if (turn.delivery === delivery) this.letGo(delivery)
      else this.unnumbered.push(turn)
    }
    if (this.inFlight.get(delivery.packetId) !== delivery) return
    if (delivery.qos === 1 || delivery.state === 'new') this.finish(delivery)
    // The client may be holding the packet id. PUBREL goes in the place of a PUBLISH that has yet to be sent again.
    else if (this.queue.toArray().some((turn) => turn.delivery === delivery)) delivery.state = 'released'
    else if (delivery.state === 'sent') this.received(delivery.packetId, false)
  }

  private abandon(connection: Connection, delivery: Delivery): void {
    if (this.inFlight.get(delivery.packetId) !== delivery) return
    if (delivery.qos === 2 && delivery.state !== 'new') {
      // The client may be holding the packet id, and would take its next use for a repeat.
      delivery.state = 'released'
      connection.release(delivery.packetId)
    } else {
      this.finish(delivery)
    }
  }

  private finish(delivery: Delivery): void {
    const onAcknowledged = this.transient.size > 0 ? this.transient.get(delivery) : undefined
    this.land(delivery)
    if (onAcknowledged) {
      this.transient.delete(delivery)
      onAcknowledged()
    } else {
      this.owner.finished(delivery)
      this.owner.drifted()
    }
    this.owner.wake()
  }

  private land(delivery: Delivery): void {
    this.inFlight.delete(delivery.packetId)
    this.charge.add(-costOf(delivery))
    this.inFlightBytes -= delivery.size
    if (isHeld(delivery)) this.holds?.delete(delivery)
    this.letGo(delivery)
  }

  private letGo(delivery: Delivery): void {
    if (delivery.inline) this.inlineBytes -= sizeOf(delivery.inline)
  }

  private freeQos1Id(): number {
    do this.lastQos1Id = this.lastQos1Id === LAST_PACKET_ID ? FIRST_QOS1_ID : this.lastQos1Id + 1
    while (this.inFlight.has(this.lastQos1Id))
    return this.lastQos1Id
  }

  private freeQos2Id(): number {
    const first = firstIdOf(this.qos2Block)
    for (let id = first; id < first + QOS2_BLOCK_IDS; id++) if (!this.inFlight.has(id)) return id
    return 0
  }
}

function costOf({ inline, hold }: Delivery): number {
  const bytes = hold ? DELIVERY_BYTES + HOLD_BYTES : DELIVERY_BYTES
  return inline ? bytes + INLINE_BYTES + Math.min(sizeOf(inline), MIN_SHARED_BYTES) : bytes
}
