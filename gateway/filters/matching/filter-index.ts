import { type Filter, matches, matchesBesidesTopic } from '../filter.ts'
import { isRelayed, isStub, type Message } from '../message.ts'
import { isVisible } from '../visibility.ts'
import { filterRegions } from './filter-regions.ts'
import { LevelTrie } from './level-trie.ts'
import { RegionIndex } from './region-index.ts'

/** The groups of this many short topics are remembered, since most topics come again and again. */
const MAX_KNOWN_TOPICS = 1024
const MAX_KNOWN_LENGTH = 128

interface Member<Value> {
  readonly filter: Filter
  readonly value: Value
  readonly regionRemovers: (() => void)[]
}

/** The filters that share one topic filter. */
interface TopicGroup<Value> {
  size: number
  /** Those with no condition, area or visibility. */
  readonly plain: Set<Value>
  /** Like `plain`, for filters that match only this site's messages. */
  plainLocal?: Set<Value>
  selective?: RegionIndex<Member<Value>>
}

/**
 * Finds the filters that match a message. A trie narrows them down by topic, a `RegionIndex` by content and location,
 * and only what is left is tested.
 */
export class FilterIndex<Value> {
  readonly #groups = new LevelTrie<TopicGroup<Value>>()
  readonly #members = new Map<Value, Member<Value>>()
  readonly #known = new Map<string, TopicGroup<Value>[]>()

  get size(): number {
    return this.#members.size
  }

  /** Adding a value again replaces its filter. A filter must not be changed while it is in the index. */
  add(filter: Filter, value: Value): void {
    this.remove(value)
    const member: Member<Value> = { filter, value, regionRemovers: [] }
    this.#members.set(value, member)
    const group = this.#groups.getOrCreate(filter.topic.split('/'), () => ({ size: 0, plain: new Set() }))
    if (group.size++ === 0) this.#known.clear()
    if (!filter.condition && !filter.area && !filter.visible) {
      if (filter.local) group.plainLocal = (group.plainLocal ?? new Set<Value>()).add(value)
      else group.plain.add(value)
      return
    }
    group.selective ??= new RegionIndex()
    for (const region of filterRegions(filter)) member.regionRemovers.push(group.selective.add(region, member))
  }

  /** How many regions its filter has been made into. */
  regionsOf(value: Value): number {
    return this.#members.get(value)?.regionRemovers.length ?? 0
  }

  remove(value: Value): void {
    const member = this.#members.get(value)
    if (!member) return
    this.#members.delete(value)
    const levels = member.filter.topic.split('/')
    const group = this.#groups.get(levels) as TopicGroup<Value>
    group.plain.delete(value)
    group.plainLocal?.delete(value)
    for (const removeRegion of member.regionRemovers) removeRegion()
    if (--group.size > 0) return
    this.#groups.delete(levels)
    this.#known.clear()
  }

  /** The value of each matching filter, once, in no particular order. The array is the caller's to keep. */
  match(message: Message): Value[] {
    const groups = this.#groupsOf(message.topic)
    const only = groups.length === 1 ? groups[0] : undefined
    if (only && only.size === only.plain.size && !message.extras?.tx) return [...only.plain]
    const found: Value[] = []
    if (message.extras && isStub(message) && groups.some(({ selective }) => selective)) {
      // A stub lacks what the regions are searched by.
      for (const { filter, value } of this.#members.values()) if (matches(filter, message)) found.push(value)
      return found
    }
    for (const group of groups) matchGroup(group, message, found)
    return found
  }

  #groupsOf(topic: string): TopicGroup<Value>[] {
    let groups = this.#known.get(topic)
    if (groups) return groups
    groups = []
    collectGroups(this.#groups, topic, 0, groups)
    if (this.#known.size >= MAX_KNOWN_TOPICS) this.#known.clear()
    if (topic.length <= MAX_KNOWN_LENGTH) this.#known.set(topic, groups)
    return groups
  }
}

/** `node` stands for the levels of the topic before the character at `start`. */
function collectGroups<Group>(node: LevelTrie<Group>, topic: string, start: number, found: Group[]): void {
  const wildcardsApply = start > 0 || topic[0] !== '$'
  const anyRest = wildcardsApply && node.children.get('#')?.value
  if (anyRest) found.push(anyRest)
  if (start > topic.length) {
    if (node.value) found.push(node.value)
    return
  }
  const slash = topic.indexOf('/', start)
  const end = slash < 0 ? topic.length : slash
  const named = node.children.get(topic.slice(start, end))
  if (named) collectGroups(named, topic, end + 1, found)
  const anyLevel = wildcardsApply && node.children.get('+')
  if (anyLevel) collectGroups(anyLevel, topic, end + 1, found)
}

function matchGroup<Value>(group: TopicGroup<Value>, message: Message, found: Value[]): void {
  if (isVisible(undefined, message.extras?.tx?.stage)) {
    for (const value of group.plain) found.push(value)
    if (group.plainLocal && !isRelayed(message)) for (const value of group.plainLocal) found.push(value)
  }
  if (!group.selective) return
  for (const { filter, value } of group.selective.containing(message)) {
    if (matchesBesidesTopic(filter, message)) found.push(value)
  }
}
