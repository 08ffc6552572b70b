import { createHash } from 'node:crypto'
import { ownField, payloadFields } from '../filters/conditions/payload-fields.ts'
import { escapeLevel } from '../filters/topic.ts'
import type { Entry } from '../log/entry.ts'
import type { Publication, Publish } from '../log/publication.ts'
import type { Identity } from '../sessions/identity.ts'
import { addressedTo, CLIENT_RULE_PREFIX, isPrivate } from '../sessions/private-topic.ts'
import type { Retained } from '../sessions/retained.ts'
import type { Registry, RegistryRecord } from '../site/registry/registry.ts'
import type { Access } from '../site/users/access.ts'
import { UP_PREFIX } from '../site/users/scopes.ts'
import { isActive } from './active/definition.ts'
import type { Alerts } from './alerts/alerts.ts'
import { checkRule, checkRules } from './check-rules.ts'
import type { Checkpoints } from './checkpoints/checkpoints.ts'
import type { Finding } from './detectors/detector.ts'
import { detectorFor } from './detectors/detector-for.ts'
import { type InputSource, sourcesOf } from './erased-state.ts'
import { clearState, isStateRemoval } from './retained-states.ts'
import { eventOf, isDue, publicationsOf, type RuleEvent, stateTopic, withAlertState } from './rule-events.ts'
import { EVENT_PREFIX, type Rule, STATE_PREFIX } from './rule-schema.ts'
import type { Task } from './runner.ts'
import type { Webhook } from './webhooks/webhook-schema.ts'

/** No site rule's name can start with it. */
const SUBMITTED = '\0'

export interface TaskParts {
  registry: Registry
  access: Access
  retained: Retained
  publish: Publish
  checkpoints: Pick<Checkpoints, 'noteEvent'>
  alerts: Pick<Alerts, 'has' | 'referenceFor' | 'raise' | 'clear'>
  callWebhook(rule: string, webhook: Webhook, body: { id: string }, sources: InputSource[]): void
  warn(rule: string, problem: string): void
}

export function isSiteRule(name: string): boolean {
  return !name.startsWith(SUBMITTED)
}

export function keepsStates({ interpret, states }: Rule): boolean {
  return interpret !== undefined || states !== undefined
}

/** All that the registry asks to be run: the site's rules, clients' own, and scopes' tasks. */
export function* tasksOf(parts: TaskParts): Iterable<Task> {
  const { registry, access, warn } = parts
  const written = registry.all('rules')
  // Each gateway's file was checked, but two files together may still make a loop.
  const { rules, problems } = checkRules(written, registry.places)
  for (const { path, message } of problems) warn(String(path[0]), `it does not run: ${message}`)
  for (const [name, rule] of rules) {
    yield ruleTask(parts, name, rule, registry.record('rules', name), {
      mayRead: ({ topic }) => !access.isOfPassersBy(topic),
      onFinding: (key, finding, wallMs) =>
        act(parts, rule, eventOf(name, key, withAlertState(finding, rule), wallMs), finding),
      onForgotten(key) {
        if (keepsStates(rule)) clearState(parts, name, stateTopic(name, key))
      },
    })
  }
  for (const [id, record] of registry.all('clientRules')) {
    if (isActive(record)) continue
    yield* submitted(parts, 'clientRules', id, record, addressedTo(record.client.id, CLIENT_RULE_PREFIX + record.name))
  }
  for (const [id, record] of registry.all('tasks')) {
    const { client, scope, name } = record
    const mayRun = (): boolean => access.scopes.plays(client, 'deployers', scope)
    yield* submitted(parts, 'tasks', id, record, `${UP_PREFIX}${escapeLevel(scope)}/${name}`, mayRun)
  }
}

