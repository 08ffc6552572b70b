import { escapeLevel } from '../../filters/topic.ts'
import type { Publish } from '../../log/publication.ts'
import { overlaps, resolveArea } from '../../places/area.ts'
import type { Location } from '../../places/location.ts'
import { addressedTo } from '../../sessions/private-topic.ts'
import type { Identity } from '../../sessions/surroundings.ts'
import type { Access } from '../../site/access.ts'
import { fitsPattern } from '../../site/name-pattern.ts'
import type { Registry } from '../../site/registry.ts'
import type { Detector, Input } from '../detector.ts'
import { type AlertStep, EVENT_PREFIX, type Source } from '../rule-schema.ts'
import { ANSWER_TOPIC } from './answer.ts'
import { ALERTS_TOPIC, type Listener } from './listeners.ts'
import { nearestFirst } from './nearest.ts'

export const MAX_OPEN_ALERTS = 256
/** The last step is taken again this often, for those who have connected since. */
const AGAIN_MS = 15_000
const GIVE_UP_MS = 86_400_000
/** Of an event that is too large for a rule to remember, the inputs are left out. */
type Event = Record<string, unknown> & { id: string }

export interface EscalationParts {
  registry: Registry
  access: Access
  publish: Publish
  wallMs(): number
  listeners(): Listener[]
  whereIs(listener: Listener): Location | undefined
  isInSite(origin: string): boolean
  callWebhook(url: string, body: object): void
  warn(rule: string, problem: string): void
}

interface Alert {
  event: Event
  location?: Location | undefined
  raisedMs: number
  dueMs: number
  /** How many steps have been taken. */
  taken: number
  told: string[]
}

/** Takes a rule's raised events step by step to more and more people, until one of them answers. */
export class Escalation implements Detector<Alert[]> {
  readonly sources: readonly Source[]
  readonly ordered = false
  private readonly eventTopic: string

  constructor(
    private readonly rule: string,
    private readonly steps: readonly AlertStep[],
    private readonly parts: EscalationParts,
  ) {
    this.eventTopic = EVENT_PREFIX + escapeLevel(rule)
    this.sources = [{ topic: this.eventTopic }, { topic: ANSWER_TOPIC }]
  }

  take(held: Alert[] | undefined, input: Input): Alert[] | undefined {
    const { topic, fields, origin } = input
    let alerts = held ?? []
    if (topic === ANSWER_TOPIC) {
      const client = { id: input.publisher, user: fields.user as string | undefined }
      const isAnswered = ({ event, told }: Alert): boolean =>
        event.id === fields.id && (told.includes(client.id) || this.steps.some((step) => this.isFor(step, client)))
      alerts = this.clear(alerts, isAnswered, client)
    } else if (typeof fields.id === 'string' && !('alert' in fields) && this.parts.isInSite(origin)) {
      const isOver = ({ event }: Alert): boolean => JSON.stringify(event.key) === JSON.stringify(fields.key)
      alerts = fields.state === 'cleared' ? this.clear(alerts, isOver) : this.raise(alerts, input)
    }
    return alerts.length > 0 ? alerts : undefined
  }

  dueMs(alerts: Alert[]): number {
    return Math.min(...alerts.map(({ dueMs }) => dueMs))
  }

  expire(alerts: Alert[], atMs: number): Alert[] | undefined {
    const open = this.giveUp(
      alerts,
      ({ raisedMs }) => atMs - raisedMs >= GIVE_UP_MS,
      'nobody has answered it for a day',
    )
    for (const alert of open) if (alert.dueMs <= atMs) this.widen(alert, atMs)
    return open.length > 0 ? open : undefined
  }

  private raise(alerts: Alert[], { fields, location, atMs }: Input): Alert[] {
    const alert = {
      event: fields as Event,
      location,
      raisedMs: atMs,
      dueMs: atMs + (this.steps[0]?.after ?? 0),
      taken: 0,
      told: [],
    }
    if (alert.dueMs === atMs) this.widen(alert, atMs)
    const isSurplus = (each: Alert): boolean => alerts.length >= MAX_OPEN_ALERTS && each === alerts[0]
    return [...this.giveUp(alerts, isSurplus, `more than ${MAX_OPEN_ALERTS} are open`), alert]
  }

