import type { Packed } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { LinkMessage, Unicast } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import { isWiped, type Ownership } from '../roaming/ownership.ts'
import type { Cluster } from './cluster.ts'

/** How the cluster reaches a gateway of this tree. */
interface Entrance {
  land(to: string, client: Identity, versions: Packed[], done: () => void): void
  deliver(to: string, unicast: Unicast): void
}

/** Migration: 0.1.0 left sessions in the bucket for their next site. The cluster holds those as a gateway would. */
export class ParkedSessions {
  constructor(
    private readonly network: Network,
    private readonly cluster: Pick<Cluster, 'origin' | 'call'>,
    private readonly entrance: Entrance,
  ) {}

  /** Takes a unicast that is addressed to the cluster. */
  take(unicast: LinkMessage): void {
    if (unicast.type === 'release') this.cluster.call('parcels', { client: unicast.client, remove: true }, () => {})
    if (unicast.type !== 'claim') return
    const { from, client, ownership } = unicast
    this.land(ownership, (leads) =>
      this.entrance.deliver(from, { type: 'pass', client, epoch: Number.MAX_SAFE_INTEGER, known: [], leads }),
    )
  }

  /** Gives a session's parked versions to its owner. */
  land(ownership: Ownership, done: (leads: string[], isEmpty: boolean) => void): void {
    const { id, user, owner, ended } = ownership
    const { origin } = this.cluster
    const client = { id, user }
    const visits = { [origin]: 1 }
    this.cluster.call('parcels', { client, remove: isWiped({ visits }, ownership) }, (found) => {
      const versions = (found?.parcels ?? []).map((transfer) => ({
        version: { holder: origin, key: transfer.id, visits, absorbed: {}, isStandIn: true as const },
        transfer,
      }))
      const finish = (): void => done(found?.owner ? [found.owner] : [], found?.parcels.length === 0)
      if (versions.length > 0 && !ended && this.network.isInTree(owner))
        this.entrance.land(owner, client, versions, finish)
      else finish()
    })
  }
}
