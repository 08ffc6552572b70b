import type { Clock } from '../base/clock.ts'
import type { Feed } from '../feeds/feed.ts'
import { type Frontier, seqAt } from '../log/frontier.ts'
import type { Publish } from '../log/publication.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import type { Identity } from '../sessions/identity.ts'
import type { Session, SessionWatcher } from '../sessions/session.ts'
import type { Sessions } from '../sessions/sessions.ts'
import type { Subscription } from '../sessions/subscription.ts'
import { fixedFilter } from '../sessions/subscriptions.ts'
import type { Posting } from '../sessions/wills.ts'
import { Backbone } from './backbone/backbone.ts'
import type { BackboneTerms } from './backbone/terms.ts'
import { Copies } from './copies/copies.ts'
import { type GatewayLinkKind, type Link, type LinkEvents, type PeerName, peerKey } from './links/link.ts'
import { Links } from './links/links.ts'
import type { Network } from './links/network.ts'
import { OfflineReports } from './links/offline-reports.ts'
import { StartupWait } from './links/startup-wait.ts'
import type { Mesh } from './mesh/mesh.ts'
import { ReplicatedTables } from './mesh/replicated-tables.ts'
import { replicateRetained } from './mesh/retained-table.ts'
import type { OverlayPorts } from './ports.ts'
import type { RelayTerms } from './relay/relay-terms.ts'
import { Relays } from './relay/relays.ts'
import { clientKey, Directory } from './roaming/directory.ts'
import { OwnerLookups } from './roaming/owner-lookups.ts'
import { visitsKnownTo } from './roaming/ownership.ts'
import { Qos2Retries } from './roaming/qos2-retries.ts'
import { RestartRecovery } from './roaming/restart-recovery.ts'
import { Roaming } from './roaming/roaming.ts'
import { SessionReplicas } from './roaming/session-replicas.ts'
import { Adverts } from './routing/adverts.ts'
import { CatchUpAnswers } from './routing/catch-up-answers.ts'
import type { OverlayUpstream } from './routing/overlay-upstream.ts'
import type { RemoteHistory } from './routing/remote-history.ts'
import type { Routing } from './routing/routing.ts'
import type { SubscribeBarrier } from './routing/subscribe-barrier.ts'

/** CONNACK waits a second at most, and the disk needs some of it. */
const CONNECT_WAIT_MS = 850
const LINK_WAIT_MS = 400
/** What is left of a CONNECT's wait for this tree's gateways if the backbone does not answer. */
const LOOKUP_MARGIN_MS = 150

export interface LinkFigures {
  name: string
  kind: GatewayLinkKind
  up: boolean
  /** The members that relay it, nearest first, while the direct link is broken. */
  via?: readonly string[]
  /** Messages kept for it. */
  backlog: number
  /** The size of its routing table here. */
  filters: number
}

interface OverlayParts extends OverlayPorts {
  network: Network
  upstream: OverlayUpstream
  mesh: Mesh
  sessions: Sessions
  backboneTerms: BackboneTerms
  recentTombstones: number | undefined
  publish: Publish
  publishFor(client: Identity, posting: Posting): void
  leaveTransactions(client: Identity): string[]
  onChange(): void
}

/** This gateway among the others. With no links it has nothing to do, and keeps only what a first link will need. */
export class Overlay {
  readonly tables: ReplicatedTables
  readonly directory: Directory
  readonly copies: SessionReplicas
  readonly secondCopies: Copies
  readonly qos2Retries: Qos2Retries
  readonly backbone: Backbone
  readonly past: RemoteHistory
  readonly sessionWatcher: SessionWatcher
  /** Absent until `startRelaying`. */
  relays: Relays | undefined
  private readonly parts: OverlayParts
  private readonly network: Network
  private readonly routing: Routing
  private readonly links: Links
  private readonly barrier: SubscribeBarrier
  private readonly roaming: Roaming
  private readonly lookups: OwnerLookups
  private readonly offlineReports: OfflineReports
  private readonly startup: StartupWait
  private readonly mesh: Mesh
  private readonly clock: Clock

