import { joined } from '../../log/frontier.ts'
import { type Parcel, pack, packedThrough, unpack } from '../../sessions/parcel.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Identity } from '../../sessions/surroundings.ts'
import { type Directory, epochOf } from '../directory.ts'
import type { Network } from '../network.ts'
import { prepareOffer } from '../offers.ts'
import type { Roaming } from '../roaming.ts'
import type { Carrier } from './carrier.ts'
import type { Standings } from './standings.ts'
import type { BackboneTerms } from './terms.ts'

export interface ParcelParts {
  network: Network
  sessions: Sessions
  directory: Directory
  roaming: Roaming
  terms: BackboneTerms
  carrier: Carrier
  standings: Standings
}

/** Packs this gateway's sessions for other sites, and unpacks theirs. */
export class ParcelPost {
  constructor(private readonly parts: ParcelParts) {}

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
  pack(session: Session, done: (parcel?: Parcel) => void): void {
    const { network, sessions, standings, carrier, terms } = this.parts
    const id = `${session.key}/${epochOf(session.lineage)}`
    sessions.dismiss(session)
    prepareOffer(session, network.parts, (offer) =>
      standings.of(packedThrough(offer.version), (standing) => {
        const origin = carrier.reach?.origin
        if (!standing || origin === undefined) return done()
        // Should the client be back before the parcel has gone, this session must not take it for another's.
        session.arrears.absorb({ owed: [], taken: [id], had: [] })
        done(
          pack(id, offer, standing, {
            origin,
            nowMs: network.parts.clock.monotonicMs(),
            exports: (topic) => terms.exports(topic),
            exportsAll: (filter) => terms.exportsAll(filter),
          }),
        )
      }),
    )
  }

  /** Into the client's session, which is made if `mayAdopt` says so by then. `done` gets false if the backbone failed. */
  unpack(client: Identity, parcels: readonly Parcel[], mayAdopt: () => boolean, done: (ok: boolean) => void): void {
    const { network, standings, carrier, sessions, roaming } = this.parts
    const { log, retention, clock } = network.parts
    const present = log.frontier()
    // In this order: all that the site has sent by the first answer lies before the second.
    standings.of(present, (standing) =>
      carrier.call('end', {}, (end) => {
        const origin = carrier.reach?.origin
        if (!standing || !end || origin === undefined) return done(false)
        const cut = joined({ ...present, ...standing.sent }, { [origin]: end.at })
        const unpackInto = (session: Session, fresh: boolean): void => {
          for (const [index, parcel] of parcels.toReversed().entries()) {
            const landing = { cut, origin, expired: retention.expired, nowMs: clock.monotonicMs() }
            if (!session.arrears.hasTaken(parcel.id))
              unpack(session, parcel, { ...landing, fresh: fresh && index === 0 })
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
