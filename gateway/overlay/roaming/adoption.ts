import assert from 'node:assert'
import type { Feed } from '../../feeds/feed.ts'
import type { Source } from '../../feeds/upstream.ts'
import { joined, seqAt } from '../../log/frontier.ts'
import { continueBlind, continueFrom, hasAbsorbed, mergeCopy, mergeInto } from '../../sessions/handover/handover.ts'
import { type ArrivedVersion, land } from '../../sessions/handover/landing.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Offer } from './claim.ts'
import type { Directory } from './directory.ts'
import { epochOf, isWiped, type Ownership } from './ownership.ts'
import type { WholeCopy } from './session-replica.ts'

type Ports = Pick<OverlayPorts, 'log' | 'retention' | 'clock'>

/** The taking side of a handover: one session is made of what has been offered, and its former holders are let go. */
export class Adoption {
  /** Sessions that still depend on another gateway. */
  private readonly dependent = new Set<Session>()
  private readonly inherited = new WeakMap<Session, Set<string>>()

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly sessions: Sessions,
  ) {}

  get busy(): boolean {
    return this.dependent.size > 0
  }

  watch(session: Session): void {
    const { sources, holds } = session.feed
    const holders = [...sources.map(({ holder }) => holder), ...Object.keys(holds)]
    if (holders.length > 0) this.dependent.add(session)
    if (holders.length > 0) session.stage.moveTo('catching-up', `it depends on ${holders.join(', ')}`)
    else session.stage.moveTo('active', 'it has all from its former holders')
  }

  /** Goes on from the version with the highest epoch, and merges the others into it. */
  adopt(
    client: Identity,
    offered: Iterable<Offer | ArrivedVersion>,
    found: WholeCopy | undefined,
    answered: ReadonlySet<string>,
  ): void {
    const { retention } = this.ports
    const ownership = this.directory.of(client) as Ownership
    assert(this.network.isOwn(ownership.owner), 'only the owner may adopt a session')
    const offers = [...offered].filter(({ version }) => !isWiped(version, ownership))
    offers.sort((a, b) => epochOf(b.version) - epochOf(a.version))
    const [best] = offers
    const outdated =
      found && offers.some(({ version }) => epochOf(version) >= epochOf(found) || hasAbsorbed(version.absorbed, found))
    const copy = found && !outdated && !isWiped(found, ownership) ? found : undefined
    if (this.sessions.get(client.id) || (!best && !copy)) return
    for (const offer of offers) this.keepEntries(offer)
    const isLost = copy !== undefined && (answered.has(copy.holder) || this.network.isOwn(copy.holder))
    // The replica's holder died before saving the takeover, so it sent nothing new at QoS 2, and the offer is still exact.
    const isUnsaved = isLost && best !== undefined && hasAbsorbed(copy.absorbed, best.version)
    const isBlind = copy !== undefined && !isUnsaved
    const session = this.sessions.adopt(client, (fresh) => {
      if (isBlind) continueBlind(fresh, copy, retention.expired, isLost)
      else if (best && 'transfer' in best) this.land(fresh, best, true)
      else if (best) continueFrom(fresh, best.version, retention.expired)
      if (isUnsaved) mergeCopy(fresh, copy, retention.expired)
      for (const offer of offers.slice(isBlind ? 0 : 1)) this.takeIn(fresh, offer)
      for (const origin of answered) fresh.feed.unhold(origin)
    })
    if (isBlind) this.inherited.set(session, new Set([`${copy.holder} ${epochOf(copy)}`]))
    this.settle(session)
  }

  merge(session: Session, offer: Offer | ArrivedVersion): void {
    this.keepEntries(offer)
    this.takeIn(session, offer)
    this.settleMerge(session)
  }

  /** Takes in what this gateway knew of the session and died before saving, or what a destroyed one knew. */
  recover(session: Session, copy: WholeCopy): void {
    mergeCopy(session, copy, this.ports.retention.expired, !this.network.isOwn(copy.holder))
    this.settleMerge(session)
  }

  /** Takes in the replica of a version whose holder is out of reach, unless the session has gone on from it. */
  inherit(session: Session, copy: WholeCopy): void {
    const version = `${copy.holder} ${epochOf(copy)}`
    const known = this.inherited.get(session) ?? new Set()
    const isKnown =
      known.has(version) || copy.holder in session.feed.holds || hasAbsorbed(session.vectors.absorbed, copy)
    if (isKnown || this.network.reaches(copy.holder) || isWiped(copy, this.directory.of(session))) return
    this.inherited.set(session, known.add(version))
    this.recover(session, copy)
  }

  routesChanged(): void {
    for (const session of this.dependent) this.loosenHolds(session)
  }

  /** Releases the holders whose backlog has all been fetched, and asks those who never answered again. */
  review(): void {
    const { network } = this
    for (const session of [...this.dependent]) {
      const { feed } = session
      const client = { id: session.id, user: session.user }
      const ownership = this.directory.of(client)
      this.dependent.delete(session)
      if (this.sessions.get(session.id) !== session || !ownership) continue
      this.loosenHolds(session)
      for (const holder of Object.keys(feed.holds))
        if (network.reaches(holder)) network.send(holder, { type: 'claim', client, ownership })
      const fetched = feed.sources.filter(
        ({ holder, through }) =>
          network.routes.get(holder)?.gone ||
          Object.keys(through).every(
            (origin) => feed.indexed(origin) >= seqAt(through, origin) || this.hasAllOfGone(feed, origin),
          ),
      )
      this.release(session, fetched)
    }
  }

  private release(session: Session, sources: readonly Source[]): void {
    const { feed, id, user } = session
    feed.sources = feed.sources.filter((source) => !sources.includes(source))
    this.watch(session)
    if (sources.length === 0) return
    session.secure(() => {
      for (const { holder, key } of sources) this.network.send(holder, { type: 'release', client: { id, user }, key })
    })
  }

  /** An origin that is gone may have told another gateway of `seq`s that no second copy has any entries for. */
  private hasAllOfGone(feed: Feed, origin: string): boolean {
    return !this.network.reaches(origin) && feed.existingLane(origin)?.behindAt === undefined
  }

  /** A holder that is out of reach may never be back to say what it has delivered. */
  private loosenHolds({ feed }: Session): void {
    const { network } = this
    for (const holder of Object.keys(feed.holds)) {
      const { gone, copiedThrough = 0 } = network.routes.get(holder) ?? {}
      if (gone) feed.unhold(holder)
      else if (!network.reaches(holder))
        feed.holdNoEarlierThan(holder, Math.max(copiedThrough, this.ports.log.head(holder)))
    }
  }

  private settleMerge(session: Session): void {
    session.wake()
    this.sessions.subscriptionsChanged(session)
    session.refreshLocation()
    this.settle(session)
  }

  private takeIn(session: Session, offer: Offer | ArrivedVersion): void {
    if ('transfer' in offer) this.land(session, offer, false)
    else mergeInto(session, offer.version, offer.entries, this.ports.retention.expired)
  }

  private land(session: Session, arrived: ArrivedVersion, fresh: boolean): void {
    const { retention, clock } = this.ports
    land(session, arrived, { expired: retention.expired, nowMs: clock.monotonicMs(), fresh })
  }

  private keepEntries(offer: Offer | ArrivedVersion): void {
    if ('transfer' in offer) return
    this.network.learnOrigins(offer.entries)
    this.ports.log.fill(offer.entries)
  }

  /** The session and the directory each learn of the connections that only the other knew of. */
  private settle(session: Session): void {
    const ownership = this.directory.of(session) as Ownership
    const visits = joined(session.vectors.visits, ownership.visits)
    session.vectors = { ...session.vectors, visits }
    if (epochOf({ visits }) > epochOf(ownership))
      this.directory.write({ ...(this.directory.aged(session) as Ownership), visits })
    this.loosenHolds(session)
    session.checkpoint()
    // Another site's version has nothing to fetch. Left there, it could be resumed long after the session has moved on.
    const abroad = session.feed.sources.filter(({ through }) => Object.keys(through).length === 0)
    this.release(session, abroad)
  }
}
