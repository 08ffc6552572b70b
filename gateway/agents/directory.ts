import type { Broker } from '../broker/client.ts'
import type { Identity } from '../sessions/identity.ts'
import { type AgentId, agentExpression, agentIdOf, SERVICE_NAME } from './acl-message.ts'
import { AclError, type Expression, headOf, literal, membersOf, slotsOf, textOf } from './expression.ts'

type Site = Pick<Broker, 'registry' | 'access'>

const PROTOCOLS = ['set', 'fipa-subscribe', 'fipa-request']
const LANGUAGES = ['set', 'mqtt-filter', 'fipa-sl', 'fipa-sl0']
/** A search costs this many times the site's types. */
const MAX_TEMPLATE_ITEMS = 256

/** The `df-agent-description`s that a search finds: the gateway's own, with a service for each event type, or none. */
export function search(
  site: Site,
  client: Identity,
  asked: AgentId,
  [template, constraints]: Expression[],
): Expression[] {
  const slots = slotsOf(template, 'df-agent-description')
  if (itemsIn(template as Expression) > MAX_TEMPLATE_ITEMS)
    throw new AclError(`a search may have ${MAX_TEMPLATE_ITEMS} items at most`)
  const most = constraints && textOf(slotsOf(constraints, 'search-constraints').get('max-results'))
  const own = { ...asked, name: asked.name.replace(/^df(?=@|$)/i, SERVICE_NAME) }
  const named = slots.get('name')
  if (most === '0' || (named && agentIdOf(named).name.toLowerCase() !== own.name.toLowerCase())) return []

  const types = [...site.registry.all('types')].filter(([, { topic }]) => mayUse(site, client, topic))
  const names = types.map(([name]) => literal(name))
  const services = types.map(([name, { topic, schema }]) =>
    service(name, 'event-type', [literal(name)], { topic, schema: JSON.stringify(schema) }),
  )
  const description = [
    ...['df-agent-description', ':name', agentExpression(own)],
    ...[':services', ['set', service(SERVICE_NAME, 'event-service', names, {}), ...services]],
    ...[':protocols', PROTOCOLS, ':ontologies', ['set', ...names], ':languages', LANGUAGES],
  ]
  slots.delete('name')
  return fits(['df-agent-description', ...[...slots].flatMap(([name, value]) => [`:${name}`, value])], description)
    ? [description]
    : []
}

function service(name: string, type: string, ontologies: Expression[], properties: Record<string, string>): Expression {
  const listed = Object.entries(properties).map(([key, value]) => ['property', ':name', key, ':value', literal(value)])
  return [
    ...['service-description', ':name', literal(name), ':type', type],
    ...[':protocols', PROTOCOLS, ':ontologies', ['set', ...ontologies], ':languages', LANGUAGES],
    ...(listed.length > 0 ? [':properties', ['set', ...listed]] : []),
  ]
}

/** Each parameter of the template must fit, and each member of a set must fit some member. */
function fits(template: Expression, value: Expression | undefined): boolean {
  const head = headOf(template)
  if (head === 'set' || head === 'sequence')
    return membersOf(template).every((wanted) => membersOf(value).some((member) => fits(wanted, member)))
  if (value === undefined || head !== headOf(value)) return false
  if (head === undefined) return textOf(template)?.toLowerCase() === textOf(value)?.toLowerCase()
  const slots = slotsOf(value, head)
  return [...slotsOf(template, head)].every(([name, wanted]) => fits(wanted, slots.get(name)))
}

function itemsIn(expression: Expression): number {
  return Array.isArray(expression) ? expression.reduce((sum: number, each) => sum + itemsIn(each), 1) : 1
}

/** Whether the client may read or write some topic of the filter. */
export function mayUse({ registry, access }: Site, client: Identity, filter: string): boolean {
  const user = client.user === undefined ? undefined : registry.get('users', client.user)
  return ['#', ...(user?.read ?? []), ...(user?.write ?? [])]
    .map((right) => exampleOf(filter.split('/'), right.split('/')))
    .some((topic) => access.mayRead(client, topic) || access.mayWrite(client, topic))
}

/** A topic of the filter, with its wildcards filled in as `right` would have them. */
function exampleOf(filter: string[], right: string[]): string {
  const fixed = filter.filter((level) => level !== '#').map((level, at) => (level === '+' ? (right[at] ?? '+') : level))
  const rest = filter.at(-1) === '#' ? right.slice(fixed.length) : []
  return [...fixed, ...rest].join('/').replace(/[+#]/g, 'x')
}
