import { escapeLevel } from '../filters/topic.ts'
import type { Cancel, Clock } from '../log/clock.ts'
import type { Logger } from '../log/logger.ts'
import type { Publish } from '../log/publication.ts'
import { ThrottledWarnings } from '../log/throttled-warnings.ts'
import { describeGap, type Gap, type GapCause } from '../sessions/gap.ts'
import type { Identity } from '../sessions/surroundings.ts'

const INTERVAL_MS = 10_000
const PROMPT_MS = 500
const MAX_UNREPORTED = 1000

export type Figures = Record<string, unknown>

/** Publishes `waypost/gateway/<name>`, and reports every gap there and in the log. */
export class Health {
  private readonly sources: (() => Figures)[] = []
  private readonly startedMs: number
  private readonly warnings: ThrottledWarnings
  private readonly gaps: { messages: number; last?: { client: string; cause: GapCause; time: string } } = {
    messages: 0,
  }
  /** Gaps are added up for a moment, so that the log gives a count and not a line for each message. */
  private readonly unreported = new Map<string, Gap & { client: string }>()
  private cancel: Cancel | undefined
  private prompted = false

  constructor(
    private readonly name: string,
    private readonly clock: Clock,
    logger: Logger,
    private readonly publish: Publish,
  ) {
    this.startedMs = clock.monotonicMs()
    this.warnings = new ThrottledWarnings(logger, clock)
  }

  include(source: () => Figures): void {
    this.sources.push(source)
  }

  figures(): Figures {
    const uptime = Math.floor((this.clock.monotonicMs() - this.startedMs) / 1000)
    const own = { name: this.name, online: true, peers: [], time: this.now(), uptime, gaps: this.gaps }
    return Object.assign(own, ...this.sources.map((source) => source()))
  }

  noteGap({ id }: Identity, { cause, count }: Gap): void {
    this.gaps.messages += count
    const key = `${cause} ${id}`
    const same = this.unreported.get(key)
    if (same) same.count += count
    else if (this.unreported.size < MAX_UNREPORTED) this.unreported.set(key, { client: id, cause, count })
    this.changed()
  }

  /** Something has happened that should not wait for the next round. */
  changed(): void {
    if (this.prompted) return
    this.prompted = true
    this.schedule(PROMPT_MS)
  }

  announce(): void {
    this.prompted = false
    for (const [key, gap] of this.unreported) {
      this.gaps.last = { client: gap.client, cause: gap.cause, time: this.now() }
      this.warnings.warn(key, `A gap for client ${JSON.stringify(gap.client)}. ${describeGap(gap)}`)
    }
    this.unreported.clear()
    const topic = `waypost/gateway/${escapeLevel(this.name)}`
    this.publish({ topic, body: this.figures(), qos: 0, retain: true, volatile: true })
    this.schedule(INTERVAL_MS)
  }

  private schedule(delayMs: number): void {
    this.cancel?.()
    this.cancel = this.clock.after(delayMs, () => this.announce())
  }

  private now(): string {
    return new Date(this.clock.wallMs()).toISOString()
  }
}
