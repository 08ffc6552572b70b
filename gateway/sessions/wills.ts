import { EventEmitter } from 'node:events'
import type { Cancel, Clock } from '../base/clock.ts'
import type { Charge, Quota } from '../base/quota.ts'
import { detached, type Extras } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Qos } from '../log/publication.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import type { Identity } from './identity.ts'
import { willBytes } from './session-costs.ts'

const WILLS = recordKind<HeldWill>('will')

/** A message as a client publishes it. */
export interface Posting {
  topic: string
  payload: Uint8Array
  qos: Qos
  retain: boolean
  /** The DUP flag: the client may have sent it before. */
  duplicate?: boolean | undefined
  /** The MQTT 5 user property `location`. */
  position?: string | undefined
  extras?: Extras | undefined
}

export interface Will {
  posting: Posting
  delayMs: number
}

/** A will that has been set, or withdrawn. */
export interface WillChange {
  client: Identity
  will?: Will | undefined
  /** In that gateway's running time. */
  atMs: number
}

interface HeldWill extends Will {
  client: Identity
}

/** Each client's will, kept on disk so that a gateway that died can publish it when it is back. */
export class Wills {
  readonly events = new EventEmitter<{ changed: [change: WillChange] }>()
  private readonly held = new Map<string, HeldWill>()
  private readonly charges = new Map<string, Charge>()
  private readonly orphaned = new Set<string>()
  private readonly recovered = new WeakSet<HeldWill>()
  private readonly changes = new WeakMap<HeldWill, WillChange>()
  private readonly timers = new Map<string, Cancel>()

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly publish: (client: Identity, posting: Posting) => void,
    private readonly quota: Quota,
    records: StoredRecords,
  ) {
    for (const [clientId, will] of records.each(WILLS)) this.hold(clientId, will)
    for (const clientId of this.held.keys()) this.orphaned.add(clientId)
  }

  bytesOf(clientId: string): number {
    return this.charges.get(clientId)?.bytes ?? 0
  }

  /** Whose wills were found on disk at the start and are still held. */
  orphans(): Identity[] {
    return [...this.orphaned].map((clientId) => (this.held.get(clientId) as HeldWill).client)
  }

  /** For a member that has linked up. Those from before this start are about to be settled. */
  all(): WillChange[] {
    return [...this.held.values()].flatMap((held) => this.changes.get(held) ?? [])
  }

  /** A will is due when its session ends, `expiryMs` after the connection, if that is before its own delay is up. */
  set({ id, user, expiryMs }: Identity & { expiryMs: number }, will: Will | undefined): void {
    this.discard(id)
    if (!will) return
    const posting = detached(will.posting)
    const held = { client: { id, user }, posting, delayMs: will.delayMs }
    this.hold(id, held)
    this.journal.save(WILLS, id, () => held)
    const change = {
      client: held.client,
      will: { posting, delayMs: Math.min(will.delayMs, expiryMs) },
      atMs: this.clock.monotonicMs(),
    }
    this.changes.set(held, change)
    this.events.emit('changed', change)
  }

  /** Takes back a change that was made before this start and never saved, or made at a gateway that is gone. */
  recover({ client, will }: WillChange): void {
    if (!will) {
      this.discard(client.id)
      return
    }
    this.set({ ...client, expiryMs: will.delayMs }, will)
    this.orphaned.add(client.id)
    this.recovered.add(this.held.get(client.id) as HeldWill)
  }

  /** Such a will keeps its delay, since its session may not have been recovered yet. */
  isRecovered(clientId: string): boolean {
    return this.recovered.has(this.held.get(clientId) as HeldWill)
  }

  discard(clientId: string): void {
    const held = this.held.get(clientId)
    this.remove(clientId)
    if (held) this.tellOfEnd(held)
  }

  private tellOfEnd({ client }: HeldWill): void {
    if (!this.held.has(client.id)) this.events.emit('changed', { client, atMs: this.clock.monotonicMs() })
  }

  private hold(clientId: string, will: HeldWill): void {
    const charge = this.quota.charge(will.client.user)
    charge.set(willBytes(will))
    this.charges.set(clientId, charge)
    this.held.set(clientId, will)
  }

  private remove(clientId: string): void {
    this.charges.get(clientId)?.close()
    this.charges.delete(clientId)
    this.timers.get(clientId)?.()
    this.timers.delete(clientId)
    this.orphaned.delete(clientId)
    if (this.held.delete(clientId)) this.journal.remove(WILLS, clientId)
  }

  /** The client has gone without saying so. */
  trigger(clientId: string): void {
    if (this.timers.has(clientId)) return
    const delayMs = this.held.get(clientId)?.delayMs
    if (!delayMs) this.fire(clientId)
    else
      this.timers.set(
        clientId,
        this.clock.after(delayMs, () => this.fire(clientId)),
      )
  }

  fire(clientId: string): void {
    const will = this.held.get(clientId)
    this.remove(clientId)
    if (!will) return
    this.publish(will.client, will.posting)
    // The other members must keep it until the message itself is on its way to them.
    this.journal.whenDurable(() => this.tellOfEnd(will))
  }

  stop(): void {
    for (const cancel of this.timers.values()) cancel()
  }
}
