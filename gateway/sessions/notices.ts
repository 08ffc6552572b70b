import { describeGap, type Gap } from './gap.ts'

const MAX_WAITING = 32

export interface Notice {
  type: 'gap' | 'bad-subscription' | 'bad-publish'
  message: string
  [detail: string]: unknown
}

export interface NoticesRecord {
  gaps: Gap[]
  others: Notice[]
}

/** What a session has to be told on `$me/notices`. It waits until the client subscribes, and gaps add up meanwhile. */
export class Notices {
  constructor(readonly record: NoticesRecord = { gaps: [], others: [] }) {}

  get hasGap(): boolean {
    return this.record.gaps.length > 0
  }

  get waiting(): boolean {
    return this.hasGap || this.record.others.length > 0
  }

  addGap({ cause, count }: Gap): void {
    const same = this.record.gaps.find((gap) => gap.cause === cause)
    if (same) same.count += count
    else this.record.gaps.push({ cause, count })
  }

  /** Only the latest are kept. */
  add(notice: Notice): void {
    this.record.others.push(notice)
    if (this.record.others.length > MAX_WAITING) this.record.others.shift()
  }

  take(withGaps: boolean): Notice | undefined {
    const gap = withGaps ? this.record.gaps.shift() : undefined
    if (!gap) return this.record.others.shift()
    return { type: 'gap', message: describeGap(gap), cause: gap.cause, ...(gap.count > 0 && { count: gap.count }) }
  }
}
