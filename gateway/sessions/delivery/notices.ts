import { Buffer } from 'node:buffer'
import type { Clock } from '../../base/clock.ts'
import { heapBytesOf } from '../../base/heap-bytes.ts'
import { LazySet } from '../../base/lazy-collections.ts'
import type { Charge } from '../../base/quota.ts'
import { describeGap, type Gap } from '../../feeds/gap.ts'
import { matches } from '../../filters/filter.ts'
import { topicMatches } from '../../filters/topic.ts'
import { type Entry, entryOf } from '../../log/entry.ts'
import { addressedTo, asDelivered, isPrivate } from '../private-topic.ts'
import type { Subscription } from '../subscription.ts'

const TOPIC = '$me/notices'
const MAX_WAITING = 32
const MIN_WAITING = 2
const GAP_INTERVAL_MS = 1000
const utf8 = new TextEncoder()

export interface Notice {
  type: 'gap' | 'bad-subscription' | 'bad-publish' | 'bad-id'
  message: string
  [detail: string]: unknown
}

export interface NoticesRecord {
  gaps: Gap[]
  others: Notice[]
}

/** Whether a notice that another version of the session had in hand is to be sent. A count must not be told twice. */
export function isNoticeOwed({ topic, payload }: Entry, mayHaveBeenSent: boolean): boolean {
  return asDelivered(topic) === TOPIC && !(mayHaveBeenSent && Buffer.from(payload).includes('"count":'))
}

/** What a session has to be told on `$me/notices`. It waits until the client subscribes, and gaps add up meanwhile. */
export class Notices {
  record: NoticesRecord = { gaps: [], others: [] }
  private readonly subscriptions = new LazySet<Subscription>()
  private gapsPaused = false

  constructor(
    private readonly clientId: string,
    private readonly clock: Clock,
    private readonly wake: () => void,
    private readonly charge: Charge,
  ) {}

  restore(record: NoticesRecord): void {
    this.record = record
    this.weigh()
  }

  subscribed(subscription: Subscription): void {
    const { topic } = subscription.filter
    if (isPrivate(topic) && topicMatches(topic, TOPIC)) this.subscriptions.add(subscription)
  }

  unsubscribed(subscription: Subscription): void {
    this.subscriptions.delete(subscription)
  }

  addGap({ cause, count }: Gap): void {
    // Added to a count, a gap of unknown size would pass for none.
    const same = this.record.gaps.find((gap) => gap.cause === cause && (gap.count === 0) === (count === 0))
    if (same) same.count += count
    else this.record.gaps.push({ cause, count })
  }

  /** Only the latest are kept: two, if its user has no room for more. */
  add(notice: Notice): void {
    // It is given again at each connection.
    if (notice.type === 'bad-id') this.record.others = this.record.others.filter(({ type }) => type !== notice.type)
    const { others } = this.record
    // A copy, since a piece of a long topic keeps all of it in memory.
    others.push(structuredClone(notice))
    if (others.length > (heapBytesOf(notice) > this.charge.room ? MIN_WAITING : MAX_WAITING)) others.shift()
    this.weigh()
  }

  get isDue(): boolean {
    const { gaps, others } = this.record
    return this.subscriptions.size > 0 && (others.length > 0 || (gaps.length > 0 && !this.gapsPaused))
  }

  next(): { entry: Entry; subscriptions: Subscription[] } | undefined {
    if (!this.isDue) return undefined
    const notice = this.nextGap() ?? this.record.others.shift()
    if (!notice) return undefined
    this.weigh()
    const payload = utf8.encode(JSON.stringify(notice))
    const draft = { topic: addressedTo(this.clientId, TOPIC), payload, qos: 1, retain: false, publisher: '' } as const
    const entry = entryOf(draft, '', 0, this.clock.wallMs(), 0)
    const wants = ({ spans }: Subscription): boolean => spans.some(({ filter }) => matches(filter, entry))
    return { entry, subscriptions: [...this.subscriptions].filter(wants) }
  }

  private weigh(): void {
    this.charge.set(this.record.others.reduce((bytes, notice) => bytes + heapBytesOf(notice), 0))
  }

  private nextGap(): Notice | undefined {
    const gap = this.gapsPaused ? undefined : this.record.gaps.shift()
    if (!gap) return undefined
    if (this.record.gaps.length === 0) {
      this.gapsPaused = true
      this.clock.after(GAP_INTERVAL_MS, () => {
        this.gapsPaused = false
        this.wake()
      })
    }
    return { type: 'gap', message: describeGap(gap), cause: gap.cause, ...(gap.count > 0 && { count: gap.count }) }
  }
}
