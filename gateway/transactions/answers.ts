import { gatewayOf } from '../log/origin.ts'
import type { Connection } from '../sessions/connection.ts'
import { subscriptionTokens, tellState } from '../sessions/delivery/client-state.ts'
import { type Identity, isSameClient } from '../sessions/identity.ts'
import type { Session } from '../sessions/session.ts'
import type { TransactionParts } from './parts.ts'
import { TX_TOPIC } from './topics.ts'
import { isActive } from './transaction.ts'
import type { TransactionRecord, TransactionTable } from './transaction-table.ts'
import { outOfReach } from './verdict.ts'

export interface Answer {
  id?: string | undefined
  state: 'open' | 'committed' | 'aborted' | 'in-doubt' | 'unknown' | 'refused'
  reason?: string | undefined
}

/** What one connection has been sent. */
interface Sent {
  /** Of its subscriptions to the answers. */
  tokens: string
  /** By ref, until the outcome is acknowledged. */
  states: Map<string, Answer['state']>
}

/**
 * Tells this gateway's clients how their transactions stand. Answers do not go through the log, where they would wait
 * behind the very jobs that a commit is to consume.
 */
export class Answers {
  private readonly sent = new WeakMap<Connection, Sent>()
  /** The connection on which each undecided transaction began here. */
  private readonly begunOn = new Map<string, Connection>()

  constructor(
    private readonly parts: TransactionParts,
    private readonly table: TransactionTable,
  ) {
    parts.sessions.events.on('presence', (clientId) => {
      const session = parts.sessions.get(clientId)
      if (session?.connection) for (const found of table.of(session)) this.update(found)
    })
  }

  sessionOf(client: Identity): Session | undefined {
    const session = this.parts.sessions.get(client.id)
    return session && isSameClient(session, client) ? session : undefined
  }

  noteBegun(ref: string, { connection }: Session): void {
    if (connection) this.begunOn.set(ref, connection)
  }

  tell(session: Session, answer: Answer, onAcknowledged?: () => void): void {
    tellState(this.parts, session, { topic: TX_TOPIC, key: JSON.stringify(answer), body: answer, onAcknowledged })
  }

  /** Answers a command, unless the outcome is about to. */
  reply(session: Session, found: TransactionRecord, reason?: string): void {
    const answer = this.answerFor(found)
    if (answer) this.send(session, found, { ...answer, reason: answer.reason ?? reason })
  }

  /** Tells the client what it has not heard, if it is connected here. */
  update(found: TransactionRecord): void {
    const { ref, value } = found
    if (value.outcome) this.begunOn.delete(ref)
    const session = this.sessionOf(value.terms.client)
    if (!session?.connection) return
    const { tokens, states } = this.sentTo(session, session.connection)
    const answer = value.isTold ? undefined : this.answerFor(found)
    if (!answer) states.delete(ref)
    else if (tokens !== '' && states.get(ref) !== answer.state) this.send(session, found, answer)
  }

  private answerFor({ value, openedMs }: TransactionRecord): Answer | undefined {
    const { network, clock } = this.parts
    const { terms, outcome, isFinished, doubt } = value
    const { id, coordinator, timeoutMs } = terms
    if (outcome && (isFinished || outcome.state === 'aborted'))
      return { id, state: outcome.state, reason: outcome.reason }
    const isDue = !isActive(value) || clock.monotonicMs() - openedMs > timeoutMs
    const reason =
      isDue && !network.reaches(coordinator) ? outOfReach(gatewayOf(coordinator)) : outcome ? undefined : doubt
    return reason === undefined ? undefined : { id, state: 'in-doubt', reason }
  }

  private send(session: Session, { ref }: TransactionRecord, answer: Answer): void {
    const { connection } = session
    if (!connection) return
    const { states } = this.sentTo(session, connection)
    states.set(ref, answer.state)
    this.tell(session, answer, () => {
      const value = this.table.find(ref)?.value
      if (answer.state !== 'in-doubt') {
        if (!value?.isTold) this.table.update(ref, { isTold: true })
      } else if (value?.doubt && !value.commit && this.begunOn.get(ref) === connection) {
        // The client has been here all along, so it cannot have committed elsewhere.
        const reason = value.abort?.reason ?? 'its time limit has passed'
        this.table.update(ref, { abort: { cause: 'fault', reason } })
      }
    })
  }

  private sentTo(session: Session, connection: Connection): Sent {
    const tokens = subscriptionTokens(session, TX_TOPIC)
    const held = this.sent.get(connection)
    const sent = held?.tokens === tokens ? held : { tokens, states: new Map() }
    this.sent.set(connection, sent)
    return sent
  }
}
