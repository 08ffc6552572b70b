import type { Filter } from '../../filters/filter.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Routing } from './routing.ts'

/** An entry gets its time before its commit, and is seen only after it. */
const COMMIT_MS = 100
/** Even between processes on one machine, a message waits its turn. */
const MIN_SPREAD_MS = 5

type Ports = Pick<OverlayPorts, 'clock'>

/** How far in time the site's streams have come, on this gateway's monotonic clock. No wall clock is involved. */
export class Watermarks {
  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly routing: Routing,
  ) {}

  /** Every member that publishes such topics has sent what the filters match up to this moment. */
  completeThroughMs(filters: readonly Filter[]): number {
    const { peers } = this.network
    let throughMs = this.ports.clock.monotonicMs()
    for (const peer of peers.values()) {
      const { remoteFilters, receiver } = this.routing.of(peer)
      const relevant = peer.kind === 'mesh' ? filters.filter((filter) => !remoteFilters.isQuiet(filter)) : []
      if (relevant.length === 0) continue
      throughMs = Math.min(
        throughMs,
        relevant.every((filter) => this.routing.isSentBy(peer, filter))
          ? receiver.completeThroughMs
          : Number.NEGATIVE_INFINITY,
      )
    }
    return throughMs - COMMIT_MS
  }

  /** An entry's time is known here only as late as it arrived. It may have entered this much earlier. */
  spreadMs(origin: string): number {
    const peer = this.network.peerFor(origin)
    return this.network.isOwn(origin) ? 0 : MIN_SPREAD_MS + (peer ? this.routing.of(peer).remoteFilters.delayMs : 0)
  }

  isInSite(origin: string): boolean {
    return this.network.isInSite(origin)
  }

  /** Whether an uplink still had the entry waiting for this gateway. What a former data folder acknowledged is not. */
  wasWaiting(origin: string, seq: number): boolean {
    const kind = this.network.peerFor(origin)?.kind
    return (kind === 'child' || kind === 'parent') && seq > (this.network.routes.get(origin)?.floor ?? 0)
  }

  reaches(origin: string): boolean {
    return this.network.reaches(origin) || this.network.routes.get(origin)?.gone === true
  }
}
