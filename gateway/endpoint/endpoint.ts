import { once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { type AddressInfo, createServer, isIPv6, type Server, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { ClientAddress } from '../auth/client-address.ts'
import { quote } from '../base/refusal.ts'
import { addressOf, isFromAnotherMachine, isLoopback } from '../base/socket-ends.ts'
import type { Broker } from '../broker/client.ts'
import { describeLimit } from '../broker/limits.ts'
import type { Plugin } from './aedes/plugin.ts'
import { Gate } from './gate.ts'
import { Mqtt3 } from './mqtt3.ts'
import { Mqtt5 } from './mqtt5.ts'
import { foreignOrigin, isForwarded } from './page-origin.ts'
import type { Arrival, Passage, Protocol, ProtocolFactory } from './protocol.ts'
import type { Certificates, TlsHandshakes } from './tls-handshakes.ts'
import { Transit } from './transit.ts'
import type { Upgraded, WebSocketHandshakes } from './websocket-handshakes.ts'

/** For TLS and WebSocket together, however steadily the client trickles. */
const HANDSHAKE_TIMEOUT_MS = 10_000

export interface Listener {
  protocol: 'mqtt' | 'mqtts' | 'ws' | 'wss'
  host: string
  port: number
}

export interface EndpointSettings {
  listen: readonly Listener[]
  anonymous: 'loopback' | 'never' | 'always'
  /** Needed for `mqtts` and `wss`. */
  certificates?: Certificates | undefined
  /** Further listeners, which the plugin serves. */
  aedes?: { listen: readonly Listener[]; plugin: Plugin } | undefined
}

/** What lies between TCP and MQTT. */
interface Layers {
  tls?: TlsHandshakes
  webSocket?: WebSocketHandshakes
  plugin?: Plugin | undefined
  /** A WebSocket that the plugin has opened itself. */
  upgraded?: Upgraded
}

/** A listener cannot be opened. The message is one line that says why. */
export class ListenError extends Error {}

const listenCauses: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop the other program, or change mqtt.listen',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'no such host',
}

/** The MQTT listeners. */
export class Endpoint {
  /** Where it listens, with the ports that it was given. */
  readonly urls: string[] = []
  readonly aedesUrls: string[] = []
  private readonly servers: Server[] = []
  /** Every TCP connection, also those still shaking hands, the oldest first. */
  private readonly sockets = new Map<Socket, Gate | undefined>()
  private readonly transit: Transit
  private tls: TlsHandshakes | undefined

  private constructor(
    private readonly settings: EndpointSettings,
    private readonly broker: Broker,
  ) {
    this.transit = new Transit(broker.limits.transitSize)
  }

  /** Throws `ListenError`. */
  static async open(settings: EndpointSettings, broker: Broker): Promise<Endpoint> {
    const endpoint = new Endpoint(settings, broker)
    try {
      for (const listener of settings.listen) endpoint.urls.push(await endpoint.listen(listener))
      const { listen = [], plugin } = settings.aedes ?? {}
      for (const listener of listen) endpoint.aedesUrls.push(await endpoint.listen(listener, plugin))
      if (plugin) plugin.onStream = (stream, request) => endpoint.adopt(stream, request, plugin)
    } catch (error) {
      endpoint.close()
      throw error
    }
    return endpoint
  }

  /** For connections from now on. */
  useCertificates(certificates: Certificates): void {
    this.tls?.use(certificates)
  }

  stopAccepting(): void {
    for (const server of this.servers.splice(0)) server.close()
  }

  close(): void {
    this.stopAccepting()
    for (const socket of this.sockets.keys()) socket.destroy()
  }

  /** Loaded on demand, to keep them out of the memory of a gateway that does not use them. */
  private async layersFor(protocol: Listener['protocol']): Promise<Layers> {
    const layers: Layers = {}
    if (protocol === 'mqtts' || protocol === 'wss') {
      const { certificates } = this.settings
      if (!certificates) throw new ListenError(`cannot listen on ${protocol}:// without mqtt.tls.`)
      this.tls ??= new (await import('./tls-handshakes.ts')).TlsHandshakes(certificates)
      layers.tls = this.tls
    }
    if (protocol === 'ws' || protocol === 'wss') {
      const { WebSocketHandshakes } = await import('./websocket-handshakes.ts')
      layers.webSocket = new WebSocketHandshakes(this.broker.limits.packetSize)
    }
    return layers
  }

  private async listen({ protocol, host, port }: Listener, plugin?: Plugin): Promise<string> {
    const layers = { ...(await this.layersFor(protocol)), plugin }
    const server = createServer({ noDelay: true, keepAlive: true, keepAliveInitialDelay: 300_000 })
    server.on('connection', (socket) => this.accept(socket, layers))
    const base = `${protocol}://${isIPv6(host) ? `[${host}]` : host}`
    try {
      await once(server.listen({ host, port, backlog: 1024 }), 'listening')
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      const cause = listenCauses[code]?.replace('mqtt.listen', plugin ? 'mqtt.aedes.listen' : '$&') ?? message
      throw new ListenError(`cannot listen on ${base}:${port}: ${cause}.`)
    }
    server.on('error', (error) => this.broker.warnings.warn(base, `Cannot accept a client: ${error.message}`))
    this.servers.push(server)
    return `${base}:${(server.address() as AddressInfo).port}`
  }

  /** `aedes.handle`. A stream that is no socket has no address, so it is never taken for one from this machine. */
  private adopt(stream: Duplex, request: IncomingMessage | undefined, plugin: Plugin): void {
    if (plugin.aedes.closed) stream.destroy()
    else if (request) this.accept(request.socket, { plugin, upgraded: { stream, request } })
    else this.accept(stream as Socket, { plugin })
  }

  private accept(socket: Socket, layers: Layers): void {
    const { limits, warnings } = this.broker
    const address = addressOf(socket)
    if (this.sockets.size >= limits.connections && !this.closeStranger()) {
      warnings.warn('connections', `A client at ${address} was refused: ${describeLimit(limits, 'connections')}`)
      socket.destroy()
      return
    }
    this.sockets.set(socket, undefined)
    socket.once('close', () => this.sockets.delete(socket))
    socket.on('error', () => socket.destroy())

    const warn = (reason: string): void =>
      warnings.warn(`transport ${address}`, `A client at ${address} was disconnected: ${reason}.`)
    const refuse = (reason: string): void => {
      warn(reason)
      socket.destroy()
    }
    const late = `it did not finish its handshake within ${HANDSHAKE_TIMEOUT_MS / 1000} s`
    const deadline = setTimeout(refuse, HANDSHAKE_TIMEOUT_MS, late)
    socket.once('close', () => clearTimeout(deadline))
    this.shakeHands(socket, address, layers, warn).then(
      ({ stream, ...arrival }) => {
        clearTimeout(deadline)
        const protocols = this.protocolsFor(layers, arrival)
        if (!socket.destroyed)
          this.sockets.set(socket, new Gate(stream, arrival.peer, this.broker, protocols, this.transit))
      },
      (error: Error) => refuse(error.message),
    )
  }

  /** Closes the oldest connection that has no session. Or anybody could keep all clients out by connecting and saying nothing. */
  private closeStranger(): boolean {
    const { limits, warnings } = this.broker
    for (const [socket, gate] of this.sockets) {
      if (gate?.client.session) continue
      warnings.warn('connections', `A connection without a session was closed: ${describeLimit(limits, 'connections')}`)
      this.sockets.delete(socket)
      socket.destroy()
      return true
    }
    return false
  }

  private async shakeHands(
    plain: Socket,
    address: string,
    { tls, webSocket, upgraded: given }: Layers,
    warn: (reason: string) => void,
  ): Promise<Arrival & { stream: Duplex }> {
    const isSecure = tls !== undefined || 'encrypted' in plain
    const isExposed = !isSecure && isFromAnotherMachine(plain)
    const { socket, certificateName } = tls ? await tls.secure(plain) : { socket: plain, certificateName: undefined }
    // A client that has finished sending is still owed its answers.
    if (!webSocket && !given) socket.allowHalfOpen = true
    const upgraded = given ?? (await webSocket?.upgrade(socket, warn))
    const page = upgraded && foreignOrigin(upgraded.request.headers, isSecure)
    const isProxied = upgraded !== undefined && isForwarded(upgraded.request.headers)
    const detour = page === undefined ? isProxied && 'through a proxy' : `from a web page at ${quote(page)}`
    const peer: ClientAddress = { address, isExposed, anonymousRefusal: this.anonymousRefusal(address, detour) }
    if (certificateName !== undefined) peer.certificateName = certificateName
    return { stream: upgraded?.stream ?? socket, peer, socket, request: upgraded?.request }
  }

  private protocolsFor({ plugin }: Layers, arrival: Arrival): ProtocolFactory {
    return plugin ? (version, passage) => plugin.protocolFor(version, passage, arrival) : this.protocolFor
  }

  private readonly protocolFor = (version: number, passage: Passage): Protocol =>
    version === 5 ? new Mqtt5(this.broker, passage) : new Mqtt3(version, passage)

  /** `detour` says how a connection from this machine may be somebody else's. */
  private anonymousRefusal(address: string, detour: string | false): string | undefined {
    const { anonymous } = this.settings
    if (anonymous === 'always') return undefined
    if (anonymous === 'loopback' && isLoopback(address)) {
      return detour ? `it is not a user, and comes ${detour}` : undefined
    }
    return `it is not a user, and mqtt.anonymous is "${anonymous}"`
  }
}
