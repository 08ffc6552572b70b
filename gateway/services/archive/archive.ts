import { EventEmitter } from 'node:events'
import { every } from '../../base/clock.ts'
import type { Core } from '../../broker/core.ts'
import { DurableSubscriber } from '../../broker/durable-subscriber.ts'
import { isRelayed } from '../../filters/message.ts'
import type { Entry } from '../../log/entry.ts'
import { isBackbone } from '../../log/origin.ts'
import type { ArchivedEntry } from '../../store/archive/archive-file.ts'
import type { ArchiveStore } from '../../store/archive/archive-store.ts'
import { Coverage, type CoveredRange, type OriginCoverage } from '../../store/archive/coverage.ts'
import type { HoldStep } from '../../store/worker-protocol.ts'
import { withDefaults } from './archive-defaults.ts'
import type { Extent } from './archive-source.ts'
import { archived, gapBefore } from './archived-entry.ts'
import { CoverageTracker, type Subscribed } from './coverage-tracker.ts'

const PREFIX = 'archive/'
/** Other sites' messages have a session of their own, so that a change of `sites` loses none of this site's. */
const RELAYED_PREFIX = 'archive-relayed/'
const BATCH = 1024
const BATCH_BYTES = 4 << 20
/** The log has them meanwhile, so there is no hurry to write. */
const GATHER_MS = 1000
const PRUNE_MS = 60_000

type Store = Pick<ArchiveStore, 'exists' | 'ask' | 'close'>

interface Events {
  /** It has been turned on, or given other settings. */
  defined: []
  /** It may lack something that another archive or a log has. */
  incomplete: []
  /** It has lost records, or cannot take new ones. */
  unreliable: []
  /** An origin has come within reach. */
  reached: []
}

/** Keeps what the site's `archive` names, if it names this gateway. */
export class Archive {
  readonly events = new EventEmitter<Events>()
  /** As of the last change. */
  records = 0
  private readonly store: Store
  private readonly tracker: CoverageTracker
  private readonly attachments = new Map<string, { id: string; wake(): void; detach(): void }>()
  private batch: { entry: ArchivedEntry; done(): void }[] = []
  private batchBytes = 0
  private writing: Promise<void> | undefined
  private loading: Promise<void> | undefined
  private isLoaded = false
  private problem: string | undefined
  private generation = 0
  /** The origins whose uncertain records may have true times by now. */
  private readonly misdated: Set<string>

  /** `logMayHaveLost` if the store was damaged since the last run. */
  constructor(
    private readonly core: Core,
    openStore: (onSetAside: (as: string) => void) => Store,
    private readonly logMayHaveLost = false,
  ) {
    const { registry, health, clock, trueTimes } = core
    this.store = openStore((aside) => this.beginAnew(aside))
    const tell = (what: keyof Events): void => void this.events.emit(what)
    this.tracker = new CoverageTracker(core, (origin) => this.subscribedAt(origin), tell)
    this.misdated = new Set(trueTimes.origins())
    trueTimes.events.on('corrected', (origin) => {
      this.misdated.add(origin)
      if (this.exists) void this.write()
    })
    registry.onChange(({ kind }) => kind === 'archive' && this.review())
    health.include(() => (this.problem === undefined ? {} : { archiveProblem: this.problem }))
    this.review()
    every(clock, GATHER_MS, () => this.tick())
    this.pruneLater()
  }

  get isKept(): boolean {
    return this.attachments.size > 0
  }

  /** An archive that is no longer added to can still be searched, and copied. */
  get exists(): boolean {
    return this.isKept || this.store.exists
  }

  readonly ask: Store['ask'] = (method, ...args) => this.store.ask(method, ...args)

  async extent(): Promise<Extent> {
    const extent = await this.ask('extent')
    this.records = extent.records
    return { ...extent, generation: this.generation }
  }

  async summary(): Promise<Extent & { coverage: OriginCoverage[] }> {
    await this.load()
    if (this.batch.length > 0 || this.misdated.size > 0) await this.flush()
    this.track([])
    const { generation } = this
    const coverage = this.tracker.coverage.all()
    return { ...(await this.extent()), generation, coverage }
  }

