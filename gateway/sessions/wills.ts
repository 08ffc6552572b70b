import type { Cancel, Clock } from '../log/clock.ts'
import type { Extras } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Qos } from '../log/publication.ts'
import type { StoredRecord } from '../log/store.ts'
import type { Identity } from './surroundings.ts'

const KIND = 'will'

/** A message as a client publishes it. */
export interface Posting {
  topic: string
  payload: Uint8Array
  qos: Qos
  retain: boolean
  /** The MQTT 5 user property `location`. */
  position?: string | undefined
  extras?: Extras | undefined
}

export interface Will {
  posting: Posting
  delayMs: number
}

interface HeldWill extends Will {
  client: Identity
}

/** Each client's will, kept on disk so that a gateway that died can publish it when it is back. */
export class Wills {
  private readonly held = new Map<string, HeldWill>()
  private readonly orphaned = new Set<string>()
  private readonly timers = new Map<string, Cancel>()

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly publish: (client: Identity, posting: Posting) => void,
    records: readonly StoredRecord[],
  ) {
    for (const { kind, key, value } of records) if (kind === KIND) this.held.set(key, value as HeldWill)
    for (const clientId of this.held.keys()) this.orphaned.add(clientId)
  }

  /** Whose wills were found on disk at the start and are still held. */
  orphans(): Identity[] {
    return [...this.orphaned].map((clientId) => (this.held.get(clientId) as HeldWill).client)
  }

  set({ id, user }: Identity, will: Will | undefined): void {
    this.discard(id)
    if (!will) return
    const posting = { ...will.posting, payload: new Uint8Array(will.posting.payload) }
    const held = { client: { id, user }, posting, delayMs: will.delayMs }
    this.held.set(id, held)
    this.journal.save(KIND, id, () => held)
  }

  discard(clientId: string): void {
    this.timers.get(clientId)?.()
    this.timers.delete(clientId)
    this.orphaned.delete(clientId)
    if (this.held.delete(clientId)) this.journal.remove(KIND, clientId)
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
    this.discard(clientId)
    if (will) this.publish(will.client, will.posting)
  }

  stop(): void {
    for (const cancel of this.timers.values()) cancel()
  }
}
