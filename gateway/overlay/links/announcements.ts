import type { Log } from '../../log/log.ts'
import { gatewayOf, isBackbone } from '../../log/origin.ts'
import type { Adverts } from '../routing/adverts.ts'
import { forwards } from './link.ts'
import type { AnnouncedOrigin, Announcement } from './messages.ts'
import type { Network } from './network.ts'
import type { Peer } from './peer.ts'

const MAX_RELAYED_ADVERTS = 1024

/** What this gateway tells `peer` about its own side of their link. */
export function announcementFor(peer: Peer, network: Network, adverts: Adverts, log: Log): Announcement {
  const { routes } = network
  const origins: AnnouncedOrigin[] = [...routes.own].map((id) => ({
    id,
    reachable: true,
    quietAfter: id === network.origin ? adverts.quietAfter : log.head(id),
  }))
  for (const [id, { quietAfter, gone }] of routes.entries()) {
    if (!gone && network.serves(peer.key, id)) origins.push({ id, reachable: network.reaches(id), quietAfter })
  }
  const others = [...network.peers.values()]
  const relayed = others.flatMap((other) => (forwards(other.key, peer.key) ? other.adverts : []))
  const prefixes = [...new Set([...adverts.prefixes(), ...relayed])].sort()
  const linked =
    peer.kind === 'mesh'
      ? others.filter((other) => other.kind === 'mesh' && other.direct && !other.silent && !other.unheard)
      : []
  return {
    origins,
    adverts: prefixes.length > MAX_RELAYED_ADVERTS ? [''] : prefixes,
    peers: linked.map(({ name }) => name),
  }
}

/** The uplink that has to go because the announcement shows a cycle, and a gateway that is on both its sides. */
export function cycleIn(
  { origins }: Announcement,
  peer: Peer,
  network: Network,
): { uplink: Peer; gateway: string } | undefined {
  for (const { id, reachable } of origins) {
    const other = network.peerFor(id)
    if (!reachable || other === peer || !network.reaches(id)) continue
    if (peer.kind === 'child' && isBackbone(id)) continue
    // Two members have dialled the backbone at once, or a partition has healed. The first by name keeps it.
    if (other?.kind === 'backbone' && peer.name < gatewayOf(network.origin))
      return { uplink: other, gateway: peer.name }
    if (peer.kind === 'child' && other?.kind === 'mesh' && peer.up) continue
    // Two members may both announce a van for a moment, as it moves its uplink from one to the other.
    const uplink = [peer, other].find(
      (each) => each && each.kind !== 'mesh' && (each === peer || each.kind === 'parent'),
    )
    if (uplink) return { uplink, gateway: gatewayOf(id) }
  }
  return undefined
}

/** Brings the routes in line with what `peer` has announced. Returns the origins whose route or reach has changed. */
export function learnRoutes({ origins }: Announcement, peer: Peer, network: Network, log: Log): Set<string> {
  const { routes } = network
  const changed = new Set<string>()
  for (const { id, reachable, quietAfter } of origins) {
    if (network.isOwn(id) || (peer.kind === 'child' && isBackbone(id))) continue
    const route = routes.learn(id)
    if (route.via !== peer.key) {
      if (!mayTakeOver(peer, id, reachable, network)) continue
      // What came by the old route says nothing of what the new one was asked for.
      Object.assign(route, { via: peer.key, floor: log.head(id) })
      changed.add(id)
    }
    if (route.reachable !== reachable || route.gone || route.quietAfter !== quietAfter) changed.add(id)
    Object.assign(route, { reachable, quietAfter, gone: false })
  }
  const announced = new Set(origins.map(({ id }) => id))
  for (const [id, route] of routes.entries()) {
    if (route.via !== peer.key || announced.has(id) || route.gone) continue
    // It has moved to another peer, which will say so, or has been removed or replaced.
    Object.assign(route, { reachable: false, gone: true })
    changed.add(id)
  }
  if (changed.size > 0) routes.save()
  return changed
}

function mayTakeOver(peer: Peer, origin: string, reachable: boolean, network: Network): boolean {
  const route = network.routes.get(origin)
  if (route?.via === undefined || !network.peers.has(route.via)) return true
  // A child, which may have been stolen, cannot take the place of any gateway but itself.
  if (peer.kind === 'child' && gatewayOf(origin) !== peer.name && !route.gone) return false
  return route.gone || (reachable && !network.reaches(origin))
}
