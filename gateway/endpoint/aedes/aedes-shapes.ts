import type { Buffer } from 'node:buffer'
import type { EventEmitter } from 'node:events'
import type { IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import type { IConnectPacket } from 'mqtt-packet'
import type { Qos } from '../../log/publication.ts'
import type { Callback } from './guarded-calls.ts'
import type { HookPacket } from './hook-packets.ts'

export interface HookSubscription {
  topic: string
  prefix?: string
  qos: Qos
}

/** aedes 1.2's broker as this folder uses it. Its own types leave out the fields that its clients read. */
export interface AedesBroker extends EventEmitter {
  id: string
  closed: boolean
  listen(): Promise<void>
  close(done?: () => void): void
  handle(stream: Duplex, request?: IncomingMessage): AedesClient
  preConnect(client: AedesClient, packet: IConnectPacket, done: Callback<boolean>): unknown
  authenticate(
    client: AedesClient,
    username: string | undefined,
    password: Buffer | undefined,
    done: Callback<boolean>,
  ): unknown
  authorizePublish(client: AedesClient, packet: HookPacket, done: Callback<void>): unknown
  authorizeSubscribe(client: AedesClient, subscription: HookSubscription, done: Callback<HookSubscription>): unknown
  authorizeForward(client: AedesClient, packet: HookPacket): unknown
  published(packet: HookPacket, client: AedesClient | null, done: Callback<void>): unknown
}

export interface AedesClient extends EventEmitter {
  id: string
  broker: AedesBroker
  subscriptions: Record<string, { qos: number }>
  close(): void
  /** Set by the module's `authenticate`. */
  role?: unknown
  waypostUser?: unknown
  _will: unknown
  _keepaliveTimer: NodeJS.Timeout | null
}
