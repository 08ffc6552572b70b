import { createHash } from 'node:crypto'
import type { Cancel, Clock } from '../../base/clock.ts'
import type { Draft } from '../../log/entry.ts'
import type { Delivery, Hold } from './delivery.ts'

/** How often a `$share` group is tried while the member that holds a message is away. */
const MIN_RETRY_MS = 1000

/** What a transaction has done with a held message. */
export type Claim = 'open' | 'committing' | 'consumed'

export interface HoldTerms {
  clock: Clock
  /** False for a version that has been retired: its successor keeps the time. */
  isActive(): boolean
  isSubscribed(delivery: Delivery): boolean
  claimOn(name: string): Claim | undefined
  /** Aborts the open transaction that would consume it. */
  revokeClaim(name: string): void
  /** Gives it to another member of its `$share` group, if one is connected. */
  passOn(delivery: Delivery): boolean
}

interface HoldingOutbox {
  finish(delivery: Delivery): void
  /** Returns false if it must wait for the next connection. */
  sendAgain(delivery: Delivery): boolean
  changed(): void
}

export type Held = Delivery & { hold: Hold }

/** The `$hold` deliveries in flight. They keep their packet ids past PUBACK, so they are saved and handed over like any. */
export class Holds {
  /** Those that wait for their time and not for the client, and so take no room in its window. */
  readonly resting = new Set<Delivery>()
  private readonly byName = new Map<string, Held>()
  private readonly byDigest = new Map<string, Set<Held>>()
  private readonly timers = new Map<Delivery, Cancel>()

  constructor(
    private readonly terms: HoldTerms,
    private readonly outbox: HoldingOutbox,
  ) {}

  /** It has a packet id, perhaps since before a restart or a handover. */
  add(delivery: Held): void {
    const { name, digest, dueMs, durationMs, isAcknowledged } = delivery.hold
    this.byName.set(name, delivery)
    if (digest === undefined || dueMs === undefined) return
    this.index(delivery, digest)
    if (isAcknowledged) this.resting.add(delivery)
    // Gateways share only the wall clock. If it is wrong, the message comes early or waits one more time.
    this.wait(delivery, Math.min(durationMs, Math.max(0, dueMs - this.terms.clock.wallMs())))
  }

  /** Returns whether it must not be sent now. */
  withhold(delivery: Held): boolean {
    const claim = delivery.hold.isConsumed ? 'consumed' : this.terms.claimOn(delivery.hold.name)
    if (claim === 'consumed') this.outbox.finish(delivery)
    else if (claim === 'committing') {
      this.resting.add(delivery)
      this.wait(delivery, delivery.hold.durationMs)
    }
    return claim === 'consumed' || claim === 'committing'
  }

  sent(delivery: Held, entry: Draft): void {
    const { digest = digestOf(entry), durationMs } = delivery.hold
    delivery.hold = { ...delivery.hold, digest, dueMs: this.terms.clock.wallMs() + durationMs }
    this.index(delivery, digest)
    this.wait(delivery, durationMs)
  }

  acknowledged(delivery: Held): void {
    if (delivery.hold.isConsumed) {
      this.outbox.finish(delivery)
      return
    }
    delivery.hold = { ...delivery.hold, isAcknowledged: true }
    this.resting.add(delivery)
    this.outbox.changed()
  }

  /** Those that have been sent with this topic and payload, oldest first. */
  find(message: Pick<Draft, 'topic' | 'payload'>): Held[] {
    const alike = [...(this.byDigest.get(digestOf(message)) ?? [])]
    // A crash can bring back one that a transaction has consumed.
    return alike.filter(({ hold }) => !hold.isConsumed && this.terms.claimOn(hold.name) !== 'consumed')
  }

  consume(name: string): void {
    const delivery = this.byName.get(name)
    if (!delivery) return
    if (this.resting.has(delivery)) {
      this.outbox.finish(delivery)
      return
    }
    // Its packet id must not be used again before the client has acknowledged it.
    delivery.hold = { ...delivery.hold, isConsumed: true }
    this.outbox.changed()
  }

  delete(delivery: Held): void {
    const { name, digest = '' } = delivery.hold
    if (this.byName.get(name) === delivery) this.byName.delete(name)
    const alike = this.byDigest.get(digest)
    if (alike?.delete(delivery) && alike.size === 0) this.byDigest.delete(digest)
    this.resting.delete(delivery)
    this.timers.get(delivery)?.()
    this.timers.delete(delivery)
  }

  stop(): void {
    for (const cancel of this.timers.values()) cancel()
  }

  private index(delivery: Held, digest: string): void {
    this.byDigest.set(digest, (this.byDigest.get(digest) ?? new Set<Held>()).add(delivery))
  }

  private wait(delivery: Held, delayMs: number): void {
    this.timers.get(delivery)?.()
    this.timers.set(
      delivery,
      this.terms.clock.after(delayMs, () => this.expire(delivery)),
    )
  }

  private expire(delivery: Held): void {
    const { terms } = this
    const { name, durationMs, isConsumed } = delivery.hold
    if (isConsumed || !terms.isActive()) return
    const claim = terms.claimOn(name)
    if (claim === 'open') terms.revokeClaim(name)
    if (claim === 'committing') this.wait(delivery, durationMs)
    else if (claim === 'consumed' || !terms.isSubscribed(delivery) || terms.passOn(delivery)) this.consume(name)
    else if (!this.repeat(delivery)) this.wait(delivery, Math.max(durationMs, MIN_RETRY_MS))
  }

  private repeat(delivery: Held): boolean {
    if (!this.resting.delete(delivery)) return false
    delivery.hold = { ...delivery.hold, isAcknowledged: undefined }
    return this.outbox.sendAgain(delivery)
  }
}

export function isHeld(delivery: Delivery): delivery is Held {
  return delivery.hold !== undefined
}

function digestOf({ topic, payload }: Pick<Draft, 'topic' | 'payload'>): string {
  return createHash('sha256').update(`${topic}\0`).update(payload).digest('base64').slice(0, 16)
}
