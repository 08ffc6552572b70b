import { parseSubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Connection } from '../sessions/connection.ts'
import { OWN_SESSION_PREFIX } from '../sessions/own-sessions.ts'
import type { Session } from '../sessions/session.ts'
import type { Broker } from './client.ts'

type Parts = Pick<Broker, 'sessions' | 'overlay'>

/** Whoever takes a standing subscription's messages, for as long as it is able to. */
export interface Taker {
  window: number
  writable(): boolean
  missed?: Connection['missed']
  /** Until `done`, a QoS 1 message stays owed, across restarts too. Returns false if it is too large. */
  take(delivery: Parameters<Connection['send']>[0], entry: Parameters<Connection['send']>[1], done: () => void): boolean
}

/** A persistent session of the gateway's own. What waits for its taker waits in the log, like any backlog. */
export class DurableSubscriber {
  readonly id: string

  /** `name` is unique in the whole tree of gateways. Filters that it had and has no more are ended. */
  constructor(
    private readonly parts: Parts,
    name: string,
    filters: readonly string[],
    sendRetained = false,
  ) {
    this.id = OWN_SESSION_PREFIX + name
    const session = this.connect({ window: 0, writable: false, send: () => false, release() {}, evict() {} })
    for (const { filter } of [...session.subscriptions.values()]) {
      if (!filters.includes(filter.text)) session.unsubscribe(filter.text)
    }
    const added = filters.filter((text) => !session.subscriptions.get(text))
    for (const text of added)
      session.subscribe(parseSubscriptionFilter(text), { qos: 1, retainAsPublished: true }, sendRetained)
    const fresh = added.flatMap((text) => session.subscriptions.get(text) ?? [])
    if (fresh.length > 0) parts.overlay.install(session, fresh, fresh, () => {})
    parts.sessions.disconnect(session, false)
  }

  /** Ends those whose name starts with `prefix`, but for the `kept`. */
  static endOthers({ sessions }: Parts, prefix: string, kept: readonly { id: string }[]): void {
    for (const session of [...sessions.values()]) {
      if (session.id.startsWith(OWN_SESSION_PREFIX + prefix) && !kept.some(({ id }) => id === session.id))
        sessions.end(session)
    }
  }

  attach(taker: Taker): { wake(): void; detach(): void } {
    const connection: Connection = {
      window: taker.window,
      get writable(): boolean {
        return taker.writable()
      },
      send: (delivery, entry) =>
        taker.take(delivery, entry, () => {
          if (delivery.qos > 0 && session.connection === connection) session.outbox.acknowledged(delivery.packetId)
        }),
      missed: (stub) => taker.missed?.(stub),
      release() {},
      evict() {},
    }
    const session = this.connect(connection)
    return {
      wake: () => session.wake(),
      detach: () => session.connection === connection && this.parts.sessions.disconnect(session, false),
    }
  }

  private connect(connection: Connection): Session {
    const request = { id: this.id, cleanStart: false, expiryMs: Number.POSITIVE_INFINITY }
    return this.parts.sessions.connect(request, connection).session
  }
}
