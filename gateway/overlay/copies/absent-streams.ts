import { gatewayOf } from '../../log/origin.ts'
import { peerKey } from '../links/link.ts'
import type { Network } from '../links/network.ts'
import type { Route } from '../links/routes.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Adverts } from '../routing/adverts.ts'
import type { Routing } from '../routing/routing.ts'
import type { CopyFetcher, CopyPage } from './copy-fetcher.ts'
import type { CopyHolders } from './copy-holders.ts'
import { mayLack } from './kept-copies.ts'

type Ports = Pick<OverlayPorts, 'name' | 'log' | 'feeds'>

/** An absent member may have acknowledged more than it had sent here. Its stream is finished from the second copy. */
export class AbsentStreams {
  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly routing: Routing,
    private readonly adverts: Adverts,
    private readonly holders: CopyHolders,
    private readonly fetcher: CopyFetcher,
  ) {}

  review(): void {
    for (const origin of this.holders.origins()) this.advance(origin)
  }

  private advance(origin: string): void {
    const { network, holders } = this
    const end = holders.endOf(origin)
    if (end === undefined || network.isOwn(origin)) return
    if (network.routes.get(origin)?.via === undefined) this.learn(origin, end)
    if (!holders.isAbsent(origin)) return
    const route = network.routes.get(origin) as Route
    // The removal, or the replacement's hello, may have come before this gateway knew of the origin.
    const isReplaced = network.peerFor(origin)?.up === true || gatewayOf(origin) === this.ports.name
    const isRemoved = !network.peerFor(origin) && holders.of(origin).some(({ final }) => final?.gone)
    if (!route.gone && (isReplaced || isRemoved)) this.markGone(origin, route)
    route.copiedThrough = end
    const head = this.ports.log.head(origin)
    if (head >= end) return
    const source = holders.holderPast(origin, head)
    if (source)
      this.fetcher.fetch(source.holder, origin, [head, source.through], (page) => this.take(origin, head, page))
    else if (holders.isClosed(origin, head)) {
      this.skip(origin, route, holders.holePast(origin, head).through)
      this.advance(origin)
    }
  }

  /** For a gateway that has joined since the origin was last there. */
  private learn(origin: string, end: number): void {
    const route = this.network.routes.learn(origin)
    route.via = peerKey({ kind: 'mesh', name: gatewayOf(origin) })
    this.holders.noteLearned(origin)
    this.skip(origin, route, end)
    this.routing.rerouted(origin)
    this.network.routesChanged(new Set([origin]))
  }

  private markGone(origin: string, route: Route): void {
    route.gone = true
    this.network.routes.save()
    this.ports.feeds.review(origin)
    this.network.routesChanged(new Set([origin]))
  }

  private take(origin: string, after: number, { entries, through, pruning }: CopyPage): void {
    const { name, log } = this.ports
    if (!this.holders.isAbsent(origin)) return
    if (pruning && mayLack(pruning, peerKey({ kind: 'mesh', name }), after)) {
      this.skip(origin, this.network.routes.get(origin) as Route, through)
    } else {
      for (const entry of entries) {
        this.adverts.advertiseFor(entry)
        log.receive(entry)
      }
      this.moveHead(origin, through)
    }
    this.advance(origin)
  }

  /** Each feed then looks for its own entries by catch-up. */
  private skip(origin: string, route: Route, through: number): void {
    route.floor = Math.max(route.floor, through)
    // Their topics may be in no advert here, so gateways beyond an uplink must ask too. The origin's return undoes it.
    route.quietAfter = Math.max(route.quietAfter, through)
    for (const peer of this.network.peers.values()) if (peer.kind !== 'mesh') peer.announceSoon()
    this.ports.feeds.review(origin)
    this.moveHead(origin, through)
  }

  private moveHead(origin: string, through: number): void {
    this.ports.log.advance(origin, through)
    this.network.routes.save()
    this.ports.feeds.catchUp.retry(origin)
    this.ports.feeds.wakeNamesakesOf(origin)
  }
}
