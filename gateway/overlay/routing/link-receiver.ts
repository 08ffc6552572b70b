import type { Frontier } from '../../log/frontier.ts'
import { gatewayOf, isBackbone } from '../../log/origin.ts'
import type { MessageOf } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'
import { WINDOW_BYTES } from './link-sender.ts'

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'feeds' | 'clock'>

/** Takes one peer's stream into the log, and acknowledges it once it is on disk. */
export class LinkReceiver {
  /** The peer has sent what entered at it up to this moment, on this gateway's clock. */
  completeThroughMs = Number.NEGATIVE_INFINITY
  private receivedBytes = 0
  private acknowledgedBytes = 0
  private acknowledging = false
  private connection = 0

  constructor(
    private readonly ports: Ports,
    private readonly peer: Peer,
    private readonly network: Network,
  ) {}

  heads(): Frontier {
    const { routes } = this.network
    const { log } = this.ports
    return Object.fromEntries([...routes.entries()].map(([origin]) => [origin, log.head(origin)]))
  }

  /** What came before a link broke may never have been acknowledged. */
  resume(): void {
    this.connection++
    this.receivedBytes = 0
    this.acknowledgedBytes = 0
    this.acknowledging = false
    this.acknowledge()
  }

  receive({ progress, entries, bytes }: MessageOf<'batch'>): void {
    const { routes } = this.network
    const { log, feeds, journal, clock } = this.ports
    const ends = new Map<string, number>()
    for (const [origin, after, through] of progress) {
      const route = routes.get(origin)
      if (route?.via !== this.peer.key) continue
      ends.set(origin, through)
      // The end of an origin that is gone comes from its second copy, perhaps before the peer had these filters.
      const floor = route.gone && !isBackbone(origin) ? through : after
      if (floor <= log.head(origin)) continue
      // The peer has dropped some. Each feed looks for them by catch-up, and has a gap only if they are gone.
      route.floor = floor
      routes.save()
      feeds.review(origin)
    }
    for (const entry of entries) if (entry.seq <= (ends.get(entry.origin) ?? 0)) log.receive(entry)
    for (const [origin, through] of ends) {
      log.advance(origin, through)
      feeds.catchUp.retry(origin)
    }
    // The stream is in order, so a batch with none of the peer's own entries has none waiting behind it.
    const latest = entries.findLast(({ origin }) => gatewayOf(origin) === this.peer.name)
    this.completeThroughMs = Math.max(this.completeThroughMs, latest?.enteredMs ?? clock.monotonicMs())
    if (bytes === this.receivedBytes) return
    this.receivedBytes = bytes
    this.acknowledge()
    if (bytes - this.acknowledgedBytes > WINDOW_BYTES / 8) journal.flush()
  }

  private acknowledge(): void {
    if (this.acknowledging) return
    this.acknowledging = true
    const { connection } = this
    let heads: Frontier = {}
    let bytes = 0
    // What comes before the commit starts is in it, and would otherwise cost another write to acknowledge.
    this.network.routes.save(() => {
      heads = Object.fromEntries(
        Object.entries(this.heads()).filter(([origin]) => this.network.peerFor(origin) === this.peer),
      )
      bytes = this.receivedBytes
    })
    this.ports.journal.whenFlushed(() => {
      if (connection !== this.connection) return
      this.acknowledging = false
      this.acknowledgedBytes = bytes
      this.peer.send({ type: 'ack', heads, bytes })
      if (this.receivedBytes === bytes) return
      this.acknowledge()
      if (this.receivedBytes - bytes > WINDOW_BYTES / 8) this.ports.journal.flush()
    })
  }
}
