import type { Filter } from '../gateway/filters/filter.ts'
import type { Call, Calls, Cluster, Dial, Following, SiteUnicast } from '../gateway/overlay/backbone/cluster.ts'
import type { RouteBy } from '../gateway/transport/nats/selectors.ts'
import { decodeUnicast, encodeSessionBody } from '../gateway/transport/nats/session-bodies.ts'
import type { MemoryCluster } from './memory-cluster.ts'
import type { Random } from './random.ts'
import type { SimulatedGateway } from './simulated-gateway.ts'
import { Pipe, type Timeline } from './timeline.ts'
import type { WireState } from './wire.ts'

/** The name of the far end, for `stall`, `cut` and `heal`. */
export const CLUSTER = 'cluster'

/** As long as the real client waits. */
const CALL_MS = 5000
const UNICAST_MS = 3500
const GIVE_UP_MS = 20_000

/** Of each question and each answer, on a lossy wire. */
const LOSS_CHANCE = 0.2

/** Sees each call as it reaches the cluster, and then its answer as it leaves. */
export type CallTap = (gateway: string, name: keyof Calls, what: object | string | undefined, isAnswer: boolean) => void

interface ClusterWireParts {
  cluster: MemoryCluster
  timeline: Timeline
  random: Random
  delayMs(): number
  tap: CallTap
}

/** The path from one gateway to the cluster. */
export class ClusterWire {
  readonly b = { name: CLUSTER }
  readonly kind = 'backbone' as const
  state: WireState = 'whole'
  routeBy: RouteBy = {}
  private connection: ClusterConnection | undefined

  constructor(
    readonly a: SimulatedGateway,
    private readonly parts: ClusterWireParts,
  ) {}

  get connected(): boolean {
    return this.connection?.closed === false
  }

  readonly dial: Dial = ({ opened, lost }) => {
    const { a, parts } = this
    a.clock?.after(this.state === 'stalled' ? CALL_MS : 4 * parts.delayMs(), () => {
      if (this.state === 'stalled' || this.state === 'cut') return lost('the cluster does not answer')
      this.connection = new ClusterConnection(this, parts, lost)
      opened(this.connection)
    })
  }

  set(state: WireState): void {
    this.state = state
    this.connection?.stall(state === 'stalled')
    if (state === 'cut') this.connection?.lose('the connection was reset')
  }
}

class ClusterConnection implements Cluster {
  readonly origin: string
  closed = false
  private readonly up: Pipe
  private readonly down: Pipe
  private readonly aheadMs: number
  private readonly pending = new Set<() => void>()
  private readonly served = new Map<string, (unicast: SiteUnicast, done: () => void) => void>()
  private onGrowth: (() => void) | undefined
  private cancelGiveUp: (() => void) | undefined

  constructor(
    private readonly wire: ClusterWire,
    private readonly parts: ClusterWireParts,
    private readonly onLost: (reason: string) => void,
  ) {
    const { cluster, timeline, delayMs } = parts
    this.origin = cluster.origin
    this.up = new Pipe(timeline, delayMs)
    this.down = new Pipe(timeline, delayMs)
    this.aheadMs = (wire.a.clock?.monotonicMs() ?? 0) - timeline.nowMs
    cluster.servers.add(this.takeUnicast)
    cluster.watchers.add(this.watch)
    wire.a.mourners.add(this.die)
  }

  readonly call: Call = (name, question, done) => {
    const { cluster, tap } = this.parts
    const { a } = this.wire
    const finish = (answer?: unknown): void => {
      cancel?.()
      if (this.pending.delete(finish)) done(answer as never)
    }
    const cancel = a.clock?.after(this.closed ? 0 : name === 'send' ? UNICAST_MS : CALL_MS, finish)
    this.pending.add(finish)
    const reply = (answer: object | string | undefined): void => {
      tap(a.name, name, answer, true)
      if (!this.drops()) this.down.send(() => finish(answer))
    }
    if (this.closed || this.drops()) return
    this.up.send(() => {
      tap(a.name, name, question, false)
      if (cluster.origin !== this.origin) reply(undefined)
      else if (name === 'send') this.send(question as SiteUnicast, reply)
      else
        reply(cluster.answers[name as Exclude<keyof Calls, 'send'>](question as never, this.aheadMs, this.wire.routeBy))
    })
  }

  follow(after: number, first: Filter[]): Following {
    const { cluster } = this.parts
    let subjects = cluster.subjectsFor(first)
    let cursor = after
    return {
      setFilters: (changed) => {
        subjects = cluster.subjectsFor(changed)
      },
      next: (done) => {
        this.onGrowth = (): void => {
          const { end } = cluster
          if (end <= cursor) return
          this.onGrowth = undefined
          this.down.send(() => {
            if (cluster.origin !== this.origin) return
            const page = cluster.page(subjects, cursor, end, this.aheadMs)
            cursor = page.through
            done(page)
          })
        }
        this.watch()
      },
    }
  }

  serve(origins: string[], answer: (unicast: SiteUnicast, done: () => void) => void): void {
    for (const origin of origins) if (!this.served.has(origin)) this.up.send(() => this.served.set(origin, answer))
  }

  close(): void {
    if (this.closed) return
    this.die()
    for (const finish of this.pending) this.wire.a.clock?.soon(finish)
  }

  stall(stalled: boolean): void {
    this.up.stall(stalled)
    this.down.stall(stalled)
    this.cancelGiveUp?.()
    if (stalled) this.cancelGiveUp = this.parts.timeline.after(GIVE_UP_MS, () => this.lose('it does not answer'))
  }

  lose(reason: string): void {
    if (this.closed) return
    this.close()
    this.onLost(reason)
  }

  private readonly die = (): void => {
    const { cluster, random } = this.parts
    this.closed = true
    this.down.cut()
    // What was on its way may still arrive.
    if (this.wire.state !== 'whole' || random.chance(0.5)) this.up.cut()
    cluster.servers.delete(this.takeUnicast)
    cluster.watchers.delete(this.watch)
    this.wire.a.mourners.delete(this.die)
  }

  private readonly watch = (): void => {
    if (this.parts.cluster.origin === this.origin) this.onGrowth?.()
    else this.down.send(() => this.lose('its stream has been deleted'))
  }

  private readonly takeUnicast = (unicast: SiteUnicast, done: () => void): boolean => {
    const answer = this.served.get(unicast.to)
    if (!answer) return false
    const decoded = decodeUnicast(encodeSessionBody(unicast), () => true)
    this.down.send(() => answer(decoded, () => this.closed || this.up.send(done)))
    return true
  }

  private send(unicast: SiteUnicast, reply: (answer: 'sent' | undefined) => void): void {
    const takers = [...this.parts.cluster.servers].filter((take) => take(unicast, () => reply('sent')))
    if (takers.length === 0) reply(undefined)
  }

  private drops(): boolean {
    return this.wire.state === 'lossy' && this.parts.random.chance(LOSS_CHANCE)
  }
}
