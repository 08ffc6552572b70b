import { hostname, networkInterfaces } from 'node:os'
import { mdnsHostOf } from '../../config/host-name.ts'
import type { Config } from '../../config/load-config.ts'
import { isDnsName } from '../../config/network-addresses.ts'
import { isWildcard } from '../../site/gateways/membership.ts'

/** Every name and address by which a client may reach this gateway. */
export function ownHosts({ name, dns, mqtt }: Pick<Config, 'name' | 'dns' | 'mqtt'>): string[] {
  const machine = hostname().toLowerCase()
  const names = [machine, `${machine.split('.')[0]}.local`, name.toLowerCase(), mdnsHostOf(name), 'localhost']
  const addresses = Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    // A link-local IPv6 address needs a zone, which a certificate cannot hold.
    .filter(({ scopeid }) => !scopeid)
    .map(({ address }) => address)
  const bound = mqtt.listen.map(({ host }) => host).filter((host) => !isWildcard(host))
  const configured = [...(dns.shared ? [dns.shared] : []), ...(dns.names ?? []), ...bound]
  return [...new Set([...configured, ...names.filter(isDnsName), ...addresses.sort()])]
}
