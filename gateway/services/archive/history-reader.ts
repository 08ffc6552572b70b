import { ENDS_OF_TIME_MS } from '../../base/clock.ts'
import type { Core } from '../../broker/core.ts'
import { parseSubscriptionFilter } from '../../filters/subscription-filter.ts'
import { byName, followed } from '../../places/area-spec.ts'
import { checkArea } from '../../places/check-area.ts'
import { resolveArea } from '../../places/resolve-area.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import { asText } from '../watches.ts'
import { historyFormats } from './history-formats.ts'
import type { History, HistoryPage, HistoryRequest } from './history-page.ts'
import { type Found, searchHistory } from './history-search.ts'
import { OpenSearches } from './open-searches.ts'
import type { SiteArchives } from './site-archives.ts'

const MAX_SEARCHES = 8
const PAGE_MESSAGES = 2000
const PAGE_BYTES = 2 << 20
const PAGE_MS = 2000
const MAX_FILE_BYTES = 16e6

/** Searches of the past, a page at a time. */
export class HistoryReader implements History {
  private readonly searches: OpenSearches<AsyncGenerator<Found>>

  constructor(
    private readonly core: Core,
    private readonly archives: SiteArchives,
  ) {
    this.searches = new OpenSearches(core.clock, MAX_SEARCHES)
  }

  /** With the rights of `user`, or else of the operator, who has the data folder anyway. Rejects with the cause. */
  async first(
    { filter: text, fromMs = -ENDS_OF_TIME_MS, toMs = ENDS_OF_TIME_MS }: HistoryRequest,
    user?: string,
  ): Promise<HistoryPage> {
    const { registry, limits } = this.core
    const { topic, condition, area: written, past, share, visible, holdMs } = parseSubscriptionFilter(text, limits)
    const area = written && byName(written, registry.places)
    if (past || share || visible || holdMs || isPrivate(topic) || (area && followed(area)))
      throw new Error('history has no $past, $share, $visible, $hold, $me or myLoc.')
    if (area) checkArea(area, registry.places)
    const filter = { topic, condition, area: area && resolveArea(area, registry.places) }
    const id = this.searches.add(searchHistory(this.core, this.archives, { filter, fromMs, toMs }), user)
    return this.next(id, user)
  }

  async next(id: string, user?: string): Promise<HistoryPage> {
    const { clock, access } = this.core
    const found = this.searches.renew(id, user)
    const page: HistoryPage = { messages: [], gaps: [] }
    const untilMs = clock.monotonicMs() + PAGE_MS
    for (let bytes = 0; page.messages.length < PAGE_MESSAGES && bytes < PAGE_BYTES && clock.monotonicMs() < untilMs; ) {
      const { done, value } = await found.next()
      if (done) {
        this.searches.end(id)
        return page
      }
      if (value && 'gap' in value) page.gaps.push(value.gap)
      else if (value && access.maySearch(user, value.topic)) {
        const { time, timeUncertain, topic, publisher, location, payload } = value
        const when = { time: new Date(time).toISOString(), timeUncertain: timeUncertain || undefined }
        page.messages.push({ ...when, topic, publisher, place: location?.place ?? null, location, ...asText(payload) })
        bytes += payload.length
      }
    }
    return { ...page, id }
  }

  async file(request: HistoryRequest, formatName: 'csv' | 'gpx', user?: string): Promise<string> {
    const format = historyFormats[formatName]()
    let [text, bytes] = [format.head, 0]
    for (let page = await this.first(request, user); ; page = await this.next(page.id, user)) {
      text += page.messages.map(format.message).join('')
      bytes += page.messages.reduce((sum, { topic, payload }) => sum + topic.length + payload.length + 64, 0)
      if (page.id === undefined) return text + format.tail()
      if (bytes > MAX_FILE_BYTES) {
        this.searches.end(page.id)
        throw new Error(
          `that is more than ${MAX_FILE_BYTES / 1e6} MB. Choose a shorter time, or use "waypost history".`,
        )
      }
    }
  }
}
