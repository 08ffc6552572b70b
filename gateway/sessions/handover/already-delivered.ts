import { type Span, spansEntry } from '../../feeds/span.ts'
import { matches } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import { followed } from '../../places/area-spec.ts'
import type { Subscription } from '../subscription.ts'
import type { Subscriptions } from '../subscriptions.ts'

/** A subscription of this or another version of the session. */
export interface SubscriptionView extends Pick<Subscription, 'filter' | 'options' | 'began'> {
  spans: readonly Pick<Span, 'filter' | 'begins' | 'ends'>[]
}

/**
 * A merge reads the log again for the subscriptions that only one version of the session had. The other version may
 * have delivered the same entries for an overlapping subscription, and the client must not get them twice.
 */
export class AlreadyDelivered {
  /** The subscriptions whose spans a merge has cut past their beginning, and how far at most. */
  private cut: Subscription[] = []
  private through: Frontier = {}
  private revision = -1

  constructor(private readonly subscriptions: Subscriptions) {}

  /** Those of `wanting` under whose prefix the entry has not gone out yet. */
  without(entry: Entry, wanting: Subscription[]): Subscription[] {
    if (this.revision !== this.subscriptions.revision) this.refresh()
    if (this.cut.length === 0 || entry.seq > seqAt(this.through, entry.origin)) return wanting
    return wanting.filter(({ filter }) => !wasDelivered(this.cut, filter.prefix, entry))
  }

  private refresh(): void {
    this.revision = this.subscriptions.revision
    this.cut = [...this.subscriptions.values()].filter(
      (each) => isAccountable(each) && each.spans.some(({ begins }) => !isWithin(begins, each.began)),
    )
    this.through = this.cut.reduce((all, { spans }) => joined(all, spans.at(-1)?.begins ?? {}), {})
  }
}

/** Whether one of the subscriptions was held over the entry and has been cut past it, and so has had it from the log. */
export function wasDelivered(subscriptions: readonly SubscriptionView[], prefix: string, entry: Entry): boolean {
  return subscriptions.some((each) => {
    const { filter, began, spans } = each
    const last = spans.at(-1)
    if (!last || filter.prefix !== prefix || !isAccountable(each) || entry.seq <= seqAt(began, entry.origin))
      return false
    return !spans.some((span) => spansEntry(span, entry)) && matches(last.filter, entry)
  })
}

/** Whether it can tell what it has delivered. One that moves no longer knows where it has been, nor a group who had what. */
function isAccountable({ options, filter }: SubscriptionView): boolean {
  return options.qos > 0 && !options.noLocal && !filter.share && !(filter.area && followed(filter.area))
}
