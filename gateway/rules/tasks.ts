import { createHash } from 'node:crypto'
import { escapeLevel } from '../filters/topic.ts'
import type { Publication } from '../log/publication.ts'
import { addressedTo, isPrivate } from '../sessions/private-topic.ts'
import type { Retained } from '../sessions/retained.ts'
import type { Identity } from '../sessions/surroundings.ts'
import { isSighting } from '../site/access.ts'
import { UP_PREFIX } from '../site/scopes.ts'
import { ANSWER_TOPIC } from './alerts/answer.ts'
import { Escalation, type EscalationParts } from './alerts/escalation.ts'
import { checkRule, checkRules } from './check-rules.ts'
import { CLIENT_RULE_PREFIX } from './client-rules.ts'
import { detectorFor } from './detector-for.ts'
import { clearState, isStateRemoval } from './retained-states.ts'
import { eventOf, publicationsOf, stateTopic, withAlertState } from './rule-events.ts'
import { type AlertStep, type Rule, STATE_PREFIX } from './rule-schema.ts'
import type { RuleTask, Task } from './runner.ts'

/** No site rule's name can start with it. */
const SUBMITTED = '\0'
/** Nor can the name of a client's rule or a scope's task start with two. */
const ALERTS_OF = SUBMITTED + SUBMITTED

export interface TaskParts extends EscalationParts {
  retained: Retained
  isInSite(origin: string): boolean
}

export function isSiteRule(name: string): boolean {
  return !name.startsWith(SUBMITTED)
}

export function keepsStates({ interpret, states }: Rule): boolean {
  return interpret !== undefined || states !== undefined
}

/** The rule whose alerts the task of that name escalates, if it is such a task. */
export function alertingRule(taskName: string): string | undefined {
  return taskName.startsWith(ALERTS_OF) ? taskName.slice(ALERTS_OF.length) : undefined
}

/** All that the registry asks to be run: the site's rules and their alerts, clients' own, and scopes' tasks. */
export function* tasksOf(parts: TaskParts): Iterable<Task | RuleTask> {
  const { registry, access, publish, warn } = parts
  const written = registry.all('rules')
  // Each gateway's file was checked, but two files together may still make a loop.
  const { rules, problems } = checkRules(written, registry.places)
  for (const { path, message } of problems) warn(String(path[0]), `it does not run: ${message}`)
  for (const [name, rule] of rules) {
    yield ruleTask(parts, name, rule, written.get(name), {
      mayRead: ({ topic }) => !isSighting(topic),
      onFinding(key, finding, wallMs) {
        const event = eventOf(name, key, withAlertState(finding, rule), wallMs)
        for (const each of publicationsOf(event, finding, rule, registry.places)) {
          publish({ ...withinRetainedSize(each, name, parts), durable: true })
        }
        if (rule.webhook) parts.callWebhook(rule.webhook, event)
      },
      onForgotten(key) {
        if (keepsStates(rule)) clearState(parts, name, stateTopic(name, key))
      },
    })
    if (rule.alert) yield alertTask(parts, name, rule.alert)
  }
  for (const [id, record] of registry.all('clientRules')) {
    yield* submitted(parts, id, record, addressedTo(record.client.id, CLIENT_RULE_PREFIX + record.name))
  }
  for (const [id, record] of registry.all('tasks')) {
    const { client, scope, name } = record
    const mayRun = (): boolean => access.scopes.plays(client, 'deployers', scope)
    yield* submitted(parts, id, record, `${UP_PREFIX}${escapeLevel(scope)}/${name}`, mayRun)
  }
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
  id: string,
  record: { client: Identity; name: string; definition: unknown },
  topic: string,
  mayRun = (): boolean => true,
): Iterable<RuleTask> {
  const { registry, access, publish } = parts
  const { rule } = checkRule(record.definition, registry.places)
  if (!rule) return
  yield ruleTask(parts, SUBMITTED + id, rule, record, {
    mayRead: (entry) => mayRun() && access.mayRead(record.client, entry.topic),
    onFinding(key, finding, wallMs) {
      const body = eventOf(record.name, key, finding, wallMs)
      publish({ topic, body, qos: 1, durable: true, location: finding.inputs[0]?.location })
    },
  })
}

function ruleTask(
  { access, warn }: TaskParts,
  name: string,
  rule: Rule,
  written: unknown,
  { mayRead, ...outputs }: Pick<Task, 'mayRead' | 'onFinding' | 'onForgotten'>,
): RuleTask {
  const { per, sites, patience, scope } = rule
  const fingerprint = fingerprintOf(written)
  return {
    name,
    rule,
    per,
    sites,
    patience,
    fingerprint,
    stateFingerprint: fingerprint,
    detector: (onOverflow) => detectorFor(rule, onOverflow),
    // What clients' rules and tasks publish is read by no rule, so they can make no loop.
    mayRead: (entry) =>
      !isPrivate(entry.topic) && !entry.topic.startsWith(UP_PREFIX) && !isStateRemoval(entry) && mayRead(entry),
    isMember: (object) => scope === undefined || access.scopes.has(scope, object),
    ...outputs,
    warn: (problem) => warn(name.replaceAll(SUBMITTED, ''), problem),
  }
}

function alertTask(parts: TaskParts, rule: string, steps: readonly AlertStep[]): Task {
  return {
    name: ALERTS_OF + rule,
    fingerprint: fingerprintOf(steps),
    // Open alerts outlive an edit of the steps.
    stateFingerprint: rule,
    detector: () => new Escalation(rule, steps, parts),
    // A van's copy of the rule alerts the van's clients, and its events' ids must not pass for repeats of ours.
    mayRead: ({ origin, topic }) => topic === ANSWER_TOPIC || parts.isInSite(origin),
    isMember: () => true,
    onFinding() {},
    warn: (problem) => parts.warn(rule, problem),
  }
}

function fingerprintOf(written: unknown): string {
  return createHash('sha256').update(JSON.stringify(written)).digest('base64')
}
