import type { Feed } from '../../feeds/feed.ts'
import { gatewayOf } from '../../log/origin.ts'
import { peerKey } from '../links/link.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Mesh } from '../mesh/mesh.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Adverts } from '../routing/adverts.ts'
import type { OverlayUpstream } from '../routing/overlay-upstream.ts'
import { AbsentStreams } from './absent-streams.ts'
import { CopyFetcher } from './copy-fetcher.ts'
import type { CopyHolders } from './copy-holders.ts'
import { CopyPins } from './copy-pins.ts'
import { Keeper } from './keeper.ts'
import type { KeptCopies } from './kept-copies.ts'
import { SecondCopy, type SecondCopyFigures } from './second-copy.ts'

const REVIEW_MS = 5000

export interface CopyFigures extends SecondCopyFigures {
  /** Absent members some of whose messages are on one gateway only. */
  singlyHeld?: string[]
}

type Ports = Pick<OverlayPorts, 'name' | 'log' | 'journal' | 'feeds' | 'retention' | 'clock'> & {
  network: Network
  mesh: Mesh
  upstream: OverlayUpstream
  onChange(): void
}

/** Keeps every acknowledged message on two members of the mesh. */
export class Copies {
  readonly second: SecondCopy
  readonly pins: CopyPins
  readonly kept: KeptCopies
  readonly watchers: LinkWatcher[]
  private readonly holders: CopyHolders
  private readonly keeper: Keeper
  private readonly streams: AbsentStreams
  private reviewDue = false

  constructor(
    private readonly ports: Ports,
    adverts: Adverts,
    readers: () => [reader: string, feed: Feed][],
  ) {
    const { network, mesh } = ports
    const { routing, requests, kept, holders } = ports.upstream
    const pins = new CopyPins(ports, network, mesh, kept, readers)
    this.pins = pins
    this.kept = kept
    this.holders = holders
    this.second = new SecondCopy(ports, network, mesh, routing)
    this.keeper = new Keeper(ports, { network, mesh, kept, holders, pins, fetcher: new CopyFetcher(requests, pins) })
    this.streams = new AbsentStreams(ports, network, routing, adverts, holders, new CopyFetcher(requests, pins))
    this.watchers = [holders, this.second, this.keeper]
    holders.events.on('changed', () => this.reviewSoon())
    this.scheduleReview()
  }

  figures(): CopyFigures {
    const singlyHeld = this.keeper.singlyHeld()
    return { ...this.second.figures(), ...(singlyHeld.length > 0 && { singlyHeld }) }
  }

  /** Call when a link has come, gone or been brought up to date. */
  reviewSoon(): void {
    if (this.reviewDue) return
    this.reviewDue = true
    this.ports.clock.soon(() => {
      this.reviewDue = false
      this.streams.review()
      this.keeper.review()
      this.ports.feeds.catchUp.retryAll()
    })
  }

  private scheduleReview(): void {
    this.ports.clock.after(REVIEW_MS, () => {
      this.releaseStandIns()
      this.reviewSoon()
      this.scheduleReview()
    })
  }

  private releaseStandIns(): void {
    const { network } = this.ports
    const { origin } = network
    const { at, complete } = this.second.figures()
    for (const { holder } of complete ? this.holders.of(origin) : []) {
      const name = gatewayOf(holder)
      if (name !== at) network.peers.get(peerKey({ kind: 'mesh', name }))?.send({ type: 'second-copy-release', origin })
    }
  }
}