  async rangesOf(origin: string, topic: string): Promise<CoveredRange[]> {
    await this.load()
    return this.tracker.coverage.rangesOf(origin, topic)
  }

  /** The topics that are kept of an origin. */
  subscribedAt(origin: string): Subscribed[] {
    const attachment = this.attachments.get(isBackbone(origin) ? RELAYED_PREFIX : PREFIX)
    const session = attachment && this.core.sessions.get(attachment.id)
    if (!session) return []
    return [...session.subscriptions.values()].flatMap((subscription) =>
      subscription.spans
        .slice(-1)
        .map(({ filter }) => ({ topic: subscription.filter.text, filter, session, subscription })),
    )
  }

  /** Takes records from another archive or a log. Resolves with how many were new. */
  async addCopies(entries: readonly ArchivedEntry[]): Promise<number> {
    if (entries.length === 0) return 0
    await this.load()
    const added = await this.add(entries, [])
    await this.redate()
    return added
  }

  /** Takes on what a source covers, once all its records are here. It lacks what its limits have removed. */
  async adopt(coverage: readonly OriginCoverage[], prunedThroughMs?: number): Promise<void> {
    await this.load()
    const own = this.tracker.coverage
    if (prunedThroughMs !== undefined && own.lacksBefore(coverage, prunedThroughMs))
      await this.ask('notePruned', prunedThroughMs)
    own.adopt(coverage)
  }

  /** For a backup: see `CopyHold`. Resolves with whether there is a file to copy. */
  async hold(id: string, step: HoldStep): Promise<boolean> {
    if (!this.exists) return false
    if (step === 'begin') await this.flush()
    await this.ask('hold', id, step)
    return true
  }

  async stop(): Promise<void> {
    if (this.isLoaded) await this.flush()
    this.detach()
    await this.store.close()
  }

  private review(): void {
    const { core } = this
    const definition = core.registry.get('archive', 'site')
    this.detach()
    if (!definition || definition.gateways?.includes(core.name) === false) {
      for (const prefix of [PREFIX, RELAYED_PREFIX]) DurableSubscriber.endOthers(core, prefix, [])
      return
    }
    const { topics } = withDefaults(definition)
    this.attach(PREFIX, topics, () => true)
    if (definition.sites === 'all') this.attach(RELAYED_PREFIX, topics, isRelayed)
    else DurableSubscriber.endOthers(core, RELAYED_PREFIX, [])
    this.events.emit('defined')
    void this.write()
  }

  private detach(): void {
    for (const attachment of this.attachments.values()) attachment.detach()
    this.attachments.clear()
  }

  private attach(prefix: string, topics: readonly string[], keeps: (entry: Entry) => boolean): void {
    const { core } = this
    const subscriber = new DurableSubscriber(core, prefix + core.name, topics)
    const attachment = subscriber.attach({
      window: BATCH,
      writable: () => !this.isBatchFull(),
      missed: (stub) => this.gather(gapBefore(stub), () => {}),
      take: (_, entry, done) => {
        if (entry.extras?.relayed?.afterLoss) this.gather(gapBefore(entry), () => {})
        // An earlier release subscribed to its notices, and one may still be in flight.
        if (entry.origin !== '' && keeps(entry)) this.gather(archived(entry), done)
        else core.clock.soon(done)
        return true
      },
    })
    this.attachments.set(prefix, { id: subscriber.id, ...attachment })
  }

  private isBatchFull(): boolean {
    return this.batch.length >= BATCH || this.batchBytes >= BATCH_BYTES
  }

  private gather(entry: ArchivedEntry, done: () => void): void {
    this.batch.push({ entry, done })
    this.batchBytes += entry.payload.length
    if (this.isBatchFull()) this.core.clock.soon(() => this.problem ?? this.write())
  }

  private tick(): void {
    const isDue = this.problem !== undefined || this.tracker.coverage.isWorthSaving
    if (this.batch.length > 0 || (this.isKept && isDue)) void this.write()
    else if (this.isKept) this.track([])
  }

