import type { Clock } from '../../base/clock.ts'
import type { Feed, FeedOptions } from '../../feeds/feed.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Message } from '../../filters/message.ts'
import type { Entry } from '../../log/entry.ts'
import { fieldsOf } from '../evaluator.ts'
import type { Task } from '../runner.ts'
import type { PairCondition } from './pair-condition.ts'
import { MAX_OBJECTS } from './pair-coordinator.ts'

/** One object's value, and the message that it is from. */
export interface Report {
  object: string
  /** Counts this monitor's reports, so that a region that answers an earlier one is known to be stale. */
  serial: number
  value: unknown
  message: Pick<Message, 'topic' | 'publisher' | 'time' | 'location'> & { fields: Record<string, unknown> }
  /** The member's child that has the object. */
  child?: string | undefined
}

/** Without a radius, the object is to be reported now. */
export interface Region {
  object: string
  serial: number
  radius?: number | undefined
  /** The object enters at another gateway now. */
  forget?: true
  child?: string | undefined
}

interface Watched {
  value: unknown
  message: Entry
  reported: { serial: number; value: unknown }
  radius: number | undefined
}

/** Watches, for one rule, what enters at this gateway, and says nothing of an object while it is in its safe region. */
export class RegionMonitor {
  private readonly feed: Feed
  private readonly watched = new Map<string, Watched>()
  private serial = 0

  constructor(
    private readonly condition: PairCondition,
    private readonly parts: { feeds: Feeds; clock: Clock },
    private readonly task: Pick<Task, 'mayRead' | 'isFromMember'>,
    private readonly send: (report: Report, entry: Entry) => void,
    /** By default, what enters at this gateway. */
    reach: FeedOptions = { pinsOnly: true, carries: (origin) => origin === parts.feeds.log.origin },
  ) {
    const { feeds, clock } = parts
    const read = (): void => {
      for (let entry = feed.peek(); entry && feed.spans.size > 0; entry = feed.peek()) {
        feed.take(entry)
        this.take(entry)
      }
      feed.releaseTaken()
    }
    const reader = { wake: () => clock.soon(read), gap: () => {}, checkpoint: () => {}, inFlight: () => [] }
    const feed = feeds.open(reader, reach)
    this.feed = feed
    feed.attend(true)
    for (const filter of condition.filters) feeds.addSpan({ feed, filter, begins: feed.present(), bestEffort: true })
  }

  take(entry: Entry): void {
    if (!this.task.mayRead(entry)) return
    for (const { object, value: said } of this.condition.read(entry)) {
      const known = this.watched.get(object)
      const value = this.task.isFromMember(entry) ? said : undefined
      if (!known && (value === undefined || this.watched.size >= MAX_OBJECTS)) continue
      const watched = { reported: { serial: 0, value }, radius: undefined, ...known, value, message: entry }
      this.watched.set(object, watched)
      this.review(object, watched)
    }
  }

  has(object: string): boolean {
    return this.watched.has(object)
  }

  setRegion({ object, serial, radius, forget }: Region): void {
    const watched = this.watched.get(object)
    if (watched?.reported.serial !== serial) return
    watched.radius = radius
    if (forget) this.watched.delete(object)
    else this.review(object, watched)
  }

  /** For a coordinator that knows nothing. What `isGone` has passed to another gateway. */
  reportAll(isGone: (object: string) => boolean): void {
    for (const [object, watched] of [...this.watched]) {
      if (isGone(object)) this.watched.delete(object)
      else this.review(object, Object.assign(watched, { radius: undefined }))
    }
  }

  /** An object whose last message has been erased is lost. */
  forgetErased(isErased: (message: Message) => boolean): void {
    for (const [object, watched] of [...this.watched])
      if (isErased(watched.message)) this.review(object, Object.assign(watched, { value: undefined }))
  }

  stop(): void {
    this.parts.feeds.close(this.feed)
  }

  private review(object: string, watched: Watched): void {
    const { value, reported, radius, message } = watched
    if (value !== undefined && radius !== undefined && this.condition.metric.drift(reported.value, value) < radius)
      return
    watched.reported = { serial: ++this.serial, value }
    watched.radius = undefined
    if (value === undefined) this.watched.delete(object)
    this.send({ object, serial: this.serial, value, message: quotation(message) }, message)
  }
}

export function quotation(message: Message): Report['message'] {
  const { topic, publisher, time, location } = message
  return { topic, publisher, time, location, fields: fieldsOf(message) }
}
