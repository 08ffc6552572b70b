import type { Cancel } from '../../base/clock.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import type { ErasedData } from '../../site/erasure/erased-data.ts'
import { ActiveUplinks, type UplinkParts } from './active-uplinks.ts'
import { activeSchema, isActive, mayRunCode } from './definition.ts'
import type { LoadSandbox, Sandbox } from './sandbox.ts'
import { ACTIVE_STATES, type SavedSubscription, Subscription, type SubscriptionParts } from './subscription.ts'
import { TokenBucket } from './token-bucket.ts'

/** All subscriptions together have a quarter of the gateway's time, and give way to other work after `TURN_MS`. */
const MS_A_SECOND = 250
const TURN_MS = 10
const STEPS_A_TURN = 256
const MAX_LOAD_MS = 100
const RELOAD_MS = 10_000

interface ActiveParts extends SubscriptionParts, UplinkParts {
  /** Without it, inputs only wait. */
  loadSandbox: LoadSandbox | undefined
}

/** Runs the registry's active subscriptions on what enters at this gateway, in turns. */
export class ActiveSubscriptions {
  /** By key in the registry. */
  private readonly running = new Map<string, Subscription>()
  /** Those that may have a call to make, the longest waiting first. */
  private readonly awake = new Set<Subscription>()
  private readonly time: TokenBucket
  private sandbox: Sandbox | 'loading' | undefined
  private cancelRest: Cancel | undefined
  private turnDue = false
  private stopped = false

  constructor(
    private readonly parts: ActiveParts,
    records: StoredRecords,
  ) {
    const { registry, journal, clock } = parts
    this.time = new TokenBucket(clock, MS_A_SECOND, TURN_MS)
    new ActiveUplinks(parts)
    const saved = new Map(records.all(ACTIVE_STATES))
    for (const key of registry.all('clientRules').keys()) this.follow(key, saved)
    for (const { id } of this.running.values()) saved.delete(id)
    for (const id of saved.keys()) journal.remove(ACTIVE_STATES, id)
    registry.onChange(({ kind, name }) => {
      if (kind === 'clientRules') this.follow(name)
      if (kind !== 'users') return
      for (const [key, { client }] of registry.all('clientRules')) if (client.user === name) this.follow(key)
    })
  }

  /** The names of those that this gateway holds, running or stopped. */
  names(): string[] {
    return [...this.running.keys()].flatMap((key) => this.parts.registry.get('clientRules', key)?.name ?? [])
  }

  forgetErased(erased: ErasedData): void {
    for (const subscription of this.running.values()) subscription.forgetErased(erased)
  }

  stop(): void {
    this.stopped = true
    this.cancelRest?.()
  }

  private follow(key: string, saved?: ReadonlyMap<string, SavedSubscription>): void {
    const { registry } = this.parts
    const found = registry.get('clientRules', key)
    const rule = isActive(found) && mayRunCode(registry, found) ? found : undefined
    const former = this.running.get(key)
    if (rule && former?.id === rule.active.id) {
      former.update(rule)
      return
    }
    former?.end()
    this.running.delete(key)
    const definition = rule && activeSchema.safeParse(rule.definition).data
    if (!definition) return
    const wake = (): void => {
      const subscription = this.running.get(key)
      if (subscription) this.awake.add(subscription)
      this.turnSoon()
    }
    this.running.set(key, new Subscription(this.parts, rule, definition, saved?.get(rule.active.id), wake))
    wake()
  }

  private turnSoon(): void {
    if (this.turnDue) return
    this.turnDue = true
    this.parts.clock.soon(() => {
      this.turnDue = false
      if (!this.stopped) this.turn()
    })
  }

  private turn(): void {
    let restMs = Number.POSITIVE_INFINITY
    let [steps, spentMs] = [0, 0]
    this.cancelRest?.()
    // One that is put back comes round again in the same loop.
    for (const subscription of this.awake) {
      const dueInMs = subscription.dueInMs()
      if (dueInMs === Number.POSITIVE_INFINITY) this.awake.delete(subscription)
      if (dueInMs > 0) {
        restMs = Math.min(restMs, dueInMs)
        continue
      }
      if (this.time.waitMs > 0 || spentMs >= TURN_MS || steps++ >= STEPS_A_TURN) {
        restMs = Math.max(1, this.time.waitMs)
        break
      }
      const sandbox = this.readySandbox()
      if (!sandbox) return
      const tookMs = subscription.step(sandbox)
      spentMs += tookMs
      this.time.spend(tookMs)
      this.awake.delete(subscription)
      this.awake.add(subscription)
    }
    if (restMs < Number.POSITIVE_INFINITY) this.cancelRest = this.parts.clock.after(restMs, () => this.turnSoon())
  }

  private readySandbox(): Sandbox | undefined {
    const { loadSandbox, warnings, clock } = this.parts
    if (this.sandbox === 'loading') return undefined
    if (this.sandbox && !this.sandbox.isBroken) return this.sandbox
    const startMs = clock.monotonicMs()
    const settle = (sandbox: Sandbox | undefined): void => {
      this.sandbox = sandbox
      this.turnSoon()
    }
    this.sandbox = 'loading'
    loadSandbox?.((loaded) => {
      // Or code that breaks it again and again could take more than its share.
      this.time.spend(Math.min(MAX_LOAD_MS, clock.monotonicMs() - startMs))
      if (!(loaded instanceof Error)) return settle(loaded)
      warnings.warn('sandbox', `Active subscriptions wait, since their sandbox cannot be loaded: ${loaded.message}`)
      clock.after(RELOAD_MS, () => settle(undefined))
    })
    return undefined
  }
}
