import type { Entry } from '../log/entry.ts'
import type { Delivery } from './delivery/delivery.ts'

export type Eviction = 'taken-over' | 'not-authorized' | 'stopping'

/** False if the message is larger than the client accepts; `withheld` if a plugin keeps it from the client. */
export type Sent = boolean | 'withheld'

/** A session's way to its client, whatever the MQTT version. */
export interface Connection {
  /** How many QoS 1 and 2 deliveries may be unacknowledged. */
  readonly window: number
  /** After this has been false, the connection wakes its session. */
  readonly writable: boolean
  send(delivery: Delivery, entry: Entry, duplicate: boolean): Sent
  /** The session has come to a stub, and has told of the gap. */
  missed?(stub: Entry): void
  /** The payloads that wait in the session's outbox have changed. */
  outboxChanged?(): void
  /** Sends PUBREL. */
  release(packetId: number): void
  /** Closes the connection. The session has already let go of it. */
  evict(reason: Eviction): void
}
