import { isBackbone } from '../../log/origin.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { recordKind } from '../../log/stored-records.ts'
import { mayCross } from '../backbone/relayed.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Adverts } from '../routing/adverts.ts'
import type { Routing } from '../routing/routing.ts'
import { prefixOf } from '../routing/topic-prefix.ts'
import { announcementFor, cycleIn, learnRoutes } from './announcements.ts'
import { type Link, type LinkEvents, type PeerName, peerKey } from './link.ts'
import type { Announcement, LinkMessage, MessageOf } from './messages.ts'
import type { Network } from './network.ts'
import { Peer, type PeerHost } from './peer.ts'

/** No fault: the backbone has another carrier, or a child another parent. */
const REROUTED = 'a route has moved onto it'

const PEERS = recordKind<PeerRecord>('peer')

interface PeerRecord extends PeerName {
  adverts: readonly string[]
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'clock' | 'logger' | 'policy'>

/** The life of each link: hello, announcements, silence, cycles and closing. */
export class Links implements PeerHost {
  /** What each peer was last told and has last said, so that neither is acted on twice. */
  private readonly told = new WeakMap<Peer, string>()
  private readonly heard = new Map<Peer, Announcement>()
  private stopped = false

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly routing: Routing,
    private readonly adverts: Adverts,
    readonly usersOf: PeerHost['usersOf'],
    private readonly onChange: () => void,
  ) {
    network.on('hello', (hello, peer) => this.greeted(hello, peer))
    network.on(
      'announce',
      (announcement, peer) => !this.closesCycle(announcement, peer) && this.learn(announcement, peer, false),
    )
    network.on('silence', ({ silent }, peer) => {
      peer.unheard = silent
      network.announceToMesh()
    })
    network.on('synced', (_, peer) => {
      peer.synced = true
      onChange()
    })
  }

  static remembered(records: StoredRecords): PeerRecord[] {
    return records.all(PEERS).map(([, record]) => record)
  }

  remember(identity: PeerName, adverts: readonly string[] = []): Peer {
    const peer = new Peer(this.ports, identity, this)
    peer.adverts = adverts
    this.network.peers.set(peer.key, peer)
    this.routing.add(peer)
    return peer
  }

  /** A second link to the same peer replaces the first. */
  attach(link: Link): LinkEvents {
    const peer = this.network.peers.get(peerKey(link)) ?? this.remember(link)
    this.close(peer, peer.silent ? 'it has fallen silent' : 'a newer link has replaced it')
    peer.connect(link, (reason) => this.close(peer, reason))
    const { sender, receiver } = this.routing.of(peer)
    const announcement = announcementFor(peer, this.network, this.adverts, this.ports.log)
    this.told.set(peer, JSON.stringify(announcement))
    link.send({ type: 'hello', heads: receiver.heads(), held: sender.held(), ...announcement })
    if (this.stopped) this.close(peer, 'the gateway is stopping')
    const whileCurrent =
      <Argument>(act: (argument: Argument) => void) =>
      (argument?: Argument): void => {
        if (peer.link === link) act(argument as Argument)
      }
    return {
      receive: whileCurrent((message: LinkMessage) => this.receive(message, peer)),
      heard: whileCurrent(() => peer.heard()),
      drained: whileCurrent(() => peer.wake()),
      closed: whileCurrent((reason: string) => this.lose(peer, reason)),
    }
  }

  /** For a gateway that has been removed: nothing is kept for it or expected from it any more. */
  forget(peer: Peer): void {
    const { network } = this
    this.close(peer, 'it has been removed')
    const origins = this.originsBehind(peer)
    for (const origin of origins) Object.assign(network.routes.learn(origin), { gone: true, reachable: false })
    network.routes.save()
    this.ports.journal.remove(PEERS, peer.key)
    this.routing.remove(peer)
    network.peers.delete(peer.key)
    for (const origin of origins) this.ports.feeds.review(origin)
    network.routesChanged(origins)
    this.onChange()
  }

  stop(): void {
    this.stopped = true
    // Relayed links first, while the links that carry them are still up.
    for (const peer of [...this.network.peers.values()].sort((a, b) => Number(a.direct) - Number(b.direct))) {
      peer.pump()
      this.close(peer, 'the gateway is stopping')
    }
  }

  pump(peer: Peer): void {
    if (!peer.writable) return
    for (const watcher of this.network.watchers) if (peer.writable) watcher.pump?.(peer)
    for (const watcher of this.network.watchers) watcher.pumped?.(peer)
  }

  announce(peer: Peer): void {
    const announcement = announcementFor(peer, this.network, this.adverts, this.ports.log)
    const text = JSON.stringify(announcement)
    if (this.told.get(peer) !== text) peer.link?.send({ type: 'announce', ...announcement })
    this.told.set(peer, text)
  }

  falteringChanged(peer: Peer): void {
    for (const watcher of this.network.watchers) watcher.falteringChanged?.(peer)
  }

  silenceChanged(peer: Peer): void {
    this.network.announceToMesh()
    for (const watcher of this.network.watchers) watcher.silenceChanged?.(peer)
  }

