import { Buffer } from 'node:buffer'
import type { Clock } from '../../base/clock.ts'
import type { Charge, Quota } from '../../base/quota.ts'
import { quote } from '../../base/refusal.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Reader } from '../../feeds/feed.ts'
import { describeGap, type Gap } from '../../feeds/gap.ts'
import type { Entry } from '../../log/entry.ts'
import type { Journal } from '../../log/journal.ts'
import type { Log } from '../../log/log.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Publish } from '../../log/publication.ts'
import { recordKind } from '../../log/stored-records.ts'
import { addressedTo, CLIENT_RULE_PREFIX } from '../../sessions/private-topic.ts'
import type { ErasedData } from '../../site/erasure/erased-data.ts'
import { type Access, namedBy } from '../../site/users/access.ts'
import { isStateRemoval } from '../retained-states.ts'
import { ASSURED_CLIENT_BYTES } from '../rule-rooms.ts'
import type { ActiveDefinition, ActiveRule } from './definition.ts'
import { Instance, type InstanceParts, type SavedInstance } from './instance.ts'
import { decodePeerMessage, encodePeerMessage, peerTopic } from './peer-message.ts'
import type { Call, Effects, Sandbox } from './sandbox.ts'
import { TokenBucket } from './token-bucket.ts'

const MS_A_SECOND = 100
const BURST_MS = 200
const OUTPUTS_A_SECOND = 20
const BURST_OUTPUTS = 200
/** Past its share it is slowed down, so that a backlog does not stop it, unless that lasts this long. */
const MAX_SLOWED_MS = 60_000
const RECOVERED_MS = 2000
const MAX_DEPTH = 100
const MAX_STALLS = 3
const MAX_PAYLOAD_BYTES = 64 << 10
const GAP_NOTICE_MS = 60_000

export interface SavedSubscription {
  instances: SavedInstance[]
  /** The submission that was stopped here. The next one starts afresh. */
  stopped?: number | undefined
}

export const ACTIVE_STATES = recordKind<SavedSubscription>('active-subscription')

export interface SubscriptionParts extends InstanceParts {
  name: string
  clock: Clock
  log: Log
  journal: Journal
  access: Access
  warnings: ThrottledWarnings
  quotas: { clientRulesSize: Quota }
  publish: Publish
}

/** Word from a gateway to the subscriber, among its events. */
export function tellOwner(
  { name: gateway, publish }: Pick<SubscriptionParts, 'name' | 'publish'>,
  { client, name }: ActiveRule,
  state: 'stopped' | 'gap',
  error: string,
): void {
  const topic = addressedTo(client.id, CLIENT_RULE_PREFIX + name)
  publish({ topic, body: { rule: name, gateway, state, error }, qos: 1, durable: true, user: client.user ?? '' })
}

/** An active subscription at one gateway. A call's state, position and messages go to disk in one commit. */
export class Subscription implements Reader {
  private instances: Instance[] = []
  private stopped: number | undefined
  private needsCheck = false
  private nextInstance = 0
  private stalls = 0
  private slowed: { sinceMs: number; untilMs: number } | undefined
  private gapToldMs = Number.NEGATIVE_INFINITY
  private readonly time: TokenBucket
  private readonly outputs: TokenBucket
  private readonly states: Charge
  private readonly peerTopic: string

  constructor(
    private readonly parts: SubscriptionParts,
    private rule: ActiveRule,
    private readonly definition: ActiveDefinition,
    saved: SavedSubscription | undefined,
    readonly wake: () => void,
  ) {
    this.time = new TokenBucket(parts.clock, MS_A_SECOND, BURST_MS)
    this.outputs = new TokenBucket(parts.clock, OUTPUTS_A_SECOND, BURST_OUTPUTS)
    this.states = parts.quotas.clientRulesSize.charge(rule.client.user)
    this.peerTopic = peerTopic(this.id)
    this.stopped = saved?.stopped
    if (this.stopped === undefined) this.start(saved?.instances, rule.active.since)
    else this.update(rule)
  }

  get id(): string {
    return this.rule.active.id
  }

