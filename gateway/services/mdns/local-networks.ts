import { networkInterfaces } from 'node:os'

/** This machine's IPv4 addresses that other machines may reach. */
export function localNetworks(): { address: string; prefixBits: number }[] {
  return Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    .filter(({ family, internal }) => family === 'IPv4' && !internal)
    .map(({ address, cidr }) => ({ address, prefixBits: Number(cidr?.split('/')[1] ?? 32) }))
}
