import { Buffer } from 'node:buffer'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { createServer as createSecureServer, Server as SecureServer } from 'node:https'
import { unescape as percentDecoded } from 'node:querystring'
import { TLSSocket } from 'node:tls'
import { AclError, MAX_ACL_BYTES } from '../../agents/expression.ts'
import type { Cancel } from '../../base/clock.ts'
import { Refusal } from '../../base/refusal.ts'
import { addressOf, addressText, isFromAnotherMachine } from '../../base/socket-ends.ts'
import type { Core } from '../../broker/core.ts'
import type { Config } from '../../config/load-config.ts'
import { ListenError } from '../../endpoint/endpoint.ts'
import type { Certificates } from '../../endpoint/tls-handshakes.ts'
import { MAX_ENVELOPE_BYTES, unwrap } from './envelope.ts'
import { PlatformSession } from './platform-session.ts'

const MAX_BODY_BYTES = MAX_ACL_BYTES + MAX_ENVELOPE_BYTES
const MAX_CONNECTIONS = 256
const MAX_WAITING = 64
const REQUEST_TIMEOUT_MS = 10_000
const RESUME_EVERY_MS = 2000

type Settings = NonNullable<Config['agents']>
type Answer = [status: number, text: string]

/** FIPA's HTTP transport, for the platforms that the configuration names. */
export class PlatformServer {
  private readonly sessions: Map<string, PlatformSession>
  private readonly server: Server
  private waiting = 0
  private cancelResume: Cancel | undefined

  private constructor(
    { listen, platforms }: Settings,
    private readonly core: Core,
    certificates: Certificates | undefined,
  ) {
    this.sessions = new Map(platforms.map((platform) => [platform.user, new PlatformSession(core, platform)]))
    const timeouts = { requestTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: REQUEST_TIMEOUT_MS }
    const tls = {
      requestCert: certificates?.ca !== undefined,
      rejectUnauthorized: false,
      handshakeTimeout: REQUEST_TIMEOUT_MS,
    }
    this.server = listen.secure ? createSecureServer({ ...timeouts, ...certificates, ...tls }) : createServer(timeouts)
    this.server.maxConnections = MAX_CONNECTIONS
    this.server.on('request', (request, response) => void this.respond(request, response))
  }

  /** Throws `ListenError`. */
  static async open(settings: Settings, core: Core, certificates: Certificates | undefined): Promise<PlatformServer> {
    const { host, port, secure } = settings.listen
    const opened = new PlatformServer(settings, core, certificates)
    await once(opened.server.listen(port, host), 'listening').catch((error: Error) => {
      throw new ListenError(`Cannot listen on port ${port} of ${host} for agents.listen: ${error.message}`)
    })
    const taken = (opened.server.address() as { port: number }).port
    const where = `${secure ? 'https' : 'http'}://${addressText({ host, port: taken })}`
    core.logger.info(`Agent platforms can post to ${where}/acc`)
    opened.resume()
    return opened
  }

  useCertificates(certificates: Certificates): void {
    if (this.server instanceof SecureServer) this.server.setSecureContext(certificates)
  }

  close(): void {
    this.cancelResume?.()
    this.server.close()
    this.server.closeAllConnections()
    for (const session of this.sessions.values()) session.stop()
    this.sessions.clear()
  }

  private resume(): void {
    for (const session of this.sessions.values()) session.resume()
    this.cancelResume = this.core.clock.after(RESUME_EVERY_MS, () => this.resume())
  }

  private async respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { remoteAddress } = request.socket
    const [status, text] = await this.take(request).catch((error: Error): Answer => {
      if (error instanceof AclError) return [400, error.message]
      if (!request.socket.destroyed)
        this.core.logger.error(`An agent platform met a fault in the gateway: ${error.stack}`)
      return [500, 'the gateway met a fault']
    })
    // JADE shows no more than that its message was not taken.
    if (status !== 200)
      this.core.warnings.warn(`agents ${remoteAddress}`, `An ACL message from ${remoteAddress} was refused: ${text}`)
    response.writeHead(status, {
      'Content-Type': 'text/plain; charset=utf-8',
      'Content-Length': Buffer.byteLength(text),
      'Cache-Control': 'no-cache',
      'X-Content-Type-Options': 'nosniff',
      // JADE knows it only in this case.
      Connection: status === 200 && response.shouldKeepAlive ? 'Keep-Alive' : 'close',
      ...(status === 401 && { 'WWW-Authenticate': 'Basic realm="waypost"' }),
      ...(status === 405 && { Allow: 'POST' }),
    })
    response.end(text)
  }

  private async take(request: IncomingMessage): Promise<Answer> {
    if (request.method !== 'POST') return [405, 'ACL messages are sent by POST']
    const user = await this.identify(request)
    if (user instanceof Refusal) return [401, user.message]
    const session = this.sessions.get(user ?? '')
    if (!session) return [403, 'its user is not one of agents.platforms']
    const length = Number(request.headers['content-length'])
    if (Number.isNaN(length)) return [411, 'a request needs a Content-Length']
    if (length > MAX_BODY_BYTES) return [413, `a request may take ${MAX_BODY_BYTES} bytes at most`]
    if (this.waiting >= MAX_WAITING) return [503, `${MAX_WAITING} messages are already waiting`]
    this.waiting++
    try {
      const body = Buffer.concat(await request.toArray())
      const problem = await session.take(unwrap(request.headers['content-type'] ?? '', body))
      return problem === undefined ? [200, ''] : [503, problem]
    } finally {
      this.waiting--
    }
  }

  /** JADE sends no `Authorization`, but it puts the whole address in the request line, with any `user:password@`. */
  private async identify({ socket, headers, url = '' }: IncomingMessage): Promise<string | undefined | Refusal> {
    const basic = /^Basic (\S+)$/i.exec(headers.authorization ?? '')?.[1]
    const inAddress = /^https?:\/\/([^/@]*)@/i.exec(url)?.[1] ?? ''
    const [name = '', ...rest] = (basic ? Buffer.from(basic, 'base64').toString() : inAddress).split(':')
    const [username, password = ''] = [name, rest.join(':')].map((part) => (basic ? part : percentDecoded(part)))
    const isSecure = socket instanceof TLSSocket
    const certified = isSecure && socket.authorized ? socket.getPeerCertificate().subject?.CN : undefined
    const peer = {
      address: addressOf(socket),
      anonymousRefusal: "a platform must give its user's password or certificate",
      certificateName: typeof certified === 'string' ? certified : undefined,
      isExposed: !isSecure && isFromAnotherMachine(socket),
    }
    return this.core.logins.identify(peer, { username, password: Buffer.from(password) }, () => socket.destroyed)
  }
}
