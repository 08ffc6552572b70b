// The registry's records of who belongs to a site.

import type { SharedPlaces } from './shared-places.ts'

export interface Address {
  host: string
  port: number
}

/** Kind `gateways`: a member, as another one last met it. */
export interface Member {
  origin: string
  /** None if it only dials. */
  address?: Address | undefined
}

/** Kind `removals`. It is apart from `Member`, so that a gateway that has not heard of it cannot write over it. */
export interface Removal {
  by: string
}

/** Kind `uplinks`: a child's invitation. */
export interface Invitation {
  key: string
  users: string[]
  /** What may come up. Without them, all but sightings. */
  topics?: string[] | undefined
  /**
   * Those of `topics` that also go down. An invitation of version 0.1.0 lacks it: all its topics go down, and its child
   * may use the site's names, as calls may depend on that.
   */
  down?: string[] | undefined
  /** The site's devices that the child may speak for. */
  devices?: string[] | undefined
  /** The places that the child is given, each with all that is in it. `*` stands for any one level. */
  places?: string[] | undefined
  /** The key is kept so that the child can be told why it is refused. */
  revoked?: boolean | undefined
}

/** Kind `grants`, under a child's own name: what its parent last said may cross. */
export interface Grant {
  topics?: string[] | undefined
  anonymous: boolean
  /** As they came, which tells them from the site's own. */
  places?: SharedPlaces | undefined
}

/** Kind `secrets`: one record, named `site`, once the secret has been rotated. */
export interface RotatedSecret {
  secret: string
  /** From `keyIdOf`, oldest first. */
  retiredIds: string[]
}

/** Kind `authorities`: one record, named `site`. Certificates and key are PEM. */
export interface Authority {
  /** What handsets trust. */
  certificate: string
  /** It signs the gateways' certificates, with `key`. One of version 0.1.0 has none, and signs them itself. */
  intermediate?: string | undefined
  key: string
  /** The domains, and networks in CIDR form, that it can sign for. One of version 0.1.0 has none. */
  constraints?: string[] | undefined
  /** A gateway made it for want of another, and no handset has been given it. */
  provisional?: boolean | undefined
}

export function isWildcard(host: string): boolean {
  return /^[0:.]+$/.test(host)
}
