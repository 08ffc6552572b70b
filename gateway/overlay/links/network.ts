import type { Entry } from '../../log/entry.ts'
import { gatewayOf, isBackbone } from '../../log/origin.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import type { OverlayPorts } from '../ports.ts'
import { ChildScreen } from './child-screen.ts'
import { forwards, peerKey } from './link.ts'
import type { Broadcast, LinkMessage, MessageOf, Unicast } from './messages.ts'
import type { Peer } from './peer.ts'
import { Routes } from './routes.ts'

/** Ends a message's journey should a cycle exist for a moment. */
const MAX_HOPS = 32

/** These may be for a gateway of another site. */
const HANDOVER_MESSAGES = new Set<LinkMessage['type']>(['claim', 'offer', 'pass', 'release', 'copy-answer'])

/** A part of the overlay that has something to do with each link. */
export interface LinkWatcher {
  up?(peer: Peer): void
  down?(peer: Peer): void
  /** `peer.faltering` has changed. */
  falteringChanged?(peer: Peer): void
  /** `peer.silent` has changed. */
  silenceChanged?(peer: Peer): void
  /** The peer's side has new topics or origins, or its link is new. */
  sideChanged?(peer: Peer): void
  /** Sends what is waiting, for as long as the link is writable. */
  pump?(peer: Peer): void
  /** The link was writable, and every watcher has had its turn. */
  pumped?(peer: Peer): void
  /** These origins have become reachable or unreachable, or have another route. */
  routesChanged?(origins: ReadonlySet<string>): void
}

/** Returns whether it has answered a unicast that is passing through, which ends its journey. */
type Interceptor<Message> = (message: Message, canForward: boolean) => boolean

type Handler = (message: never, peer: Peer) => void

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'clock' | 'logger' | 'policy' | 'onPassedOver'>

/** The peers and the routes, and the carrying of messages between gateways. */
export class Network {
  /** This gateway's present origin. */
  readonly origin: string
  readonly peers = new Map<string, Peer>()
  readonly routes: Routes
  readonly watchers: LinkWatcher[] = []
  private readonly children: ChildScreen
  private readonly interceptors = new Map<string, Interceptor<never>>()
  private readonly handlers = new Map<string, Handler>()

  constructor(
    private readonly ports: Ports,
    records: StoredRecords,
  ) {
    this.origin = ports.log.origin
    this.routes = new Routes(ports.log, ports.journal, records)
    this.children = new ChildScreen(ports, this)
  }

  /** `peer` is where it came in; a unicast from this gateway to itself has none. */
  on<Type extends LinkMessage['type']>(type: Type, handler: (message: MessageOf<Type>, peer: Peer) => void): void {
    this.handlers.set(type, handler)
  }

  intercept<Type extends Unicast['type']>(type: Type, interceptor: Interceptor<MessageOf<Type>>): void {
    this.interceptors.set(type, interceptor)
  }

  hasLogged(origin: string, seq: number): boolean {
    return seq <= this.ports.log.head(origin)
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

  /** As `reaches`, for a holder of a session. One of another site may be asked, though it may turn out to be away. */
  reachesHolder(origin: string): boolean {
    return this.reaches(origin) || this.wayAbroad(origin) !== undefined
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
    const addressed = { ...unicast, from: this.origin, to, hops: 0 }
    if (this.isOwn(to)) this.ports.clock.soon(() => this.dispatch(addressed, undefined))
    else this.nextHop(addressed)?.send(addressed)
  }

  broadcast(broadcast: Broadcast): void {
    for (const peer of this.upPeers()) peer.send({ ...broadcast, from: this.origin, hops: 0 })
  }

  receive(received: LinkMessage, peer: Peer): void {
    const message = peer.kind === 'child' ? this.children.screen(received, peer) : received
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
      const next = this.nextHop(message)
      const canForward = next?.up === true && forwards(peer.key, next.key)
      const isAnswered = this.interceptors.get(message.type)?.(message as never, canForward)
      if (!isAnswered && canForward) next.send(onward)
    }
  }

  routesChanged(origins: ReadonlySet<string>): void {
    for (const watcher of this.watchers) watcher.routesChanged?.(origins)
    for (const peer of this.peers.values()) peer.announceSoon()
    this.ports.feeds.catchUp.retryAll()
  }

  /** Call when this gateway's direct links have changed. */
  announceToMesh(): void {
    for (const peer of this.peers.values()) if (peer.kind === 'mesh') peer.announceSoon()
  }

  private nextHop({ type, to }: { type: LinkMessage['type']; to: string }): Peer | undefined {
    return this.peerFor(to) ?? (HANDOVER_MESSAGES.has(type) ? this.wayAbroad(to) : undefined)
  }

  private wayAbroad(origin: string): Peer | undefined {
    const backbone = this.isInTree(origin) ? undefined : this.backboneOrigin()
    return backbone === undefined ? undefined : this.peerFor(backbone)
  }

  private dispatch(message: LinkMessage, peer: Peer | undefined): void {
    const handler = this.handlers.get(message.type)
    if (!handler) throw new Error(`it sent a message of the unknown type ${JSON.stringify(message.type)}`)
    handler(message as never, peer as Peer)
  }
}
