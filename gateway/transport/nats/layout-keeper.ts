import type { JetStreamManager } from '@nats-io/jetstream'
import type { KV } from '@nats-io/kv'
import type { NatsConnection } from '@nats-io/transport-node'
import type { Cancel, Clock } from '../../base/clock.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Entry } from '../../log/entry.ts'
import { channelSubject, routedSubject } from './channels.ts'
import { joinedLayout, type Layout, layoutIn, subjectsOf } from './layout.ts'
import { isOutdated, STREAM, streamInfo } from './resources.ts'
import { FIELD_SLOTS, fieldId, type RouteBy, type Slots } from './selectors.ts'

/** Longer than a carrier goes without asking about the stream. */
const LISTEN_MS = 15_000
const BETWEEN_LISTENS_MS = 300_000
/** So that a site which is only restarting is not shut out. */
const SILENT_LISTENS = 3
/** A carrier of 0.1.0 gives up within 25 s of the fence. If it is frozen, its consumers lapse within 90 s. */
const FENCE_MS = 120_000
const RETRY_MS = 30_000

interface KeeperParts {
  connection: NatsConnection
  manager: JetStreamManager
  bucket: KV
  clock: Clock
  warnings: ThrottledWarnings
  routeBy: RouteBy
}

/** Takes the stream through its stages, and gets slots for this site's fields. Until then, subjects just say less. */
export class LayoutKeeper {
  /** What the stream has been seen to say, and what it is to say. */
  private known: Layout
  private wanted: Layout
  private cancelStep: Cancel | undefined
  private cancelRetry: Cancel | undefined
  private writing = false
  private closed = false

  constructor(
    private readonly parts: KeeperParts,
    first: Layout,
  ) {
    this.known = first
    this.wanted = first
  }

  get slots(): Slots {
    return this.known.slots
  }

  subjectOf(entry: Entry): string {
    if (this.known.stage !== 'routed') return channelSubject(entry.topic, entry.origin)
    return routedSubject(entry, this.parts.routeBy, this.slots)
  }

  async start(): Promise<void> {
    void this.parts.connection.closed().then(() => this.close())
    if (this.unplacedFields().length > 0) await this.write()
    // Afterwards, since the client's own update begins with an empty question.
    this.awaitNextStage()
  }

  /** A stream's settings have no compare-and-set, so another site's write may have undone this one's. */
  observe(seen: Layout): void {
    this.learn(seen)
    if (!this.cancelRetry && !isSame(this.wanted, seen)) void this.write()
  }

  private close(): void {
    this.closed = true
    this.cancelStep?.()
    this.cancelRetry?.()
  }

  private learn(seen: Layout): void {
    const { stage } = this.known
    this.known = joinedLayout(this.known, seen)
    this.wanted = joinedLayout(this.wanted, seen)
    if (this.known.stage !== stage) this.awaitNextStage()
  }

  private awaitNextStage(): void {
    this.cancelStep?.()
    if (this.closed) return
    if (this.known.stage === 'open') this.listen(SILENT_LISTENS)
    else if (this.known.stage === 'fenced')
      this.cancelStep = this.parts.clock.after(FENCE_MS, () => this.advance('routed'))
  }

  /** Every carrier asks about the stream every few seconds, and only 0.1.0 does so with an empty question. */
  private listen(left: number): void {
    const { connection, clock, warnings } = this.parts
    if (connection.isClosed()) return
    const stop = (): void => {
      cancel()
      subscription.unsubscribe()
    }
    const again = (count: number): void => {
      stop()
      this.cancelStep = clock.after(BETWEEN_LISTENS_MS, () => this.listen(count))
    }
    const subscription = connection.subscribe(`$JS.API.STREAM.INFO.${STREAM}`, {
      callback: (error, message) => {
        if (this.cancelStep !== stop || (!error && message.data.length > 0)) return
        const cause = error
          ? `it cannot be told whether a site runs 0.1.0: ${error.message}`
          : 'a site seems still to run 0.1.0'
        warnings.warn('backbone open', `The backbone filters by topic alone, since ${cause}`)
        again(SILENT_LISTENS)
      },
    })
    const cancel = clock.after(LISTEN_MS, () => {
      if (left > 1) return again(left - 1)
      stop()
      this.advance('fenced')
    })
    this.cancelStep = stop
  }

  private advance(stage: Layout['stage']): void {
    this.wanted = joinedLayout(this.wanted, { ...this.wanted, stage })
    void this.write()
  }

  private async write(): Promise<void> {
    const { manager, clock, warnings } = this.parts
    if (this.writing || this.closed) return
    this.writing = true
    this.cancelRetry?.()
    this.cancelRetry = undefined
    try {
      await this.placeFields()
      const seen = layoutIn((await streamInfo(manager, STREAM)).config.subjects)
      if (seen?.id !== this.known.id) return
      this.learn(seen)
      const { wanted } = this
      if (!isSame(wanted, seen)) await manager.streams.update(STREAM, { subjects: subjectsOf(wanted) })
      this.learn(wanted)
    } catch (error) {
      if (this.closed) return
      const cause = (error as Error).message
      warnings.warn(
        'backbone layout',
        `The backbone filters less than it could, since ${STREAM} cannot be updated: ${cause}`,
      )
      this.cancelRetry = clock.after(RETRY_MS, () => void this.write())
    } finally {
      this.writing = false
    }
  }

  private unplacedFields(): string[][] {
    return Object.values(this.parts.routeBy)
      .flat()
      .filter((path) => !this.wanted.slots.includes(fieldId(path)))
  }

  private async placeFields(): Promise<void> {
    for (const path of this.unplacedFields()) {
      const field = fieldId(path)
      for (let slot = 0; slot < FIELD_SLOTS && !this.wanted.slots.includes(field); slot++) {
        if (this.wanted.slots[slot] !== undefined) continue
        const holder = await this.claim(slot, field)
        const slots = this.wanted.slots.map((each, at) => each ?? (at === slot ? holder : undefined))
        this.wanted = { ...this.wanted, slots }
      }
      if (this.wanted.slots.includes(field)) continue
      const cause = `its sites have named ${FIELD_SLOTS} other fields in overlay.routeBy`
      this.parts.warnings.warn(
        `backbone slot ${field}`,
        `The backbone cannot filter by ${path.join('.')}, since ${cause}`,
      )
    }
  }

  /** The bucket decides between sites that want one free slot. Gives the field that has it. */
  private async claim(slot: number, field: string): Promise<string> {
    const { bucket } = this.parts
    const key = `slot.${this.known.id}.${slot}`
    for (;;) {
      const found = await bucket.get(key)
      if (found?.operation === 'PUT') return found.string()
      try {
        await bucket.put(key, field, { previousSeq: found?.revision ?? 0 })
        return field
      } catch (error) {
        if (!isOutdated(error)) throw error
      }
    }
  }
}

function isSame(a: Layout, b: Layout): boolean {
  return subjectsOf(a).join() === subjectsOf(b).join()
}
