import { addressText } from '../../base/socket-ends.ts'
import type { Core } from '../../broker/core.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { GatewayLinkKind } from '../../overlay/links/link.ts'
import type { Address } from '../../site/gateways/membership.ts'

export interface ListedGateway {
  name: string
  role: 'member' | 'parent' | 'child'
  state: 'self' | 'linked' | 'unlinked' | 'removed'
  /** For a child that is linked to another member: which. */
  linkedTo?: string | undefined
  address?: string | undefined
  /** Messages that this gateway keeps for it. */
  backlog: number
  users?: string[] | undefined
  /** As in a child's `Invitation`. */
  topics?: string[] | undefined
  down?: string[] | undefined
  devices?: string[] | undefined
}

export function listGateways(
  { name: own, registry, overlay, network }: Core,
  listen: Address | undefined,
): ListedGateway[] {
  const links = overlay.linkFigures()
  const memberTowards = new Map<string, string>()
  for (const [origin] of network.routes.entries()) {
    const peer = network.peerFor(origin)
    if (peer?.kind === 'mesh' && network.reaches(origin)) memberTowards.set(gatewayOf(origin), peer.name)
  }
  const row = (kind: GatewayLinkKind, name: string, removed: boolean): ListedGateway => {
    const link = links.find((each) => each.kind === kind && each.name === name)
    const linkedTo = kind === 'child' && !removed && !link?.up ? memberTowards.get(name) : undefined
    const state = removed ? 'removed' : link?.up || linkedTo ? 'linked' : 'unlinked'
    return { name, role: kind === 'mesh' ? 'member' : kind, state, linkedTo, backlog: link?.backlog ?? 0 }
  }
  const members = new Set([...registry.all('gateways').keys(), ...registry.all('removals').keys()])
  members.delete(own)
  return [
    { name: own, role: 'member', state: 'self', address: listen && addressText(listen), backlog: 0 },
    ...[...members].sort().map((name) => {
      const address = registry.get('gateways', name)?.address
      return { ...row('mesh', name, !!registry.get('removals', name)), address: address && addressText(address) }
    }),
    ...links.filter(({ kind }) => kind === 'parent').map(({ name }) => row('parent', name, false)),
    ...[...registry.all('uplinks')]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, { revoked, users, topics, down, devices }]) => ({
        ...row('child', name, !!revoked),
        users,
        topics,
        down,
        devices,
      })),
  ]
}
