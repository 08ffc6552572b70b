import type { Core } from '../../broker/core.ts'
import type { GatewayLinkKind } from '../../overlay/links/link.ts'
import { type Address, addressText } from '../../site/gateways/membership.ts'

export interface ListedGateway {
  name: string
  role: 'member' | 'parent' | 'child'
  /** As this gateway sees it: a child may be linked to another member. */
  state: 'self' | 'linked' | 'unlinked' | 'removed'
  address?: string | undefined
  /** Messages that this gateway keeps for it. */
  backlog: number
  users?: string[] | undefined
  topics?: string[] | undefined
}

export function listGateways({ name: own, registry, overlay }: Core, listen: Address | undefined): ListedGateway[] {
  const links = overlay.linkFigures()
  const row = (kind: GatewayLinkKind, name: string, removed: boolean): ListedGateway => {
    const link = links.find((each) => each.kind === kind && each.name === name)
    const state = removed ? 'removed' : link?.up ? 'linked' : 'unlinked'
    return { name, role: kind === 'mesh' ? 'member' : kind, state, backlog: link?.backlog ?? 0 }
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
      .map(([name, { revoked, users, topics }]) => ({ ...row('child', name, !!revoked), users, topics })),
  ]
}