  /** Until it may make its next call. Infinity if it has none to make. */
  dueInMs(): number {
    const hasWork = this.needsCheck || this.instances.some((instance) => instance.peek())
    if (!hasWork) return Number.POSITIVE_INFINITY
    const waitMs = Math.max(this.time.waitMs, this.outputs.waitMs)
    if (waitMs === 0) return 0
    const nowMs = this.parts.clock.monotonicMs()
    const sinceMs = this.slowed && nowMs - this.slowed.untilMs < RECOVERED_MS ? this.slowed.sinceMs : nowMs
    this.slowed = { sinceMs, untilMs: nowMs + waitMs }
    if (nowMs - sinceMs < MAX_SLOWED_MS) return waitMs
    const share =
      this.outputs.waitMs > 0 ? `${OUTPUTS_A_SECOND} messages a second` : `${MS_A_SECOND / 10}% of the gateway's time`
    this.stop(`it has needed more than ${share} for a minute`)
    return Number.POSITIVE_INFINITY
  }

  update(rule: ActiveRule): void {
    this.rule = rule
    if (this.stopped === undefined || this.stopped === rule.active.submission) return
    this.stopped = undefined
    this.start(undefined, this.parts.log.frontier())
  }

  /** Takes one entry, each instance in turn. Gives the time that its code took. */
  step(sandbox: Sandbox): number {
    if (this.needsCheck) return this.call(sandbox, { params: '{}', state: '{}' }, () => (this.needsCheck = false))
    for (let tried = 0; tried < this.instances.length; tried++) {
      const index = this.nextInstance++ % this.instances.length
      const entry = this.instances[index]?.peek()
      if (entry) return this.take(sandbox, index, entry)
    }
    return 0
  }

  gap(gap: Gap): void {
    const { clock } = this.parts
    if (clock.monotonicMs() - this.gapToldMs < GAP_NOTICE_MS) return
    this.gapToldMs = clock.monotonicMs()
    // A feed may be in the middle of taking an entry from the log.
    clock.soon(() => tellOwner(this.parts, this.rule, 'gap', describeGap({ ...gap, count: 0 })))
  }

  checkpoint(): void {
    this.parts.journal.saveWithNext(ACTIVE_STATES, this.id, this.saved)
  }

  inFlight(): number[] {
    return []
  }

