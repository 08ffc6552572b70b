import { Buffer } from 'node:buffer'
import type { Replays } from '../base/opening-burst.ts'
import { quote, Reason, Refusal } from '../base/refusal.ts'
import type { ThrottledWarnings } from '../base/throttled-warnings.ts'
import type { Devices } from '../devices/devices.ts'
import type { PairedDevice } from '../devices/paired-devices.ts'
import type { RadioTopic, RadioTopics } from '../devices/receivers/radio-topics.ts'
import type { Freshness } from '../devices/sensors/mqtt-sensors.ts'
import { EventTypes } from '../event-types/event-types.ts'
import { isSubscriptionPrefix } from '../filters/subscription-filter.ts'
import { topicProblem, unescapeLevel } from '../filters/topic.ts'
import type { Draft } from '../log/entry.ts'
import type { Log } from '../log/log.ts'
import type { Location } from '../places/location.ts'
import { PlaceError } from '../places/place-error.ts'
import { parsePosition } from '../places/position.ts'
import { ALERTS_TOPIC } from '../rules/alerts/alert.ts'
import type { Alerts } from '../rules/alerts/alerts.ts'
import { DUTY_TOPIC } from '../rules/alerts/duty.ts'
import type { ClientRules } from '../rules/client-rules.ts'
import { SCOPES_PREFIX, takeCharge } from '../rules/scope-requests.ts'
import type { Submissions } from '../rules/submissions.ts'
import { Unacceptable } from '../rules/submitted-rule.ts'
import type { Identity } from '../sessions/identity.ts'
import { OWN_TOPIC_PREFIX } from '../sessions/own-sessions.ts'
import { CLIENT_RULE_PREFIX, isPrivate } from '../sessions/private-topic.ts'
import type { Retained } from '../sessions/retained.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Registry } from '../site/registry/registry.ts'
import { type Access, isSighting, SIGHTING_PREFIX } from '../site/users/access.ts'
import type { Position } from '../tracking/position.ts'
import type { Tracker } from '../tracking/tracker.ts'
import { TX_PREFIX } from '../transactions/topics.ts'
import { describeLimit, type Limits } from './limits.ts'
import { readSelfReport } from './location-report.ts'
import type { PassedOver } from './passed-over.ts'

const AT = '$at/'
const MAX_REPORT_BYTES = 4096

export interface IntakeParts {
  log: Log
  retained: Retained
  access: Access
  registry: Registry
  tracker: Tracker
  devices: Devices
  radioTopics: RadioTopics
  clientRules: ClientRules
  submissions: Submissions
  rules: { alerts: Pick<Alerts, 'answer' | 'duty'> }
  limits: Limits
  warnings: ThrottledWarnings
  passedOver: PassedOver
}

/** Decides what a client's message is, whether it may enter, and where it is. */
export class Intake {
  readonly types: EventTypes

  /** The latest message, if the next of its client and topic can enter as it did. Only `inOneRead` keeps it. */
  private ordinary: Draft | undefined
  private isInRead = false

  constructor(private readonly parts: IntakeParts) {
    this.types = new EventTypes(parts.registry)
  }

  /** `work` takes messages that one client has sent together. Nothing but they can change its rights or its place. */
  inOneRead(work: () => void): void {
    this.isInRead = true
    try {
      this.parts.log.together(work)
    } finally {
      this.isInRead = false
      this.ordinary = undefined
    }
  }

  /** Takes a message that needs no checks, being just like the last. Returns false for any other. */
  takeAlike(
    client: Identity,
    { topic, payload, qos, retain, position, extras }: Posting,
    onDurable: () => void,
  ): boolean {
    const { ordinary } = this
    if (topic !== ordinary?.topic || client.id !== ordinary.publisher || retain || position !== undefined || extras) {
      this.ordinary = undefined
      return false
    }
    const { publisher, location } = ordinary
    this.append({ topic, payload, qos, retain, publisher, location, extras: ordinary.extras }, onDurable)
    return true
  }

