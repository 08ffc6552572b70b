// An entry's location on its way between two sites.
import { Claim, type ClaimOn, claimIn, claimsFor, seenFromHere } from '../places/place-claims.ts'
import type { Entry } from './entry.ts'

type SiteClaims = ReadonlyMap<string, number>

/** As it leaves a site. */
export function withClaims(entry: Entry, site: SiteClaims): Entry {
  const { origin, seq, location, extras } = entry
  if (!location) return entry
  const relayed = { ...extras?.relayed, origin, seq, claims: claimsFor(location, claimOf(site)) }
  return { ...entry, extras: { ...extras, relayed } }
}

/** As it reads at another site. A sender of the first release makes no claims, and its names mean the same everywhere. */
export function asReadAt(entry: Entry, site: SiteClaims): Entry {
  const claims = entry.extras?.relayed?.claims
  if (!claims) return entry
  const location = entry.location && seenFromHere(entry.location, claimIn(claims), claimOf(site))
  return { ...withoutClaims(entry), location }
}

export function withoutClaims(entry: Entry): Entry {
  if (!entry.extras?.relayed?.claims) return entry
  const { claims: _, ...relayed } = entry.extras.relayed
  return { ...entry, extras: { ...entry.extras, relayed } }
}

function claimOf(site: SiteClaims): ClaimOn {
  return (root) => site.get(root) ?? Claim.none
}
