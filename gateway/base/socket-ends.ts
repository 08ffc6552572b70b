interface SocketEnds {
  remoteAddress?: string | undefined
  localAddress?: string | undefined
}

export function addressOf({ remoteAddress }: SocketEnds): string {
  return remoteAddress?.replace(/^::ffff:/, '') ?? 'an unknown address'
}

/** As in a URL, with an IPv6 host in brackets. */
export function addressText({ host, port }: { host: string; port: number }): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`
}

/** Of an address, or of a URL's host. */
export function isLoopback(host: string): boolean {
  return /^(127(\.\d+){3}|\[?::1\]?|localhost)$/.test(host)
}

/** A program that dials one of its own machine's addresses comes from that address. */
export function isFromAnotherMachine(socket: SocketEnds): boolean {
  return !isLoopback(addressOf(socket)) && socket.remoteAddress !== socket.localAddress
}
