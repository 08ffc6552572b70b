import { covers, keyOf, topicCovers } from './cover.ts'
import type { Filter } from './filter.ts'

/** Distinct filters, arranged so that those which may cover another are quick to find. */
export class FilterSet {
  private readonly byTopic = new Map<string, Map<string, Filter>>()
  private readonly wildTopics = new Set<string>()
  size = 0

  constructor(filters: Iterable<Filter> = []) {
    for (const filter of filters) this.add(filter)
  }

  has(filter: Filter): boolean {
    return this.byTopic.get(filter.topic)?.has(keyOf(filter)) ?? false
  }

  add(filter: Filter): void {
    if (this.has(filter)) return
    const group = this.byTopic.get(filter.topic) ?? new Map()
    this.byTopic.set(filter.topic, group.set(keyOf(filter), filter))
    if (/[+#]/.test(filter.topic)) this.wildTopics.add(filter.topic)
    this.size++
  }

  delete(filter: Filter): void {
    const group = this.byTopic.get(filter.topic)
    if (!group?.delete(keyOf(filter))) return
    this.size--
    if (group.size > 0) return
    this.byTopic.delete(filter.topic)
    this.wildTopics.delete(filter.topic)
  }

  *values(): Iterable<Filter> {
    for (const group of this.byTopic.values()) yield* group.values()
  }

  /** A member that covers `filter` and is `acceptable`, looking at `effort` members and topics at most. */
  covering(filter: Filter, effort: number, acceptable: (member: Filter) => boolean = () => true): Filter | undefined {
    const same = this.byTopic.get(filter.topic)?.get(keyOf(filter))
    if (same && acceptable(same)) return same
    let left = effort
    for (const topic of this.topicsAround(filter.topic)) {
      if (left-- <= 0) break
      if (!topicCovers(topic, filter.topic)) continue
      const group = this.byTopic.get(topic)
      const plain = group?.get(keyOf({ topic, visible: filter.visible }))
      if (plain && acceptable(plain)) return plain
      for (const member of group?.values() ?? []) {
        if (left-- <= 0) break
        if (covers(member, filter) && acceptable(member)) return member
      }
    }
    return undefined
  }

  private *topicsAround(topic: string): Iterable<string> {
    yield topic
    for (const wild of this.wildTopics) if (wild !== topic) yield wild
  }
}
