import { Refusal } from '../base/refusal.ts'
import type { Entry } from '../log/entry.ts'
import type { Connection } from '../sessions/connection.ts'
import { OWN_SESSION_PREFIX } from '../sessions/own-sessions.ts'
import { asDelivered } from '../sessions/private-topic.ts'
import { type Broker, Client } from './client.ts'

const WINDOW = 256

export interface OwnSubscriberOptions {
  /** Says what it is for, in its client id. */
  purpose: string
  /** Whose rights it has; by default an anonymous client's. */
  user?: string | undefined
  /** `topic` has the subscription's prefixes. */
  onMessage(message: { topic: string; entry: Entry; retained: boolean }): void
  /** While this is false, messages wait in the session as for any slow client. Call `wake` when it may have changed. */
  isReady?(): boolean
}

/** A subscriber inside the gateway, with a session like any other that ends when it is closed. */
export class OwnSubscriber {
  private readonly client: Client
  /** Until then, retained messages are still coming from other gateways. */
  private subscribed = false

  constructor(
    private readonly broker: Broker,
    private readonly options: OwnSubscriberOptions,
  ) {
    const { onMessage, isReady = (): boolean => true, user } = options
    const isWritable = (): boolean => this.subscribed && isReady()
    const connection: Connection = {
      window: WINDOW,
      get writable(): boolean {
        return isWritable()
      },
      send: ({ prefix, retain, qos, packetId }, entry) => {
        onMessage({ topic: prefix + asDelivered(entry.topic), entry, retained: retain })
        if (qos > 0) broker.clock.soon(() => this.client.session?.outbox.acknowledged(packetId))
        return true
      },
      release() {},
      evict() {},
    }
    const peer = { address: 'this gateway', anonymousRefusal: undefined, certificateName: user, isOwn: true }
    this.client = new Client(broker, connection, peer)
  }

  /** Rejects with the cause if a filter is refused, and is then closed. */
  async open(filters: readonly string[]): Promise<void> {
    const { client } = this
    const clientId = `${OWN_SESSION_PREFIX}${this.options.purpose}/${this.broker.log.uniqueName()}`
    const hello = { clientId, cleanStart: true, expiryMs: 0, hearsRefusals: true }
    const connected = await new Promise((resolve) => client.connect(hello, resolve))
    const requests = filters.map((text) => ({ text, qos: 1, retained: 'always' }) as const)
    const outcomes = client.session
      ? await new Promise<unknown[]>((resolve) => client.subscribe(requests, resolve))
      : [connected]
    const refusal = outcomes.find((outcome) => outcome instanceof Refusal)
    if (refusal) {
      this.close()
      throw new Error(refusal.message)
    }
    this.subscribed = true
    this.wake()
  }

  wake(): void {
    this.client.session?.wake()
  }

  close(): void {
    this.client.close(false)
  }
}
