import { once } from 'node:events'
import type { AddressInfo, Socket } from 'node:net'
import { connect, createServer, type SecureContextOptions, type TLSSocket } from 'node:tls'
import { addressText } from '../base/socket-ends.ts'
import { keyIdOf } from '../site/gateways/link-keys.ts'
import type { Address } from '../site/gateways/membership.ts'

const HANDSHAKE_MS = 10_000
const MAX_SOCKETS = 4096
/** Past this the oldest is dropped, so that idle strangers cannot keep members out. */
const MAX_HANDSHAKES = 256

/** Version 1.3 gives forward secrecy. OpenSSL ties a key from `pskCallback` to SHA-256. */
const TLS: SecureContextOptions = {
  minVersion: 'TLSv1.3',
  ciphers: 'TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256',
  // Links trust no certificate, so Node need not parse and keep its list of authorities.
  ca: [],
}

const listenCauses: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop the other program, or change overlay.listen',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'no such host',
}

/** What a dialler says, in the clear, about the key that it will prove. */
export function identityOf(use: 'mesh' | 'uplink', linkKey: string): string {
  return `${use}/${keyIdOf(linkKey)}`
}

export function remoteHostOf(socket: Socket): string {
  return (socket.remoteAddress ?? 'an unknown address').replace(/^::ffff:(?=\d+\.)/, '')
}

interface Doorkeeper {
  /** Nothing refuses the socket. */
  keyFor(identity: string, host: string): string | undefined
  /** The socket has proved that identity's key. */
  admit(socket: TLSSocket, identity: string): void
  onError(error: Error): void
}

export interface PskListener {
  address: Address
  /** Sockets that have been admitted stay open. */
  close(): void
}

export async function listenPsk(address: Address, doorkeeper: Doorkeeper): Promise<PskListener> {
  const identities = new WeakMap<TLSSocket, string>()
  /** By remote address and port, which is all that a plain socket and its TLS socket visibly share. */
  const handshakes = new Map<string, Socket>()
  const remoteOf = (socket: Socket): string => `${socket.remoteAddress} ${socket.remotePort}`
  const server = createServer({
    ...TLS,
    handshakeTimeout: HANDSHAKE_MS,
    pskCallback(socket, identity) {
      const key = doorkeeper.keyFor(identity, remoteHostOf(socket))
      if (key === undefined) return null
      identities.set(socket, identity)
      return Buffer.from(key, 'hex')
    },
  })
  server.maxConnections = MAX_SOCKETS
  server.on('connection', (socket: Socket) => {
    const remote = remoteOf(socket)
    const [oldest] = handshakes
    if (oldest && handshakes.size >= MAX_HANDSHAKES) {
      handshakes.delete(oldest[0])
      oldest[1].destroy()
    }
    handshakes.set(remote, socket)
    socket.once('close', () => handshakes.get(remote) === socket && handshakes.delete(remote))
  })
  server.on('tlsClientError', (_, socket) => socket.destroy())
  server.on('secureConnection', (socket) => {
    handshakes.delete(remoteOf(socket))
    // `authorized` is false even on success. A resumed ticket skips `pskCallback`, and so has no identity here.
    const identity = identities.get(socket)
    if (identity === undefined) socket.destroy()
    else doorkeeper.admit(socket, identity)
  })
  try {
    await once(server.listen(address), 'listening')
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException
    throw new Error(`cannot listen for gateways on ${addressText(address)}: ${listenCauses[code] ?? message}.`)
  }
  server.on('error', doorkeeper.onError)
  return {
    address: { host: address.host, port: (server.address() as AddressInfo).port },
    close(): void {
      server.close()
      for (const socket of handshakes.values()) socket.destroy()
    },
  }
}

/** The socket emits `secureConnect` once the other end has proved the key, or else `error`. */
export function dialPsk(address: Address, identity: string, linkKey: string, timeoutMs = HANDSHAKE_MS): TLSSocket {
  const socket = connect({
    ...TLS,
    ...address,
    pskCallback: () => ({ identity, psk: Buffer.from(linkKey, 'hex') }),
    // Otherwise any server with a valid certificate would do in place of one with the key.
    rejectUnauthorized: true,
    checkServerIdentity: () => new Error('it offered a certificate in place of the key'),
  })
  const timer = setTimeout(() => socket.destroy(new Error(`no answer within ${timeoutMs / 1000} s`)), timeoutMs)
  for (const event of ['secureConnect', 'close']) socket.once(event, () => clearTimeout(timer))
  return socket
}

/** Whether a dial failed because the other end does not know the key. */
export function isKeyRefusal({ code = '' }: NodeJS.ErrnoException): boolean {
  return /ALERT_(HANDSHAKE_FAILURE|DECRYPT_ERROR|ILLEGAL_PARAMETER|UNKNOWN_PSK)/.test(code)
}