  private widen(alert: Alert, atMs: number): void {
    const { steps } = this
    // The steps may have been edited while it was open.
    alert.taken = Math.min(alert.taken, steps.length)
    const isRepeat = alert.taken === steps.length
    for (let found = false; !found; ) {
      if (!isRepeat) alert.taken++
      const step = steps[alert.taken - 1] as AlertStep
      const chosen = this.choose(step, alert.location)
      const added = chosen.filter((id) => !alert.told.includes(id))
      alert.told.push(...added)
      for (const id of added) this.tell(id, alert, 'raised')
      if (!isRepeat || added.length > 0) {
        const details = { state: 'escalated', step: alert.taken, to: added }
        const event = this.record(alert, `${alert.taken}${isRepeat ? `.${alert.told.length}` : ''}`, details)
        if (step.webhook && !isRepeat) this.parts.callWebhook(step.webhook, { ...event, ...this.placeOf(alert) })
      }
      found = chosen.length > 0 || step.webhook !== undefined || alert.taken === steps.length
    }
    const next = steps[alert.taken]
    alert.dueMs = next ? Math.max(atMs, alert.raisedMs + (next.after ?? 0)) : atMs + AGAIN_MS
    if (!next && alert.told.length === 0)
      this.parts.warn(this.rule, `an alert has found no client that subscribes to ${ALERTS_TOPIC}`)
  }

  private choose(step: AlertStep, target: Location | undefined): string[] {
    const { listeners, whereIs, registry } = this.parts
    const area = step.area && resolveArea({ extent: step.area, position: { type: 'myLoc' } }, registry.places, target)
    const candidates = listeners()
      .filter((listener) => this.isFor(step, listener))
      .map((listener) => ({ ...listener, location: whereIs(listener) }))
      .filter(({ location }) => !area || overlaps(area, location))
    // One that is between gateways finds the alert in its buffer, but is nobody to count on as the nearest.
    const connected = candidates.filter((candidate) => candidate.connected)
    const chosen = step.nearest ? nearestFirst(connected, target, registry.places).slice(0, step.nearest) : candidates
    return chosen.map(({ id }) => id)
  }

  private isFor({ to = [] }: AlertStep, client: Identity): boolean {
    const { access } = this.parts
    const { id, user = id } = access.asCarrier(client)
    return (
      to.some((pattern) => fitsPattern(pattern, id) || fitsPattern(pattern, user)) &&
      access.mayRead(client, this.eventTopic)
    )
  }

  /** Without `by`, the rule has cleared it, and said so itself. */
  private clear(alerts: Alert[], isCleared: (alert: Alert) => boolean, by?: Identity): Alert[] {
    return alerts.filter((alert) => {
      if (!isCleared(alert)) return true
      for (const id of alert.told) this.tell(id, alert, 'cleared', by?.id)
      if (by) this.record(alert, 'answer', { state: 'cleared', by: by.id, user: by.user })
      return false
    })
  }

  private giveUp(alerts: Alert[], isGivenUp: (alert: Alert) => boolean, reason: string): Alert[] {
    for (const alert of alerts.filter(isGivenUp)) {
      this.record(alert, 'abandoned', { state: 'abandoned', reason })
      this.parts.warn(this.rule, `an alert was given up: ${reason}`)
    }
    return this.clear(alerts, isGivenUp)
  }

  private tell(clientId: string, alert: Alert, state: string, by?: string): void {
    const { event, location } = alert
    const { id, key, time, events = [] } = event
    const body = { id, rule: this.rule, state, key, time, ...this.placeOf(alert), by, events }
    this.parts.publish({ topic: addressedTo(clientId, ALERTS_TOPIC), body, qos: 1, durable: true, location })
  }

  private record({ event, location }: Alert, what: string, details: object): object {
    const { id, key, events = [] } = event
    const time = new Date(this.parts.wallMs()).toISOString()
    const body = { id: `${id}-${what}`, alert: id, rule: this.rule, time, key, ...details, events }
    this.parts.publish({ topic: this.eventTopic, body, qos: 1, durable: true, publisher: this.rule, location })
    return body
  }

  private placeOf({ location }: Alert): { place: string | null; placeLabel: string | null } {
    const place = location?.place ?? null
    return { place, placeLabel: place && this.parts.registry.places.label(place) }
  }
}
