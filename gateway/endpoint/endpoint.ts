import { once } from 'node:events'
import { type AddressInfo, createServer, isIPv6, type Server, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { Aedes } from 'aedes'
import type { Broker, Peer } from './client.ts'
import { Gate } from './gate.ts'
import { describeLimit } from './limits.ts'
import { Mqtt3, startAedes } from './mqtt3.ts'
import { Mqtt5 } from './mqtt5.ts'
import type { Passage, Protocol } from './protocol.ts'

export interface Listener {
  protocol: 'mqtt' | 'mqtts' | 'ws' | 'wss'
  host: string
  port: number
}

export interface EndpointSettings {
  listen: readonly Listener[]
  anonymous: 'loopback' | 'never' | 'always'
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
  private readonly servers: Server[] = []
  private readonly sockets = new Set<Duplex>()

  private constructor(
    private readonly settings: EndpointSettings,
    private readonly broker: Broker,
    private readonly aedes: Aedes,
  ) {}

  /** Throws `ListenError`. */
  static async open(settings: EndpointSettings, broker: Broker): Promise<Endpoint> {
    const endpoint = new Endpoint(settings, broker, await startAedes())
    try {
      for (const listener of settings.listen) await endpoint.listen(listener)
    } catch (error) {
      await endpoint.close()
      throw error
    }
    return endpoint
  }

  get connections(): number {
    return this.sockets.size
  }

  stopAccepting(): void {
    for (const server of this.servers.splice(0)) server.close()
  }

  async close(): Promise<void> {
    this.stopAccepting()
    for (const socket of this.sockets) socket.destroy()
    await new Promise<void>((resolve) => this.aedes.close(resolve))
  }

  private async listen({ protocol, host, port }: Listener): Promise<void> {
    const server = createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 300_000 })
    server.on('connection', (socket) => this.accept(socket))
    const base = `${protocol}://${isIPv6(host) ? `[${host}]` : host}`
    try {
      await once(server.listen({ host, port, backlog: 1024 }), 'listening')
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      throw new ListenError(`cannot listen on ${base}:${port}: ${listenCauses[code] ?? message}.`)
    }
    server.on('error', (error) => this.broker.warnings.warn(base, `Cannot accept a client: ${error.message}`))
    this.servers.push(server)
    this.urls.push(`${base}:${(server.address() as AddressInfo).port}`)
  }

  private accept(socket: Socket): void {
    const { limits, warnings } = this.broker
    const address = socket.remoteAddress?.replace(/^::ffff:/, '') ?? 'an unknown address'
    if (this.sockets.size >= limits.connections) {
      warnings.warn('connections', `A client at ${address} was refused: ${describeLimit(limits, 'connections')}`)
      socket.destroy()
      return
    }
    this.sockets.add(socket)
    socket.once('close', () => this.sockets.delete(socket))
    const peer: Peer = { address, anonymousRefusal: this.anonymousRefusal(address) }
    new Gate(socket, peer, this.broker, this.protocolFor)
  }

  private readonly protocolFor = (version: number, passage: Passage): Protocol =>
    version === 5 ? new Mqtt5(this.broker, passage) : new Mqtt3(this.aedes, version, passage)

  private anonymousRefusal(address: string): string | undefined {
    const { anonymous } = this.settings
    const loopback = address === '::1' || address.startsWith('127.')
    if (anonymous === 'always' || (anonymous === 'loopback' && loopback)) return undefined
    return `it is not a user, and mqtt.anonymous is "${anonymous}"`
  }
}
