import { Reason, Refusal } from '../../base/refusal.ts'
import type { Client, SubscribeRequest } from '../../broker/client.ts'
import type { Qos } from '../../log/publication.ts'
import { splitPrefixes } from '../../transactions/topics.ts'
import type { AedesClient, HookSubscription } from './aedes-shapes.ts'
import { callHook, guarded, type OnFault } from './guarded-calls.ts'
import { qosOf } from './hook-packets.ts'
import type { Plugin } from './plugin.ts'

const NEGATED = 128
const negated = new Refusal(Reason.notAuthorized, 'authorizeSubscribe has refused it')

/** One client's subscriptions, each of which passes `authorizeSubscribe` on its way to the session. */
export class ClientSubscriptions {
  constructor(
    private readonly plugin: Plugin,
    private readonly client: AedesClient,
    private readonly gateway: Client,
    private readonly onFault: OnFault,
  ) {}

  /** Rejects with the hook's error. */
  async subscribe(asked: readonly SubscribeRequest[], answer: (outcomes: (Qos | Refusal)[]) => void): Promise<void> {
    const allowed = await Promise.all(asked.map((request) => this.authorize(request)))
    const made = await this.make(allowed.filter((request) => request !== undefined))
    const outcomes = allowed.map((request) => (request ? (made.shift() as Qos | Refusal) : negated))
    answer(outcomes)
    const granted = new Map(
      outcomes.map((outcome, index) => [
        ((allowed[index] ?? asked[index]) as SubscribeRequest).text,
        outcome instanceof Refusal ? NEGATED : outcome,
      ]),
    )
    const subs = [...granted].map(([text, qos]) => ({ ...splitPrefixes(text), qos }))
    this.plugin.aedes.emit('subscribe', subs, this.client)
    this.plugin.report('new/subscribes', { clientId: this.client.id, subs })
  }

  async unsubscribe(texts: readonly string[], answer: (existed: boolean[]) => void): Promise<void> {
    answer(await this.drop(texts))
    this.plugin.aedes.emit('unsubscribe', texts, this.client)
    this.plugin.report('new/unsubscribes', { clientId: this.client.id, subs: texts })
  }

  /** A session may have subscribed at another listener, or before the module changed its mind. */
  async restore(): Promise<void> {
    const held = [...(this.gateway.session?.subscriptions.values() ?? [])].map(
      ({ filter, options }): SubscribeRequest => ({ ...options, text: filter.text, retained: 'never' }),
    )
    const allowed = await Promise.all(held.map((request) => this.authorize(request)))
    const kept = new Set(allowed.map((request) => request?.text))
    const dropped = held.map(({ text }) => text).filter((text) => !kept.has(text))
    const changed = allowed.flatMap((now, index) =>
      now && (now.text !== held[index]?.text || now.qos !== held[index]?.qos) ? now : [],
    )
    if (dropped.length > 0) await this.drop(dropped)
    if (changed.length > 0) await this.make(changed)
    for (const request of allowed) if (request) this.client.subscriptions[request.text] ??= { qos: request.qos }
  }

  /** The connection is over. aedes would take the subscriptions out of a router that never had them. */
  close(isClean: boolean): void {
    const texts = Object.keys(this.client.subscriptions)
    this.client.subscriptions = Object.create(null)
    if (!isClean || texts.length === 0) return
    this.plugin.aedes.emit('unsubscribe', texts, this.client)
    this.plugin.report('new/unsubscribes', { clientId: this.client.id, subs: texts })
  }

  private async authorize(request: SubscribeRequest): Promise<SubscribeRequest | undefined> {
    const { error, value } = await callHook<HookSubscription>(
      'authorizeSubscribe',
      (done) =>
        this.plugin.aedes.authorizeSubscribe(this.client, { ...splitPrefixes(request.text), qos: request.qos }, done),
      this.onFault,
    )
    if (error) throw error
    if (!value || typeof value !== 'object') return undefined
    // A hook that knows nothing of prefixes may answer with a new object.
    const given = { prefix: splitPrefixes(request.text).prefix, ...value }
    return guarded('authorizeSubscribe', () => ({ ...request, ...requestOf(given) }), this.onFault)
  }

  private make(requests: SubscribeRequest[]): Promise<(Qos | Refusal)[]> {
    return new Promise((resolve) => {
      this.requireSession()
      this.gateway.subscribe(requests, (outcomes) => {
        for (const [index, qos] of outcomes.entries()) {
          if (qos instanceof Refusal || !this.gateway.session) continue
          this.client.subscriptions[(requests[index] as SubscribeRequest).text] = { qos }
        }
        resolve(outcomes)
      })
    })
  }

  private drop(texts: readonly string[]): Promise<boolean[]> {
    return new Promise((resolve) => {
      this.requireSession()
      for (const text of texts) delete this.client.subscriptions[text]
      this.gateway.unsubscribe(texts, resolve)
    })
  }

  private requireSession(): void {
    if (!this.gateway.session) throw new Error('the client is not connected')
  }
}

/** Throws if the module has given something else than a subscription. */
export function requestOf({ topic, prefix = '', qos = 0 }: HookSubscription): { text: string; qos: Qos } {
  if (typeof topic !== 'string') throw new Error("a subscription's topic must be a string")
  return { text: prefix + topic, qos: qosOf(qos) }
}
