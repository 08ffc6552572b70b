import type { Qos } from '../../gateway/log/publication.ts'
import { type ConnectOptions, KEEP_ALIVE_MS, type SimulatedClient } from '../simulated-client.ts'
import type { Stage } from '../strand.ts'
import type { Connection } from './observed.ts'

const RETRY_MS = 400
/** Closer connections race, which is the roaming handsets' business. */
const MIN_STEP_MS = 250
const LEAVING = ['disconnect', 'drop'] as const

/** A client of a strand. While it means to be connected it dials again, and asks again for what had no SUBACK. */
export class Roamer {
  readonly client: SimulatedClient
  /** Where it means to be. */
  private target: string | undefined
  private readonly filters = new Map<string, Qos>()
  private cancelRetry: (() => void) | undefined
  private readonly goodbyesMs: number[] = []

  constructor(
    readonly id: string,
    private readonly stage: Stage,
    private readonly options: ConnectOptions = {},
  ) {
    this.client = stage.site.client(id)
    this.client.onConnected = (): void => {
      for (const [filter, qos] of this.filters) {
        if (options.cleanStart || !this.hasSuback(filter)) this.client.subscribe(filter, qos)
      }
    }
  }

  connect(gateway: string): this {
    this.target = gateway
    this.client.connect(gateway, this.options)
    this.retryLater()
    return this
  }

  /** At once, or as soon as it is connected. */
  subscribe(filter: string, qos: Qos): this {
    this.filters.set(filter, qos)
    this.client.subscribe(filter, qos)
    return this
  }

  leave(how: 'disconnect' | 'drop'): void {
    this.target = undefined
    if (how === 'disconnect' && this.client.connected) this.goodbyesMs.push(this.stage.site.timeline.nowMs)
    this.client[how]()
  }

  /** Puts moves among `gateways` on the timeline, some of them after time away. Returns when they are. */
  wander(gateways: readonly string[], fromMs = 0, ways: readonly ('disconnect' | 'drop')[] = LEAVING): number[] {
    const { site, random, busyMs } = this.stage
    const moves: number[] = []
    for (let afterMs = fromMs; ; ) {
      const stepMs = MIN_STEP_MS + random.between(0, busyMs / 2)
      afterMs += stepMs
      if (afterMs > busyMs) return moves
      const [to, how] = [random.pick(gateways), random.pick(ways)]
      if (random.chance(0.5)) site.timeline.after(afterMs - random.between(0, stepMs * 0.8), () => this.leave(how))
      site.timeline.after(afterMs, () => this.connect(to))
      moves.push(afterMs)
    }
  }

  /** Connects for good. */
  comeToRest(gateways: readonly string[]): void {
    if (this.target === undefined) this.connect(this.stage.random.pick(gateways))
  }

  /** When its gateway has found out at the latest that the connection is over. The history shows no DISCONNECT. */
  foundGoneMs({ closedMs, closedBy }: Connection): number {
    return closedBy === 'gateway' || this.goodbyesMs.includes(closedMs) ? closedMs : closedMs + KEEP_ALIVE_MS
  }

  private retryLater(): void {
    this.cancelRetry?.()
    this.cancelRetry = this.stage.site.timeline.after(RETRY_MS, () => {
      if (this.target === undefined) return
      if (!this.client.at) this.client.connect(this.target, this.options)
      this.retryLater()
    })
  }

  private hasSuback(filter: string): boolean {
    return this.stage.site.history.some(
      (each) => each.type === 'suback' && each.client === this.id && each.filter === filter,
    )
  }
}
