import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import type { Server as SecureServer } from 'node:https'
import { type AddressInfo, isIPv6, type Socket } from 'node:net'
import type { Certificates } from '../endpoint/tls-handshakes.ts'
import type { ConsoleHost, ConsoleSettings } from './host.ts'

const MAX_CONNECTIONS = 256
const TIME_LIMITS = { headersTimeout: 10_000, requestTimeout: 30_000, connectionsCheckingInterval: 5000 }
const HANDSHAKE_TIMEOUT_MS = 10_000
/** Longer than a long poll. */
const SILENCE_MS = 30_000
/** After a power cut, the gateway may be up long before whatever gives it its address. */
const NETWORK_NOT_UP = ['EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN']
const RETRY_MS = 10_000

const listenCauses: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'no such host',
}

/** The console's port. All that answers on it is loaded at the first request. */
export class ConsoleServer {
  /** Absent while it is not listening. */
  url: string | undefined
  private server: Server | SecureServer | undefined
  private answer: Promise<RequestListener> | undefined
  private readonly sockets = new Set<Socket>()
  private closed = false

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
  ): Promise<ConsoleServer> {
    const opened = new ConsoleServer(settings, host, certificates)
    await opened.tryListening('warn')
    return opened
  }

  /** For connections from now on. */
  useCertificates(certificates: Certificates): void {
    this.certificates = certificates
    const { cert, key } = certificates
    if (this.server && 'setSecureContext' in this.server) this.server.setSecureContext({ cert, key })
  }

  close(): void {
    this.closed = true
    this.server?.close()
    for (const socket of this.sockets) socket.destroy()
  }

  private async tryListening(level: 'warn' | 'debug'): Promise<void> {
    const { logger, clock } = this.host.core
    const { host, port, secure } = this.settings.listen
    const base = `${secure ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}`
    try {
      this.url = `${base}:${await this.listen()}`
      if (this.closed) this.close()
      else logger.info(`The console is at ${this.url}`)
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      const mayPass = NETWORK_NOT_UP.includes(code)
      const advice = mayPass ? 'It opens if that address comes up.' : 'Change console.listen, and restart the gateway.'
      logger[mayPass ? level : 'warn'](
        `There is no console at ${base}:${port}: ${listenCauses[code] ?? message}. ${advice}`,
      )
      if (mayPass) clock.after(RETRY_MS, () => this.closed || this.tryListening('debug'))
    }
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
