import type { Link, LinkEvents, LinkKind } from '../gateway/overlay/links/link.ts'
import type { LinkMessage } from '../gateway/overlay/links/messages.ts'
import { decodeMessage, encodeMessage } from '../gateway/transport/message-codec.ts'
import type { Random } from './random.ts'
import type { SimulatedGateway } from './simulated-gateway.ts'
import { Pipe, type Timeline } from './timeline.ts'

/** More messages than this on their way make a link unwritable. */
const SOCKET_MESSAGES = 24

/** Sees each message as it is sent. It may return another in its place, to break the protocol on purpose. */
export type Tap = (message: LinkMessage, from: string, to: string, bytes: number) => LinkMessage | undefined

/** `stalled`: nothing passes and nobody is told. `cut`: connections are reset. Only one to the cluster is `lossy`. */
export type WireState = 'whole' | 'stalled' | 'cut' | 'lossy'

interface Connection {
  /** From `a`, and from `b`. */
  pipes: Pipe[]
  /** Each end that still believes in the connection, and how to tell it otherwise. */
  ends: Map<SimulatedGateway, LinkEvents>
}

/** The path between two gateways. They dial each other whenever both are alive and neither has a link. */
export class Wire {
  state: WireState = 'whole'
  private connection: Connection | undefined

  /** For an uplink, `a` is the child. */
  constructor(
    readonly a: SimulatedGateway,
    readonly b: SimulatedGateway,
    readonly kind: 'mesh' | 'uplink',
    private readonly timeline: Timeline,
    private readonly random: Random,
    private readonly delayMs: () => number,
    private readonly tap: Tap,
  ) {
    this.dialLater(random.between(1, 20))
  }

  set(state: WireState): void {
    this.state = state
    for (const pipe of this.connection?.pipes ?? []) pipe.stall(state === 'stalled')
    if (state === 'cut') this.reset('the connection was reset')
  }

  /** Nothing passes from that end, and nobody is told. */
  stallFrom(name: string): void {
    this.set('stalled')
    this.connection?.pipes[name === this.a.name ? 1 : 0]?.stall(false)
  }

  private dialLater(delayMs: number): void {
    this.timeline.after(delayMs, () => {
      const bothEnds = this.connection?.ends.size === 2
      if (this.state === 'whole' && !bothEnds && this.a.core && this.b.core) this.dial()
      this.dialLater(this.random.between(100, 600))
    })
  }

  private reset(reason: string): void {
    const { connection } = this
    this.connection = undefined
    for (const pipe of connection?.pipes ?? []) pipe.cut()
    for (const events of connection?.ends.values() ?? []) events.closed(reason)
  }

  private dial(): void {
    this.reset('the other end has dialled again')
    const connection: Connection = { pipes: [], ends: new Map() }
    this.connection = connection
    const mesh = this.kind === 'mesh'
    this.plug(connection, this.a, this.b, mesh ? 'mesh' : 'parent')
    this.plug(connection, this.b, this.a, mesh ? 'mesh' : 'child')
  }

  private plug({ pipes, ends }: Connection, near: SimulatedGateway, far: SimulatedGateway, kind: LinkKind): void {
    const pipe = new Pipe(this.timeline, this.delayMs)
    pipes.push(pipe)
    const close = (reason: string): void => {
      ends.delete(near)
      near.mourners.delete(die)
      pipe.send(() => {
        const events = ends.get(far)
        ends.delete(far)
        events?.closed(reason)
      })
    }
    // A killed process closes its sockets. A power cut says nothing, and loses what was on its way.
    const die = (): void => {
      if (this.random.chance(0.5)) pipe.cut()
      close('the connection was closed')
    }
    const link: Link = {
      kind,
      name: far.name,
      get writable(): boolean {
        return pipe.length < SOCKET_MESSAGES
      },
      send: (original) => {
        const nowMs = near.clock?.monotonicMs() ?? 0
        const encoded = encodeMessage(original, nowMs)
        const replacement = this.tap(original, near.name, far.name, encoded.length)
        const bytes = replacement ? encodeMessage(replacement, nowMs) : encoded
        pipe.send(() => {
          ends.get(far)?.receive(decodeMessage(bytes, far.clock?.monotonicMs() ?? 0))
          if (pipe.length === SOCKET_MESSAGES - 1) ends.get(near)?.drained()
        })
      },
      close,
    }
    near.mourners.add(die)
    if (near.core) ends.set(near, near.core.overlay.attach(link))
  }
}
