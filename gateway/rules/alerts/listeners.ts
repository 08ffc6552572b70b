import type { Clock } from '../../base/clock.ts'
import { LatestValues } from '../../overlay/mesh/latest-values.ts'
import type { Mesh } from '../../overlay/mesh/mesh.ts'
import { clientKey } from '../../overlay/roaming/directory.ts'
import { subscriptionTokens } from '../../sessions/delivery/client-state.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import { ALERTS_TOPIC } from './alert.ts'

export interface Listener extends Identity {
  connected: boolean
}

/** The site's sessions that subscribe to `$me/alerts`. The members' limits on sessions bound it. */
export class Listeners {
  private readonly byMember = new Map<string, Map<string, Listener>>()
  private readonly latestValues: LatestValues<Listener | null>

  constructor(
    private readonly parts: { mesh: Mesh; sessions: Sessions; clock: Clock },
    private readonly onConnected: (clientId: string) => void,
  ) {
    const { mesh, sessions, clock } = parts
    const own = this.at(mesh.self)
    this.latestValues = new LatestValues(mesh, clock, {
      channel: 'alert-listeners',
      keys: () => own.keys(),
      read: (id) => own.get(id) ?? null,
      onItem: (id, listener, from) => this.note(from, id, listener),
    })
    mesh.onLink((member) => this.byMember.delete(member))
    for (const { id } of sessions.values()) this.review(id)
  }

  /** Call when a client has come or gone, or its subscriptions have changed. */
  review(id: string): void {
    const { mesh, sessions } = this.parts
    const session = sessions.get(id)
    const listens = session !== undefined && subscriptionTokens(session, ALERTS_TOPIC) !== ''
    if (!listens && !this.at(mesh.self).has(id)) return
    this.note(mesh.self, id, listens ? { id, user: session.user, connected: session.connection !== undefined } : null)
    this.latestValues.post(id, 'soon')
  }

  /** One at a gateway that is out of reach counts as away: it may be on its way to another. */
  all(): Listener[] {
    const byKey = new Map<string, Listener>()
    for (const [member, listeners] of this.byMember) {
      for (const listener of listeners.values()) {
        const key = clientKey(listener)
        if (byKey.get(key)?.connected) continue
        byKey.set(key, { ...listener, connected: listener.connected && this.parts.mesh.isLive(member) })
      }
    }
    return [...byKey.values()]
  }

  hasConnected(clients: readonly Identity[]): boolean {
    return [...this.byMember].some(
      ([member, listeners]) =>
        this.parts.mesh.isLive(member) &&
        clients.some(({ id, user }) => listeners.get(id)?.connected && listeners.get(id)?.user === user),
    )
  }

  private note(member: string, id: string, listener: Listener | null): void {
    if (listener) this.at(member).set(id, listener)
    else this.at(member).delete(id)
    if (listener?.connected) this.onConnected(id)
  }

  private at(member: string): Map<string, Listener> {
    const listeners = this.byMember.get(member) ?? new Map()
    this.byMember.set(member, listeners)
    return listeners
  }
}
