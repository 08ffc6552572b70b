import { escapeLevel } from '../../filters/topic.ts'
import type { Publish } from '../../log/publication.ts'
import type { OverlayPorts } from '../ports.ts'
import type { LinkWatcher, Network } from './network.ts'
import type { Peer } from './peer.ts'

/** After a start, the members get this long to link up before any is called dead. */
const GRACE_MS = 5000

type Ports = Pick<OverlayPorts, 'name' | 'retained' | 'clock'>

/** Reports a dead gateway on its health topic. The first live member by name speaks for the mesh, a parent for its child. */
export class OfflineReports implements LinkWatcher {
  private readonly reported = new Set<Peer>()
  private readonly seen = new WeakSet<Peer>()
  private patient = true

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly publish: Publish,
  ) {
    ports.clock.after(GRACE_MS, () => {
      this.patient = false
      this.routesChanged()
    })
  }

  up(peer: Peer): void {
    this.seen.add(peer)
    if (this.reported.delete(peer)) this.ports.retained.forgetPassing(topicOf(peer))
  }

  forget(peer: Peer): void {
    this.up(peer)
  }

  routesChanged(): void {
    const { name, clock } = this.ports
    const members = this.network.upPeers().filter(({ kind }) => kind === 'mesh')
    const speaksForMesh = members.every((member) => member.name > name)
    for (const peer of this.network.peers.values()) {
      if (peer.up || peer.kind === 'backbone' || this.reported.has(peer) || (this.patient && !this.seen.has(peer)))
        continue
      const reachedByOthers = members.some(({ meshPeers }) => meshPeers.includes(peer.name))
      if (peer.kind === 'mesh' && (!speaksForMesh || reachedByOthers)) continue
      this.reported.add(peer)
      const body = {
        name: peer.name,
        online: false,
        peers: [],
        time: new Date(clock.wallMs()).toISOString(),
        reportedBy: name,
      }
      this.publish({ topic: topicOf(peer), body, qos: 0, retain: true, volatile: true })
    }
  }
}

function topicOf({ name }: Peer): string {
  return `waypost/gateway/${escapeLevel(name)}`
}
