import type { Session } from '../../sessions/session.ts'
import { epochOf } from '../roaming/ownership.ts'
import type { OwnerRecord } from './cluster.ts'

/** A connection's place among the revisions of its owner record. */
export interface ConnectionRevision {
  /** The revision that the connection's own write replaced. Absent until that write is made. */
  after?: number
}

/**
 * Tells which sessions a clean start at another site has ended, though no handover request said so. A session that has
 * restarted, come from another member or had an unlisted connection has no known stay, and so is spared.
 */
export class ConnectionRevisions {
  private readonly latest = new WeakMap<Session, { connection: ConnectionRevision; epoch: number }>()

  note(session: Session, connection: ConnectionRevision): void {
    this.latest.set(session, { connection, epoch: epochOf(session.vectors) })
  }

  of(session: Session | undefined): ConnectionRevision | undefined {
    const known = session && this.latest.get(session)
    return session && known?.epoch === epochOf(session.vectors) ? known.connection : undefined
  }
}

export function isWipedBy({ wiped = 0 }: OwnerRecord, connection: ConnectionRevision | undefined): boolean {
  return connection?.after !== undefined && connection.after < wiped
}

export function spare(connection: ConnectionRevision | undefined, { wiped = 0 }: OwnerRecord): void {
  if (connection?.after !== undefined) connection.after = Math.max(connection.after, wiped)
}
