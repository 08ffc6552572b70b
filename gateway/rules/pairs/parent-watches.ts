import type { Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Entry } from '../../log/entry.ts'
import type { Network } from '../../overlay/links/network.ts'
import type { Retained } from '../../sessions/retained.ts'
import { type PairCondition, pairConditionOf } from './pair-condition.ts'
import { RegionMonitor, type Report } from './region-monitor.ts'
import { type Assignment, type FromChild, type FromParent, onGlobe } from './uplink-messages.ts'

const PARENT = 'parent'

interface Parts {
  clock: Clock
  feeds: Feeds
  retained: Retained
  network: Network
}

/** A child's monitors for its parent's `near` and `compare` rules. They go on while the uplink is down. */
export class ParentWatches {
  private readonly monitors = new Map<string, RegionMonitor>()

  constructor(private readonly parts: Parts) {}

  take(message: FromParent): void {
    if ('assignments' in message) this.follow(message.assignments)
    else if (message.region) this.monitors.get(message.id)?.setRegion(message.region)
    else this.monitors.get(message.id)?.reportAll(() => false)
  }

  all(): Iterable<RegionMonitor> {
    return this.monitors.values()
  }

  private follow(assignments: readonly Assignment[]): void {
    const wanted = new Set(assignments.map(({ id }) => id))
    for (const [id, monitor] of this.monitors) if (!wanted.has(id) && this.monitors.delete(id)) monitor.stop()
    for (const assignment of assignments) if (!this.monitors.has(assignment.id)) this.watch(assignment)
  }

  private watch({ id, distance, compare }: Assignment): void {
    const { network, retained } = this.parts
    const exact = pairConditionOf(compare ? { compare } : { near: [['*', '*']], distance }) as PairCondition
    const read: PairCondition['read'] = (message) =>
      exact.read(message).map(({ object, value }) => ({ object, value: onGlobe(value) }))
    const carries = (origin: string): boolean => network.serves(PARENT, origin)
    const mayRead = (entry: Entry): boolean => network.peers.get(PARENT)?.carries(entry, 'out') === true
    const send = ({ object, serial, value }: Report, entry: Entry): void => {
      const json = JSON.stringify({ id, object, serial } satisfies FromChild)
      network.peers.get(PARENT)?.send({ type: 'pair', json, entries: value === undefined ? [] : [entry] })
    }
    const monitor = new RegionMonitor({ ...exact, read }, this.parts, { mayRead, isFromMember: () => true }, send, {
      peer: PARENT,
      carries,
    })
    this.monitors.set(id, monitor)
    // A van that stands still may never say again where it is.
    for (const entry of exact.filters.flatMap((filter) => retained.matching(filter)))
      if (carries(entry.origin)) monitor.take(entry)
  }
}
