import { createHash } from 'node:crypto'
import type { Clock } from '../../base/clock.ts'
import { matches } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { peerKey } from '../../overlay/links/link.ts'
import type { Network } from '../../overlay/links/network.ts'
import type { Peer } from '../../overlay/links/peer.ts'
import type { Location } from '../../places/location.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { Task } from '../runner.ts'
import type { PairCondition } from './pair-condition.ts'
import { MAX_OBJECTS } from './pair-coordinator.ts'
import { quotation, type Region, type Report } from './region-monitor.ts'
import { type FromParent, onGlobe, readFromChild } from './uplink-messages.ts'

/** A child's objects are lost once its uplink has been down for this long. */
const LOST_AFTER_MS = 30_000

interface Watch {
  task: Task
  condition: PairCondition
  /** The latest report of each object that a child has. */
  reports: Map<string, Report>
}

/** Has this gateway's children watch their own objects for the site's pair rules, so that few values cross an uplink. */
export class ChildWatches {
  private watches = new Map<string, Watch>()
  private readonly ids = new Map<string, string>()

  constructor(
    private readonly parts: { clock: Clock; network: Network; registry: Registry },
    private readonly onReport: (rule: string, report: Report) => void,
  ) {
    parts.network.watchers.push({ up: (peer) => this.linked(peer), down: (peer) => this.loseLater(peer) })
  }

  follow(rules: Iterable<Pick<Watch, 'task' | 'condition'>>): void {
    const before = this.watches
    this.watches = new Map()
    this.ids.clear()
    for (const { task, condition } of rules) {
      const id = createHash('sha256').update(`${task.name} ${task.fingerprint}`).digest('base64url').slice(0, 12)
      this.ids.set(task.name, id)
      this.watches.set(id, before.get(id) ?? { task, condition, reports: new Map() })
    }
    if (before.size !== this.watches.size || [...before.keys()].some((id) => !this.watches.has(id)))
      for (const child of this.children()) this.assign(child)
  }

  /** For a coordinator that knows nothing. */
  reportAll(rule: string): void {
    const id = this.ids.get(rule)
    if (id !== undefined) for (const child of this.children()) tell(child, { id })
  }

  setRegion(rule: string, { child, ...region }: Region): void {
    const id = this.ids.get(rule)
    const peer = this.parts.network.peers.get(peerKey({ kind: 'child', name: child ?? '' }))
    if (id !== undefined && peer) tell(peer, { id, region })
  }

  /** `entries` have passed the uplink's checks, like any message of that child. */
  take(json: string, [entry]: readonly Entry[], child: Peer): void {
    const said = readFromChild(json)
    const watch = said && this.watches.get(said.id)
    if (!said) return
    if (!watch) {
      this.assign(child)
      return
    }
    const { id, object, serial } = said
    const { task, condition, reports } = watch
    const isWanted =
      entry &&
      condition.filters.some((filter) => matches(filter, entry)) &&
      task.mayRead(entry) &&
      task.isFromMember(entry)
    const value = isWanted ? condition.read(entry).find((each) => each.object === object)?.value : undefined
    if (entry && value !== undefined && (reports.has(object) || reports.size < MAX_OBJECTS)) {
      const report = {
        object,
        serial,
        value: this.seenHere(value, child),
        message: quotation(entry),
        child: child.name,
      }
      reports.set(object, report)
      this.onReport(task.name, report)
      return
    }
    this.lose(watch, child, [object])
    tell(child, { id, region: { object, serial, radius: Number.MAX_VALUE } })
  }

  /** Two vans may each have a place of one name that this site does not know. */
  private seenHere(said: unknown, { name }: Peer): unknown {
    const value = onGlobe(said)
    const { place, floor } = Object(value) as Location
    if (place === undefined || this.parts.registry.places.has(place)) return value
    return { ...(value as Location), place: `${name}/${place}`, floor: `${name}/${floor}` }
  }

  private lose({ task, reports }: Watch, child: Peer, objects: readonly string[]): void {
    for (const object of objects) {
      const report = reports.get(object)
      if (report?.child === child.name && reports.delete(object))
        this.onReport(task.name, { ...report, value: undefined })
    }
  }

  private loseLater(peer: Peer): void {
    if (peer.kind !== 'child') return
    const known = [...this.watches.values()].map((watch) => ({ watch, reports: [...watch.reports.values()] }))
    if (known.every(({ reports }) => reports.length === 0)) return
    this.parts.clock.after(LOST_AFTER_MS, () => {
      // A child that is back has reported each of its objects anew.
      for (const { watch, reports } of known) {
        const silent = reports.filter((report) => watch.reports.get(report.object) === report)
        this.lose(
          watch,
          peer,
          silent.map(({ object }) => object),
        )
      }
    })
  }

  private linked(peer: Peer): void {
    if (peer.kind !== 'child' || this.watches.size === 0) return
    for (const id of this.watches.keys()) tell(peer, { id })
    this.assign(peer)
  }

  private assign(child: Peer): void {
    const assignments = [...this.watches].map(([id, { task }]) => {
      const { distance, compare } = task.rule
      return { id, distance, compare }
    })
    tell(child, { assignments })
  }

  private children(): Peer[] {
    return this.parts.network.upPeers().filter(({ kind }) => kind === 'child')
  }
}

function tell(child: Peer, message: FromParent): void {
  child.send({ type: 'pair', json: JSON.stringify(message), entries: [] })
}