  /** Calls `onDurable` later if, and only if, it returns `'awaited'`. */
  take(client: Identity, posting: Posting, onDurable: () => void, replays?: Replays): Refusal | 'awaited' | 'done' {
    if (posting.topic === ALERTS_TOPIC) return this.takeAnswer(client, posting) ?? this.secure(posting, onDurable)
    if (posting.topic === DUTY_TOPIC) return this.takeDuty(client, posting) ?? this.secure(posting, onDurable)
    if (posting.topic.startsWith(CLIENT_RULE_PREFIX) || posting.topic.startsWith(SCOPES_PREFIX))
      return this.takeDefinition(client, posting.topic, posting.payload) ?? this.secure(posting, onDurable)
    if (isPrivate(posting.topic)) return this.takePrivate(client, posting) ?? 'done'
    const draft = this.draft(client, posting)
    if (draft instanceof Refusal) return draft
    const { devices, retained, access, radioTopics } = this.parts
    if (isSighting(draft.topic)) return this.takeSighting(draft, replays) ?? 'done'
    const radio = radioTopics.find(draft.topic)
    if (radio?.kind === 'reports') return this.takeRadioReport(client, radio, draft, replays) ?? 'done'
    if (radio && access.speaksOn(client, draft.topic)) devices.radios.take(radio, draft, replays)
    const full = draft.retain && retained.admit(draft, client.user)
    if (full) return new Refusal(Reason.quotaExceeded, `it cannot be retained: ${full}`)
    this.enter(client, draft, onDurable, replays)
    const isPlain = !radio && !draft.retain && !posting.extras && posting.position === undefined
    if (
      this.isInRead &&
      isPlain &&
      draft.topic === posting.topic &&
      this.types.isEmpty &&
      !devices.onTopic(draft.topic)
    )
      this.ordinary = draft
    return draft.qos === 0 ? 'done' : 'awaited'
  }

  /** Checks a message of a transaction, which enters only if that commits. */
  prepare(client: Identity, posting: Posting): Draft | Refusal {
    if (isPrivate(posting.topic))
      return new Refusal(Reason.invalidTopic, 'under $me, only consume can be in a transaction')
    const draft = this.draft(client, posting)
    if (draft instanceof Refusal) return draft
    if (isSighting(draft.topic) || this.parts.radioTopics.find(draft.topic))
      return new Refusal(Reason.invalidTopic, 'what a radio says cannot be in a transaction')
    const full = draft.retain && this.parts.retained.admit(draft, client.user)
    return full ? new Refusal(Reason.quotaExceeded, `it cannot be retained: ${full}`) : draft
  }

  /** It is too late to refuse, so one that can no longer be retained is only delivered. */
  enterPrepared(client: Identity, draft: Draft): void {
    const full = draft.retain && this.parts.retained.admit(draft, client.user)
    if (full) this.parts.warnings.warn(`retain ${client.id}`, `${quote(draft.topic)} has committed unretained: ${full}`)
    this.enter(client, full ? { ...draft, retain: false } : draft, () => {}, undefined)
  }

  private enter(client: Identity, draft: Draft, onDurable: () => void, replays: Replays | undefined): void {
    const { devices } = this.parts
    const device = devices.onTopic(draft.topic)
    const freshness = device && devices.sensors.freshnessOf(device, draft, replays)
    this.append(draft, onDurable)
    if (device && freshness) this.observe(client, device, draft, freshness)
  }

  private append(draft: Draft, onDurable: () => void): void {
    if (draft.qos === 0) this.parts.log.append(draft)
    else this.parts.log.appendDurably(draft, onDurable)
  }