  /** Make it before the sessions are restored, and call `start` after. */
  constructor(parts: OverlayParts, records: StoredRecords) {
    const { network, mesh, sessions, onChange } = parts
    const { routing, requests, widening, barrier, history } = parts.upstream
    this.parts = parts
    this.clock = parts.clock
    this.network = network
    this.routing = routing
    this.barrier = barrier
    this.past = history
    this.mesh = mesh

    this.tables = new ReplicatedTables(parts, network)
    replicateRetained(parts.retained, this.tables, parts.onRetained, records)
    const directory = new Directory(parts, this.tables, records)
    this.directory = directory
    const adverts = new Adverts(parts, network, records)
    const startup = new StartupWait(parts, network, sessions)
    this.startup = startup
    const usersOf = (clientId: string): (string | undefined)[] => directory.withId(clientId).map(({ user }) => user)
    const links = new Links(parts, network, routing, adverts, usersOf, () => {
      this.tables.checkSynced()
      mesh.checkSynced()
      this.secondCopies.reviewSoon()
      adverts.advertiseOrphans()
      startup.check()
      onChange()
    })
    this.links = links
    for (const record of Links.remembered(records)) links.remember(record, record.adverts)
    routing.restore(records)

    const copies = new SessionReplicas(parts, network, directory, sessions, records)
    this.lookups = new OwnerLookups(parts.clock, network, directory, (client) => {
      // A child does not know the site's terms, which the carrier applies.
      const parent = network.peers.get('parent')
      return parent ? parts.policy.carriesSessionsOf(parent, client.user) : parts.backboneTerms.roams(client)
    })
    const roaming = new Roaming(parts, network, directory, copies, sessions, barrier, startup, this.lookups)
    this.roaming = roaming
    this.copies = copies
    const recovery = new RestartRecovery(
      parts,
      network,
      { directory, copies, roaming, sessions, startup, mesh },
      records,
    )
    this.backbone = new Backbone({ ...parts, links, terms: parts.backboneTerms, directory }, records)
    this.sessionWatcher = roaming
    this.secondCopies = new Copies(parts, adverts, () => this.readers(sessions))
    this.qos2Retries = new Qos2Retries(parts, network, parts.publishFor, records)
    this.offlineReports = new OfflineReports(parts, network, parts.publish)
    new CatchUpAnswers(
      parts,
      network,
      routing,
      adverts,
      {
        retired: (client, key) => roaming.retiredSessions.get(client, key)?.feed,
        allRetired: (client) => roaming.retiredSessions.of(client).map(({ feed }) => feed),
        replica: (client) => copies.replicaOf(client)?.feed,
      },
      parts.upstream,
    )
    // In the order in which they write to a link: what is said of a session depends on the directory before it.
    network.watchers.push(this.tables, copies, routing, this.barrier, requests, roaming, adverts, this.offlineReports)
    network.watchers.push(recovery, widening, history, this.mesh, this.backbone, ...this.secondCopies.watchers)
  }

  start(): void {
    this.roaming.restore()
    this.mesh.start(this.clock)
    this.startup.start()
    this.backbone.start()
  }

  stop(): void {
    this.backbone.stop()
    this.links.stop()
  }

  /** Call before the first link is attached. */
  startRelaying(terms: RelayTerms): void {
    const { parts, network } = this
    this.relays = new Relays(parts, network, this.links, terms, parts.onChange)
    network.watchers.push(this.relays)
  }

  /** Call once the transport knows who is at the other end. */
  attach(link: Link): LinkEvents {
    return ((link.kind === 'mesh' && this.relays) || this.links).attach(link)
  }

  /** Drops all that is kept for a gateway that has been removed. */
  forget(name: PeerName): void {
    const peer = this.network.peers.get(peerKey(name))
    this.relays?.closeBanned()
    if (!peer) return
    this.links.forget(peer)
    this.offlineReports.forget(peer)
  }

  /**
   * Brings a connecting client's session here, also for a clean start: its former owner must know before the client
   * can be back there. `done` gets false if the client has connected elsewhere since.
   */
  requestHandover(client: Identity, arrival: { cleanStart: boolean }, done: (won: boolean) => void): void {
    const { clock } = this
    const atMs = clock.monotonicMs()
    const leftMs = (): number => atMs + CONNECT_WAIT_MS - clock.monotonicMs()
    const heldMs = (): number => clock.monotonicMs() - atMs
    let known = this.roaming.visitsHeardOf(client)
    // Nobody can say whether such a connection came before this one or after, and a clean start would wipe what it made.
    const isNews = (holder: string): boolean =>
      seqAt(visitsKnownTo(this.directory.of(client)), holder) > seqAt(known, holder)
    const finish = (won: boolean, silent: readonly string[], isSuperseded = false): void =>
      done(won && !(arrival.cleanStart && (isSuperseded || silent.some(isNews))))
    this.startup.whenLinked(LINK_WAIT_MS, (startMs) => {
      let hasWaited = false
      this.lookups.lookUp(client, leftMs() - LOOKUP_MARGIN_MS, () => {
        const found = this.directory.aged(client)
        if (found?.isAbroad && (found.agedMs ?? 0) > heldMs()) known = this.roaming.visitsHeardOf(client)
        this.roaming.requestHandover(client, leftMs(), finish, hasWaited ? heldMs() : startMs)
      })
      hasWaited = true
    })
  }

