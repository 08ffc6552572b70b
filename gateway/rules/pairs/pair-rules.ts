import type { Cancel, Clock } from '../../base/clock.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Channel, Mesh } from '../../overlay/mesh/mesh.ts'
import type { Retained } from '../../sessions/retained.ts'
import type { Checkpoints } from '../checkpoints/checkpoints.ts'
import type { Task } from '../runner.ts'
import { type Pairing, pairingOf } from './pair-condition.ts'
import { PairRunner } from './pair-runner.ts'
import { Lookout, type Region, type Report } from './region-monitor.ts'

/** The disks hold the coordinates at which an object entered its place. By this time a new owner has corrected them. */
const CORRECTED_AFTER_MS = 1500

interface PairRulesParts {
  mesh: Mesh
  clock: Clock
  feeds: Feeds
  retained: Retained
  checkpoints: Checkpoints
  ownerOf(rule: string): string | undefined
}

type Letter = { rule: string } & ({ report: Report } | { region: Region } | { again: true })

interface Watch {
  task: Task
  pairing: Pairing
  lookout: Lookout
  runner?: PairRunner | undefined
  cancelRecall?: Cancel
}

/** The `near` and `compare` rules. Every member has a lookout for each, and its owner has the referee. */
export class PairRules {
  private readonly watches = new Map<string, Watch>()
  private readonly channel: Channel<Letter>

  constructor(private readonly parts: PairRulesParts) {
    this.channel = parts.mesh.channel('pairs', (letter, from) => this.receive(letter, from))
    // Reports and regions may have been lost, and objects have changed hands.
    parts.mesh.onOwnersChange(() => {
      for (const name of this.watches.keys()) this.reportAll(name)
    })
  }

  /** Keeps a lookout for each of the tasks that is such a rule, and for no other. */
  follow(tasks: ReadonlyMap<string, Task>): void {
    for (const [name, { task, lookout, cancelRecall }] of this.watches) {
      if (tasks.get(name)?.fingerprint === task.fingerprint) continue
      cancelRecall?.()
      lookout.stop()
      this.watches.delete(name)
    }
    for (const [name, task] of tasks) {
      const pairing = this.watches.has(name) ? undefined : pairingOf(task.rule)
      if (!pairing) continue
      const send = (report: Report): void => this.send(this.parts.ownerOf(name), { rule: name, report })
      const lookout = new Lookout(pairing, this.parts, task, send)
      this.watches.set(name, { task, pairing, lookout })
      this.reportAll(name)
    }
  }

  /** Starts the referee of such a rule here. Returns nothing for another kind. */
  referee(name: string): { stop(): void } | undefined {
    const watch = this.watches.get(name)
    if (!watch) return undefined
    const { mesh } = this.parts
    watch.runner = new PairRunner(watch.task, watch.pairing, this.parts, (to, region) =>
      this.send(to, { rule: name, region }),
    )
    for (const member of [mesh.self, ...mesh.linked()]) this.send(member, { rule: name, again: true })
    return { stop: () => Object.assign(watch, { runner: undefined }) }
  }

  private reportAll(name: string): void {
    const { mesh, retained, clock } = this.parts
    const watch = this.watches.get(name)
    if (!watch) return
    const { task, pairing, lookout } = watch
    const isElsewhere = (object: string): boolean =>
      task.rule.near !== undefined && (mesh.isMember(object) ? object !== mesh.self : !mesh.owns(object))
    lookout.reportAll(isElsewhere)
    if (!task.rule.near) return
    // An object that stands still may never say again where it is.
    watch.cancelRecall?.()
    watch.cancelRecall = clock.after(CORRECTED_AFTER_MS, () => {
      for (const entry of pairing.filters.flatMap((filter) => retained.matching(filter))) {
        const [said] = pairing.read(entry)
        if (said && retained.isInSite(entry.origin) && !isElsewhere(said.object) && !lookout.has(said.object))
          lookout.take(entry)
      }
    })
  }

  private send(member: string | undefined, letter: Letter): void {
    const { mesh, clock } = this.parts
    if (member === mesh.self) clock.soon(() => this.receive(letter, member))
    else if (member !== undefined) this.channel.send(member, letter)
  }

  private receive(letter: Letter, from: string): void {
    const watch = this.watches.get(letter.rule)
    if ('report' in letter) watch?.runner?.take(letter.report, from)
    else if ('region' in letter) watch?.lookout.setRegion(letter.region)
    else this.reportAll(letter.rule)
  }
}