  /** What is not the device's own word may be a command to it, so it has been passed on all the same. */
  private observe(client: Identity, device: PairedDevice, draft: Draft, freshness: Freshness): void {
    const {
      devices: { sensors },
      access,
    } = this.parts
    const { topic, payload } = draft
    if (access.speaksOn(client, topic, device.definition.carriedBy)) sensors.take(device, draft, freshness)
    else if (sensors.wouldRead(device, topic, payload)) this.passOver(client, topic, `the device ${quote(device.name)}`)
  }

  private passOver({ id, user }: Identity, topic: string, source: string): void {
    const { devices, access, passedOver, radioTopics } = this.parts
    const what = `What the handset user ${quote(user ?? '')} publishes on ${quote(topic)} is not taken as from ${source}`
    const holds = (): boolean => {
      const device = devices.onTopic(topic)
      const isTaken = device !== undefined || radioTopics.isReport(topic)
      return isTaken && !access.speaksOn({ id, user }, topic, device?.definition.carriedBy)
    }
    passedOver.note(
      `topic ${user}`,
      `${what}. If it is, give that user the role sensor, or the topic with --write.`,
      holds,
    )
  }

  private draft(client: Identity, posting: Posting): Draft | Refusal {
    const { access, tracker, limits, registry } = this.parts
    let { topic, position } = posting
    if (topic.startsWith(AT)) {
      const slash = topic.indexOf('/', AT.length)
      if (slash < 0) return new Refusal(Reason.invalidTopic, '$at must be written $at/<place or lat,lon>/<topic>')
      position = unescapeLevel(topic.slice(AT.length, slash))
      topic = topic.slice(slash + 1)
    }
    const problem = topicProblem(topic) ?? reservedProblem(topic)
    if (problem) return new Refusal(Reason.invalidTopic, problem)
    if (topic.length >= limits.topicDepth && topic.split('/').length > limits.topicDepth) {
      return new Refusal(Reason.invalidTopic, `the topic has too many levels: ${describeLimit(limits, 'topicDepth')}`)
    }
    if (!access.mayWrite(client, topic)) return new Refusal(Reason.notAuthorized, 'this client may not publish there')
    const location = position === undefined ? tracker.whereIs(client) : this.locationAt(position)
    if (location instanceof Refusal) return location
    const { payload, qos, retain } = posting
    // Only scopes ask who a publisher was, so other sites are spared the bytes.
    const extras = registry.count('scopes') > 0 ? { ...posting.extras, user: client.user ?? '' } : posting.extras
    const draft = { topic, payload, qos, retain, publisher: client.id, location, extras }
    return this.types.refusalOf(draft) ?? draft
  }

  private locationAt(position: string): Location | Refusal {
    try {
      const location = parsePosition(position, this.parts.registry.places)
      const unknown = this.unknownPlace(location)
      // An alarm must not be lost to a typing mistake.
      if (unknown) this.parts.warnings.warn(`place ${position}`, `A message was published at ${unknown}`)
      return this.parts.tracker.complete(location)
    } catch (error) {
      if (error instanceof PlaceError) return new Refusal(Reason.invalidTopic, error.message)
      throw error
    }
  }

  /** A sighting may be of any passer-by, so it is passed on at QoS 0 and never stored. */
  private takeSighting(draft: Draft, replays: Replays | undefined): Refusal | undefined {
    const receiver = unescapeLevel(draft.topic.slice(SIGHTING_PREFIX.length))
    const problem = this.parts.devices.radios.takeSighting(receiver, draft, replays)
    if (problem) return new Refusal(Reason.invalidPayload, problem)
    this.parts.log.append({ ...draft, qos: 0, retain: false })
    return undefined
  }

  /** It is passed on as a sighting is, for other programs that read that make. */
  private takeRadioReport(client: Identity, radio: RadioTopic, draft: Draft, replays?: Replays): Refusal | undefined {
    const { access, devices, log } = this.parts
    if (!access.speaksOn(client, draft.topic)) {
      this.passOver(client, draft.topic, 'a radio')
      return new Refusal(Reason.notAuthorized, "a handset may not publish on a radio's topic")
    }
    devices.radios.take(radio, draft, replays)
    log.append({ ...draft, qos: 0, retain: false })
    return undefined
  }

