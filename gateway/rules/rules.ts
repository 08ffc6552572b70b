import type { Cancel } from '../log/clock.ts'
import type { Journal } from '../log/journal.ts'
import type { Publish } from '../log/publication.ts'
import type { StoredRecord } from '../log/store.ts'
import type { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Mesh } from '../overlay/mesh.ts'
import type { Location } from '../places/location.ts'
import type { Retained } from '../sessions/retained.ts'
import type { Sessions } from '../sessions/sessions.ts'
import type { Identity } from '../sessions/surroundings.ts'
import type { Access } from '../site/access.ts'
import type { Registry } from '../site/registry.ts'
import { Escalation, type Standing } from './alerts/escalation.ts'
import { Listeners } from './alerts/listeners.ts'
import { Checkpoints } from './checkpoints.ts'
import { PairRules } from './pairs/pair-rules.ts'
import { clearStatesOf } from './retained-states.ts'
import type { Rule } from './rule-schema.ts'
import { type RuleTask, Runner, type RunnerParts, type Task } from './runner.ts'
import { alertingRule, isSiteRule, keepsStates, type TaskParts, tasksOf } from './tasks.ts'
import { webhookCall } from './webhook-calls.ts'

/** A new owner gives the last one this long to notice, and to send its last checkpoint. */
const WARM_UP_MS = 300
/** A removed rule's states can turn up late, as from the other side of a partition. */
const SWEEP_MS = 60_000

interface RulesParts extends Omit<RunnerParts, 'checkpoints'> {
  mesh: Mesh
  registry: Registry
  access: Access
  journal: Journal
  warnings: ThrottledWarnings
  publish: Publish
  retained: Retained
  sessions: Sessions
  whereIs(client: Identity): Location | undefined
}

/** Runs the site's rules that this gateway owns, and stands by for the others. */
export class Rules {
  /** The rules have changed. */
  onReview: () => void = () => {}
  private readonly listeners: Listeners
  private readonly checkpoints: Checkpoints
  private readonly pairs: PairRules
  private tasks = new Map<string, Task | RuleTask>()
  private readonly runners = new Map<string, { task: Task; runner: { stop(): void } }>()
  private reviewDue = false
  private cancelWarmUp: Cancel | undefined
  private stopped = false

  constructor(
    private readonly parts: RulesParts,
    records: readonly StoredRecord[],
  ) {
    const { mesh, registry, clock } = parts
    this.listeners = new Listeners(mesh, parts.sessions, clock)
    this.checkpoints = new Checkpoints(parts, records)
    this.pairs = new PairRules({ ...parts, checkpoints: this.checkpoints, ownerOf: (name) => this.ownerOf(name) })
    this.checkpoints.onNewer = (name): void => {
      if (this.halt(name)) this.assign()
    }
    registry.onChange(({ kind }) => {
      // Areas are fixed when a rule starts.
      if (kind === 'places') for (const name of [...this.runners.keys()]) this.halt(name)
      if (['places', 'rules', 'clientRules', 'tasks'].includes(kind)) this.reviewSoon()
    })
    mesh.onOwnersChange(() => {
      this.cancelWarmUp?.()
      this.cancelWarmUp =
        mesh.linked().length === 0
          ? undefined
          : clock.after(WARM_UP_MS, () => {
              this.cancelWarmUp = undefined
              this.assign()
            })
      this.assign()
      // A rule may have been removed while this gateway was off.
      if (this.removed().length > 0) this.reviewSoon()
    })
    this.review()
    this.sweepLater()
  }

  /** Those that can run, each with the gateway that runs it. Those that clients have submitted are not `ofSite`. */
  list(): { name: string; rule: Rule; ofSite: boolean; gateway: string | undefined }[] {
    return [...this.ruleTasks()].map(([name, { rule }]) => ({
      name,
      rule,
      ofSite: isSiteRule(name),
      gateway: this.ownerOf(name),
    }))
  }

  stop(): void {
    this.stopped = true
    for (const name of [...this.runners.keys()]) this.halt(name)
  }

  private ruleTasks(): Map<string, RuleTask> {
    return new Map([...this.tasks].filter((named): named is [string, RuleTask] => 'rule' in named[1]))
  }

  /** A rule's alerts run beside it. */
  private ownerOf(name: string): string | undefined {
    return this.parts.mesh.ownerOf(`rule ${alertingRule(name) ?? name}`)
  }

  private reviewSoon(): void {
    if (this.reviewDue) return
    this.reviewDue = true
    this.parts.clock.soon(() => {
      this.reviewDue = false
      if (!this.stopped) this.review()
    })
  }

  private review(): void {
    this.tasks = new Map([...tasksOf(this.taskParts())].map((task) => [task.name, task]))
    this.onReview()
    this.pairs.follow(this.ruleTasks())
    for (const name of this.removed()) this.forget(name)
    this.clearObsoleteStates()
    this.assign()
  }

  /** The checkpoints of tasks that the site is known to have no more. */
  private removed(): string[] {
    const { mesh, registry } = this.parts
    if (!mesh.settled || mesh.syncing) return []
    return this.checkpoints.names().filter((name) => !registry.get('rules', name) && !this.tasks.has(name))
  }

  private forget(name: string): void {
    const rule = alertingRule(name)
    if (rule !== undefined && this.ownerOf(name) === this.parts.mesh.self) {
      const escalation = new Escalation(rule, [], this.taskParts())
      for (const { state } of this.checkpoints.get(name)?.tracks.values() ?? []) escalation.withdraw(state as Standing)
    }
    this.checkpoints.remove(name)
  }

  private clearObsoleteStates(): void {
    const { mesh, registry } = this.parts
    if (!mesh.settled || mesh.syncing) return
    const tasks = this.ruleTasks()
    clearStatesOf(this.parts, (name) => {
      const rule = tasks.get(name)?.rule
      return (rule ? !keepsStates(rule) : !registry.get('rules', name)) && this.ownerOf(name) === mesh.self
    })
  }

  private sweepLater(): void {
    this.parts.clock.after(SWEEP_MS, () => {
      if (this.stopped) return
      this.clearObsoleteStates()
      this.sweepLater()
    })
  }

  private taskParts(): TaskParts {
    const { mesh, clock, publish, watermarks } = this.parts
    return {
      ...this.parts,
      wallMs: () => clock.wallMs(),
      listeners: () => this.listeners.all(),
      isInSite: (origin) => watermarks.isInSite(origin),
      callWebhook: (url, body) => publish(webhookCall(mesh.self, url, body)),
      warn: (name, problem) => this.warn(name, problem),
    }
  }

  private assign(): void {
    const { mesh, registry } = this.parts
    for (const [name, { task }] of [...this.runners]) {
      if (this.ownerOf(name) !== mesh.self || this.tasks.get(name)?.fingerprint !== task.fingerprint) this.halt(name)
    }
    if (this.stopped || this.cancelWarmUp) return
    for (const [name, task] of this.tasks) {
      if (this.ownerOf(name) !== mesh.self || this.runners.has(name)) continue
      const runner =
        this.pairs.referee(name) ?? new Runner(task, registry.places, { ...this.parts, checkpoints: this.checkpoints })
      this.runners.set(name, { task, runner })
    }
  }

  private halt(name: string): boolean {
    this.runners.get(name)?.runner.stop()
    return this.runners.delete(name)
  }

  private warn(name: string, problem: string): void {
    this.parts.warnings.warn(`rule ${name}`, `Rule ${JSON.stringify(name)}: ${problem}`)
  }
}
