import type { Filter } from '../filters/filter.ts'
import { type Area, sameArea } from '../places/area.ts'
import { stepsWithin } from '../places/movement-graph.ts'
import type { Outlook } from '../sessions/upstream.ts'
import { forwards } from './link.ts'
import type { Forecast, MessageOf } from './messages.ts'
import type { LinkWatcher, Network } from './network.ts'
import type { Peer } from './peer.ts'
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
  /** What each peer is asked for on its account, and what it will be asked for once it is ready. */
  asked: Map<Peer, Filter>
  offered: Map<Peer, Filter>
}

/**
 * Widens each moving subscription, link by link, to where its object can get in the time that a filter takes to travel
 * that far. Nothing here is kept on disk, and no guarantee rests on it: catch-up brings what it misses.
 */
export class Foresight implements LinkWatcher {
  private readonly prospects = new Map<string, Prospect>()
  private readonly unanswered = new Set<string>()

  constructor(
    private readonly network: Network,
    private readonly routing: Routing,
  ) {
    network.on('forecast', (message, peer) => this.receive(message, peer))
    network.on('ready', ({ id, area }, peer) => {
      const prospect = this.prospects.get(id)
      const filter = prospect?.offered.get(peer)
      if (prospect && filter && sameArea(filter.area, area)) this.ask(prospect, peer, filter)
    })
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
    const prospect = { asked: new Map(), offered: new Map(), ...known, outlook, spentMs, from }
    this.prospects.set(id, prospect)
    if (from) this.unanswered.add(id)
    for (const peer of this.network.upPeers()) this.extend(id, prospect, peer)
    this.answerReady()
  }

  up(peer: Peer): void {
    this.reconsider(peer)
  }

  /** The peer's side has new topics or origins. */
  reconsider(peer: Peer): void {
    for (const [id, prospect] of this.prospects) if (!prospect.offered.has(peer)) this.extend(id, prospect, peer)
  }

  down(peer: Peer): void {
    for (const [id, prospect] of this.prospects) {
      if (prospect.from === peer) this.drop(id, prospect)
      else this.release(prospect, peer)
    }
    this.answerReady()
  }

  /** Tells each peer of the forecasts whose areas this gateway is now being sent. */
  answerReady(): void {
    for (const id of this.unanswered) {
      const { outlook, spentMs, from, offered } = this.prospects.get(id) as Prospect
      const filter = filterAt(outlook, spentMs)
      if (![...offered.keys()].every((peer) => this.routing.isSentBy(peer, filter))) continue
      this.unanswered.delete(id)
      from?.send({ type: 'ready', id, area: filter.area as Area })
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
    prospect.offered.set(peer, filter)
    // A peer that relays others is asked last: it would hold up its stream to fetch what it does not yet get itself.
    if (this.network.relays(peer)) peer.send({ type: 'forecast', id, forecast: forecastOf(prospect.outlook, spentMs) })
    else this.ask(prospect, peer, filter)
  }

  private ask(prospect: Prospect, peer: Peer, filter: Filter): void {
    const before = prospect.asked.get(peer)
    prospect.asked.set(peer, filter)
    this.routing.holdFor(peer, filter, 1)
    if (before) this.routing.holdFor(peer, before, -1)
  }

  private release(prospect: Prospect, peer: Peer): void {
    const filter = prospect.asked.get(peer)
    if (filter) this.routing.holdFor(peer, filter, -1)
    prospect.asked.delete(peer)
    prospect.offered.delete(peer)
  }

  private drop(id: string, prospect: Prospect): void {
    for (const peer of prospect.offered.keys()) {
      this.release(prospect, peer)
      if (this.network.relays(peer)) peer.send({ type: 'forecast', id })
    }
    this.prospects.delete(id)
    this.unanswered.delete(id)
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
