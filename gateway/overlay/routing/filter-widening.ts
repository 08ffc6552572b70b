import type { MovingFilter } from '../../feeds/upstream.ts'
import type { Filter } from '../../filters/filter.ts'
import { type Area, sameArea } from '../../places/area.ts'
import { stepsWithin } from '../../places/movement-graph.ts'
import { forwards } from '../links/link.ts'
import type { MessageOf, WideningSteps } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import { onlyFrom } from './interests.ts'
import type { Routing } from './routing.ts'

export const MAX_STEPS = 8
/** Further ones are ignored, which costs only round trips. */
const MAX_WIDENED = 20_000

/** One moving subscription, of this gateway or from behind a link. */
interface WidenedSubscription {
  moving: MovingFilter
  /** The delay of the links that it has come by. */
  spentMs: number
  from: Peer | undefined
  /** The widened filter that each peer has been asked for. */
  asked: Map<Peer, Filter>
}

/**
 * Widens each moving subscription, link by link, to where its object can get in the time that a filter takes to travel
 * that far. Nothing here is kept on disk, and no guarantee rests on it: catch-up brings what it misses.
 */
export class FilterWidening implements LinkWatcher {
  private readonly subscriptions = new Map<string, WidenedSubscription>()

  constructor(
    private readonly network: Network,
    private readonly routing: Routing,
  ) {
    network.on('forecast', (message, peer) => this.receive(message, peer))
  }

  /** Without a filter, the subscription has ended. */
  widen(id: string, moving?: MovingFilter, from?: Peer, spentMs = 0): void {
    const known = this.subscriptions.get(id)
    if (known && known.from !== from) return
    if (!moving) {
      if (known) this.drop(id, known)
      return
    }
    if (!known && this.subscriptions.size >= MAX_WIDENED) return
    const widened = { asked: known?.asked ?? new Map(), moving, spentMs, from }
    this.subscriptions.set(id, widened)
    for (const peer of this.network.upPeers()) this.extend(id, widened, peer)
  }

  up(peer: Peer): void {
    this.sideChanged(peer)
  }

  /** The peer's side has new topics or origins. */
  sideChanged(peer: Peer): void {
    for (const [id, widened] of this.subscriptions) if (!widened.asked.has(peer)) this.extend(id, widened, peer)
  }

  down(peer: Peer): void {
    for (const [id, widened] of this.subscriptions) {
      if (widened.from === peer) this.drop(id, widened)
      else this.release(widened, peer)
    }
  }

  private receive({ id, forecast }: MessageOf<'forecast'>, peer: Peer): void {
    if (!forecast) {
      this.widen(id, undefined, peer)
      return
    }
    const { areas, spentMs, ...rest } = forecast
    const areaAt = (steps: number): Area => areas[Math.min(steps, areas.length) - 1] as Area
    this.widen(id, { ...rest, areaAt }, peer, spentMs)
  }

  private extend(id: string, widened: WidenedSubscription, peer: Peer): void {
    const { remoteFilters } = this.routing.of(peer)
    const spentMs = widened.spentMs + remoteFilters.delayMs
    const filter = filterAt(widened.moving, spentMs)
    if ((widened.from && !forwards(peer.key, widened.from.key)) || remoteFilters.isQuiet(filter)) return
    if (this.network.relays(peer)) peer.send({ type: 'forecast', id, forecast: stepsOf(widened.moving, spentMs) })
    this.routing.hold(filter, onlyFrom(peer.key), 1)
    this.release(widened, peer)
    widened.asked.set(peer, filter)
  }

  private release(widened: WidenedSubscription, peer: Peer): void {
    const filter = widened.asked.get(peer)
    if (filter) this.routing.hold(filter, onlyFrom(peer.key), -1)
    widened.asked.delete(peer)
  }

  private drop(id: string, widened: WidenedSubscription): void {
    for (const peer of widened.asked.keys()) {
      this.release(widened, peer)
      if (this.network.relays(peer)) peer.send({ type: 'forecast', id })
    }
    this.subscriptions.delete(id)
  }
}

function filterAt({ dwellMs, areaAt, ...rest }: MovingFilter, delayMs: number): Filter {
  return { ...rest, area: areaAt(Math.min(MAX_STEPS, stepsWithin(delayMs, dwellMs))) }
}

/** The gateways beyond may not know this site's places, so they are sent the areas. */
function stepsOf({ areaAt, ...moving }: MovingFilter, spentMs: number): WideningSteps {
  const areas = Array.from({ length: MAX_STEPS }, (_, index) => areaAt(index + 1))
  while (areas.length > 1 && sameArea(areas.at(-1), areas.at(-2))) areas.pop()
  return { ...moving, areas, spentMs }
}
