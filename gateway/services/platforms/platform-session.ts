import { setMaxListeners } from 'node:events'
import type { Cancel } from '../../base/clock.ts'
import { quote, Refusal } from '../../base/refusal.ts'
import { Client } from '../../broker/client.ts'
import type { Core } from '../../broker/core.ts'
import type { Entry } from '../../log/entry.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Connection } from '../../sessions/connection.ts'
import { ACL_TOPIC } from '../../sessions/delivery/conversation.ts'
import type { Delivery } from '../../sessions/delivery/delivery.ts'
import { asDelivered } from '../../sessions/private-topic.ts'
import { postWebhook } from '../post-webhook.ts'
import { wrap } from './envelope.ts'

const FIRST_RETRY_MS = 250
const LAST_RETRY_MS = 10_000

/** One connection of a platform's session. It posts a message at a time, again and again until the platform takes it. */
class PlatformConnection implements Connection {
  readonly window = 1
  readonly client: Client
  private readonly ending = new AbortController()
  private isPosting = false
  private cancelRetry: Cancel | undefined

  constructor(
    private readonly core: Core,
    private readonly platform: Platform,
  ) {
    const peer = { address: new URL(platform.url).host, anonymousRefusal: undefined, certificateName: platform.user }
    this.client = new Client(core, this, peer)
    // Each request that waits listens, and the server bounds those.
    setMaxListeners(0, this.ended)
  }

  get writable(): boolean {
    return !this.isPosting
  }

  /** Aborted when the session has gone from this connection. */
  get ended(): AbortSignal {
    return this.ending.signal
  }

  send({ qos, packetId }: Delivery, { topic, payload }: Entry): boolean {
    const { core, client } = this
    const taken = (): void => {
      this.isPosting = false
      if (qos > 0) client.session?.outbox.acknowledged(packetId)
      client.session?.wake()
    }
    this.isPosting = true
    // What a `$share` group had handed out before a cancel belongs to no conversation any more.
    if (asDelivered(topic) !== ACL_TOPIC) core.clock.soon(taken)
    else this.post({ url: this.platform.url, ...wrap(payload, core.clock.wallMs()) }, FIRST_RETRY_MS, taken)
    return true
  }

  release(): void {}

  evict(): void {
    this.ending.abort()
    this.cancelRetry?.()
    this.client.close(false)
  }

  private post(call: Parameters<typeof postWebhook>[0], retryMs: number, taken: () => void): void {
    postWebhook(call, this.ended, (problem) => {
      if (this.ended.aborted) return
      if (problem === undefined) return taken()
      const { user } = this.platform
      this.core.warnings.warn(`platform ${user}`, `Messages wait for the agent platform ${quote(user)}: ${problem}`)
      this.cancelRetry = this.core.clock.after(retryMs, () =>
        this.post(call, Math.min(2 * retryMs, LAST_RETRY_MS), taken),
      )
    })
  }
}

export interface Platform {
  user: string
  url: string
}

/** A platform is a client with a persistent session, which moves to whichever gateway it last spoke to. */
export class PlatformSession {
  private readonly id: string
  private connection: PlatformConnection | undefined
  private opening: Promise<PlatformConnection | Refusal | undefined> | undefined
  private packetId = 0

  constructor(
    private readonly core: Core,
    private readonly platform: Platform,
  ) {
    this.id = `platform/${platform.user}`
  }

  /** Resolves once the message and its answer are on disk, or else with why they may not be. */
  async take(payload: Uint8Array): Promise<string | undefined> {
    const moved = 'the session has moved: send the message again'
    const connection = await this.open()
    if (connection instanceof Refusal) return connection.message
    if (!connection?.client.session) return moved
    this.packetId = (this.packetId % 0xffff) + 1
    return untilEnded<string | undefined>(connection, moved, (resolve) =>
      connection.client.publish({ topic: ACL_TOPIC, payload, qos: 1, retain: false }, this.packetId, () =>
        resolve(undefined),
      ),
    )
  }

  /** Takes up a session that nobody serves: after a start, or when its gateway has died. */
  resume(): void {
    const { sessions, overlay, mesh } = this.core
    const held = sessions.get(this.id)
    const owners = overlay.directory.withId(this.id).map(({ owner }) => gatewayOf(owner))
    const isOrphan = owners.length > 0 && !mesh.syncing && !owners.some((owner) => mesh.isLive(owner))
    if (held ? !held.connection : isOrphan) void this.open()
  }

  stop(): void {
    this.connection?.evict()
  }

  private open(): Promise<PlatformConnection | Refusal | undefined> {
    if (this.opening && !this.connection?.ended.aborted) return this.opening
    const connection = new PlatformConnection(this.core, this.platform)
    const { client } = connection
    const hello = { clientId: this.id, cleanStart: false, expiryMs: Number.POSITIVE_INFINITY, hearsRefusals: true }
    this.connection = connection
    this.opening = untilEnded<PlatformConnection | Refusal | undefined>(connection, undefined, (resolve) => {
      const settle = (outcome: unknown): void => {
        resolve(outcome instanceof Refusal ? outcome : connection)
        if (outcome instanceof Refusal) connection.evict()
      }
      client.connect(hello, (outcome) => {
        if (outcome instanceof Refusal || client.session?.subscriptions.get(ACL_TOPIC)) settle(outcome)
        else client.subscribe([{ text: ACL_TOPIC, qos: 1, retained: 'never' }], ([granted]) => settle(granted))
      })
    })
    return this.opening
  }
}

/** A client that has lost its session is never called back. */
function untilEnded<T>(
  { ended }: PlatformConnection,
  otherwise: T,
  run: (resolve: (value: T) => void) => void,
): Promise<T> {
  return new Promise((resolve) => {
    const onEnd = (): void => resolve(otherwise)
    ended.addEventListener('abort', onEnd)
    run((value) => {
      ended.removeEventListener('abort', onEnd)
      resolve(value)
    })
  })
}
