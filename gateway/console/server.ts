import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import type { Server as SecureServer } from 'node:https'
import { type AddressInfo, isIPv6, type Socket } from 'node:net'
import type { Certificates } from '../endpoint/tls-handshakes.ts'
import type { ConsoleHost } from './host.ts'

const MAX_CONNECTIONS = 256
const TIME_LIMITS = { headersTimeout: 10_000, requestTimeout: 30_000, connectionsCheckingInterval: 5000 }
const HANDSHAKE_TIMEOUT_MS = 10_000
/** Longer than a long poll. */
const SILENCE_MS = 30_000

export interface ConsoleSettings {
  listen: { host: string; port: number; secure?: true }
  names?: string[] | undefined
}

const listenCauses: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'no such host',
}

/** The console's port. All that answers on it is loaded at the first request. */
export class ConsoleServer {
  url = ''
  private server: Server | SecureServer | undefined
  private answer: Promise<RequestListener> | undefined
  private readonly sockets = new Set<Socket>()

  private constructor(
    private readonly settings: ConsoleSettings,
    private readonly host: ConsoleHost,
    private certificates: Certificates | undefined,
  ) {}

  /** A gateway is of use without its console, so a failure is only logged. */
  static async open(
    settings: ConsoleSettings,
    host: ConsoleHost,
    certificates: Certificates | undefined,
  ): Promise<ConsoleServer | undefined> {
    const { host: address, port, secure } = settings.listen
    const base = `${secure ? 'https' : 'http'}://${isIPv6(address) ? `[${address}]` : address}`
    const opened = new ConsoleServer(settings, host, certificates)
    try {
      opened.url = `${base}:${await opened.listen()}`
      host.core.logger.info(`The console is at ${opened.url}`)
      return opened
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      const advice = 'Change console.listen, and restart the gateway.'
      host.core.logger.warn(`There is no console at ${base}:${port}: ${listenCauses[code] ?? message}. ${advice}`)
      return undefined
    }
  }

  /** For connections from now on. */
  useCertificates(certificates: Certificates): void {
    this.certificates = certificates
    const { cert, key } = certificates
    if (this.server && 'setSecureContext' in this.server) this.server.setSecureContext({ cert, key })
  }

  close(): void {
    this.server?.close()
    for (const socket of this.sockets) socket.destroy()
  }

  private async listen(): Promise<number> {
    const { host, port, secure } = this.settings.listen
    const server = secure ? await this.secureServer() : createServer(TIME_LIMITS)
    this.server = server
    server.maxConnections = MAX_CONNECTIONS
    server.timeout = SILENCE_MS
    server.on('connection', (socket: Socket) => {
      this.sockets.add(socket)
      socket.once('close', () => this.sockets.delete(socket))
    })
    server.on('request', this.onRequest)
    await once(server.listen({ host, port }), 'listening')
    server.on('error', (error) => this.warn(error))
    return (server.address() as AddressInfo).port
  }

  private async secureServer(): Promise<SecureServer> {
    if (!this.certificates) throw new Error('https needs a certificate')
    const { cert, key } = this.certificates
    const options = { ...TIME_LIMITS, cert, key, handshakeTimeout: HANDSHAKE_TIMEOUT_MS }
    return (await import('node:https')).createServer(options)
  }

  private readonly onRequest: RequestListener = (request, response) => {
    this.answer ??= import('./requests.ts').then(({ answerRequests }) =>
      answerRequests(this.host, this.settings, () => this.certificates?.cert),
    )
    this.answer
      .then((answer) => answer(request, response))
      .catch((error) => {
        this.warn(error)
        response.destroy()
      })
  }

  private warn({ message }: Error): void {
    this.host.core.warnings.warn('console', `The console could not answer: ${message}`)
  }
}
