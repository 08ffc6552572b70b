import { hostname } from 'node:os'
import { Document } from 'yaml'
import { addressText } from '../../base/socket-ends.ts'
import { mdnsHostOf } from '../../config/host-name.ts'
import { DEFAULT_ARCHIVE_TEXT, DEFAULT_DAYS } from '../../services/archive/archive-defaults.ts'
import { localNetworks } from '../../services/mdns/local-networks.ts'
import { isWildcard } from '../../site/gateways/membership.ts'

export interface FirstSettings {
  name: string
  data: string
  site: string | undefined
  /** The address that every listener binds. */
  host: string
  secret: string
  mesh: string[] | undefined
  shared: string | undefined
  mdns: boolean
  radio: boolean
}

const PORTS = { mqtt: 1883, mqtts: 8883, ws: 8083, wss: 8084 }
const CONSOLE_PORT = 8443

export const FIRST_SITE_FILE = `# The places, radios and devices of the whole site. For example:
#
# places:
#   home.hall: {}
# receivers:
#   hall: { place: home.hall }

# ${DEFAULT_ARCHIVE_TEXT}
archive: { age: ${DEFAULT_DAYS}d }
`

export function firstConfig({ name, data, site, host, secret, mesh, shared, mdns, radio }: FirstSettings): string {
  const at = (port: number): string => addressText({ host, port })
  const document = new Document({
    name,
    data,
    site,
    mqtt: { listen: Object.entries(PORTS).map(([scheme, port]) => `${scheme}://${at(port)}`) },
    console: { listen: `https://${at(CONSOLE_PORT)}` },
    dns: { shared, mdns },
    overlay: { listen: at(7883), secret, mesh },
    adapters: radio ? { ble: { driver: 'auto' } } : undefined,
  })
  document.commentBefore =
    ' This file holds the site secret: keep it private. docs/reference/configuration.md lists every key.'
  return document.toString({ lineWidth: 0 })
}

/** By a name or address that the gateway's certificate has. */
export function consoleUrl({ name, host, mdns, mesh }: FirstSettings): string {
  // The authority of a site that it joins was made without this machine's name.
  const plain = mesh ? (localNetworks()[0]?.address ?? 'localhost') : hostname().toLowerCase()
  const known = mdns ? mdnsHostOf(name) : plain
  return `https://${addressText({ host: isWildcard(host) ? known : host, port: CONSOLE_PORT })}`
}
