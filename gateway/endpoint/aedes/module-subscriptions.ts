import type { Broker } from '../../broker/client.ts'
import { OwnSubscriber } from '../../broker/own-subscriber.ts'
import { splitPrefixes } from '../../transactions/topics.ts'
import { type Callback, callHook, type OnFault } from './guarded-calls.ts'
import { type HookPacket, hookPacket } from './hook-packets.ts'

/** As aedes's default `concurrency`. */
const MAX_UNFINISHED = 100

export type Deliver = (packet: HookPacket, done: Callback<void>) => unknown

interface Subscription {
  filter: string
  deliver: Deliver
  subscriber: OwnSubscriber
}

/** `aedes.subscribe`. Each is a session of its own, so it hears the whole site, and a slow one holds up nobody. */
export class ModuleSubscriptions {
  /** Resolves once those that have been asked for are in place. */
  settled: Promise<unknown> = Promise.resolve()
  private readonly all = new Set<Subscription>()

  constructor(
    private readonly broker: Broker,
    private readonly user: string,
    private readonly onFault: OnFault,
  ) {}

  async add(filter: string, deliver: Deliver): Promise<void> {
    if (typeof filter !== 'string' || typeof deliver !== 'function') throw new Error('it takes a topic and a function')
    if (this.find(filter, deliver)) return void (await this.settled)
    let unfinished = 0
    const subscriber = new OwnSubscriber(this.broker, {
      purpose: 'aedes',
      user: this.user,
      isReady: () => unfinished < MAX_UNFINISHED,
      onMessage: async ({ topic, entry, retained }) => {
        if (retained) return
        const packet = hookPacket({ ...entry, topic }, 0, splitPrefixes(topic).prefix)
        unfinished++
        // The module may unsubscribe or publish, which must wait until the session has finished this delivery.
        await Promise.resolve()
        if (this.all.has(subscription))
          await callHook<void>('subscriber', (done) => deliver(packet, done), this.onFault)
        if (unfinished-- === MAX_UNFINISHED) subscriber.wake()
      },
    })
    const subscription = { filter, deliver, subscriber }
    this.all.add(subscription)
    const opened = subscriber.open([filter])
    const outcome = opened.catch(() => this.all.delete(subscription))
    this.settled = this.settled.then(() => outcome)
    await opened
  }

  async remove(filter: string, deliver: Deliver): Promise<void> {
    const subscription = this.find(filter, deliver)
    if (!subscription) return
    this.all.delete(subscription)
    await this.settled
    subscription.subscriber.close()
  }

  close(): void {
    for (const { subscriber } of this.all) subscriber.close()
    this.all.clear()
  }

  private find(filter: string, deliver: Deliver): Subscription | undefined {
    return [...this.all].find((each) => each.filter === filter && each.deliver === deliver)
  }
}
