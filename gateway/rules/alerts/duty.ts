import { ownField, payloadFields } from '../../filters/conditions/payload-fields.ts'
import { clientKey } from '../../overlay/roaming/directory.ts'
import type { Connection } from '../../sessions/connection.ts'
import { type StateParts, subscriptionTokens, tellState } from '../../sessions/delivery/client-state.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Registry } from '../../site/registry/registry.ts'

export const DUTY_TOPIC = '$me/duty'
const MAX_BYTES = 4096
/** For the site. Past it, whoever has been off longest is on duty again, and so rings. */
const MAX_OFF = 5000

export interface DutyParts extends StateParts {
  registry: Registry
}

/** Who is off duty. It is part of the site, so it outlasts sessions, restarts and gateways. */
export class Duty {
  /** By connection: the tokens of the subscriptions that have been told. */
  private readonly greeted = new WeakMap<Connection, string>()

  constructor(
    private readonly parts: DutyParts,
    onChange: (clientId: string) => void,
  ) {
    const { registry } = parts
    registry.onChange(({ kind, name, value }) => {
      if (kind === 'users' && value === undefined) {
        for (const [key, { user }] of registry.all('offDuty')) if (user === name) registry.remove('offDuty', key)
      }
      if (kind !== 'offDuty') return
      const [id] = JSON.parse(name) as [string]
      this.tell(id)
      onChange(id)
    })
  }

  isOn(client: Identity): boolean {
    const { registry } = this.parts
    return registry.count('offDuty') === 0 || registry.get('offDuty', clientKey(client)) === undefined
  }

  /** Takes what a client has published on `$me/duty`. Returns whether that is well formed. */
  take(client: Identity, payload: Uint8Array): boolean {
    const { registry, clock } = this.parts
    const on = payload.length <= MAX_BYTES ? ownField(payloadFields(payload), 'on') : undefined
    if (typeof on !== 'boolean') return false
    if (on === this.isOn(client)) this.tell(client.id)
    else if (on) registry.remove('offDuty', clientKey(client))
    else {
      if (registry.count('offDuty') >= MAX_OFF) this.dropOldest()
      registry.set('offDuty', clientKey(client), { user: client.user, sinceMs: clock.wallMs() })
    }
    return true
  }

  /** Call when a client has connected or subscribed. */
  greet(clientId: string): void {
    const session = this.parts.sessions.get(clientId)
    if (!session?.connection) return
    const tokens = subscriptionTokens(session, DUTY_TOPIC)
    if (tokens === (this.greeted.get(session.connection) ?? '')) return
    this.greeted.set(session.connection, tokens)
    // A wildcard has not asked for it, and is told only what is not the usual.
    const { subscriptions } = session
    const byAgent = [...subscriptions.inConversations()].some(({ filter }) => filter.topic === DUTY_TOPIC)
    if (subscriptions.get(DUTY_TOPIC) || byAgent || !this.isOn(session)) this.tell(clientId)
  }

  private tell(clientId: string): void {
    const session = this.parts.sessions.get(clientId)
    if (session?.connection)
      tellState(this.parts, session, { topic: DUTY_TOPIC, key: DUTY_TOPIC, body: { on: this.isOn(session) } })
  }

  private dropOldest(): void {
    const [oldest] = [...this.parts.registry.all('offDuty')].reduce((a, b) => (a[1].sinceMs <= b[1].sinceMs ? a : b))
    this.parts.registry.remove('offDuty', oldest)
  }
}
