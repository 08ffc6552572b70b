import type { BridgeHost, Remote } from '../../adapters/mqtt/start-bridge.ts'
import { Refusal } from '../endpoint/refusal.ts'
import { parseSubscriptionFilter } from '../filters/subscription-filter.ts'
import type { Connection } from '../sessions/connection.ts'
import { OWN_SESSION_PREFIX } from '../sessions/own-sessions.ts'
import type { Session } from '../sessions/session.ts'
import type { Core } from './core.ts'

const BRIDGE_PREFIX = `${OWN_SESSION_PREFIX}bridge/`
const PUBLISHER = { id: `${BRIDGE_PREFIX}in` }

/** This gateway's end of a bridge. What waits for the other broker waits in a persistent session, like any backlog. */
export class BridgeSession implements Pick<BridgeHost, 'attach' | 'take'> {
  readonly id: string

  constructor(
    private readonly core: Core,
    private readonly broker: string,
    out: readonly string[],
  ) {
    this.id = `${BRIDGE_PREFIX}${core.name}/${broker}`
    const { sessions, overlay } = core
    const session = this.connect({ window: 0, writable: false, send: () => false, release() {}, evict() {} })
    for (const { filter } of [...session.subscriptions.values()]) {
      if (!out.includes(filter.text)) session.unsubscribe(filter.text)
    }
    const added = out.filter((text) => !session.subscriptions.get(text))
    for (const text of added)
      session.subscribe(parseSubscriptionFilter(text), { qos: 1, retainAsPublished: true }, true)
    const fresh = added.flatMap((text) => session.subscriptions.get(text) ?? [])
    if (fresh.length > 0) overlay.install(session, fresh, fresh, () => {})
    sessions.disconnect(session, false)
  }

  /** Ends the sessions of the bridges that are no longer configured. */
  static endOthers({ sessions }: Core, kept: readonly BridgeSession[]): void {
    for (const session of [...sessions.values()]) {
      if (session.id.startsWith(BRIDGE_PREFIX) && !kept.some(({ id }) => id === session.id)) sessions.end(session)
    }
  }

  readonly attach = (remote: Remote): { drained(): void; detach(): void } => {
    const { clock, sessions, warnings } = this.core
    const connection: Connection = {
      window: remote.window,
      get writable(): boolean {
        return remote.writable()
      },
      send: ({ qos, retain, packetId }, { topic, payload, publisher }) => {
        const done = (refusal?: Error): void => {
          if (refusal)
            warnings.warn(this.id, `Broker ${this.broker} refused a message on "${topic}": ${refusal.message}`)
          if (qos > 0 && session.connection === connection) session.outbox.acknowledged(packetId)
        }
        // Nothing that came by a bridge leaves by one, so that no set of bridges can make a loop.
        if (publisher !== PUBLISHER.id) return remote.publish({ topic, payload, qos: qos > 0 ? 1 : 0, retain }, done)
        clock.soon(done)
        return true
      },
      release() {},
      evict() {},
    }
    const session = this.connect(connection)
    return {
      drained: () => session.wake(),
      detach: () => session.connection === connection && sessions.disconnect(session, false),
    }
  }

  readonly take: BridgeHost['take'] = (message, done) => {
    const { intake, warnings, log } = this.core
    const outcome = intake.take(PUBLISHER, message, done)
    if (outcome instanceof Refusal) {
      warnings.warn(
        this.id,
        `A message on "${message.topic}" from broker ${this.broker} was refused: ${outcome.message}`,
      )
    }
    if (outcome === 'awaited') return
    if (log.congested(0)) log.whenRelieved(done)
    else done()
  }

  private connect(connection: Connection): Session {
    const request = { id: this.id, cleanStart: false, expiryMs: Number.POSITIVE_INFINITY }
    return this.core.sessions.connect(request, connection).session
  }
}
