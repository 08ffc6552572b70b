import type { Clock } from '../../base/clock.ts'
import type { Logger } from '../../base/logger.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Gap } from '../../feeds/gap.ts'
import type { Entry } from '../../log/entry.ts'
import type { Journal } from '../../log/journal.ts'
import type { Log } from '../../log/log.ts'
import { gatewayOf, isBackbone } from '../../log/origin.ts'
import type { Retention } from '../../log/retention.ts'
import type { StoredRecord } from '../../log/store.ts'
import type { Retained } from '../../sessions/retained.ts'
import { forwards, peerKey, type RoutingStrategy, type UplinkPolicy } from './link.ts'
import type { Addressed, Broadcast, LinkMessage, MessageOf, Unicast } from './messages.ts'
import type { Peer } from './peer.ts'
import { Routes } from './routes.ts'
import { withUnverifiedApart } from './unverified-entries.ts'

/** Ends a message's journey should a cycle exist for a moment. */
const MAX_HOPS = 32

export interface OverlayParts {
  name: string
  log: Log
  journal: Journal
  feeds: Feeds
  retained: Retained
  retention: Retention
  clock: Clock
  logger: Logger
  policy: UplinkPolicy
  strategy: RoutingStrategy
  onGap(what: string, gap: Gap): void
}

/** A part of the overlay that has something to do with each link. */
export interface LinkWatcher {
  up?(peer: Peer): void
  down?(peer: Peer): void
  /** `peer.faltering` has changed. */
  falteringChanged?(peer: Peer): void
  /** Sends what is waiting, for as long as the link is writable. */
  pump?(peer: Peer): void
  /** These origins have become reachable or unreachable, or have another route. */
  routesChanged?(origins: ReadonlySet<string>): void
}

type Handler = (message: never, peer: Peer) => void

/** The peers and the routes, and the carrying of messages between gateways. */
export class Network {
  readonly peers = new Map<string, Peer>()
  readonly routes: Routes
  readonly watchers: LinkWatcher[] = []
  /** May answer a unicast that is passing through, and so end its journey. */
  intercept: (unicast: Addressed, canForward: boolean) => boolean = () => false
  /** Another gateway has sent a retained message outside the log: as the site's copy, or when asked. */
  onRetained: (entry: Entry) => void = () => {}
  /** Tells a peer what is on this side, if that has changed. */
  announce: (peer: Peer) => void = () => {}
  /** The users whose sessions live under a client id. */
  usersOf: (clientId: string) => (string | undefined)[] = () => []
  private readonly handlers = new Map<string, Handler>()

  constructor(
    readonly parts: OverlayParts,
    records: readonly StoredRecord[],
  ) {
    this.routes = new Routes(parts.log, parts.journal, records)
  }

  /** `peer` is where it came in; a unicast from this gateway to itself has none. */
  on<Type extends LinkMessage['type']>(type: Type, handler: (message: MessageOf<Type>, peer: Peer) => void): void {
    this.handlers.set(type, handler)
  }

  isOwn(origin: string): boolean {
    return this.routes.own.has(origin)
  }

  isInSite(origin: string): boolean {
    return this.isOwn(origin) || this.routes.get(origin)?.via === peerKey({ kind: 'mesh', name: gatewayOf(origin) })
  }

  peerFor(origin: string): Peer | undefined {
    return this.peers.get(this.routes.get(origin)?.via ?? '')
  }

  reaches(origin: string): boolean {
    return this.isOwn(origin) || (this.peerFor(origin)?.up === true && this.routes.get(origin)?.reachable === true)
  }

  /** The backbone's origin, while it is within reach. */
  backboneOrigin(): string | undefined {
    for (const [origin] of this.routes.entries()) if (isBackbone(origin) && this.reaches(origin)) return origin
    return undefined
  }

  /** Whether the origin is or was a gateway of this tree. */
  isInTree(origin: string): boolean {
    return this.isOwn(origin) || (this.routes.get(origin) !== undefined && !isBackbone(origin))
  }

  /** Whether a unicast `from` one origin comes from the gateway of another, which may be a former one of its own. */
  speaksFor(from: string, origin: string): boolean {
    return gatewayOf(from) === gatewayOf(origin) && this.peerFor(from) === this.peerFor(origin)
  }

  /** Whether entries of the origin are this gateway's to pass to that peer. */
  serves(key: string, origin: string): boolean {
    const via = this.routes.get(origin)?.via
    return via === undefined ? this.isOwn(origin) : forwards(via, key)
  }

  /** Whether other gateways lie behind the peer. */
  relays(peer: Peer): boolean {
    for (const [origin, { via, gone }] of this.routes.entries()) {
      if (via === peer.key && !gone && gatewayOf(origin) !== peer.name) return true
    }
    return false
  }

  upPeers(): Peer[] {
    return [...this.peers.values()].filter((peer) => peer.up)
  }

  /** Entries that came out of their stream may be of an origin that no peer has announced. */
  learnOrigins(entries: readonly Entry[]): void {
    for (const { origin } of entries) if (!this.isOwn(origin)) this.routes.learn(origin)
  }

  /** A unicast to a gateway that cannot be reached is lost: its sender asks again when the routes change. */
  send(to: string, unicast: Unicast): void {
    const addressed = { ...unicast, from: this.parts.log.origin, to, hops: 0 }
    if (this.isOwn(to)) this.parts.clock.soon(() => this.dispatch(addressed, undefined))
    else this.peerFor(to)?.send(addressed)
  }

  broadcast(broadcast: Broadcast): void {
    for (const peer of this.upPeers()) peer.send({ ...broadcast, from: this.parts.log.origin, hops: 0 })
  }

  receive(received: LinkMessage, peer: Peer): void {
    const message =
      peer.kind === 'child' ? withUnverifiedApart(received, (origin) => this.peerFor(origin) === peer) : received
    if (!('hops' in message)) {
      this.dispatch(message, peer)
      return
    }
    // A child speaks only for what lies behind it.
    if (message.hops >= MAX_HOPS || (peer.kind === 'child' && this.peerFor(message.from) !== peer)) return
    const onward = { ...message, hops: message.hops + 1 }
    if (!('to' in message)) {
      for (const next of this.upPeers()) if (forwards(peer.key, next.key)) next.send(onward)
      this.dispatch(message, peer)
    } else if (this.isOwn(message.to)) {
      this.dispatch(message, peer)
    } else {
      const next = this.peerFor(message.to)
      const canForward = next?.up === true && forwards(peer.key, next.key)
      if (!this.intercept(message, canForward) && canForward) next.send(onward)
    }
  }

  routesChanged(origins: ReadonlySet<string>): void {
    for (const watcher of this.watchers) watcher.routesChanged?.(origins)
    for (const peer of this.peers.values()) peer.announceSoon()
    this.parts.feeds.catchUp.retryAll()
  }

  private dispatch(message: LinkMessage, peer: Peer | undefined): void {
    const handler = this.handlers.get(message.type)
    if (!handler) throw new Error(`it sent a message of the unknown type ${JSON.stringify(message.type)}`)
    handler(message as never, peer as Peer)
  }
}
