import type { Clock } from '../../base/clock.ts'
import { joined } from '../../log/frontier.ts'
import type { Log } from '../../log/log.ts'
import { versionOfCopy } from '../../sessions/handover/handover.ts'
import type { Landing } from '../../sessions/handover/landing.ts'
import { type Packed, pack } from '../../sessions/handover/session-transfer.ts'
import type { CopiedSession } from '../../sessions/handover/session-version.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Offer } from '../roaming/claim.ts'
import type { Cluster } from './cluster.ts'
import type { StreamPositions } from './stream-positions.ts'
import type { BackboneTerms } from './terms.ts'

export interface TranslationParts {
  clock: Clock
  log: Log
  terms: BackboneTerms
  positions: StreamPositions
  /** Returns the ids of the client's transactions that the next site must refuse. */
  leaveTransactions(client: Identity): string[]
}

/** Each site knows the others' messages only as the backbone's stream, so a version's frontiers change at the border. */
export class Translation {
  constructor(
    private readonly parts: TranslationParts,
    private readonly cluster: Pick<Cluster, 'origin' | 'call'>,
  ) {}

  /** `done` gets nothing if the backbone failed. */
  pack(offer: Offer, done: (packed?: Packed) => void): void {
    const { positions, terms, clock } = this.parts
    const { id, user, holder, key, visits, absorbed, connectedAgoMs } = offer.version
    positions.of(offer.version.acknowledged, (position) => {
      if (!position) return done()
      const transfer = pack(key, offer, position, {
        origin: this.cluster.origin,
        nowMs: clock.monotonicMs(),
        exports: (topic) => terms.exports(topic),
        exportsAll: (filter) => terms.exportsAll(filter),
        claims: terms.claims(),
      })
      const abortedTransactions = this.parts.leaveTransactions({ id, user })
      done({
        version: { holder, key, visits, absorbed, connectedAgoMs },
        transfer: abortedTransactions.length > 0 ? { ...transfer, abortedTransactions } : transfer,
      })
    })
  }

  /** For a version whose holder is out of reach. */
  packCopy(copy: CopiedSession, done: (packed?: Packed) => void): void {
    const { version, abandoned } = versionOfCopy(copy, this.parts.log.frontier())
    this.pack({ version, entries: [] }, (packed) =>
      done(packed && { version: { ...packed.version, isStandIn: true }, transfer: { ...packed.transfer, abandoned } }),
    )
  }

  /** Where this site's feeds take over from the stream. `done` gets nothing if the backbone failed. */
  findLanding(done: (landing?: Landing) => void): void {
    const { origin } = this.cluster
    const present = this.parts.log.frontier()
    // In this order: all that the site has sent by the first answer lies before the second.
    this.parts.positions.of(present, (position) =>
      this.cluster.call('end', {}, (end) =>
        done(position && end && { origin, cut: joined({ ...present, ...position.sent }, { [origin]: end.at }) }),
      ),
    )
  }
}
