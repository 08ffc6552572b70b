import { type Clock, every } from '../base/clock.ts'
import { Reason } from '../base/refusal.ts'
import { compareStamps } from '../base/stamp.ts'
import type { Log } from '../log/log.ts'
import type { Publish } from '../log/publication.ts'
import { type Identity, isSameClient } from '../sessions/identity.ts'
import type { ClientRule } from '../site/registry/client-rule.ts'
import type { Registry, RegistryRecord } from '../site/registry/registry.ts'
import { sameJson } from '../site/registry/same-json.ts'
import { activeSchema, isActive, mayRunCode } from './active/definition.ts'
import { tellOwner } from './active/subscription.ts'
import type { Submissions } from './submissions.ts'
import { checkSubmittedName, refuseAny, submittedObject, submittedRule, Unacceptable } from './submitted-rule.ts'

const MAX_RULES_A_CLIENT = 10
const SWEEP_MS = 60_000

interface ClientRulesParts {
  gateway: string
  registry: Registry
  submissions: Submissions
  clock: Clock
  log: Pick<Log, 'uniqueName' | 'frontier'>
  publish: Publish
  /** Whether the client has a session, here or anywhere in the tree. */
  hasSession(client: Identity): boolean
}

/** The rules that clients submit for themselves. Each is in the registry for as long as its session lasts. */
export class ClientRules {
  constructor(private readonly parts: ClientRulesParts) {
    every(parts.clock, SWEEP_MS, () => this.sweep())
    parts.registry.onChange((record) => record.kind === 'users' && this.userChanged(record))
  }

  /** An empty payload removes the rule. Throws `Unacceptable`. */
  submit({ id, user }: Identity, name: string, payload: Uint8Array): void {
    const { registry, gateway } = this.parts
    const own = this.keysOf({ id, user })
    const key = own.find((each) => registry.get('clientRules', each)?.name === name) ?? JSON.stringify([id, name, user])
    checkSubmittedName(name)
    if (payload.length === 0) {
      registry.remove('clientRules', key)
      return
    }
    const former = registry.get('clientRules', key)
    const written = submittedObject(payload)
    const content =
      'active' in written || 'code' in written
        ? this.activeSubscription({ id, user }, written, former)
        : { definition: submittedRule(payload, registry.places) }
    if (!former && own.length >= MAX_RULES_A_CLIENT)
      throw new Unacceptable(`a client may have ${MAX_RULES_A_CLIENT} rules at most`)
    const rule = { client: { id, user }, name, ...content, gateway }
    this.parts.submissions.admit('clientRules', key, rule)
    registry.set('clientRules', key, rule)
  }

  sessionEnded(client: Identity): void {
    for (const key of this.keysOf(client)) this.parts.registry.remove('clientRules', key)
  }

  /** Sent again as it was, it keeps its state, and starts again wherever it had been stopped. */
  private activeSubscription(
    client: Identity,
    definition: Record<string, unknown>,
    former: ClientRule | undefined,
  ): Pick<ClientRule, 'definition' | 'active'> {
    const { registry, log } = this.parts
    if (!mayRunCode(registry, { client })) {
      const advice = 'an active subscription takes a user who has been given "waypost user set NAME --code"'
      throw new Unacceptable(advice, Reason.notAuthorized)
    }
    refuseAny(activeSchema.safeParse(definition).error?.issues ?? [])
    const same = sameJson(former?.definition, definition) ? former?.active : undefined
    const { id, since, submission } = same ?? { id: log.uniqueName(), since: log.frontier(), submission: 0 }
    return { definition, active: { id, since, submission: submission + 1 } }
  }

  private userChanged({ name, stamp }: RegistryRecord): void {
    const { registry } = this.parts
    for (const [key, rule] of registry.all('clientRules')) {
      const written = rule.client.user === name ? registry.record('clientRules', key) : undefined
      // A member that is catching up may hear of the user as it was before it was given the right.
      if (written && compareStamps(stamp, written.stamp) > 0) this.endWithoutRight(key, rule)
    }
  }

  private endWithoutRight(key: string, rule: ClientRule): void {
    const { registry, gateway, publish } = this.parts
    if (!isActive(rule) || mayRunCode(registry, rule)) return
    registry.remove('clientRules', key)
    if (rule.gateway === gateway && !rule.inherited)
      tellOwner({ name: gateway, publish }, rule, 'stopped', 'its user may no longer run code, so it has been removed')
  }

  /** What has come from a parent is the parent's to end. */
  private keysOf(owner: Identity): string[] {
    return [...this.parts.registry.all('clientRules')].flatMap(([key, { client, inherited }]) =>
      !inherited && isSameClient(client, owner) ? key : [],
    )
  }

  /** For sessions that ended in another site, or with the gateway itself. */
  private sweep(): void {
    const { registry, gateway, hasSession } = this.parts
    for (const [key, rule] of registry.all('clientRules')) {
      const isMine = rule.gateway === gateway || registry.get('removals', rule.gateway)
      if (!isMine) continue
      const isOver = rule.inherited ? rule.gateway !== gateway : !hasSession(rule.client)
      if (isOver) registry.remove('clientRules', key)
      else this.endWithoutRight(key, rule)
    }
  }
}