  private track(written: readonly ArchivedEntry[]): void {
    const waiting = this.batch.map(({ entry }) => entry)
    if (this.isLoaded) this.tracker.review(written, waiting)
  }

  /** Writes all that has been taken so far, and then the coverage that follows from it. */
  private async flush(): Promise<void> {
    await this.writing
    await this.write()
    await this.write()
  }

  /** Never rejects. */
  private write(): Promise<void> {
    this.writing ??= this.writeBatch().finally(() => {
      this.writing = undefined
      if (this.isBatchFull() && this.problem === undefined) void this.write()
    })
    return this.writing
  }

  private async writeBatch(): Promise<void> {
    try {
      await this.load()
      const batch = [...this.batch]
      const entries = batch.map(({ entry }) => entry)
      const { coverage } = this.tracker
      const unsaved = coverage.unsaved()
      if (entries.length + unsaved.length > 0) await this.add(entries, unsaved)
      coverage.saved(unsaved)
      this.batch = this.batch.slice(batch.length)
      this.batchBytes = this.batch.reduce((bytes, { entry }) => bytes + entry.payload.length, 0)
      for (const { done } of batch) done()
      this.track(entries)
      coverage.isWorthSaving ||= entries.length > 0
      for (const attachment of this.attachments.values()) attachment.wake()
      await this.redate()
      if (this.problem !== undefined) this.events.emit('incomplete')
      this.problem = undefined
    } catch (error) {
      if (this.problem === undefined) this.events.emit('unreliable')
      this.problem = (error as Error).message
      this.core.warnings.warn('archive', `Cannot write to the archive: ${this.problem}. Its messages wait in the log.`)
    }
  }

  private async add(entries: readonly ArchivedEntry[], coverage: readonly OriginCoverage[]): Promise<number> {
    const kept = entries.flatMap((entry) => this.core.eraser.admit(entry) ?? [])
    const added = await this.ask('add', kept, this.core.clock.monotonicMs(), coverage)
    for (const { origin, timeUncertain } of entries) if (timeUncertain) this.misdated.add(origin)
    this.records += added
    return added
  }

  private async redate(): Promise<void> {
    for (const origin of this.misdated) {
      const corrections = this.core.trueTimes.correctionsOf(origin)
      this.misdated.delete(origin)
      try {
        while (corrections.length > 0 && (await this.ask('redate', origin, corrections)));
      } catch (error) {
        this.misdated.add(origin)
        throw error
      }
    }
  }

  private load(): Promise<void> {
    this.loading ??= this.ask('state').then(
      async ({ coverage, migratedFromMs }) => {
        const isNew = coverage.length === 0 && migratedFromMs === undefined
        this.tracker.begin(new Coverage(coverage), isNew || this.logMayHaveLost, migratedFromMs)
        this.isLoaded = true
        this.track([])
        await this.extent().catch(() => {})
      },
      (error) => {
        this.loading = undefined
        throw error
      },
    )
    return this.loading
  }

  private beginAnew(aside: string): void {
    this.core.logger.error(`The archive was damaged, and what came before is set aside as ${aside}.`)
    this.generation++
    this.records = 0
    this.tracker.begin(new Coverage(), true)
    this.events.emit('unreliable')
    this.events.emit('incomplete')
  }

  private pruneLater(): void {
    const { clock, registry, warnings } = this.core
    clock.after(PRUNE_MS, async () => {
      const { ageMs, sizeBytes } = withDefaults(registry.get('archive', 'site'))
      const limits = { ageMs, sizeBytes, wallMs: clock.wallMs(), runningMs: clock.monotonicMs() }
      try {
        // This saves the coverage of an archive that has nothing else to write.
        if (this.isKept) await this.write()
        while (this.isKept && (await this.ask('prune', limits)));
        if (this.isKept) await this.extent()
      } catch (error) {
        warnings.warn('archive', `Cannot keep the archive within its limits: ${(error as Error).message}.`)
      }
      this.pruneLater()
    })
  }
}
