import { isLoopback } from '../base/socket-ends.ts'
import { type Address, isWildcard } from '../site/gateways/membership.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Greeting } from './control-messages.ts'

/** Writes down a member that has linked from `remoteHost`, which is how the rest of the site learns of it. */
export function noteMember(registry: Registry, { name, origin, listen }: Greeting, remoteHost: string): void {
  let address: Address | undefined = listen
  if (listen && isWildcard(listen.host)) {
    const known = registry.get('gateways', name)?.address
    // A neighbour on the same machine sees an address that is of no use to the others.
    const host = isLoopback(remoteHost) && known?.port === listen.port ? known.host : remoteHost
    address = { host, port: listen.port }
  }
  registry.set('gateways', name, address ? { origin, address } : { origin })
}
