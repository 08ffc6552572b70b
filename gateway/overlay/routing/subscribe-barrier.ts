import { PendingRequests } from '../../base/pending-requests.ts'
import type { Feed } from '../../feeds/feed.ts'
import type { Filter } from '../../filters/filter.ts'
import { type Frontier, joined } from '../../log/frontier.ts'
import type { Session } from '../../sessions/session.ts'
import { forwards } from '../links/link.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'
import { RemoteRetained } from './remote-retained.ts'
import type { Routing } from './routing.ts'

const WAIT_MS = 850
/** Each hop gives up this much sooner, so that its answer is in time. */
const HOP_MARGIN_MS = 150
/** A CONNACK waits for this, here or at another gateway. */
const HANDOVER_WAIT_MS = 300
/** A gateway that has waited this long says what it knows so far, since a handover may cut the asker's wait short. */
const INTERIM_MS = 100

type Reach = 'publishers' | 'mesh' | 'tree'

type OnFrontier = (frontier: Frontier) => void

interface Round {
  filters: readonly Filter[]
  waiting: Set<Peer>
  frontier: Frontier
  session: Session | undefined
  afterwards: (() => void)[]
  /** Told of each answer that leaves the round open. */
  onProgress?(): void
}

type Ports = Pick<OverlayPorts, 'log' | 'retained' | 'clock' | 'onGap' | 'onRetained'>

