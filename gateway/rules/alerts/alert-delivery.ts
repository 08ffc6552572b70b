import type { Cancel } from '../../base/clock.ts'
import { seqAt } from '../../log/frontier.ts'
import type { Mesh } from '../../overlay/mesh/mesh.ts'
import type { Connection } from '../../sessions/connection.ts'
import { type StateParts, subscriptionTokens, tellState } from '../../sessions/delivery/client-state.ts'
import type { Session } from '../../sessions/session.ts'
import type { Registry } from '../../site/registry/registry.ts'
import {
  ALERTS_TOPIC,
  type Alert,
  type AlertTable,
  locationOf,
  pressesOf,
  type Recipient,
  recipientOf,
  ringsOf,
  stateOf,
  type TermsOf,
} from './alert.ts'
import { shownAlert, urgencyOf } from './alert-list.ts'
import type { Audience } from './audience.ts'

export interface RingerParts extends StateParts {
  mesh: Mesh
  registry: Registry
  termsOf: TermsOf
  withDoubt(body: unknown): unknown
}

/** What one connection has been sent since it last subscribed. */
interface Sent {
  /** Of its subscriptions to alerts. */
  tokens: string
  /** By alert: how it stood. */
  open: Map<string, string>
  /** Until it is acknowledged. */
  cleared: Set<string>
}

/** Keeps what this gateway's clients have been told in line with the site's alerts. */
export class AlertDelivery {
  private readonly sent = new WeakMap<Connection, Sent>()
  private readonly repeats = new Map<string, Cancel>()

  constructor(
    private readonly parts: RingerParts,
    private readonly table: AlertTable,
    private readonly audience: Audience,
  ) {}

  /** A client that has connected or subscribed is given all that concerns it, what is open and urgent first. */
  greet(clientId: string): void {
    const { sessions, mesh, termsOf } = this.parts
    const session = sessions.get(clientId)
    // A gateway that is starting does not know yet what has been answered.
    if (!session?.connection || !mesh.settled) return
    const tokens = subscriptionTokens(session, ALERTS_TOPIC)
    const before = this.sent.get(session.connection)
    if (tokens === (before?.tokens ?? '')) return
    this.sent.set(session.connection, { tokens, open: new Map(), cleared: before?.cleared ?? new Set() })
    const urgency = (id: string): number => urgencyOf(termsOf(this.table.find(id)?.value as Alert)?.priority)
    const open = [...this.table.open].sort((a, b) => urgency(a) - urgency(b))
    for (const id of new Set([...open, ...this.table.keys()])) this.update(session, id, 'greeting')
  }

  changed(id: string, why: 'change' | 'repeat' = 'change'): void {
    const alert = this.table.find(id)?.value
    if (why === 'repeat' || !alert || stateOf(alert) !== 'raised') {
      this.repeats.get(id)?.()
      this.repeats.delete(id)
    }
    for (const recipient of alert?.told ?? []) {
      const session = this.parts.sessions.get(recipient.id)
      if (session) this.update(session, id, why)
    }
  }

  private update(session: Session, id: string, why: 'greeting' | 'change' | 'repeat'): void {
    const sent = session.connection && this.sent.get(session.connection)
    const alert = this.table.find(id)?.value
    const recipient = alert && recipientOf(alert, session)
    if (!sent?.tokens || !alert || !recipient) return
    if (alert.ending) {
      this.silence(session, sent, alert, recipient)
      return
    }
    const standing = `${stateOf(alert)} ${alert.round ?? 0} ${pressesOf(alert)}`
    const isDue = sent.open.get(id) !== standing || (why === 'repeat' && stateOf(alert) === 'raised')
    if (!isDue || !this.audience.mayRead(session, alert.rule)) return
    sent.open.set(id, standing)
    this.send(session, alert, () => {
      const latest = this.table.find(id)?.value
      const own = latest && recipientOf(latest, session)
      if (latest && own && !own.got) this.note({ ...own, got: true }, id)
    })
    this.repeatLater(alert)
    const { self } = this.parts.mesh
    // The step has counted the first ring.
    if (why === 'greeting') this.note({ ...recipient, rings: { [self]: seqAt(recipient.rings, self) + 1 } }, id)
  }

  private silence(session: Session, sent: Sent, alert: Alert, recipient: Recipient): void {
    const { id } = alert.event
    const isRinging = sent.open.delete(id) || ringsOf(recipient) > recipient.silenced
    if (!isRinging || sent.cleared.has(id) || !this.audience.mayRead(session, alert.rule)) return
    sent.cleared.add(id)
    this.send(session, alert, () => {
      sent.cleared.delete(id)
      // Whatever rang before this acknowledgement was on an earlier connection, so it is silenced too.
      const latest = this.table.find(id)?.value
      const own = latest && recipientOf(latest, session)
      if (own) this.note({ ...own, silenced: ringsOf(own) }, id)
    })
  }

  /** Each gateway repeats it for its own clients, so that goes on while the rule changes hands. */
  private repeatLater(alert: Alert): void {
    const { id } = alert.event
    const repeatMs = this.parts.termsOf(alert)?.repeatMs
    if (repeatMs === undefined || stateOf(alert) !== 'raised' || this.repeats.has(id)) return
    this.repeats.set(
      id,
      this.parts.clock.after(repeatMs, () => this.changed(id, 'repeat')),
    )
  }

  private note(recipient: Recipient, id: string): void {
    this.table.put(id, { ...(this.table.find(id)?.value as Alert), told: [recipient] }, 'inBatch')
  }

  private send(session: Session, alert: Alert, onAcknowledged: () => void): void {
    const { registry, termsOf, withDoubt } = this.parts
    const body = withDoubt(shownAlert(alert, termsOf(alert), registry))
    const location = locationOf(alert)
    tellState(this.parts, session, { topic: ALERTS_TOPIC, key: alert.event.id, body, location, onAcknowledged })
  }
}