/** All that a site's rule does for one event. It commits together with the rule's state. */
function act(parts: TaskParts, rule: Rule, concluded: RuleEvent, finding: Finding): void {
  const { registry, access, publish, checkpoints, alerts, retained } = parts
  const { rule: name, id, key, state } = concluded
  const reference = rule.alert && !alerts.has(id) ? alerts.referenceFor(name, key, state === 'cleared') : undefined
  const isRepeat = reference && state === 'raised' && !finding.lasting
  const event = { ...concluded, ...reference, ...(isRepeat && { state: 'repeated' }) }
  const publications = publicationsOf(event, finding, rule, registry.places)
  const acts = publications.length > (finding.lasting ? 2 : 1) || !!rule.alert || !!rule.webhook
  // A `faults` rule has no checkpoint.
  if (!rule.faults && !checkpoints.noteEvent(name, id, acts)) {
    // The other side of a partition has done it all, but the retained state must be the one that is gone on from.
    const lasting = publications.find(({ topic }) => topic.startsWith(STATE_PREFIX))
    const held = lasting && retained.get(lasting.topic)
    if (lasting && (!held || ownField(payloadFields(held.payload), 'id') !== id)) publish({ ...lasting, durable: true })
    return
  }
  const sources = sourcesOf(finding.inputs)
  if (rule.webhook && (!rule.webhook.on || isDue(rule.webhook, event, finding)))
    parts.callWebhook(name, rule.webhook, event, sources)
  // A gateway that died between sending the alert and the checkpoint has published these.
  if (alerts.has(id)) return
  const shownOn = (topic: string): RuleEvent => ({
    ...event,
    events: event.events.map((input) =>
      access.scopes.wouldLeak(input.topic, topic) ? { ...input, payload: null } : input,
    ),
  })
  for (const each of publications) {
    const body = each.body === event ? shownOn(each.topic) : each.body
    publish({ ...withinRetainedSize(each, name, parts), body, durable: true })
  }
  if (rule.alert && state === 'cleared') alerts.clear(name, key)
  else if (rule.alert)
    alerts.raise(name, shownOn(EVENT_PREFIX + escapeLevel(name)), finding.inputs[0]?.location, sources)
}

/** An action with a `{field}` in its topic has no other bound. States have the rule's own. */
function withinRetainedSize(publication: Publication, rule: string, { retained, warn }: TaskParts): Publication {
  const { topic, retain } = publication
  if (!retain || !retained.isFull || topic.startsWith(STATE_PREFIX) || retained.get(topic)) return publication
  warn(rule, 'a message on a new topic is not retained: the limit limits.retainedSize has been reached')
  return { ...publication, retain: false }
}

function* submitted(
  parts: TaskParts,
  kind: 'clientRules' | 'tasks',
  id: string,
  record: { client: Identity; name: string; definition: unknown },
  topic: string,
  mayRun = (): boolean => true,
): Iterable<Task> {
  const { registry, access, publish, checkpoints } = parts
  const { rule } = checkRule(record.definition, registry.places)
  if (!rule) return
  yield ruleTask(parts, SUBMITTED + id, rule, registry.record(kind, id), {
    submitter: record.client,
    mayRead: (entry) => mayRun() && access.mayRead(record.client, entry.topic),
    onFinding(key, finding, wallMs) {
      const body = eventOf(record.name, key, finding, wallMs)
      const addressee = isPrivate(topic) && { user: record.client.user ?? '' }
      if (checkpoints.noteEvent(SUBMITTED + id, body.id, false))
        publish({ topic, body, qos: 1, durable: true, location: finding.inputs[0]?.location, ...addressee })
    },
  })
}

function ruleTask(
  { access, warn }: TaskParts,
  name: string,
  rule: Rule,
  written: RegistryRecord | undefined,
  { mayRead, ...outputs }: Pick<Task, 'mayRead' | 'onFinding' | 'onForgotten' | 'submitter'>,
): Task {
  const { scope } = rule
  return {
    name,
    rule,
    fingerprint: createHash('sha256').update(JSON.stringify(written?.value)).digest('base64'),
    definedMs: written?.stamp.timeMs ?? 0,
    detector: (onOverflow) => detectorFor(rule, onOverflow),
    // What clients' rules and tasks publish is read by no rule, so they can make no loop.
    mayRead: (entry) =>
      !isPrivate(entry.topic) && !entry.topic.startsWith(UP_PREFIX) && !isStateRemoval(entry) && mayRead(entry),
    isFromMember: (entry) => scope === undefined || access.scopes.has(scope, publisherOf(entry)),
    ...outputs,
    warn: (problem) => warn(name.replaceAll(SUBMITTED, ''), problem),
  }
}

/** A client's id may be another's, or a device's name, so its entries say who it was. */
function publisherOf({ publisher, extras }: Entry): Identity | string {
  return extras?.user === undefined ? publisher : { id: publisher, user: extras.user || undefined }
}
