import { entryOf } from '../../log/entry.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import type { Sent } from '../../sessions/connection.ts'
import type { Delivery } from '../../sessions/delivery/delivery.ts'
import { addressedTo } from '../../sessions/private-topic.ts'
import type { Session } from '../../sessions/session.ts'
import type { Posting } from '../../sessions/wills.ts'
import { PUBCOMP, PUBREC } from '../packet-type.ts'
import { MAX_PACKET_BYTES } from '../packet-writer.ts'
import type { Passage } from '../protocol.ts'
import type { AedesClient } from './aedes-shapes.ts'
import { guarded, type OnFault } from './guarded-calls.ts'
import { type HookPacket, hookPacket, postingOf } from './hook-packets.ts'
import type { Plugin } from './plugin.ts'

/** What `client.publish` may leave waiting for a slow client. */
const MAX_UNSENT = 1000
const MAX_UNSENT_BYTES = 4 << 20

/** What goes to one client: `authorizeForward`, the `ack` event, and the module's own messages to it. */
export class Forwarding {
  private readonly unacknowledged = new Map<number, HookPacket>()
  private readonly unsent = new Map<Delivery, (error?: Error) => void>()
  private unsentBytes = 0
  private emptiedAt: Frontier = {}
  private isBroken = false

  constructor(
    private readonly plugin: Plugin,
    private readonly client: AedesClient,
    private readonly passage: Passage,
    private readonly onFault: OnFault,
  ) {}

  send(delivery: Delivery, topic: string, payload: Uint8Array, duplicate: boolean): Sent {
    const { aedes } = this.plugin
    const { qos, retain, packetId, prefix, origin, seq, inline } = delivery
    this.unsent.get(delivery)?.()
    if (qos > 0 && !inline && seq <= seqAt(this.emptiedAt, origin)) return 'withheld'
    const posting = { topic, payload, qos, retain, duplicate }
    const given = this.plugin.hasOwn('authorizeForward')
      ? this.authorize(hookPacket(posting, packetId, prefix))
      : posting
    // It counts as sent and is never acknowledged, so the session keeps it.
    if (this.isBroken) return true
    if (!given) return 'withheld'
    if (qos > 0 && aedes.listenerCount('ack') > 0) {
      const packet = hookPacket({ ...given, qos }, packetId, given.topic.startsWith(prefix) ? prefix : '')
      this.unacknowledged.set(packetId, packet)
    }
    const head = { qos, packetId, retain: given.retain }
    return this.passage.writer.publish(head, duplicate, given.topic, undefined, given.payload, MAX_PACKET_BYTES)
  }

  acknowledged(type: number, packetId: number): void {
    const packet = this.unacknowledged.get(packetId)
    if (!packet || type === PUBREC) return
    this.unacknowledged.delete(packetId)
    this.plugin.aedes.emit('ack', type === PUBCOMP ? { cmd: 'pubrel', messageId: packetId } : packet, this.client)
  }

  /** `client.publish`. The message is saved with the session, and roams with it. */
  async publish(packet: unknown): Promise<void> {
    const { clock, limits } = this.plugin.broker
    const { topic, payload, qos } = postingOf(packet, limits.packetSize)
    // The module may call this from `authorizeForward`, in the middle of another delivery.
    await Promise.resolve()
    const session = this.session()
    const size = payload.length
    if (this.unsent.size >= MAX_UNSENT || (this.unsent.size > 0 && this.unsentBytes + size > MAX_UNSENT_BYTES))
      throw new Error('too many messages are waiting for this client')
    const draft = { topic: addressedTo(session.id, topic), payload, qos, retain: false, publisher: '' }
    const inline = entryOf(draft, '', 0, Date.now(), clock.monotonicMs())
    const common = { origin: '', seq: 0, prefix: '', share: undefined, identifiers: undefined, packetId: 0 }
    const delivery: Delivery = { ...common, size, qos, retain: false, state: 'new', inline }
    await new Promise<void>((resolve, reject) => {
      this.unsentBytes += size
      this.unsent.set(delivery, (error) => {
        this.unsent.delete(delivery)
        this.unsentBytes -= size
        if (error) reject(error)
        else resolve()
      })
      session.outbox.add(delivery, inline)
      if (qos > 0) session.checkpoint()
      session.wake()
    })
  }

  /** `client.emptyOutgoingQueue`. */
  async empty(): Promise<void> {
    this.emptiedAt = this.session().feed.present()
  }

  close(): void {
    this.unacknowledged.clear()
    for (const finish of this.unsent.values()) finish(new Error('connection closed'))
  }

  private session(): Session {
    const { session } = this.passage.client
    if (!session) throw new Error('the client is not connected')
    return session
  }

  private authorize(packet: HookPacket): Posting | undefined {
    if (this.isBroken) return undefined
    const { prefix } = packet
    const ask = (): Posting | undefined => {
      const given = this.plugin.aedes.authorizeForward(this.client, packet)
      if (!(given instanceof Promise)) return given ? postingOf({ prefix, ...given }, MAX_PACKET_BYTES) : undefined
      given.catch(() => {})
      throw new Error('it must return a packet or null, and cannot be async')
    }
    return guarded('authorizeForward', ask, (fault) => {
      this.isBroken = true
      this.onFault(fault)
    })
  }
}
