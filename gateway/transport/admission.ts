import type { LinkKind } from '../overlay/links/link.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Greeting } from './control-messages.ts'
import type { Keyring } from './keyring.ts'

/** Reasons for closing a connection that are no trouble, and are not logged. */
export const ITSELF = 'the gateway has dialled itself'
export const SPARE = 'the two are linked already'
export const STOPPING = 'the gateway is stopping'

/** A gateway that has proved a key and greeted. */
export interface Candidate {
  kind: LinkKind
  greeting: Greeting
  identity: string
  /** Whichever end dialled used a configured address. */
  configured: boolean
}

export interface AdmissionFacts {
  own: Pick<Greeting, 'name' | 'run'>
  registry: Registry
  keyring: Keyring
  /** The link that the candidate's would replace. */
  present: Candidate | undefined
  /** The run of the member of that name, if it is linked through another. */
  relayedRun: string | undefined
}

export function removalReason(name: string): string {
  return `gateway "${name}" has been removed from the site`
}

export function banOnMember(name: string, registry: Registry): string | undefined {
  return registry.get('removals', name) && removalReason(name)
}

/** Why the site does not, or does not any more, have this gateway. */
export function banOn({ kind, greeting: { name }, identity }: Candidate, facts: AdmissionFacts): string | undefined {
  const { registry, keyring } = facts
  if (kind === 'mesh') return banOnMember(name, registry)
  if (kind === 'parent') return undefined
  const child = keyring.find(identity)?.child
  if (child === undefined) return `the uplink key of gateway "${name}" has been replaced`
  if (child !== name) return `the uplink key was issued to "${child}", and the gateway is named "${name}"`
  return registry.get('uplinks', name)?.revoked ? removalReason(name) : undefined
}

/** Why the candidate may not be linked. Both ends log it, so it reads the same from either. */
export function objectionTo(candidate: Candidate, facts: AdmissionFacts, deciding: boolean): string | undefined {
  const { kind, greeting } = candidate
  const { own, present, registry, keyring } = facts
  if (greeting.run === own.run) return kind === 'mesh' ? ITSELF : 'this uplink would close a cycle: it leads to itself'
  const duplicate = `duplicate gateway name: two gateways are named "${greeting.name}". Rename one`
  if (greeting.name === own.name) return duplicate
  const ban = banOn(candidate, facts)
  if (ban !== undefined || kind === 'parent') return ban
  if (kind === 'child') {
    const member = registry.get('gateways', greeting.name)
    const taken = [member, present?.greeting].some((other) => other && other.origin !== greeting.origin)
    // A child that dials again knows better than its parent that the old connection is dead.
    return taken ? duplicate : undefined
  }
  if (candidate.identity !== keyring.mesh?.identity) return 'the secret has been rotated'
  if (!present) return (facts.relayedRun ?? greeting.run) === greeting.run ? undefined : duplicate
  // Another run of the same origin is a copied data folder, unless the present link soon proves dead.
  if (present.greeting.run !== greeting.run) return duplicate
  return deciding && (present.configured || !candidate.configured) ? SPARE : undefined
}
