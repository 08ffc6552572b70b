import { Client } from '../gateway/broker/client.ts'
import type { Core } from '../gateway/broker/core.ts'
import type { Entry } from '../gateway/log/entry.ts'
import type { Qos } from '../gateway/log/publication.ts'
import type { Connection } from '../gateway/sessions/connection.ts'
import type { Delivery } from '../gateway/sessions/delivery/delivery.ts'
import { asDelivered } from '../gateway/sessions/private-topic.ts'
import type { SimulatedGateway } from './simulated-gateway.ts'
import { Pipe, type Timeline } from './timeline.ts'

export interface Arrival {
  topic: string
  payload: string
  qos: Qos
  retain: boolean
  packetId: number
  /** The MQTT 5 user property `tx`. */
  tx?: string
}

interface SocketEvents {
  publish(arrival: Arrival): void
  release(packetId: number): void
  closed(): void
}

const utf8 = new TextDecoder()

/** A client's connection, with the gate's part: control packets pass one at a time, and nothing is delivered meanwhile. */
export class ClientSocket implements Connection {
  readonly server: Client
  private readonly up: Pipe
  private readonly down: Pipe
  private readonly held: (() => void)[] = []
  private answering = false
  private open = true

  constructor(
    readonly gateway: SimulatedGateway,
    readonly window: number,
    timeline: Timeline,
    delayMs: () => number,
    private readonly events: SocketEvents,
    user?: string,
  ) {
    this.up = new Pipe(timeline, delayMs)
    this.down = new Pipe(timeline, delayMs)
    this.server = new Client(gateway.core as Core, this, {
      address: '127.0.0.1',
      anonymousRefusal: undefined,
      certificateName: user,
    })
    gateway.mourners.add(this.shut)
  }

  get writable(): boolean {
    return this.open && !this.answering
  }

  toGateway(handle: () => void): void {
    this.up.send(() => {
      this.held.push(handle)
      this.pass()
    })
  }

  /** CONNECT, SUBSCRIBE or UNSUBSCRIBE. `handle` is given the way to answer. */
  request(handle: (answer: (arrive: () => void) => void) => void): void {
    this.toGateway(() => {
      this.answering = true
      handle((arrive) => {
        this.toClient(arrive)
        this.answering = false
        this.server.session?.wake()
        this.pass()
      })
    })
  }

  toClient(arrive: () => void): void {
    if (this.open) this.down.send(arrive)
  }

  /** The client stops listening. With `lossy`, what it has sent and is still on its way is lost as well. */
  abandon(lossy: boolean): void {
    this.down.cut()
    if (lossy) this.up.cut()
  }

  /** The gateway finds the connection closed. */
  closeAtGateway(withWill: boolean): void {
    if (!this.open) return
    this.shut()
    this.server.close(withWill)
  }

  send({ prefix, qos, retain, packetId }: Delivery, { topic, payload, extras }: Entry): boolean {
    const arrival = { topic: prefix + asDelivered(topic), payload: utf8.decode(payload), qos, retain, packetId }
    this.toClient(() => this.events.publish(extras?.tx ? { ...arrival, tx: extras.tx.name } : arrival))
    return true
  }

  release(packetId: number): void {
    this.toClient(() => this.events.release(packetId))
  }

  evict(): void {
    this.closeAtGateway(false)
  }

  private readonly shut = (): void => {
    this.toClient(() => this.events.closed())
    this.open = false
    this.gateway.mourners.delete(this.shut)
  }

  private pass(): void {
    while (this.open && !this.answering && this.held.length > 0) this.held.shift()?.()
  }
}
