import type { Cancel, Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Network } from '../../overlay/links/network.ts'
import type { Channel, Mesh } from '../../overlay/mesh/mesh.ts'
import type { Retained } from '../../sessions/retained.ts'
import type { ErasedData } from '../../site/erasure/erased-data.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { Checkpoints } from '../checkpoints/checkpoints.ts'
import type { Task } from '../runner.ts'
import { ChildWatches } from './child-watches.ts'
import { type PairCondition, pairConditionOf } from './pair-condition.ts'
import { PairRunner } from './pair-runner.ts'
import { ParentWatches } from './parent-watches.ts'
import { type Region, RegionMonitor, type Report } from './region-monitor.ts'

/** The disks hold the coordinates at which an object entered its place. By this time a new owner has corrected them. */
const CORRECTED_AFTER_MS = 1500

interface PairRulesParts {
  mesh: Mesh
  clock: Clock
  feeds: Feeds
  retained: Retained
  checkpoints: Checkpoints
  network: Network
  registry: Registry
  ownerOf(rule: string): string | undefined
}

type PairMessage = { rule: string } & ({ report: Report } | { region: Region } | { again: true })

interface Watch {
  task: Task
  condition: PairCondition
  monitor: RegionMonitor
  runner?: PairRunner | undefined
  cancelRecall?: Cancel
}

/** The `near` and `compare` rules. Every member and child has a monitor for each, and its owner has the coordinator. */
export class PairRules {
  private readonly watches = new Map<string, Watch>()
  private readonly channel: Channel<PairMessage>
  private readonly children: ChildWatches
  private readonly forParent: ParentWatches

  constructor(private readonly parts: PairRulesParts) {
    this.channel = parts.mesh.channel('pairs', (message, from) => this.receive(message, from))
    this.children = new ChildWatches(parts, (rule, report) => this.send(parts.ownerOf(rule), { rule, report }))
    this.forParent = new ParentWatches(parts)
    parts.network.on('pair', ({ json, entries }, peer) => {
      if (peer.kind === 'child') this.children.take(json, entries, peer)
      else if (peer.kind === 'parent') this.forParent.take(JSON.parse(json))
    })
    // Reports and regions may have been lost, and objects have changed hands.
    parts.mesh.onOwnersChange(() => {
      for (const name of this.watches.keys()) this.reportAll(name)
    })
  }

  /** Keeps a monitor for each of the tasks that is such a rule, and for no other. */
  follow(tasks: ReadonlyMap<string, Task>): void {
    for (const [name, { task, monitor, cancelRecall }] of this.watches) {
      if (tasks.get(name)?.fingerprint === task.fingerprint) continue
      cancelRecall?.()
      monitor.stop()
      this.watches.delete(name)
    }
    for (const [name, task] of tasks) {
      const condition = this.watches.has(name) ? undefined : pairConditionOf(task.rule)
      if (!condition) continue
      const send = (report: Report): void => this.send(this.parts.ownerOf(name), { rule: name, report })
      const monitor = new RegionMonitor(condition, this.parts, task, send)
      this.watches.set(name, { task, condition, monitor })
      this.reportAll(name)
    }
    this.children.follow(this.watches.values())
  }

  /** Starts the coordinator of such a rule here. Returns nothing for another kind. */
  coordinator(name: string): { stop(): void } | undefined {
    const watch = this.watches.get(name)
    if (!watch) return undefined
    const { mesh } = this.parts
    watch.runner = new PairRunner(watch.task, watch.condition, this.parts, (to, region) =>
      this.send(to, { rule: name, region }),
    )
    for (const member of [mesh.self, ...mesh.linked()]) this.send(member, { rule: name, again: true })
    return { stop: () => Object.assign(watch, { runner: undefined }) }
  }

  forgetErased(erased: ErasedData): void {
    for (const monitor of [...[...this.watches.values()].map((watch) => watch.monitor), ...this.forParent.all()])
      monitor.forgetErased(
        ({ topic, publisher, time }) => erased.judge({ origin: '', topic, publisher, time }) !== 'other',
      )
  }

  private reportAll(name: string): void {
    const { mesh, retained, clock } = this.parts
    const watch = this.watches.get(name)
    if (!watch) return
    const { task, condition, monitor } = watch
    const isElsewhere = (object: string): boolean =>
      task.rule.near !== undefined && (mesh.isMember(object) ? object !== mesh.self : !mesh.owns(object))
    monitor.reportAll(isElsewhere)
    this.children.reportAll(name)
    if (!task.rule.near) return
    // An object that stands still may never say again where it is.
    watch.cancelRecall?.()
    watch.cancelRecall = clock.after(CORRECTED_AFTER_MS, () => {
      for (const entry of condition.filters.flatMap((filter) => retained.matching(filter))) {
        const [said] = condition.read(entry)
        if (said && retained.isInSite(entry.origin) && !isElsewhere(said.object) && !monitor.has(said.object))
          monitor.take(entry)
      }
    })
  }

  private send(member: string | undefined, message: PairMessage): void {
    const { mesh, clock } = this.parts
    if (member === mesh.self) clock.soon(() => this.receive(message, member))
    else if (member !== undefined) this.channel.send(member, message)
  }

  private receive(message: PairMessage, from: string): void {
    const watch = this.watches.get(message.rule)
    if ('report' in message) watch?.runner?.take(message.report, from)
    else if ('again' in message) this.reportAll(message.rule)
    else if (message.region.child === undefined) watch?.monitor.setRegion(message.region)
    else this.children.setRegion(message.rule, message.region)
  }
}
