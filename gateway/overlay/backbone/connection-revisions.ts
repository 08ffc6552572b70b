import type { Session } from '../../sessions/session.ts'
import { epochOf } from '../roaming/directory.ts'
import type { Listing } from './cluster.ts'

/** A connection's place among the revisions of its listing. */
export interface Stay {
  /** It comes after this one. Absent until it is listed. */
  after?: number
}

/**
 * Tells which sessions a clean start at another site has ended, though no summons said so. A session that has
 * restarted, come from another member or had an unlisted connection has no known stay, and so is spared.
 */
export class Stays {
  private readonly latest = new WeakMap<Session, { stay: Stay; epoch: number }>()

  note(session: Session, stay: Stay): void {
    this.latest.set(session, { stay, epoch: epochOf(session.lineage) })
  }

  of(session: Session | undefined): Stay | undefined {
    const known = session && this.latest.get(session)
    return session && known?.epoch === epochOf(session.lineage) ? known.stay : undefined
  }
}

export function isWipedBy({ wiped = 0 }: Listing, stay: Stay | undefined): boolean {
  return stay?.after !== undefined && stay.after < wiped
}

export function spare(stay: Stay | undefined, { wiped = 0 }: Listing): void {
  if (stay?.after !== undefined) stay.after = Math.max(stay.after, wiped)
}
