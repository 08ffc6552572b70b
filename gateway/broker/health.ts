import type { Cancel, Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import type { Gap, GapCause } from '../feeds/gap.ts'
import { escapeLevel } from '../filters/topic.ts'
import type { Publish } from '../log/publication.ts'
import type { Identity } from '../sessions/identity.ts'
import { GapLog } from './gap-log.ts'

const INTERVAL_MS = 10_000
const PROMPT_MS = 500

export type Figures = Record<string, unknown>

/** Publishes `waypost/gateway/<name>`, and reports every gap there and in the log. */
export class Health {
  private readonly sources: (() => Figures)[] = []
  private readonly startedMs: number
  private readonly gapLog: GapLog
  private readonly gaps: { messages: number; last?: { client: string; cause: GapCause; time: string } } = {
    messages: 0,
  }
  private newestGap: { client: string; cause: GapCause } | undefined
  private cancel: Cancel | undefined
  private prompted = false

  constructor(
    private readonly name: string,
    private readonly clock: Clock,
    logger: Logger,
    private readonly publish: Publish,
  ) {
    this.startedMs = clock.monotonicMs()
    this.gapLog = new GapLog(logger, clock)
  }

  include(source: () => Figures): void {
    this.sources.push(source)
  }

  figures(): Figures {
    const uptime = Math.floor((this.clock.monotonicMs() - this.startedMs) / 1000)
    const own = { name: this.name, online: true, peers: [], time: this.now(), uptime, gaps: this.gaps }
    return Object.assign(own, ...this.sources.map((source) => source()))
  }

  noteGap({ id }: Identity, gap: Gap): void {
    this.note(id, `client ${JSON.stringify(id)}`, gap)
  }

  /** `link` is such as "link to hall". */
  noteLinkGap(link: string, gap: Gap): void {
    this.note(link, `the ${link}`, gap)
  }

  private note(id: string, who: string, gap: Gap): void {
    this.gaps.messages += gap.count
    this.newestGap = { client: id, cause: gap.cause }
    // A client is told at once, so the line must not wait for the next round, which a crash may prevent.
    if (this.gapLog.note(who, gap)) this.clock.soon(() => this.gapLog.write('due'))
    this.changed()
  }

  stop(): void {
    this.gapLog.write('all')
  }

  /** Something has happened that should not wait for the next round. */
  changed(): void {
    if (this.prompted) return
    this.prompted = true
    this.schedule(PROMPT_MS)
  }

  announce(): void {
    this.prompted = false
    if (this.newestGap) this.gaps.last = { ...this.newestGap, time: this.now() }
    this.newestGap = undefined
    this.gapLog.write('due')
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
