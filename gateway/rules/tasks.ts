import { createHash } from 'node:crypto'
import { escapeLevel } from '../filters/topic.ts'
import type { Entry } from '../log/entry.ts'
import { addressedTo, isPrivate } from '../sessions/private-topic.ts'
import type { Identity } from '../sessions/surroundings.ts'
import { isSighting } from '../site/access.ts'
import { UP_PREFIX } from '../site/scopes.ts'
import { ANSWER_TOPIC } from './alerts/answer.ts'
import { Escalation, type EscalationParts } from './alerts/escalation.ts'
import { checkRule, checkRules } from './check-rules.ts'
import { CLIENT_RULE_PREFIX } from './client-rules.ts'
import type { Detector } from './detector.ts'
import { eventOf, publicationsOf, withAlertState } from './rule-events.ts'
import type { Rule } from './rule-schema.ts'
import type { Task } from './runner.ts'

/** No site rule's name can start with it. */
const SUBMITTED = '\0'

export interface TaskParts extends EscalationParts {
  isInSite(origin: string): boolean
}

export function isSiteRule(name: string): boolean {
  return !name.startsWith(SUBMITTED)
}

/** All that the registry asks to be run: the site's rules, clients' own, and scopes' tasks. */
export function* tasksOf(parts: TaskParts): Iterable<Task> {
  const { registry, access, publish, warn } = parts
  const written = registry.all('rules')
  // Each gateway's file was checked, but two files together may still make a loop.
  const { rules, problems } = checkRules(written, registry.places)
  for (const { path, message } of problems) warn(String(path[0]), `it does not run: ${message}`)
  for (const [name, rule] of rules) {
    yield task(parts, name, rule, written.get(name), {
      mayRead: ({ topic }) => !isSighting(topic),
      onFinding(key, finding, wallMs) {
        const event = eventOf(name, key, withAlertState(finding, rule), wallMs)
        for (const each of publicationsOf(event, finding, rule, registry.places)) publish({ ...each, durable: true })
        if (rule.webhook) parts.callWebhook(rule.webhook, event)
      },
    })
    if (!rule.alert) continue
    // Nor can the name of a client's rule or a scope's task start with two.
    const escalation = task(parts, SUBMITTED + SUBMITTED + name, {}, rule.alert, {
      // A van's copy of the rule alerts the van's clients, and its events' ids must not pass for repeats of ours.
      mayRead: ({ origin, topic }) => topic === ANSWER_TOPIC || parts.isInSite(origin),
      onFinding() {},
    })
    yield { ...escalation, serves: name, detector: new Escalation(name, rule.alert, parts) as Detector }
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

function* submitted(
  parts: TaskParts,
  id: string,
  record: { client: Identity; name: string; definition: unknown },
  topic: string,
  mayRun = (): boolean => true,
): Iterable<Task> {
  const { registry, access, publish } = parts
  const { rule } = checkRule(record.definition, registry.places)
  if (!rule) return
  yield task(parts, SUBMITTED + id, rule, record, {
    mayRead: (entry) => mayRun() && access.mayRead(record.client, entry.topic),
    onFinding(key, finding, wallMs) {
      const body = eventOf(record.name, key, finding, wallMs)
      publish({ topic, body, qos: 1, durable: true, location: finding.inputs[0]?.location })
    },
  })
}

function task(
  { access, warn }: TaskParts,
  name: string,
  rule: Rule,
  written: unknown,
  { mayRead, onFinding }: Pick<Task, 'mayRead' | 'onFinding'>,
): Task {
  const isMember = (object: string): boolean => rule.scope === undefined || access.scopes.has(rule.scope, object)
  return {
    name,
    rule,
    fingerprint: createHash('sha256').update(JSON.stringify(written)).digest('base64'),
    // What clients' rules and tasks publish is read by no rule, so they can make no loop.
    mayRead: (entry: Entry) => !isPrivate(entry.topic) && !entry.topic.startsWith(UP_PREFIX) && mayRead(entry),
    isMember,
    onFinding,
    warn: (problem) => warn(name.replaceAll(SUBMITTED, ''), problem),
  }
}
