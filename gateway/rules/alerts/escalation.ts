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

const MAX_OPEN_ALERTS = 256
/** After the last, the steps are taken again this often, for those who have connected since. */
const AGAIN_MS = 15_000
const GIVE_UP_MS = 86_400_000
/** A gateway that takes over may raise an alert anew, after the answer to it. */
const ANSWER_KEPT_MS = 300_000
const MAX_ANSWERS = 256
/** Of an event that is too large for a rule to remember, the inputs are left out. */
type Event = Record<string, unknown> & { id: string }

export interface EscalationParts {
  registry: Registry
  access: Access
  publish: Publish
  wallMs(): number
  listeners(): Listener[]
  whereIs(listener: Listener): Location | undefined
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

interface Answer {
  id: string
  by: Identity
  atMs: number
  cleared?: Alert
}

export interface Standing {
  alerts: Alert[]
  answers: Answer[]
}

function keptUntilMs({ atMs, cleared }: Answer): number {
  return atMs + (cleared ? GIVE_UP_MS : ANSWER_KEPT_MS)
}

function unlessEmpty(standing: Standing): Standing | undefined {
  return standing.alerts.length + standing.answers.length > 0 ? standing : undefined
}

/** Takes a rule's raised events step by step to more and more people, until one of them answers. */
export class Escalation implements Detector<Standing> {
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

  take(held: Standing | undefined, input: Input): Standing | undefined {
    const { topic, fields, atMs } = input
    let { alerts, answers } = held ?? { alerts: [], answers: [] }
    if (fields.state === 'escalated' && held) this.reconcile(held, fields)
    if (typeof fields.id !== 'string' || 'alert' in fields) return held
    if (topic === ANSWER_TOPIC) {
      const by = { id: input.publisher, user: fields.user as string | undefined }
      answers = [...answers, { id: fields.id, by, atMs }].slice(-MAX_ANSWERS)
    } else {
      const isOver = ({ event }: Alert): boolean => JSON.stringify(event.key) === JSON.stringify(fields.key)
      alerts = fields.state === 'cleared' ? this.clear(alerts, isOver) : this.raise(alerts, input)
    }
    for (const answer of answers.filter(({ id }) => id === fields.id)) {
      const { id, by } = answer
      const isAnswered = ({ event, told }: Alert): boolean =>
        event.id === id && (told.includes(by.id) || this.steps.some((step) => this.isFor(step, by)))
      const answered = alerts.find(isAnswered)
      if (answered) answer.cleared = { ...answered, event: { ...answered.event, events: [] } }
      alerts = this.clear(alerts, isAnswered, by)
    }
    return unlessEmpty({ alerts, answers })
  }

  dueMs({ alerts, answers }: Standing): number {
    return Math.min(...alerts.map(({ dueMs }) => dueMs), ...answers.map(keptUntilMs))
  }

  expire({ alerts, answers }: Standing, atMs: number): Standing | undefined {
    const open = this.giveUp(
      alerts,
      ({ raisedMs }) => atMs - raisedMs >= GIVE_UP_MS,
      'nobody has answered it for a day',
    )
    for (const alert of open) if (alert.dueMs <= atMs) this.widen(alert, atMs)
    return unlessEmpty({ alerts: open, answers: answers.filter((answer) => keptUntilMs(answer) > atMs) })
  }

  /** Nothing will read an answer to them any more, so they must not stay on the handsets. */
  withdraw({ alerts }: Standing): void {
    this.giveUp(alerts, () => true, 'its rule has been removed, or alerts no more')
  }

  /** A gateway that was cut off has taken steps of its own. Those whom it told must hear of the answer too. */
  private reconcile({ alerts, answers }: Standing, { alert: id, to }: Record<string, unknown>): void {
    const answer = answers.find((each) => each.id === id && each.cleared)
    const alert = alerts.find(({ event }) => event.id === id) ?? answer?.cleared
    if (!alert || !Array.isArray(to)) return
    const added = to.filter((each) => typeof each === 'string' && !alert.told.includes(each))
    alert.told.push(...added)
    if (alert === answer?.cleared) for (const client of added) this.tell(client, alert, 'cleared', answer.by.id)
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
    const nextMs = (): number => alert.raisedMs + (steps[alert.taken]?.after ?? 0)
    if (alert.taken === steps.length) this.takeAgain(alert)
    else if (nextMs() <= atMs) while (!this.takeStep(alert) && alert.taken < steps.length);
    const isAtEnd = alert.taken === steps.length
    // On a common beat, so that the state is saved once for all that are open.
    alert.dueMs = isAtEnd ? (Math.floor(atMs / AGAIN_MS) + 1) * AGAIN_MS : Math.max(atMs, nextMs())
    if (isAtEnd && alert.told.length === 0)
      this.parts.warn(this.rule, `an alert has found no client that subscribes to ${ALERTS_TOPIC}`)
  }

  /** Returns whether it has reached anybody. */
  private takeStep(alert: Alert): boolean {
    const step = this.steps[alert.taken++] as AlertStep
    const chosen = this.choose(step, alert.location)
    const to = this.tellNew(chosen, alert)
    const event = this.record(alert, `${alert.taken}`, { state: 'escalated', step: alert.taken, to })
    if (step.webhook) this.parts.callWebhook(step.webhook, { ...event, ...this.placeOf(alert) })
    return chosen.some(({ connected }) => connected) || step.webhook !== undefined
  }

  private takeAgain(alert: Alert): void {
    const to = this.steps.flatMap((step) => this.tellNew(this.choose(step, alert.location), alert))
    if (to.length === 0) return
    this.record(alert, `${alert.taken}.${alert.told.length}`, { state: 'escalated', step: alert.taken, to })
  }

  private tellNew(chosen: Listener[], alert: Alert): string[] {
    const added = chosen.map(({ id }) => id).filter((id) => !alert.told.includes(id))
    alert.told.push(...added)
    for (const id of added) this.tell(id, alert, 'raised')
    return added
  }

  private choose(step: AlertStep, target: Location | undefined): Listener[] {
    const { listeners, whereIs, registry } = this.parts
    const area = step.area && resolveArea({ extent: step.area, position: { type: 'myLoc' } }, registry.places, target)
    const candidates = listeners()
      .filter((listener) => this.isFor(step, listener))
      .map((listener) => ({ ...listener, location: whereIs(listener) }))
      .filter(({ location }) => !area || overlaps(area, location))
    // One that is between gateways finds the alert in its buffer, but is nobody to count on as the nearest.
    const connected = candidates.filter((candidate) => candidate.connected)
    return step.nearest ? nearestFirst(connected, target, registry.places).slice(0, step.nearest) : candidates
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
