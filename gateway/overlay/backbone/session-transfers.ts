import { joined } from '../../log/frontier.ts'
import { pack, packedThrough, type SessionTransfer, unpack } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Offer } from '../roaming/claim.ts'
import type { Directory } from '../roaming/directory.ts'
import { prepareOffer } from '../roaming/offers.ts'
import { epochOf } from '../roaming/ownership.ts'
import type { Roaming } from '../roaming/roaming.ts'
import type { Carrier } from './carrier.ts'
import type { StreamPositions } from './stream-positions.ts'
import type { BackboneTerms } from './terms.ts'

export interface TransferParts extends Pick<OverlayPorts, 'clock' | 'log' | 'logger' | 'journal' | 'retention'> {
  network: Network
  sessions: Sessions
  directory: Directory
  roaming: Roaming
  terms: BackboneTerms
  carrier: Carrier
  positions: StreamPositions
}

/** Grows with each connection, and with each other version that the session takes in. */
export function editionOf({ vectors }: Session): number {
  return epochOf(vectors) + epochOf({ visits: vectors.absorbed })
}

/** Packs this gateway's sessions for other sites, and unpacks theirs. */
export class SessionTransfers {
  constructor(private readonly parts: TransferParts) {}

  sessionOf({ id, user }: Identity): Session | undefined {
    const session = this.parts.sessions.get(id)
    return session?.persistent && session.user === user ? session : undefined
  }

  /** Whether some gateway of this tree has the client's session, or it may be on its way between two. */
  isInTree(client: Identity): boolean {
    if (this.parts.roaming.isSeeking(client)) return true
    const known = this.parts.directory.of(client)
    // A search that has found nothing leaves this gateway named.
    return known?.ended === false && (!this.parts.network.isOwn(known.owner) || this.sessionOf(client) !== undefined)
  }

  /** The session stands still, since its client is sent away. `done` gets nothing if the backbone failed. */
  pack(session: Session, done: (transfer?: SessionTransfer) => void): void {
    const { sessions, positions, carrier, terms } = this.parts
    const id = `${session.key}/${editionOf(session)}`
    sessions.dismiss(session)
    session.inheritGroups()
    const send = (offer: Offer): void =>
      positions.of(packedThrough(offer.version), (position) => {
        const origin = carrier.reach?.origin
        if (!position || origin === undefined) return done()
        // Should the client be back before the transfer has gone, this session must not take it for another's.
        session.transferBacklog.absorb({ owed: [], taken: [id], had: [] })
        const transfer = pack(id, offer, position, {
          origin,
          nowMs: this.parts.clock.monotonicMs(),
          exports: (topic) => terms.exports(topic),
          exportsAll: (filter) => terms.exportsAll(filter),
        })
        const abortedTransactions = session.transactions.leaveSite(session)
        done(abortedTransactions.length > 0 ? { ...transfer, abortedTransactions } : transfer)
      })
    // The other site will acknowledge these packet ids as known, so their messages must be on disk first.
    if (session.inbound.size > 0) this.parts.journal.whenDurable(() => prepareOffer(session, this.parts, send))
    else prepareOffer(session, this.parts, send)
  }

  /**
   * Call before a session that has been handed in is ended. One that went on from a copy may lack what its former holder
   * has, so the ending must leave that version to follow. Returns whether there may be one.
   */
  spareAwaited(session: Session): boolean {
    const { directory, network, roaming, sessions } = this.parts
    const { holds, sources } = session.feed
    const known = directory.of(session)
    if (!known || known.ended || !network.isOwn(known.owner) || Object.keys(holds).length === 0) return false
    const heard = Object.fromEntries(Object.entries(known.visits).filter(([origin]) => !(origin in holds)))
    directory.write({ ...known, wiped: joined(known.wiped, heard), ended: true, from: [] })
    roaming.retiredSessions.dropWiped(session)
    // These are in the transfer, and would be handed in again and again while that holder is away.
    for (const retired of roaming.retiredSessions.of(session))
      if (sources.some(({ key }) => key === retired.key)) sessions.release(retired, 'it has gone to another site')
    return true
  }

  /** Into the client's session, which is made if `mayAdopt` says so by then. `done` gets false if the backbone failed. */
  unpack(
    client: Identity,
    parcels: readonly SessionTransfer[],
    mayAdopt: () => boolean,
    done: (ok: boolean) => void,
  ): void {
    const { positions, carrier, sessions, roaming } = this.parts
    const { log, retention, clock } = this.parts
    const present = log.frontier()
    // In this order: all that the site has sent by the first answer lies before the second.
    positions.of(present, (position) =>
      carrier.call('end', {}, (end) => {
        const origin = carrier.reach?.origin
        if (!position || !end || origin === undefined) return done(false)
        const cut = joined({ ...present, ...position.sent }, { [origin]: end.at })
        const unpackInto = (session: Session, fresh: boolean): void => {
          for (const [index, transfer] of parcels.toReversed().entries()) {
            const landing = { cut, origin, expired: retention.expired, nowMs: clock.monotonicMs() }
            if (!session.transferBacklog.hasTaken(transfer.id))
              unpack(session, transfer, { ...landing, fresh: fresh && index === 0 })
          }
        }
        const held = this.sessionOf(client)
        if (held) {
          unpackInto(held, false)
          sessions.subscriptionsChanged(held)
          held.refreshLocation()
          held.wake()
        } else if (mayAdopt() && !sessions.get(client.id) && !this.isInTree(client)) {
          roaming.connected(
            sessions.adopt(client, (session) => unpackInto(session, true)),
            false,
          )
        }
        done(true)
      }),
    )
  }
}
