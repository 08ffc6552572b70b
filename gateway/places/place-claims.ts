// Which site a place's name means, when a message crosses between sites that have each named their own places.
import { type Location, placesOf } from './location.ts'
import type { PlaceTree } from './place-tree.ts'

/** How strongly a site takes a root to be its own. The numbers are part of the backbone's format. */
export const Claim = { none: 0, listed: 1, described: 2, own: 3 } as const

/** By root. One that is absent is not claimed. */
export type Claims = [root: string, claim: number][]

export type ClaimOn = (root: string) => number

/** `occupied` are the places of the site's receivers and devices. */
export function claimsOf(places: PlaceTree, occupied: readonly string[]): Map<string, number> {
  const roots = places.children('')
  const used = new Set(occupied.map(rootOf))
  const claimOn = (root: string): number => {
    if (used.has(root)) return Claim.own
    // With its hardware all under other roots, this may be a copy of another site's places.
    if (places.children(root).length > 0) return used.size === 0 ? Claim.own : Claim.described
    return roots.length === 1 ? Claim.described : Claim.listed
  }
  return new Map(roots.map((root) => [root, claimOn(root)]))
}

export function claimIn(claims: Claims): ClaimOn {
  const byRoot = new Map(claims)
  return (root) => byRoot.get(root) ?? Claim.none
}

/** Those that a receiver needs to read the location. */
export function claimsFor(location: Location, claimOn: ClaimOn): Claims {
  const roots = new Set([...placesOf(location), location.floor ?? []].flat().map(rootOf))
  return [...roots].map((root) => [root, claimOn(root)])
}

/**
 * Another site's location, as it reads here. A root that both claim equally is two places, so nothing in it is kept.
 * Otherwise one site has only borrowed the name from the other.
 */
export function seenFromHere(location: Location, theirs: ClaimOn, ours: ClaimOn): Location | undefined {
  const isShared = (name: string | undefined): name is string =>
    name !== undefined && theirs(rootOf(name)) !== ours(rootOf(name))
  const { place, alsoIn, floor, x, y, ...seen }: Location = location
  const others = alsoIn?.filter(isShared) ?? []
  const named: Location = { ...(isShared(place) && { place }), ...(others.length > 0 && { alsoIn: others }) }
  const plan = floor ?? (place === undefined ? undefined : rootOf(place))
  if (isShared(plan) && x !== undefined && y !== undefined) {
    // With no floor they are on the whole of the other site's plan, and must not be read on this one's.
    const needsFloor = floor !== undefined || ours(plan) < Claim.described
    Object.assign(named, needsFloor ? { floor: plan, x, y } : { x, y })
  } else if (isShared(floor)) named.floor = floor
  return Object.keys(named).length > 0 || seen.lat !== undefined ? { ...named, ...seen } : undefined
}

function rootOf(name: string): string {
  return name.split('.', 1)[0] as string
}
