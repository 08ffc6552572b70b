import type { Identity } from '../../sessions/identity.ts'

/** What the site has agreed to share with the other sites. */
export interface BackboneTerms {
  /** Some member of this site is set to carry the backbone. */
  readonly active: boolean
  /** Those members, in the order in which they try. */
  candidates(): string[]
  /** Topic filters that cover what `exports` allows. There are none in a site that has written no list. */
  exportFilters(): string[]
  exports(topic: string): boolean
  exportsAll(topicFilter: string): boolean
  /** This site's claim on each root of its places. */
  claims(): ReadonlyMap<string, number>
  roams(client: Identity): boolean
  /** Where in the stream the site joined. Subscriptions get nothing from before, unless they ask for the past. */
  joinedAt(origin: string): number | undefined
  /** The site has been on an earlier stream than this one. */
  joinedAnother(origin: string): boolean
  join(origin: string, at: number): void
  /** Tells the site this gateway's own settings, if it does not know them. */
  declare(): void
  onChange(listener: () => void): void
}