  private receive(message: LinkMessage, peer: Peer): void {
    peer.heard()
    // This end has no relayed link to move. Its hello tells the other so.
    if (message.type === 'move') return
    try {
      if (peer.up === (message.type === 'hello')) throw new Error('it did not say hello first, and once')
      const permitted = peer.permitted(message, 'in')
      if (permitted) this.network.receive(permitted, peer)
    } catch (error) {
      this.ports.logger.error(`A ${message.type} message from ${peer.title} failed: ${(error as Error).stack}`)
      this.close(peer, `its ${message.type} message could not be handled: ${(error as Error).message}`)
    }
  }

  private greeted(hello: MessageOf<'hello'>, peer: Peer): void {
    const { network } = this
    if (this.closesCycle(hello, peer)) return
    peer.up = true
    peer.announcementDue = true
    const kind = peer.kind === 'backbone' ? '' : ` (${peer.kind})`
    const via = peer.link?.via?.map((relay) => `"${relay}"`).join(', ')
    this.ports.logger.info(`Linked to ${peer.title}${via ? ` through ${via}, until there is a direct link` : kind}.`)
    this.routing.resume(peer, hello)
    for (const watcher of network.watchers) watcher.up?.(peer)
    this.learn(hello, peer, true)
    peer.wake()
  }

  private closesCycle(announcement: Announcement, peer: Peer): boolean {
    const cycle = cycleIn(announcement, peer, this.network)
    if (cycle?.uplink.kind === 'backbone') this.close(cycle.uplink, 'another member carries it')
    else if (cycle)
      this.close(cycle.uplink, `this uplink would close a cycle: gateway "${cycle.gateway}" is on both sides of it`)
    return cycle?.uplink === peer
  }

  private learn(announcement: Announcement, peer: Peer, fresh: boolean): void {
    const { network, routing } = this
    const routesBefore = new Map([...network.routes.entries()].map(([origin, { via }]) => [origin, via]))
    const newAdverts = announcement.adverts.join('\0') !== peer.adverts.join('\0')
    this.heard.set(peer, announcement)
    peer.adverts = announcement.adverts
    peer.meshPeers = announcement.peers
    const changed = learnRoutes(announcement, peer, network, this.ports.log)
    const rerouted = [...changed].filter((origin) => routesBefore.get(origin) !== network.routes.get(origin)?.via)
    for (const origin of rerouted) routing.rerouted(origin)
    const wasStream = ([origin, via]: [string, string | undefined]): boolean => via !== undefined && isBackbone(origin)
    const newStream = rerouted.find((origin) => isBackbone(origin) && routesBefore.get(origin) === undefined)
    if (newStream !== undefined && network.reaches(newStream) && [...routesBefore].some(wasStream))
      this.ports.feeds.streamLost(newStream, mayCross)
    if (fresh || newAdverts) this.save(peer)
    if (fresh || newAdverts || changed.size > 0) routing.reconsider(peer)
    network.routesChanged(fresh ? this.originsBehind(peer) : changed)
    this.onChange()
    // A stream that was ignored while the origin had another route has to start again from what is here.
    const ignored = !fresh && rerouted.some((origin) => routesBefore.get(origin) !== undefined)
    if (ignored) this.close(peer, REROUTED)
    else if (changed.size > 0) this.reconsiderOthers(peer)
  }

  /** Another peer may have been announcing an origin that has only now lost its route. */
  private reconsiderOthers(except: Peer): void {
    for (const [peer, announcement] of this.heard) {
      const lost = ({ id, reachable }: Announcement['origins'][number]): boolean =>
        reachable && !this.network.reaches(id) && this.network.peerFor(id) !== peer
      if (peer !== except && peer.up && announcement.origins.some(lost)) this.learn(announcement, peer, false)
    }
  }

  private close(peer: Peer, reason: string): void {
    const { link } = peer
    if (!link) return
    this.lose(peer, reason)
    link.close(reason)
  }

  private lose(peer: Peer, reason: string): void {
    const { network } = this
    const wasUp = peer.up
    peer.disconnect()
    this.heard.delete(peer)
    if (!wasUp || this.stopped) return
    if (reason === REROUTED) this.ports.logger.info(`The link to ${peer.title} begins anew, since ${reason}.`)
    else this.ports.logger.warn(`The link to ${peer.title} is down: ${reason}.`)
    for (const watcher of network.watchers) watcher.down?.(peer)
    network.routesChanged(this.originsBehind(peer))
    this.reconsiderOthers(peer)
    this.onChange()
  }

  private originsBehind(peer: Peer): Set<string> {
    return new Set(
      [...this.network.routes.entries()].filter(([, { via }]) => via === peer.key).map(([origin]) => origin),
    )
  }

  /** See `Adverts.widen`. A member that is off cannot say so itself. */
  widenAdverts(isTelling: (prefix: string) => boolean): void {
    this.adverts.widen(isTelling)
    for (const peer of this.network.peers.values()) {
      if (peer.kind !== 'mesh' || !peer.adverts.some(isTelling)) continue
      peer.adverts = [...new Set(peer.adverts.map((prefix) => (isTelling(prefix) ? prefixOf(prefix, 1) : prefix)))]
      this.save(peer)
    }
  }

  private save(peer: Peer): void {
    this.ports.journal.saveWithNext(
      PEERS,
      peer.key,
      (): PeerRecord => ({ kind: peer.kind, name: peer.name, adverts: peer.adverts }),
    )
  }
}