  /** Only the code knows what a state means, so one goes whole if it or its input names an erased device. */
  forgetErased(erased: ErasedData): void {
    for (const [index, instance] of this.instances.entries()) {
      const topic = this.definition.active[index]?.filter.topic ?? ''
      const texts = instance.state?.match(/"(?:[^"\\]|\\.)*"/g) ?? []
      const words = [topic, ...texts.map((text) => text.slice(1, -1))].flatMap((text) => text.split('/'))
      if (instance.state === undefined || !words.some((word) => erased.hasName(word))) continue
      instance.keep('{}')
      this.save()
    }
  }

  end(): void {
    this.closeInstances()
    this.parts.journal.remove(ACTIVE_STATES, this.id)
  }

  stop(cause: string): void {
    const { client, name, active } = this.rule
    this.closeInstances()
    this.stopped = active.submission
    this.save()
    tellOwner(this.parts, this.rule, 'stopped', cause)
    const which = `The active subscription ${quote(name)} of client ${quote(client.id)}`
    this.parts.warnings.warn(`active ${this.id}`, `${which} has been stopped: ${JSON.stringify(cause)}`)
  }

  private start(saved: SavedInstance[] | undefined, heard: SavedInstance['heard']): void {
    const { parts, rule } = this
    const { user } = rule.client
    const fresh = { taken: { [parts.log.origin]: parts.log.head(parts.log.origin) }, heard }
    const common = {
      peers: { topic: this.peerTopic, local: true },
      reader: this,
      client: { user, spans: parts.quotas.clientRulesSize.charge(user) },
    } as const
    this.instances = this.definition.active.map(
      ({ filter }, index) => new Instance(parts, { ...common, inputs: filter }, saved?.[index] ?? fresh),
    )
    this.states.set(this.stateBytes)
    // A mistake in the code should not wait for the first input to show.
    this.needsCheck = !saved && !rule.inherited && rule.gateway === parts.name
    this.save()
    this.wake()
  }

  private take(sandbox: Sandbox, index: number, entry: Entry): number {
    const instance = this.instances[index] as Instance
    const { input, depth = 0 } = entry.topic === this.peerTopic ? this.asMessage(entry, index) : this.asEvent(entry)
    if (!input) {
      instance.take(entry)
      return 0
    }
    const params = this.definition.active[index]?.params ?? '{}'
    return this.call(sandbox, { params, state: instance.state ?? '{}', input }, ({ state, outputs }) => {
      const bytes = this.stateBytes - instance.stateBytes + Buffer.byteLength(state)
      if (bytes > Math.max(ASSURED_CLIENT_BYTES, this.states.bytes + this.states.room))
        return this.stop('there is no room for its state: see the limit limits.clientRulesSize')
      if (depth >= MAX_DEPTH && outputs.some(([kind]) => kind === 'send'))
        return this.stop(`its instances have answered each other ${MAX_DEPTH} times in a row`)
      instance.take(entry)
      instance.keep(state)
      this.states.set(bytes)
      this.save()
      this.publish(outputs, index, depth + 1)
    })
  }

  private call(sandbox: Sandbox, call: Omit<Call, 'subscription' | 'code'>, apply: (effects: Effects) => void): number {
    const outcome = sandbox.run({ ...call, subscription: this.id, code: this.definition.code })
    this.time.spend(outcome.tookMs)
    if ('effects' in outcome) {
      this.stalls = 0
      apply(outcome.effects)
    } else if (!outcome.mayBeStall || ++this.stalls >= MAX_STALLS) this.stop(outcome.error)
    return outcome.tookMs
  }

  private publish(outputs: Effects['outputs'], input: number, depth: number): void {
    const { client, name } = this.rule
    this.outputs.spend(outputs.length)
    for (const [kind, text] of outputs) {
      const topic = kind === 'send' ? this.peerTopic : addressedTo(client.id, CLIENT_RULE_PREFIX + name)
      const body = kind === 'send' ? encodePeerMessage({ input, depth, text }) : Buffer.from(text)
      this.parts.publish({ topic, body, qos: 1, durable: true, user: client.user ?? '' })
    }
  }

  private asEvent(entry: Entry): { input?: Call['input']; depth?: number } {
    const { topic, time, publisher, location, payload } = entry
    const { access } = this.parts
    const { client, inherited } = this.rule
    if (access.isOfPassersBy(topic) || isStateRemoval(entry) || !access.mayRead(client, topic)) return {}
    // The code could repeat whatever it reads, so it reads only what could have gone up itself.
    if (inherited && [...inherited.within, inherited.export].some((each) => each && !namedBy(each, topic))) return {}
    const envelope = { topic, time: new Date(time).toISOString(), publisher, place: location?.place ?? null, location }
    const text = payload.length > MAX_PAYLOAD_BYTES ? null : Buffer.from(payload).toString()
    return { input: { handler: 'onEvent', envelope, text } }
  }

  /** The links vouch for an entry's origin and its user. */
  private asMessage({ origin, payload, extras }: Entry, index: number): { input?: Call['input']; depth?: number } {
    const message = extras?.user === this.rule.client.user ? decodePeerMessage(payload) : undefined
    const sender = message && this.definition.active[message.input]
    if (!sender || (message.input === index && this.parts.network.isOwn(origin))) return {}
    const envelope = { gateway: gatewayOf(origin), params: JSON.parse(sender.params) }
    return { input: { handler: 'onPeer', envelope, text: message.text }, depth: message.depth }
  }

  private get stateBytes(): number {
    return this.instances.reduce((sum, instance) => sum + instance.stateBytes, 0)
  }

  private closeInstances(): void {
    for (const instance of this.instances.splice(0)) instance.close()
    this.states.set(0)
    this.needsCheck = false
    this.stalls = 0
    this.slowed = undefined
  }

  private save(): void {
    this.parts.journal.save(ACTIVE_STATES, this.id, this.saved)
  }

  private readonly saved = (): SavedSubscription => ({
    instances: this.instances.map((instance) => instance.saved()),
    stopped: this.stopped,
  })
}
