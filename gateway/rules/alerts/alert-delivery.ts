import type { Clock } from '../../base/clock.ts'
import { entryOf } from '../../log/entry.ts'
import { seqAt } from '../../log/frontier.ts'
import type { Mesh } from '../../overlay/mesh/mesh.ts'
import type { Connection } from '../../sessions/connection.ts'
import { addressedTo } from '../../sessions/private-topic.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Registry } from '../../site/registry/registry.ts'
import { ALERTS_TOPIC, type Alert, type AlertTable, placeOf, type Recipient, recipientOf, ringsOf } from './alert.ts'
import type { Audience } from './audience.ts'
import { alertSubscriptionsOf } from './listeners.ts'

const utf8 = new TextEncoder()

export interface RingerParts {
  mesh: Mesh
  clock: Clock
  sessions: Sessions
  registry: Registry
  withDoubt(body: unknown): unknown
}

/** What one connection has been sent since it last subscribed. */
interface Sent {
  /** Of its subscriptions to alerts. Each SUBSCRIBE makes a new one. */
  tokens: string
  raised: Set<string>
  /** Until it is acknowledged. */
  cleared: Set<string>
}

/** Keeps what this gateway's clients have been told in line with the site's alerts. */
export class AlertDelivery {
  private readonly sent = new WeakMap<Connection, Sent>()

  constructor(
    private readonly parts: RingerParts,
    private readonly table: AlertTable,
    private readonly audience: Audience,
  ) {}

  /** A client that has connected or subscribed is given all that concerns it, what is open first. */
  greet(clientId: string): void {
    const { sessions, mesh } = this.parts
    const session = sessions.get(clientId)
    // A gateway that is starting does not know yet what has been answered.
    if (!session?.connection || !mesh.settled) return
    const tokens = alertSubscriptionsOf(session)
      .map((subscription) => subscription.tokens.at(-1))
      .join()
    const before = this.sent.get(session.connection)
    if (tokens === (before?.tokens ?? '')) return
    this.sent.set(session.connection, { tokens, raised: new Set(), cleared: before?.cleared ?? new Set() })
    for (const id of new Set([...this.table.open, ...this.table.keys()])) this.update(session, id, true)
  }

  changed(id: string): void {
    for (const recipient of this.table.find(id)?.value.told ?? []) {
      const session = this.parts.sessions.get(recipient.id)
      if (session) this.update(session, id, false)
    }
  }

  private update(session: Session, id: string, isGreeting: boolean): void {
    const sent = session.connection && this.sent.get(session.connection)
    const alert = this.table.find(id)?.value
    const recipient = alert && recipientOf(alert, session)
    if (!sent?.tokens || !alert || !recipient) return
    if (!alert.ending) {
      if (sent.raised.has(id) || !this.audience.mayRead(session, alert.rule)) return
      sent.raised.add(id)
      this.send(session, alert, () => {})
      const { self } = this.parts.mesh
      // The step has counted the first ring.
      if (isGreeting) this.note(alert, { ...recipient, rings: { [self]: seqAt(recipient.rings, self) + 1 } })
      return
    }
    const isRinging = sent.raised.delete(id) || ringsOf(recipient) > recipient.silenced
    if (!isRinging || sent.cleared.has(id) || !this.audience.mayRead(session, alert.rule)) return
    sent.cleared.add(id)
    this.send(session, alert, () => {
      sent.cleared.delete(id)
      // Whatever rang before this acknowledgement was on an earlier connection, so it is silenced too.
      const latest = this.table.find(id)?.value
      const own = latest && recipientOf(latest, session)
      if (latest && own) this.note(latest, { ...own, silenced: ringsOf(own) })
    })
  }

  private note(alert: Alert, recipient: Recipient): void {
    this.table.put(alert.event.id, { ...alert, told: [recipient] }, 'inBatch')
  }

  private send(session: Session, alert: Alert, onAcknowledged: () => void): void {
    const { clock, registry, withDoubt } = this.parts
    const { rule, event, location, ending } = alert
    const { id, key, time, events } = event
    const state = ending ? 'cleared' : 'raised'
    const body = { id, rule, state, key, time, ...placeOf(alert, registry.places), by: ending?.by?.id, events }
    const topic = addressedTo(session.id, ALERTS_TOPIC)
    const draft = {
      topic,
      payload: utf8.encode(JSON.stringify(withDoubt(body))),
      retain: false,
      publisher: '',
      location,
    }
    session.restate(id, entryOf({ ...draft, qos: 1 }, '', 0, clock.wallMs(), 0), onAcknowledged)
  }
}
