import type { Buffer } from 'node:buffer'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { ClientAddress } from '../auth/client-address.ts'
import type { Refusal } from '../base/refusal.ts'
import type { Client } from '../broker/client.ts'
import type { Entry } from '../log/entry.ts'
import type { Sent } from '../sessions/connection.ts'
import type { Delivery } from '../sessions/delivery/delivery.ts'
import type { PacketWriter } from './packet-writer.ts'

/** A connection that has finished its handshakes. */
export interface Arrival {
  peer: ClientAddress
  /** After TLS, and beneath any WebSocket. */
  socket: Socket
  request: IncomingMessage | undefined
}

/** What the gate offers the protocol behind it. */
export interface Passage {
  readonly client: Client
  readonly writer: PacketWriter
  /** CONNACK has been written: deliveries may follow, and the keep-alive runs. */
  connected(keepAliveS: number): void
  /** SUBSCRIBE or UNSUBSCRIBE has been answered. */
  controlAnswered(): void
  /** One PUBLISH or PUBREL needs nothing more. */
  messageAnswered(): void
  /** The client has said goodbye. */
  disconnected(withWill: boolean): void
  /** Closes the connection and logs why. */
  fail(refusal: Refusal): void
}

/** One connection's MQTT version. It is given whole packets of a permitted size. */
export interface Protocol {
  /** How many QoS 1 and 2 deliveries the client takes at once. */
  readonly window: number
  /** Whether an acknowledgement may carry a reason code and properties. */
  readonly hasReasonCodes: boolean
  /** The flag with which MQTT 3.1 marks a repeated PUBREL, SUBSCRIBE or UNSUBSCRIBE. Later versions have none. */
  readonly repeatFlag: number
  /** What it holds in memory beyond the usual. */
  readonly heldBytes?: number
  connect(frame: Buffer): void
  /** One or more PUBLISH and PUBREL packets, end to end. */
  messages(frames: Buffer): void
  /** SUBSCRIBE, UNSUBSCRIBE or DISCONNECT. */
  control(frame: Buffer): void
  send(delivery: Delivery, topic: string, entry: Entry, duplicate: boolean): Sent
  /** PUBACK, PUBREC or PUBCOMP has gone to the session. */
  onAcknowledgement?(type: number, packetId: number): void
  onPing?(): void
  /** The connection is closing, for the `refusal` if there is one. */
  close(refusal: Refusal | undefined, withWill: boolean): void
}

export type ProtocolFactory = (version: number, passage: Passage) => Protocol