/** Finds where a new subscription begins at each origin, and fetches the retained messages that are not copied here. */
export class SubscribeBarrier implements LinkWatcher {
  /** A round gathers the answers of several peers in its `frontier`, so it ends with no answer of its own. */
  private readonly rounds: PendingRequests<number, Round, never>
  private readonly retained: RemoteRetained

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly routing: Routing,
  ) {
    this.rounds = PendingRequests.numbered(ports.clock)
    network.on('begin', (request, peer) => this.answer(request, peer))
    this.retained = new RemoteRetained(ports, network)
    network.on('begun', ({ id, frontier, interim }, peer) => {
      const round = this.rounds.get(id)
      const speaksFor = (origin: string): boolean =>
        network.peerFor(origin) === peer || (peer.kind === 'mesh' && !network.reaches(origin))
      const own = Object.entries(frontier).filter(([origin]) => speaksFor(origin))
      if (round) round.frontier = joined(round.frontier, Object.fromEntries(own))
      if (!interim) this.retained.answered(round?.filters ?? [], peer)
      if (!interim) this.stopWaitingFor(peer, id)
      if (round && round.waiting.size > 0) round.onProgress?.()
    })
  }

  /**
   * Peers in the `reach` are asked even if they publish no such topic: their answer says that they know the session.
   * While some are slow, `onInterim` gets the others' answers.
   */
  begin(filters: Filter[], reach: Reach, done: OnFrontier, session?: Session, onInterim?: OnFrontier): void {
    const round = this.ask(this.network.upPeers(), filters, reach, WAIT_MS, done, session)
    if (round && onInterim) this.reportProgress(round, onInterim)
  }

  /** Calls back once every gateway within reach has had the records that are here now, or `waitMs` is up. */
  spread(waitMs: number, done: () => void): void {
    this.ask(this.network.upPeers(), [], 'tree', Math.max(0, waitMs), done)
  }

  /** Calls back once the session's subscriptions know where they begin. Resumed sooner, they would replay history. */
  whenBegun(session: Session, then: () => void): void {
    const open = this.rounds.where((round) => round.session === session)
    let left = open.length
    if (left === 0) then()
    for (const [id, round] of open) {
      const cancel = this.ports.clock.after(HANDOVER_WAIT_MS, () => this.rounds.end(id))
      round.afterwards.push(() => {
        cancel()
        if (--left === 0) then()
      })
    }
  }

  /** As `whenBegun` for the session that reads the feed, but without hurrying it. */
  afterBeginning(feed: Feed, then: () => void): void {
    const [, round] = this.rounds.where(({ session }) => session?.feed === feed)[0] ?? []
    if (round) round.afterwards.push(then)
    else then()
  }

  /** Makes the session's subscriptions begin at the answers so far. */
  beginNow(session: Session): void {
    this.rounds.endWhere((round) => round.session === session)
  }

  /** What changes all the time may have changed while the link was down. */
  up(peer: Peer): void {
    this.ask([peer], [...this.routing.of(peer).remoteFilters.table.values()], 'publishers', WAIT_MS, () => {})
  }

  down(peer: Peer): void {
    for (const [id] of this.rounds.where(({ waiting }) => waiting.has(peer))) this.stopWaitingFor(peer, id)
  }

  private ask(
    peers: Peer[],
    filters: Filter[],
    reach: Reach,
    waitMs: number,
    done: (frontier: Frontier) => void,
    session?: Session,
  ): Round | undefined {
    const everywhere = reach === 'tree'
    const asked = new Map<Peer, Filter[]>()
    for (const peer of peers) {
      const { remoteFilters } = this.routing.of(peer)
      const relevant = filters.filter((filter) => !remoteFilters.isQuiet(filter))
      if (peer.synced)
        this.retained.forget(
          filters.filter((filter) => remoteFilters.isQuiet(filter)),
          peer,
        )
      if (relevant.length > 0 || everywhere || (reach === 'mesh' && peer.kind === 'mesh')) asked.set(peer, relevant)
    }
    if (asked.size === 0) {
      done({})
      return undefined
    }
    const round: Round = { filters, waiting: new Set(asked.keys()), frontier: {}, session, afterwards: [] }
    this.rounds.start({
      request: round,
      timeoutMs: Math.min(waitMs, WAIT_MS),
      send: (id) => {
        for (const [peer, relevant] of asked) {
          peer.pump()
          this.routing.of(peer).remoteFilters.flush()
          peer.send({ type: 'begin', id, filters: relevant, everywhere, waitMs: waitMs - HOP_MARGIN_MS })
        }
      },
      done: () => {
        done(round.frontier)
        for (const action of round.afterwards) action()
      },
    })
    return round
  }

  private stopWaitingFor(peer: Peer, id: number): void {
    const waiting = this.rounds.get(id)?.waiting
    if (waiting?.delete(peer) && waiting.size === 0) this.rounds.end(id)
  }

  private answer({ id, filters, everywhere, waitMs }: MessageOf<'begin'>, peer: Peer): void {
    const { link } = peer
    const beyond = this.network.upPeers().filter((other) => forwards(other.key, peer.key))
    const tell = (frontier: Frontier, interim: boolean): void => {
      if (peer.link !== link) return
      peer.pump()
      if (!interim) this.retained.send(filters, peer)
      const present = joined(frontier, this.routing.of(peer).sender.present())
      const known = peer.kind === 'mesh' ? joined(present, this.absentHeads()) : present
      peer.send({ type: 'begun', id, frontier: known, ...(interim && { interim }) })
    }
    const round = this.ask(beyond, filters, everywhere ? 'tree' : 'publishers', waitMs, (all) => tell(all, false))
    if (round) this.reportProgress(round, (frontier) => tell(frontier, true))
  }

  private reportProgress(round: Round, onInterim: OnFrontier): void {
    const cancel = this.ports.clock.after(INTERIM_MS, () => {
      round.onProgress = (): void => onInterim(round.frontier)
      round.onProgress()
    })
    round.afterwards.push(cancel)
  }

  /** The asker may know less of these or nothing, and its session would get their history on moving here. */
  private absentHeads(): Frontier {
    const { network } = this
    const absent = [...network.routes.entries()].filter(
      ([id, { gone }]) => gone || (network.isInSite(id) && !network.reaches(id)),
    )
    return Object.fromEntries(
      absent.map(([id, { copiedThrough = 0 }]) => [id, Math.max(copiedThrough, this.ports.log.head(id))]),
    )
  }
}
