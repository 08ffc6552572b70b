import type { Clock } from '../../log/clock.ts'
import { Bulletin } from '../../overlay/bulletin.ts'
import type { Mesh } from '../../overlay/mesh.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Identity } from '../../sessions/surroundings.ts'

export const ALERTS_TOPIC = '$me/alerts'
const LISTENING_FILTERS = [ALERTS_TOPIC, '$me/#', '$me/+', `${ALERTS_TOPIC}/#`]

export interface Listener extends Identity {
  gateway: string
  connected: boolean
}

/** The site's sessions that subscribe to `$me/alerts`. The members' limits on sessions bound it. */
export class Listeners {
  private readonly byMember = new Map<string, Map<string, Listener>>()

  constructor(
    private readonly mesh: Mesh,
    sessions: Sessions,
    clock: Clock,
  ) {
    const own = this.at(mesh.self)
    const bulletin = new Bulletin<Listener | null>(mesh, clock, {
      channel: 'alert-listeners',
      keys: () => own.keys(),
      read: (id) => own.get(id) ?? null,
      onItem: (id, listener, from) => (listener ? this.at(from).set(id, listener) : this.at(from).delete(id)),
    })
    mesh.onLink((member) => this.byMember.delete(member))
    const review = (id: string): void => {
      const session = sessions.get(id)
      if (session && LISTENING_FILTERS.some((filter) => session.subscriptions.get(filter))) {
        own.set(id, { id, user: session.user, gateway: mesh.self, connected: session.connection !== undefined })
      } else if (!own.delete(id)) return
      bulletin.post(id, 'soon')
    }
    sessions.onPresence = review
    for (const { id } of sessions.values()) review(id)
  }

  /** One at a gateway that is out of reach counts as away: it may be on its way to another. */
  all(): Listener[] {
    const byId = new Map<string, Listener>()
    for (const [member, listeners] of this.byMember) {
      for (const listener of listeners.values()) {
        if (byId.get(listener.id)?.connected) continue
        byId.set(listener.id, { ...listener, connected: listener.connected && this.mesh.isLive(member) })
      }
    }
    return [...byId.values()]
  }

  private at(member: string): Map<string, Listener> {
    const listeners = this.byMember.get(member) ?? new Map()
    this.byMember.set(member, listeners)
    return listeners
  }
}