  /** Calls back once every gateway within reach has heard of a new session, or its CONNECT has waited long enough. */
  announce(connectedMs: number, done: () => void): void {
    this.barrier.spread(connectedMs + CONNECT_WAIT_MS - this.clock.monotonicMs(), done)
  }

  /** `listener` runs when a gateway of another site has come within reach. */
  onReached(listener: () => void): void {
    const { network } = this
    network.watchers.push({
      routesChanged(origins): void {
        if ([...origins].some((origin) => !network.isInSite(origin) && network.reaches(origin))) listener()
      },
    })
  }

  isOutside(origin: string): boolean {
    return this.network.routes.get(origin)?.via !== undefined && !this.network.isInSite(origin)
  }

  /** `isTelling` picks the first levels of topics that give an erased device away. */
  forgetErased(isTelling: (prefix: string) => boolean): void {
    this.copies.dropErased()
    this.links.widenAdverts(isTelling)
  }

  /** Removes a session wherever it is. */
  wipe(client: Identity): void {
    this.roaming.wipe(client)
  }

  /** Calls back once reachable peers have the subscriptions, or a second is up. The `fresh` ones begin at their answers. */
  install(session: Session, all: readonly Subscription[], fresh: readonly Subscription[], done: () => void): void {
    const filters = all.map(({ filter, spans }) => spans.at(-1)?.filter ?? fixedFilter(session.id, filter, undefined))
    // The mesh must have its copy, and the whole tree must know of a new session, before the client can turn up there.
    const isNew = fresh.length === session.subscriptions.size
    const reach = !session.persistent ? 'publishers' : isNew ? 'tree' : 'mesh'
    let isOvertaken = false
    const begun = (frontier: Frontier): void => {
      for (const subscription of fresh) session.beginAt(subscription, frontier)
      if (isOvertaken) this.copies.whenCopied(done)
      else done()
    }
    // A replica may take over before the slowest gateway has answered, and must not reach back at the others.
    const partlyBegun = (frontier: Frontier): void => {
      for (const subscription of fresh) session.subscriptions.beginAt(subscription, frontier)
    }
    this.barrier.begin(filters, reach, begun, session, partlyBegun)
    // On busy links the question goes ahead of the copy, and its answer says nothing of that.
    isOvertaken = session.persistent && !this.copies.isSent(session)
  }

  /** Whether a linked member has sent all that it had to tell of the site's records. */
  get hasHeardFromSite(): boolean {
    return this.network.upPeers().some(({ kind, synced }) => kind === 'mesh' && synced)
  }

  linkFigures(): LinkFigures[] {
    return [...this.network.peers.values()].flatMap((peer) => {
      const { name, kind, up } = peer
      const { sender } = this.routing.of(peer)
      const via = up && peer.link?.via
      const figures = { up, ...(via && { via }), backlog: sender.backlog, filters: sender.held().length }
      return kind === 'backbone' ? [] : { name, kind, ...figures }
    })
  }

  /** For the gateway's health. `cutOffFrom` are members that this gateway cannot reach although another can. */
  figures(): Record<string, unknown> {
    const linked = this.network.upPeers().filter(({ kind }) => kind !== 'backbone')
    const peers = linked.map(({ name }) => name).sort()
    const known = new Set([this.mesh.self, ...peers])
    const cutOffFrom = [...new Set(linked.flatMap(({ meshPeers }) => meshPeers))].filter((name) => !known.has(name))
    const backbone = this.backbone.figures()
    const relaying = this.relays?.relayed() ?? []
    const failingDisks = this.mesh.failingMembers()
    return {
      peers,
      links: this.linkFigures(),
      secondCopy: this.secondCopies.figures(),
      ...(cutOffFrom.length > 0 && { cutOffFrom }),
      ...(relaying.length > 0 && { relaying }),
      ...(failingDisks.length > 0 && { failingDisks }),
      ...(backbone && { backbone }),
    }
  }

  /** The feeds that keep entries here for a session or a peer. */
  private readers(sessions: Sessions): [reader: string, feed: Feed][] {
    const forSessions = [...sessions.values()].filter(({ persistent }) => persistent)
    return [
      ...forSessions.map((session): [string, Feed] => [clientKey(session), session.feed]),
      ...this.copies.feeds(),
      ...this.routing.senderFeeds().map((feed): [string, Feed] => [feed.options.peer as string, feed]),
    ]
  }
}
