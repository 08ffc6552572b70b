import { createHash } from 'node:crypto'
import type { Cancel } from '../log/clock.ts'
import type { Journal } from '../log/journal.ts'
import type { Publish } from '../log/publication.ts'
import type { StoredRecord } from '../log/store.ts'
import type { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Mesh } from '../overlay/mesh.ts'
import { addressedTo } from '../sessions/private-topic.ts'
import { type Access, isSighting } from '../site/access.ts'
import type { Registry } from '../site/registry.ts'
import { checkRule, checkRules } from './check-rules.ts'
import { Checkpoints } from './checkpoints.ts'
import { CLIENT_RULE_PREFIX } from './client-rules.ts'
import { eventOf, publicationsOf } from './rule-events.ts'
import type { Rule } from './rule-schema.ts'
import { Runner, type RunnerParts, type Task } from './runner.ts'

/** A new owner gives the last one this long to notice, and to send its last checkpoint. */
const WARM_UP_MS = 300

export interface RulesParts extends Omit<RunnerParts, 'checkpoints'> {
  mesh: Mesh
  registry: Registry
  access: Access
  journal: Journal
  warnings: ThrottledWarnings
  publish: Publish
}

/** Runs the site's rules that this gateway owns, and stands by for the others. */
export class Rules {
  private readonly checkpoints: Checkpoints
  private tasks = new Map<string, Task>()
  private readonly runners = new Map<string, { task: Task; runner: Runner }>()
  private reviewDue = false
  private cancelWarmUp: Cancel | undefined
  private stopped = false

  constructor(
    private readonly parts: RulesParts,
    records: readonly StoredRecord[],
  ) {
    const { mesh, registry, clock } = parts
    this.checkpoints = new Checkpoints(parts, records)
    this.checkpoints.onNewer = (name): void => {
      if (this.halt(name)) this.assign()
    }
    registry.onChange(({ kind }) => {
      // Areas are fixed when a rule starts.
      if (kind === 'places') for (const name of [...this.runners.keys()]) this.halt(name)
      if (kind === 'places' || kind === 'rules' || kind === 'clientRules') this.reviewSoon()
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
    })
    this.review()
  }

  /** Those that can run, each with the gateway that runs it. */
  list(): { name: string; rule: Rule; gateway: string | undefined }[] {
    return [...this.tasks].map(([name, { rule }]) => ({ name, rule, gateway: this.ownerOf(name) }))
  }

  stop(): void {
    this.stopped = true
    for (const name of [...this.runners.keys()]) this.halt(name)
  }

  private ownerOf(name: string): string | undefined {
    return this.parts.mesh.ownerOf(`rule ${name}`)
  }

  private reviewSoon(): void {
    if (this.reviewDue) return
    this.reviewDue = true
    this.parts.clock.soon(() => {
      this.reviewDue = false
      this.review()
    })
  }

  private review(): void {
    const { mesh, registry } = this.parts
    this.tasks = new Map([...this.siteTasks(), ...this.clientTasks()].map((task) => [task.name, task]))
    for (const name of mesh.settled && !mesh.syncing ? this.checkpoints.names() : []) {
      if (!registry.get('rules', name) && !this.tasks.has(name)) this.checkpoints.remove(name)
    }
    this.assign()
  }

  private assign(): void {
    const { mesh, registry } = this.parts
    for (const [name, { task }] of [...this.runners]) {
      if (this.ownerOf(name) !== mesh.self || this.tasks.get(name)?.fingerprint !== task.fingerprint) this.halt(name)
    }
    if (this.stopped || this.cancelWarmUp) return
    for (const [name, task] of this.tasks) {
      if (this.ownerOf(name) !== mesh.self || this.runners.has(name) || task.rule.near) continue
      this.runners.set(name, {
        task,
        runner: new Runner(task, registry.places, { ...this.parts, checkpoints: this.checkpoints }),
      })
    }
  }

  private halt(name: string): boolean {
    this.runners.get(name)?.runner.stop()
    return this.runners.delete(name)
  }

  private *siteTasks(): Iterable<Task> {
    const { registry, publish } = this.parts
    const written = registry.all('rules')
    // Each gateway's file was checked, but two files together may still make a loop.
    const { rules, problems } = checkRules(written, registry.places)
    for (const { path, message } of problems) this.warn(String(path[0]), `it does not run: ${message}`)
    for (const [name, rule] of rules) {
      yield {
        ...this.common(name, rule, written.get(name)),
        mayRead: ({ topic }) => !isSighting(topic),
        onFinding(key, finding, wallMs) {
          const event = eventOf(name, key, finding, wallMs)
          for (const each of publicationsOf(event, finding, rule, registry.places)) publish({ ...each, durable: true })
        },
      }
    }
  }

  private *clientTasks(): Iterable<Task> {
    const { registry, access, publish } = this.parts
    for (const [id, record] of registry.all('clientRules')) {
      const { client, name, definition } = record
      const { rule } = checkRule(definition, registry.places)
      if (!rule) continue
      yield {
        ...this.common(`\0${id}`, rule, record),
        mayRead: ({ topic }) => !topic.startsWith('$me/') && access.mayRead(client, topic),
        onFinding(key, finding, wallMs) {
          const topic = addressedTo(client.id, CLIENT_RULE_PREFIX + name)
          const location = finding.inputs[0]?.location
          publish({ topic, body: eventOf(name, key, finding, wallMs), qos: 1, durable: true, location })
        },
      }
    }
  }

  private common(name: string, rule: Rule, written: unknown): Omit<Task, 'mayRead' | 'onFinding'> {
    const fingerprint = createHash('sha256').update(JSON.stringify(written)).digest('base64')
    return { name, rule, fingerprint, warn: (problem) => this.warn(name, problem) }
  }

  private warn(name: string, problem: string): void {
    this.parts.warnings.warn(`rule ${name}`, `Rule ${JSON.stringify(name.replace('\0', ''))}: ${problem}`)
  }
}
