import { every } from '../../base/clock.ts'
import type { Core } from '../../broker/core.ts'
import type { Channel } from '../../overlay/mesh/mesh.ts'
import type { Archive } from './archive.ts'
import { ArchiveCopy } from './archive-copy.ts'
import type { ArchiveFigures } from './archive-figures.ts'
import type { ArchiveSource } from './archive-source.ts'
import { LogBackfill } from './log-backfill.ts'

/** Lets catch-up bring what it can, and a starting member open its archive. */
const SETTLE_MS = 1000
const FIRST_RETRY_MS = 2000
/** Only QoS 0 can go missing unnoticed, so one member is compared this often, each in turn. */
const ROUND_MS = 600_000

/** Keeps this gateway's archive whole: from the other members' archives, one at a time, and then from the logs. */
export class Healing {
  private readonly due = new Set<string>()
  /** Those whose copy was begun and has not been finished. */
  private readonly unfinished = new Map<string, { problem?: string; retryMs: number }>()
  /** The members that say that they have all that this archive had when they last compared. */
  private readonly copies = new Set<string>()
  private readonly reports: Channel<boolean>
  private readonly backfill: LogBackfill
  private current: { from: string; copy: ArchiveCopy } | undefined
  private state: 'idle' | 'scheduled' | 'running' | 'run-again' = 'idle'
  private rounds = 0

  constructor(
    private readonly core: Core,
    private readonly own: Archive,
    private readonly sourceAt: (member: string) => ArchiveSource,
  ) {
    const { mesh, clock, health } = core
    this.backfill = new LogBackfill(core, own, this.paced)
    this.reports = mesh.channel('archive-copy', (hasAll, member) => this.copies[hasAll ? 'add' : 'delete'](member))
    mesh.onLink((member) => this.compareSoon([member]))
    mesh.onUnlink((member) => {
      this.copies.delete(member)
      // Its last messages may have reached only some of the others.
      this.compareSoon(mesh.linked())
    })
    // At once, since the logs go on giving up what it could begin with.
    own.events.on('defined', () => this.compareSoon(mesh.linked(), 0))
    own.events.on('incomplete', () => this.compareSoon(mesh.linked()))
    own.events.on('unreliable', () => this.reports.broadcast(false))
    own.events.on('reached', () => this.compareSoon([]))
    every(clock, ROUND_MS, () => {
      const linked = mesh.linked()
      this.compareSoon(linked.splice(this.rounds++ % linked.length, 1))
    })
    health.include(() => (own.isKept ? { archive: this.figures() } : {}))
    this.compareSoon(mesh.linked(), 0)
  }

  behind(): string[] {
    return [...new Set([...this.due, ...this.unfinished.keys()])]
  }

  private figures(): ArchiveFigures {
    const { registry, mesh } = this.core
    const { from, copy } = this.current ?? {}
    const keepers = registry.get('archive', 'site')?.gateways
    const [failed, failure] = [...this.unfinished].find(([member, { problem }]) => problem && mesh.isLive(member)) ?? []
    const { fetched = 0, expected = 0 } = copy ?? {}
    return {
      records: this.own.records,
      ...(from && expected > 0 && { healing: { from, fetched, expected: Math.max(expected, fetched) } }),
      ...(failure && { healingProblem: `${failed}: ${failure.problem}` }),
      ...(![...this.copies].some((member) => keepers?.includes(member) ?? true) && { onlyCopy: true }),
    }
  }

  private compareSoon(members: readonly string[], delayMs = SETTLE_MS): void {
    if (!this.own.isKept) return
    for (const member of members) this.due.add(member)
    if (this.state === 'running') this.state = 'run-again'
    if (this.state !== 'idle') return
    this.state = 'scheduled'
    this.core.clock.after(delayMs, () => this.run())
  }

  private async run(): Promise<void> {
    this.state = 'running'
    for (const member of [...this.due]) {
      this.due.delete(member)
      if (this.own.isKept && this.core.mesh.linked().includes(member)) await this.healFrom(member)
    }
    await this.backfill.run().catch((error: Error) => this.warn('the logs', error))
    const isDue = this.state !== 'running'
    this.state = 'idle'
    if (isDue) this.compareSoon([])
  }

  private async healFrom(member: string): Promise<void> {
    const { clock, logger } = this.core
    const attempt = this.unfinished.get(member) ?? { retryMs: FIRST_RETRY_MS }
    const source = this.sourceAt(member)
    const copy = new ArchiveCopy(source, this.own, this.paced)
    this.unfinished.set(member, attempt)
    this.current = { from: member, copy }
    try {
      await this.copyAll(source, copy)
      this.unfinished.delete(member)
      this.reports.send(member, true)
      if (copy.fetched > 0)
        logger.info(`The archive has fetched records that it lacked from ${member}: ${copy.fetched}.`)
    } catch (error) {
      // One that links again is compared anyway.
      if (!this.core.mesh.linked().includes(member)) return
      this.warn(member, error as Error)
      this.unfinished.set(member, {
        problem: (error as Error).message,
        retryMs: Math.min(ROUND_MS, 2 * attempt.retryMs),
      })
      clock.after(attempt.retryMs, () => this.compareSoon([member]))
    } finally {
      this.current = undefined
    }
  }

  private async copyAll(source: ArchiveSource, copy: ArchiveCopy): Promise<void> {
    const { own } = this
    const summary = await source.summary()
    if (!summary) return
    const { generation } = await own.extent()
    await copy.run()
    const theirs = await source.extent()
    if (theirs.generation !== summary.generation || (await own.extent()).generation !== generation)
      throw new Error('an archive was begun anew meanwhile')
    await own.adopt(summary.coverage, theirs.prunedThroughMs)
  }

  private warn(source: string, { message }: Error): void {
    if (this.own.isKept)
      this.core.warnings.warn('archive-healing', `The archive cannot heal from ${source}: ${message}.`)
  }

  /** Rests for as long as the step took, so that healing has at most half of any disk, link or thread. */
  private readonly paced = async <Result>(step: () => Promise<Result>): Promise<Result> => {
    const { clock } = this.core
    if (!this.own.isKept) throw new Error('it is no longer kept here')
    const startedMs = clock.monotonicMs()
    const result = await step()
    await new Promise<void>((resolve) => clock.after(clock.monotonicMs() - startedMs, resolve))
    return result
  }
}
