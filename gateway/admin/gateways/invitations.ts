import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import { addressText } from '../../base/socket-ends.ts'
import type { Core } from '../../broker/core.ts'
import type { PlaceTree } from '../../places/place-tree.ts'
import { localNetworks } from '../../services/mdns/local-networks.ts'
import { type Address, isWildcard } from '../../site/gateways/membership.ts'
import { didYouMean } from '../../site/setting-schemas.ts'
import type { Switchboard } from '../../transport/switchboard.ts'

const MAX_INVITED_ADDRESSES = 4

/** A new member's part of waypost.yaml. */
export interface MemberInvitation {
  name: string
  overlay: { listen: string; secret: string; mesh: string[] }
}

export interface UplinkInvitation {
  name: string
  key: string
  newKey: boolean
  to: string
  users: string[]
  /** What may come up. Without them, all but sightings. */
  topics?: string[] | undefined
  down: string[]
  devices: string[]
  places?: string[] | undefined
}

interface Request {
  name: string
  replace?: boolean | undefined
}

interface ChildRequest extends Request {
  users: string[]
  /** Both ways. */
  topics?: string[] | undefined
  up?: string[] | undefined
  devices?: string[] | undefined
  places?: string[] | undefined
}

/** Where the invited gateway should dial. */
function ownAddress(core: Core, { address }: Switchboard, invited: string): string {
  if (invited === core.name) throw new Error(`"${invited}" is this gateway's own name.`)
  if (!address) throw new Error('this gateway has no overlay.listen, so no other can link to it.')
  return addressText(isWildcard(address.host) ? { ...address, host: hostname() } : address)
}

export function inviteMember(core: Core, switchboard: Switchboard, { name, replace }: Request): MemberInvitation {
  const { registry } = core
  const address = ownAddress(core, switchboard, name)
  const secret = switchboard.secret.text
  if (secret === undefined) throw new Error('this gateway has no overlay.secret, so it is in no mesh.')
  const child = registry.get('uplinks', name)
  if (child && !child.revoked) {
    throw new Error(`"${name}" is a child. Add --uplink or, to give it the site's secret as a member, remove it first.`)
  }
  if (core.mesh.linked().includes(name)) {
    throw new Error(`gateway "${name}" is linked right now. Choose another name, or stop that one first.`)
  }
  if (registry.get('gateways', name) && !registry.get('removals', name) && !replace) {
    throw new Error(`the site has a gateway "${name}" already. To take its place, add --replace.`)
  }
  registry.remove('removals', name)
  core.logger.info(`Gateway "${name}" was invited to the mesh.`)
  const { host, port } = switchboard.address as Address
  // A blank machine may not be able to resolve this one's name.
  const hosts = isWildcard(host) ? localNetworks().slice(0, MAX_INVITED_ADDRESSES) : []
  const mesh = hosts.length > 0 ? hosts.map((each) => addressText({ host: each.address, port })) : [address]
  return { name, overlay: { listen: '0.0.0.0:7883', secret, mesh } }
}

/** Inviting a child again changes what is shared, and keeps its key. */
export function inviteChild(
  core: Core,
  switchboard: Switchboard,
  { name, replace, users, topics: down = [], up = [], devices = [], places = [] }: ChildRequest,
): UplinkInvitation {
  const { registry } = core
  const to = ownAddress(core, switchboard, name)
  if (registry.get('gateways', name) && !registry.get('removals', name))
    throw new Error(`"${name}" is a member of this site. Choose another name, or remove it first.`)
  const known = (kind: 'user' | 'device', names: string[]): string[] => {
    const unknown = names.find((each) => !registry.get(`${kind}s`, each))
    if (unknown === undefined) return [...new Set(names)].sort()
    throw new Error(`there is no ${kind} "${unknown}".${didYouMean(unknown, registry.all(`${kind}s`).keys())}`)
  }
  const shared = {
    users: known('user', users),
    devices: known('device', devices),
    down,
    ...(places.length > 0 && { places: knownPlaces(places, registry.places) }),
  }
  const topics = down.length + up.length > 0 ? [...new Set([...down, ...up])] : undefined
  const before = registry.get('uplinks', name)
  const kept = before && !before.revoked && !replace ? before.key : undefined
  // The prefix keeps YAML from reading it as a number.
  const invitation = { key: kept ?? `uplink-${randomBytes(32).toString('hex')}`, ...shared }
  registry.set('uplinks', name, topics ? { ...invitation, topics } : invitation)
  core.logger.info(`Gateway "${name}" was invited as a child.`)
  return { name, ...invitation, newKey: kept === undefined, to, topics }
}

function knownPlaces(written: readonly string[], places: PlaceTree): string[] {
  const names = written.map((each) => (each.includes('*') ? each : places.nameOf(each)))
  const unknown = names.find((name) => name !== '*' && places.matching(name).length === 0)
  if (unknown !== undefined) throw new Error(`there is no place "${unknown}".${places.advice(unknown)}`)
  return [...new Set(names)].sort()
}