  private takePrivate(client: Identity, { topic, payload }: Posting): Refusal | undefined {
    if (topic !== '$me/location')
      return new Refusal(
        Reason.invalidTopic,
        'under $me, only location, alerts, duty, acl, tx, consume/<topic>, rules/<name> and scopes/<name> take messages',
      )
    if (payload.length > MAX_REPORT_BYTES) {
      return new Refusal(Reason.invalidPayload, `a location may take ${MAX_REPORT_BYTES} bytes at most`)
    }
    const { tracker, devices } = this.parts
    const lastPlace = tracker.reports.of(client)?.position?.location.place
    let position: Position | undefined
    try {
      position = readSelfReport(
        JSON.parse(Buffer.from(payload).toString()),
        devices,
        this.parts.registry.places,
        lastPlace,
      )
    } catch (error) {
      return new Refusal(Reason.invalidPayload, error instanceof PlaceError ? error.message : 'a location must be JSON')
    }
    if (!position) return undefined
    const unknown = this.unknownPlace(position.location)
    if (unknown) return new Refusal(Reason.invalidPayload, `it names ${unknown}`)
    tracker.report(client, position)
    return undefined
  }

  private takeAnswer(client: Identity, { payload }: Posting): Refusal | undefined {
    const outcome = this.parts.rules.alerts.answer(client, payload)
    if (outcome === 'malformed')
      return new Refusal(
        Reason.invalidPayload,
        'an answer is JSON with the "id" of its alert, and perhaps "done": true',
      )
    if (outcome === 'not named')
      return new Refusal(Reason.notAuthorized, 'only an admin, or a client that the alert names, may answer it')
    return undefined
  }

  private takeDuty(client: Identity, { payload }: Posting): Refusal | undefined {
    if (this.parts.rules.alerts.duty.take(client, payload)) return undefined
    return new Refusal(Reason.invalidPayload, 'duty is {"on": true} or {"on": false}')
  }

  private secure({ qos }: Posting, onDurable: () => void): 'awaited' | 'done' {
    if (qos > 0) this.parts.log.whenDurable(onDurable)
    return qos === 0 ? 'done' : 'awaited'
  }

  private takeDefinition(client: Identity, topic: string, payload: Uint8Array): Refusal | undefined {
    const { clientRules, registry, access, submissions } = this.parts
    try {
      if (topic.startsWith(CLIENT_RULE_PREFIX))
        clientRules.submit(client, topic.slice(CLIENT_RULE_PREFIX.length), payload)
      else
        takeCharge(client, topic.slice(SCOPES_PREFIX.length), payload, { registry, scopes: access.scopes, submissions })
      return undefined
    } catch (error) {
      if (error instanceof Unacceptable) return new Refusal(error.reason, error.message)
      throw error
    }
  }

  /** A site that lists no places at all takes any name. */
  private unknownPlace({ place }: Location): string | undefined {
    const { places } = this.parts.registry
    if (place === undefined || places.has(place) || places.names().length === 0) return undefined
    return `${quote(place)}, which is not a place of this site.${places.advice(place)}`
  }
}

function reservedProblem(topic: string): string | undefined {
  if (topic[0] !== '$') return undefined
  if (topic.startsWith(OWN_TOPIC_PREFIX)) return `topics under ${OWN_TOPIC_PREFIX} are the gateways' own`
  if (topic.startsWith(TX_PREFIX)) return '$tx must come first and once, and cannot be in a will'
  if (isSubscriptionPrefix(topic)) return 'a subscription prefix cannot be published to'
  return isPrivate(topic) || topic.startsWith(AT) ? '$at must be followed by an ordinary topic' : undefined
}
