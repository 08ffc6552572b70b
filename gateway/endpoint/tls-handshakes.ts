import type { Buffer } from 'node:buffer'
import type { Socket } from 'node:net'
import { createServer, type Server, type TLSSocket } from 'node:tls'

/** The contents of PEM files. */
export interface Certificates {
  cert: Buffer
  key: Buffer
  /** With this, clients are asked for a certificate. */
  ca?: Buffer | undefined
}

export interface Secured {
  socket: TLSSocket
  certificateName: string | undefined
}

/** Node does not say which connection a TLS socket wraps, but both have the same two ends. */
function endsOf(socket: Socket): string {
  return `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress} ${socket.localPort}`
}

/** Turns accepted connections into TLS connections. */
export class TlsHandshakes {
  private readonly server: Server
  /** Bounded by the limit on connections. */
  private readonly waiting = new Map<string, (outcome: TLSSocket | Error) => void>()

  constructor(certificates: Certificates) {
    // A client without a certificate may still have a password, so `identify` does the refusing.
    this.server = createServer({ ...certificates, requestCert: !!certificates.ca, rejectUnauthorized: false })
    this.server.on('secureConnection', (socket) => {
      socket.on('error', () => socket.destroy())
      const settle = this.waiting.get(endsOf(socket))
      if (settle) settle(socket)
      else socket.destroy()
    })
    this.server.on('tlsClientError', (error: Error & { reason?: string }, socket) => {
      this.waiting.get(endsOf(socket))?.(new Error(`its TLS handshake failed: ${error.reason ?? error.message}`))
      socket.destroy()
    })
  }

  /** Connections that are already open are left as they are. */
  use(certificates: Certificates): void {
    this.server.setSecureContext(certificates)
  }

  /** Rejects with the reason for a refusal. Never settles if the client just leaves. */
  async secure(plain: Socket): Promise<Secured> {
    const ends = endsOf(plain)
    const outcome = await new Promise<TLSSocket | Error>((settle) => {
      this.waiting.set(ends, settle)
      plain.once('close', () => this.waiting.get(ends) === settle && this.waiting.delete(ends))
      this.server.emit('connection', plain)
    })
    if (outcome instanceof Error) throw outcome
    outcome.disableRenegotiation()
    return { socket: outcome, certificateName: identify(outcome) }
  }
}

function identify(socket: TLSSocket): string | undefined {
  const certificate = socket.getPeerCertificate()
  if (!certificate?.raw) return undefined
  if (!socket.authorized) {
    throw new Error(`its certificate cannot be verified with mqtt.tls.ca: ${socket.authorizationError}`)
  }
  const name: unknown = certificate.subject?.CN
  if (typeof name !== 'string' || name === '') throw new Error('its certificate needs exactly one common name')
  return name
}
