import { hostname, networkInterfaces } from 'node:os'
import { mdnsHostOf } from '../../config/host-name.ts'
import type { Config, Listener } from '../../config/load-config.ts'
import { isDnsName } from '../../config/network-addresses.ts'
import { isWildcard } from '../../site/gateways/membership.ts'

type Settings = Pick<Config, 'name' | 'dns' | 'mqtt'>

function allListeners({ listen, aedes }: Config['mqtt']): Listener[] {
  return [...listen, ...(aedes?.listen ?? [])]
}

/** Whether a TLS listener has no files, and so needs a certificate from the site's authority. */
export function needsIssuedCertificate({
  mqtt,
  console,
  agents,
}: Pick<Config, 'mqtt' | 'console' | 'agents'>): boolean {
  const secureConsole = console !== false && console.listen.secure === true
  return (
    !mqtt.tls &&
    (secureConsole ||
      agents?.listen.secure === true ||
      allListeners(mqtt).some(({ protocol }) => protocol === 'mqtts' || protocol === 'wss'))
  )
}

/** The names and addresses that are written in waypost.yaml for clients to use. */
export function configuredHosts({ dns, mqtt }: Settings): string[] {
  const bound = allListeners(mqtt)
    .map(({ host }) => host)
    .filter((host) => !isWildcard(host))
  return [...new Set([...(dns.shared ? [dns.shared] : []), ...(dns.names ?? []), ...bound])]
}

/** What a new authority is to cover. An address that an interface merely has may be somebody else's tomorrow. */
export function givenHosts(settings: Settings): string[] {
  const { name } = settings
  const machine = hostname().toLowerCase()
  const names = [machine, `${machine.split('.')[0]}.local`, name.toLowerCase(), mdnsHostOf(name), 'localhost']
  return [...new Set([...configuredHosts(settings), ...names.filter(isDnsName)])]
}

/** Every name and address by which a client may reach this gateway. */
export function ownHosts(settings: Settings): string[] {
  const addresses = Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    // A link-local IPv6 address needs a zone, which a certificate cannot hold.
    .filter(({ scopeid }) => !scopeid)
    .map(({ address }) => address)
  return [...new Set([...givenHosts(settings), ...addresses.sort()])]
}
