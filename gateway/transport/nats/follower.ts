import type { Filter } from '../../filters/filter.ts'
import type { Following, StreamPage } from '../../overlay/backbone/cluster.ts'
import { SubjectConsumer } from './channel.ts'
import { subjectsFor } from './channels.ts'
import type { Slots } from './selectors.ts'
import { type Extent, inOrder, type StoredMessage, type StreamReader } from './stream-reader.ts'

/** The least time between two rounds, which bounds the questions that a busy site asks. */
const BUSY_ROUND_MS = 20
const IDLE_ROUND_MS = 5000
/** A round asks where the stream ends if none has for this long. */
const SURVEY_MS = 4000
const RETRY_MS = 300
/** Longer than the cluster takes to elect a leader. */
const GIVE_UP_MS = 20_000

interface FollowerParts {
  stream: StreamReader
  pullBytes: number
  /** As the stream's own, but it rejects if the stream is no longer the same one. */
  extent(): Promise<Extent>
  slots(): Slots
  pageOf(messages: StoredMessage[]): Pick<StreamPage, 'posts' | 'unreadable'>
  /** The stream ends before what the site has had of it. */
  onRewound(last: number, cursor: number): void
  onLost(error: unknown): void
}

/**
 * Merges the site's channels in the stream's order, since a consumer has one subject filter. A message is given out
 * once every other channel is known to have nothing before it: by a later message of its own, or by a round of questions.
 */
export class Follower implements Following {
  private readonly channels = new Map<string, SubjectConsumer>()
  /** The slots by which the channels were chosen. */
  private slots = ''
  private waiter: ((page: StreamPage) => void) | undefined
  /** As of the latest survey. */
  private extent: Extent | undefined
  /** Rounds go on until the site has come this far. */
  private goal = 0
  private surveyedMs = Number.NEGATIVE_INFINITY
  private timer: NodeJS.Timeout | undefined
  private timerAtMs = 0
  private inRound = false
  private roundEndedMs = Number.NEGATIVE_INFINITY
  private failingSinceMs: number | undefined
  private releaseDue = false
  private closed = false

  constructor(
    private readonly parts: FollowerParts,
    private cursor: number,
    private filters: Filter[],
  ) {
    this.roundIn(0)
  }

  setFilters(filters: Filter[]): void {
    this.filters = filters
    // Before the first round it is not known whether the cursor is still in the stream.
    if (this.extent) this.openChannels()
  }

  next(done: (page: StreamPage) => void): void {
    this.waiter = done
    this.releaseSoon()
  }

  close(): void {
    this.closed = true
    clearTimeout(this.timer)
    for (const channel of this.channels.values()) channel.close()
  }

  private openChannels(): void {
    const { channels, parts } = this
    const subjects = subjectsFor(this.filters, parts.slots())
    this.slots = parts.slots().join()
    for (const [subject, channel] of channels) {
      if (subjects.includes(subject)) continue
      channel.close()
      channels.delete(subject)
    }
    for (const subject of this.closed ? [] : subjects) {
      if (channels.has(subject)) continue
      const onMessage = (): void => this.releaseSoon()
      channels.set(
        subject,
        new SubjectConsumer(parts.stream, subject, this.cursor, parts.pullBytes, onMessage, parts.extent),
      )
    }
    this.releaseSoon()
  }

  private releaseSoon(): void {
    if (this.releaseDue) return
    this.releaseDue = true
    setImmediate(() => {
      this.releaseDue = false
      if (!this.closed) this.release()
    })
  }

  private release(): void {
    const { waiter, extent, cursor } = this
    if (!waiter || !extent) return
    const channels = [...this.channels.values()]
    const complete = channels.length > 0 ? Math.min(...channels.map((each) => each.complete)) : extent.last
    const after = Math.max(cursor, extent.expired)
    const through = Math.max(after, complete)
    if (through <= cursor) {
      if (cursor < this.goal || channels.some(({ empty }) => !empty)) this.roundIn(BUSY_ROUND_MS)
      return
    }
    const messages = inOrder(channels.flatMap((channel) => channel.takeThrough(through)))
    this.cursor = through
    this.waiter = undefined
    waiter({ ...this.parts.pageOf(messages.filter(({ at }) => at > after)), after, through })
  }

  /** Counted from the end of the last one. */
  private roundIn(delayMs: number): void {
    const atMs = this.roundEndedMs + (this.failingSinceMs === undefined ? delayMs : RETRY_MS)
    if (this.inRound || this.closed || (this.timer && this.timerAtMs <= atMs)) return
    clearTimeout(this.timer)
    this.timerAtMs = atMs
    this.timer = setTimeout(() => void this.round(), Math.max(0, atMs - performance.now()))
  }

  private async round(): Promise<void> {
    this.timer = undefined
    this.inRound = true
    try {
      const last = await this.chooseEnd()
      const unsure = [...this.channels.values()].filter(({ empty, complete }) => empty && complete < last)
      await Promise.all(unsure.map((channel) => channel.probe(last)))
      this.failingSinceMs = undefined
    } catch (error) {
      this.failingSinceMs ??= performance.now()
      if (performance.now() - this.failingSinceMs > GIVE_UP_MS) this.parts.onLost(error)
    }
    this.inRound = false
    this.roundEndedMs = performance.now()
    this.roundIn(IDLE_ROUND_MS)
    this.releaseSoon()
  }

  /** With messages waiting, a round goes only as far as they need: what has been posted since would cost another. */
  private async chooseEnd(): Promise<number> {
    const channels = [...this.channels.values()]
    const isWaiting = channels.some(({ empty }) => !empty)
    const needed = Math.max(this.goal, ...channels.map(({ complete }) => complete))
    const isRecent = this.failingSinceMs === undefined && performance.now() - this.surveyedMs < SURVEY_MS
    // A replica may have delivered a message that the leader has yet to store. A lone server has all that it delivered.
    if (isRecent && !this.extent?.isReplicated) return needed
    const last = await this.survey()
    this.goal = isWaiting ? Math.min(this.goal, last) : last
    return isWaiting ? Math.min(needed, last) : last
  }

  /** Gives the stream's end. It comes first, so that the leader which finds a channel empty is known to have come this far. */
  private async survey(): Promise<number> {
    const extent = await this.parts.extent()
    const { last } = extent
    const isFirst = this.extent === undefined
    if (last < (this.extent?.last ?? this.cursor) && last < this.cursor) this.parts.onRewound(last, this.cursor)
    this.extent = extent
    this.surveyedMs = performance.now()
    if (isFirst || this.slots !== this.parts.slots().join()) this.openChannels()
    return last
  }
}
