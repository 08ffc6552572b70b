import type { Outlook } from '../../feeds/upstream.ts'
import type { Filter } from '../../filters/filter.ts'
import { type Area, sameArea } from '../../places/area.ts'
import { stepsWithin } from '../../places/movement-graph.ts'
import { forwards } from '../links/link.ts'
import type { Forecast, MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import { onlyFrom } from './interests.ts'
import type { Routing } from './routing.ts'

export const MAX_STEPS = 8
/** Further ones are ignored, which costs only round trips. */
const MAX_PROSPECTS = 20_000

/** One moving subscription, of this gateway or from behind a link. */
interface Prospect {
  outlook: Outlook
  /** The delay of the links that it has come by. */
  spentMs: number
  from: Peer | undefined
  /** What each peer is asked for on its account. */
  asked: Map<Peer, Filter>
}

/**
 * Widens each moving subscription, link by link, to where its object can get in the time that a filter takes to travel
 * that far. Nothing here is kept on disk, and no guarantee rests on it: catch-up brings what it misses.
 */
export class Foresight implements LinkWatcher {
  private readonly prospects = new Map<string, Prospect>()

  constructor(
    private readonly network: Network,
    private readonly routing: Routing,
  ) {
    network.on('forecast', (message, peer) => this.receive(message, peer))
  }

  /** Without an outlook, the subscription has ended. */
  foresee(id: string, outlook?: Outlook, from?: Peer, spentMs = 0): void {
    const known = this.prospects.get(id)
    if (known && known.from !== from) return
    if (!outlook) {
      if (known) this.drop(id, known)
      return
    }
    if (!known && this.prospects.size >= MAX_PROSPECTS) return
    const prospect = { asked: known?.asked ?? new Map(), outlook, spentMs, from }
    this.prospects.set(id, prospect)
    for (const peer of this.network.upPeers()) this.extend(id, prospect, peer)
  }

  up(peer: Peer): void {
    this.reconsider(peer)
  }

  /** The peer's side has new topics or origins. */
  reconsider(peer: Peer): void {
    for (const [id, prospect] of this.prospects) if (!prospect.asked.has(peer)) this.extend(id, prospect, peer)
  }

  down(peer: Peer): void {
    for (const [id, prospect] of this.prospects) {
      if (prospect.from === peer) this.drop(id, prospect)
      else this.release(prospect, peer)
    }
  }

  private receive({ id, forecast }: MessageOf<'forecast'>, peer: Peer): void {
    if (!forecast) {
      this.foresee(id, undefined, peer)
      return
    }
    const { areas, spentMs, ...rest } = forecast
    const areaAt = (steps: number): Area => areas[Math.min(steps, areas.length) - 1] as Area
    this.foresee(id, { ...rest, areaAt }, peer, spentMs)
  }

  private extend(id: string, prospect: Prospect, peer: Peer): void {
    const { wants } = this.routing.channel(peer)
    const spentMs = prospect.spentMs + wants.delayMs
    const filter = filterAt(prospect.outlook, spentMs)
    if ((prospect.from && !forwards(peer.key, prospect.from.key)) || wants.isQuiet(filter)) return
    if (this.network.relays(peer)) peer.send({ type: 'forecast', id, forecast: forecastOf(prospect.outlook, spentMs) })
    this.routing.hold(filter, onlyFrom(peer.key), 1)
    this.release(prospect, peer)
    prospect.asked.set(peer, filter)
  }

  private release(prospect: Prospect, peer: Peer): void {
    const filter = prospect.asked.get(peer)
    if (filter) this.routing.hold(filter, onlyFrom(peer.key), -1)
    prospect.asked.delete(peer)
  }

  private drop(id: string, prospect: Prospect): void {
    for (const peer of prospect.asked.keys()) {
      this.release(prospect, peer)
      if (this.network.relays(peer)) peer.send({ type: 'forecast', id })
    }
    this.prospects.delete(id)
  }
}

function filterAt({ topic, condition, dwellMs, areaAt }: Outlook, delayMs: number): Filter {
  return { topic, condition, area: areaAt(Math.min(MAX_STEPS, stepsWithin(delayMs, dwellMs))) }
}

/** The gateways beyond may not know this site's places, so they are sent the areas. */
function forecastOf({ areaAt, ...outlook }: Outlook, spentMs: number): Forecast {
  const areas = Array.from({ length: MAX_STEPS }, (_, index) => areaAt(index + 1))
  while (areas.length > 1 && sameArea(areas.at(-1), areas.at(-2))) areas.pop()
  return { ...outlook, areas, spentMs }
}
