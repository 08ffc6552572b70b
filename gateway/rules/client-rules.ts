import type { Clock } from '../log/clock.ts'
import type { Identity } from '../sessions/surroundings.ts'
import type { Registry } from '../site/registry.ts'
import { checkRule } from './check-rules.ts'

export const CLIENT_RULE_PREFIX = '$me/rules/'
export const MAX_RULES_A_CLIENT = 10
const MAX_CLIENT_RULES = 500
const MAX_RULE_BYTES = 8192
const MAX_NAME_LENGTH = 64
const SWEEP_MS = 60_000
/** They would act with more than the client's own rights. */
const ACTING_KEYS = ['publish', 'alert', 'webhook']
const utf8 = new TextDecoder()

export interface ClientRulesParts {
  gateway: string
  registry: Registry
  clock: Clock
  /** Whether the client has a session, here or anywhere in the tree. */
  hasSession(client: Identity): boolean
}

/** The rules that clients submit for themselves. Each is in the registry for as long as its session lasts. */
export class ClientRules {
  constructor(private readonly parts: ClientRulesParts) {
    this.sweepLater()
  }

  /** An empty payload removes the rule. Returns the cause if it is refused. */
  submit({ id, user }: Identity, name: string, payload: Uint8Array): string | undefined {
    const { registry, gateway } = this.parts
    const key = JSON.stringify([id, name])
    if (!/^[^/+#]+$/.test(name) || name.length > MAX_NAME_LENGTH) {
      return `a rule's name is one topic level of at most ${MAX_NAME_LENGTH} characters`
    }
    if (payload.length === 0) return void registry.remove('clientRules', key)
    if (payload.length > MAX_RULE_BYTES) return `a rule may take ${MAX_RULE_BYTES} bytes at most`
    const definition = parse(payload)
    if (!definition) return 'a rule must be a JSON object'
    const {
      rule,
      problems: [problem],
    } = checkRule(definition, registry.places)
    if (!rule) return [...(problem?.path.length ? [problem.path.join('.')] : []), problem?.message].join(': ')
    const acts = Object.values(rule.states ?? {}).some((all) => all.some(({ publish }) => publish))
    if (acts || ACTING_KEYS.some((each) => each in definition))
      return `a client's rule cannot have ${ACTING_KEYS.join(', ')}`
    if (!registry.get('clientRules', key)) {
      if (this.keysOf(id).length >= MAX_RULES_A_CLIENT) return `a client may have ${MAX_RULES_A_CLIENT} rules at most`
      if (registry.count('clientRules') >= MAX_CLIENT_RULES)
        return `a site runs ${MAX_CLIENT_RULES} clients' rules at most`
    }
    registry.set('clientRules', key, { client: { id, user }, name, definition, gateway })
    return undefined
  }

  sessionEnded({ id }: Identity): void {
    for (const key of this.keysOf(id)) this.parts.registry.remove('clientRules', key)
  }

  private keysOf(clientId: string): string[] {
    return [...this.parts.registry.all('clientRules')].flatMap(([key, { client }]) =>
      client.id === clientId ? key : [],
    )
  }

  /** For sessions that ended in another site, or with the gateway itself. */
  private sweepLater(): void {
    const { registry, clock, gateway, hasSession } = this.parts
    clock.after(SWEEP_MS, () => {
      for (const [key, rule] of registry.all('clientRules')) {
        const isMine = rule.gateway === gateway || registry.get('removals', rule.gateway)
        if (isMine && !hasSession(rule.client)) registry.remove('clientRules', key)
      }
      this.sweepLater()
    })
  }
}

function parse(payload: Uint8Array): Record<string, unknown> | undefined {
  try {
    const parsed = JSON.parse(utf8.decode(payload))
    return typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed) ? parsed : undefined
  } catch {
    return undefined
  }
}
