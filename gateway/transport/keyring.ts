import { linkKeyOf } from '../site/gateways/link-keys.ts'
import type { SiteSecret } from '../site/gateways/site-secret.ts'
import type { Registry } from '../site/registry/registry.ts'
import { identityOf } from './psk-sockets.ts'

export interface Credential {
  identity: string
  linkKey: string
}

/** What a key opens: the mesh, or the uplink of one child. */
interface Pass {
  linkKey: string
  child?: string
}

export function uplinkCredential(key: string): Credential {
  const linkKey = linkKeyOf('uplink', key)
  return { identity: identityOf('uplink', linkKey), linkKey }
}

/** The keys that this gateway accepts now. */
export class Keyring {
  private children: Map<string, Pass> | undefined

  constructor(
    private readonly registry: Registry,
    private readonly secret: SiteSecret,
  ) {
    registry.onChange(({ kind }) => {
      if (kind === 'uplinks') this.children = undefined
    })
  }

  get mesh(): Credential | undefined {
    const { linkKey } = this.secret
    return linkKey === undefined ? undefined : { identity: identityOf('mesh', linkKey), linkKey }
  }

  find(identity: string): Pass | undefined {
    const { mesh } = this
    if (identity === mesh?.identity) return { linkKey: mesh.linkKey }
    this.children ??= new Map(
      [...this.registry.all('uplinks')].map(([child, { key }]) => {
        const { identity, linkKey } = uplinkCredential(key)
        return [identity, { linkKey, child }]
      }),
    )
    return this.children.get(identity)
  }

  whyUnknown(identity: string): string {
    if (!identity.startsWith('mesh/')) return 'its uplink key is not one that this site has issued'
    if (!this.mesh) return 'it wants to join the mesh, and this gateway has no overlay.secret'
    return this.secret.isRetired(identity.slice('mesh/'.length))
      ? 'its secret has been rotated. Give it the new one, which "waypost gateway invite NAME --replace --json" prints'
      : 'its secret is not the same as this one. Compare overlay.secret at both'
  }
}
