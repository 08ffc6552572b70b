import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { Core } from '../../broker/core.ts'
import { DurableSubscriber } from '../../broker/durable-subscriber.ts'
import { isRelayed } from '../../filters/message.ts'
import type { Entry } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import type { ArchivedEntry, ArchivePage, ArchiveQuery } from '../../store/archive/archive-file.ts'
import { ARCHIVE_FILE, ArchiveStore } from '../../store/archive/archive-store.ts'

/** The archive's own record that it has missed something. */
export const GAP_TOPIC = `${OWN_TOPIC_PREFIX}gap`
const PREFIX = 'archive/'
/** Other sites' messages have a session of their own, so that a change of `sites` loses none of this site's. */
const RELAYED_PREFIX = 'archive-relayed/'
const DEFAULT_TOPICS = ['waypost/button/#', 'waypost/event/#', 'waypost/track/#']
const DEFAULT_AGE_MS = 400 * 86_400_000
const DEFAULT_SIZE_BYTES = 1e9
const BATCH = 1024
const BATCH_BYTES = 4 << 20
/** The log has them meanwhile, so there is no hurry to write. */
const GATHER_MS = 1000
const PRUNE_MS = 60_000

export function archived({ origin, seq, time, topic, payload, publisher, location, extras }: Entry): ArchivedEntry {
  // A copy, or the whole buffer that the payload is a slice of would be sent along.
  return {
    origin,
    seq,
    time,
    topic,
    payload: new Uint8Array(payload),
    publisher,
    location,
    timeUncertain: extras?.timeUncertain === true,
  }
}

/** Keeps what the site's `archive` names, if it names this gateway. */
export class Archive {
  private store: ArchiveStore | undefined
  private attachments: { wake(): void; detach(): void }[] = []
  private batch: { entry: ArchivedEntry; done(): void }[] = []
  private batchBytes = 0
  private writing = false
  private problem: string | undefined
  private gaps = 0

  constructor(
    private readonly core: Core,
    private readonly folder: string,
  ) {
    core.registry.onChange(({ kind }) => kind === 'archive' && this.review())
    core.health.include(() => (this.problem === undefined ? {} : { archiveProblem: this.problem }))
    this.review()
    this.pruneLater()
  }

  /** An archive that is no longer added to can still be searched. */
  get exists(): boolean {
    return this.attachments.length > 0 || existsSync(join(this.folder, ARCHIVE_FILE))
  }

  search(query: ArchiveQuery): Promise<ArchivePage> {
    return this.open().ask('search', query)
  }

  async stop(): Promise<void> {
    this.detach()
    await this.store?.close()
  }

  private review(): void {
    const { core } = this
    const definition = core.registry.get('archive', 'site')
    this.detach()
    if (!definition || definition.gateways?.includes(core.name) === false) {
      for (const prefix of [PREFIX, RELAYED_PREFIX]) DurableSubscriber.endOthers(core, prefix, [])
      return
    }
    const topics = definition.topics ?? DEFAULT_TOPICS
    this.attach(PREFIX, topics, () => true)
    if (definition.sites === 'all') this.attach(RELAYED_PREFIX, topics, isRelayed)
    else DurableSubscriber.endOthers(core, RELAYED_PREFIX, [])
  }

  private detach(): void {
    for (const attachment of this.attachments.splice(0)) attachment.detach()
  }

  private attach(prefix: string, topics: readonly string[], keeps: (entry: Entry) => boolean): void {
    const { core } = this
    const subscription = new DurableSubscriber(core, prefix + core.name, [...topics, '$me/notices'])
    const attachment = subscription.attach({
      window: BATCH,
      writable: () => !this.isBatchFull(),
      take: (_, entry, done) => {
        if (isPrivate(entry.topic)) this.add(this.gapEntry(entry.payload), done)
        else if (keeps(entry)) this.add(archived(entry), done)
        else core.clock.soon(done)
        return true
      },
    })
    this.attachments.push(attachment)
  }

  private isBatchFull(): boolean {
    return this.batch.length >= BATCH || this.batchBytes >= BATCH_BYTES
  }

  private gapEntry(payload: Uint8Array): ArchivedEntry {
    const { clock, name } = this.core
    return {
      origin: '',
      seq: ++this.gaps,
      time: clock.wallMs(),
      topic: GAP_TOPIC,
      payload,
      publisher: name,
      timeUncertain: false,
    }
  }

  private add(entry: ArchivedEntry, done: () => void): void {
    const { clock } = this.core
    if (this.batch.push({ entry, done }) === 1) clock.after(GATHER_MS, () => this.write())
    this.batchBytes += entry.payload.length
    if (this.isBatchFull()) clock.soon(() => this.write())
  }

  private async write(): Promise<void> {
    const { clock, warnings } = this.core
    const batch = [...this.batch]
    if (this.writing || batch.length === 0) return
    this.writing = true
    try {
      await this.open().ask(
        'add',
        batch.map(({ entry }) => entry),
        clock.monotonicMs(),
      )
      this.problem = undefined
      this.batch = this.batch.slice(batch.length)
      this.batchBytes = this.batch.reduce((bytes, { entry }) => bytes + entry.payload.length, 0)
      for (const { done } of batch) done()
      for (const attachment of this.attachments) attachment.wake()
    } catch (error) {
      this.problem = (error as Error).message
      warnings.warn('archive', `Cannot write to the archive: ${this.problem}. Its messages wait in the log.`)
    }
    this.writing = false
    if (this.batch.length > 0) clock.after(this.isBatchFull() && !this.problem ? 0 : GATHER_MS, () => this.write())
  }

  private pruneLater(): void {
    const { clock, registry, warnings } = this.core
    clock.after(PRUNE_MS, async () => {
      const { ageMs = DEFAULT_AGE_MS, sizeBytes = DEFAULT_SIZE_BYTES } = registry.get('archive', 'site') ?? {}
      const limits = { ageMs, sizeBytes, wallMs: clock.wallMs(), runningMs: clock.monotonicMs() }
      try {
        while (this.attachments.length > 0 && (await this.open().ask('prune', limits)));
      } catch (error) {
        warnings.warn('archive', `Cannot keep the archive within its limits: ${(error as Error).message}.`)
      }
      this.pruneLater()
    })
  }

  private open(): ArchiveStore {
    this.store ??= new ArchiveStore(join(this.folder, ARCHIVE_FILE), (aside) => {
      const message = `The archive was damaged, and what came before is set aside as ${aside}.`
      this.core.logger.error(message)
      this.add(this.gapEntry(Buffer.from(JSON.stringify({ message }))), () => {})
    })
    return this.store
  }
}
