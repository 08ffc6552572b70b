import { isIPv4, isIPv6 } from 'node:net'
import type { z } from 'zod'
import { scalar } from '../site/setting-schemas.ts'

const DEFAULT_PORTS = { mqtt: 1883, mqtts: 8883, ws: 80, wss: 443 } as const

interface HostAndPort {
  host: string
  port: number
}

export interface Listener extends HostAndPort {
  protocol: keyof typeof DEFAULT_PORTS
}

function parseHostAndPort(written: string, defaultPort: number): HostAndPort | undefined {
  const [, ipv6, other, digits] = /^(?:\[(.+)\]|([\w.-]+))(?::(\d+))?$/.exec(written) ?? []
  const host = ipv6 ?? other
  const port = digits === undefined ? defaultPort : Number(digits)
  if (host === undefined || port > 0xffff) return undefined
  // A bare port or a mistyped IPv4 address would otherwise pass for a host name.
  const valid = ipv6 === undefined ? isIPv4(host) || /[a-z]/i.test(host) : isIPv6(host)
  return valid ? { host: host.toLowerCase(), port } : undefined
}

export function hostAndPort(defaultPort: number): z.ZodType<HostAndPort> {
  return scalar(`an address such as 127.0.0.1:${defaultPort}`, (written) => parseHostAndPort(written, defaultPort))
}

export function isDnsName(text: string): boolean {
  const isLabel = (label: string): boolean => /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i.test(label)
  return text.length <= 253 && /[a-z]/i.test(text) && text.split('.').every(isLabel)
}

export const dnsName = scalar('a DNS name such as gateways.example.org', (written) =>
  isDnsName(written) ? written.toLowerCase() : undefined,
)

export const hostName = scalar('a DNS name or an IP address', (written) =>
  isDnsName(written) || isIPv4(written) || (isIPv6(written) && !written.includes('%'))
    ? written.toLowerCase()
    : undefined,
)

function parseHttpAddress(
  written: string,
  plainPort: number,
  securePort: number,
): (HostAndPort & { secure?: true }) | undefined {
  const [, scheme = '', rest = ''] = /^(?:(https?):\/\/)?([^/]*)\/?$/i.exec(written) ?? []
  const secure = scheme.toLowerCase() === 'https'
  const address = parseHostAndPort(rest, secure ? securePort : plainPort)
  return address && secure ? { ...address, secure } : address
}

export const consoleAddress = scalar('127.0.0.1:8080, https://0.0.0.0:8443 or such', (written) =>
  parseHttpAddress(written, 8080, 8443),
)

export const agentsAddress = scalar('127.0.0.1:7778, https://0.0.0.0:7778 or such', (written) =>
  parseHttpAddress(written, 7778, 7778),
)

function parseListener(written: string): Listener | undefined {
  const [, scheme, rest = ''] = /^(mqtts?|wss?):\/\/([^/]*)\/?$/i.exec(written) ?? []
  if (scheme === undefined) return undefined
  const protocol = scheme.toLowerCase() as Listener['protocol']
  const address = parseHostAndPort(rest, DEFAULT_PORTS[protocol])
  return address && { protocol, ...address }
}

export const listener = scalar('a URL such as mqtt://0.0.0.0:1883', parseListener)
