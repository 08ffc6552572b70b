import { isLoopback } from '../../base/socket-ends.ts'
import { topicCovers } from '../../filters/cover.ts'
import { topicMatches } from '../../filters/topic.ts'
import type { BackboneTerms } from '../../overlay/backbone/terms.ts'
import { claimsOf } from '../../places/place-claims.ts'
import type { Identity } from '../../sessions/identity.ts'
import { OWN_SESSION_PREFIX, OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import type { CarrierTerms, Registry } from '../registry/registry.ts'
import { isSighting } from '../users/access.ts'
import { fitsPattern } from '../users/name-pattern.ts'
import { sharesAnonymous } from './uplink-policy.ts'

export interface BackboneSettings {
  name: string
  overlay?:
    | {
        backbone?: readonly string[] | undefined
        uplink?: unknown
        export?: string[] | undefined
        sharedUsers?: string[] | undefined
      }
    | undefined
  mqtt?: { anonymous: string } | undefined
}

/**
 * Each gateway that can carry the backbone puts its lists in the registry. So a member with no such setting knows of
 * the backbone too, and the strictest list holds whichever gateway carries.
 */
export class SiteBackboneTerms implements BackboneTerms {
  private carriers = new Map<string, CarrierTerms>()
  private exportLists: string[][] = []
  private placeClaims: Map<string, number> | undefined
  private readonly listeners: (() => void)[] = []

  constructor(
    private readonly registry: Registry,
    private readonly settings: BackboneSettings,
    private readonly isRadioReport: (topic: string) => boolean,
  ) {
    this.read()
    registry.onChange(({ kind }) => {
      if (kind === 'places' || kind === 'receivers' || kind === 'devices') this.placeClaims = undefined
      if (kind !== 'carriers' && kind !== 'removals' && kind !== 'grants') return
      this.read()
      for (const listener of this.listeners) listener()
    })
  }

  get active(): boolean {
    return this.carriers.size > 0
  }

  candidates(): string[] {
    return [...this.carriers.keys()].sort()
  }

  exportFilters(): string[] {
    return this.exportLists[0] ?? []
  }

  exports(topic: string): boolean {
    if (isSighting(topic) || isPrivate(topic) || topic.startsWith(OWN_TOPIC_PREFIX)) return false
    return this.isInEachList((filter) => topicMatches(filter, topic)) && !this.isRadioReport(topic)
  }

  exportsAll(topicFilter: string): boolean {
    return this.isInEachList((filter) => topicCovers(filter, topicFilter))
  }

  claims(): ReadonlyMap<string, number> {
    const { registry } = this
    if (!this.placeClaims) {
      const receivers = [...registry.all('receivers').values()].map(({ place }) => place)
      const devices = [...registry.all('devices').values()].flatMap(({ place, home }) => [place, home])
      const occupied = [...receivers, ...devices].filter((place) => place !== undefined)
      this.placeClaims = claimsOf(registry.places, occupied)
    }
    return this.placeClaims
  }

  roams({ id, user }: Identity): boolean {
    if (!this.active || id.startsWith(OWN_SESSION_PREFIX)) return false
    if (user === undefined)
      return sharesAnonymous(
        this.settings.mqtt,
        [...this.carriers.values()].some(({ isRemote }) => isRemote),
      )
    const isShared = ({ users }: CarrierTerms): boolean => users.some((pattern) => fitsPattern(pattern, user))
    return [...this.carriers.values()].every(isShared)
  }

  joinedAt(origin: string): number | undefined {
    const joined = this.registry.get('backbone', 'joined')
    return joined?.origin === origin ? joined.at : undefined
  }

  joinedAnother(origin: string): boolean {
    return (this.registry.get('backbone', 'joined')?.origin ?? origin) !== origin
  }

  join(origin: string, at: number): void {
    this.registry.set('backbone', 'joined', { origin, at })
  }

  declare(): void {
    const { name, overlay } = this.settings
    if (overlay?.backbone === undefined || overlay.uplink !== undefined) this.registry.remove('carriers', name)
    else {
      const users = overlay.sharedUsers ?? []
      const isRemote = overlay.backbone.some((url) => !isLoopback(new URL(url).hostname))
      this.registry.set('carriers', name, { ...(overlay.export && { export: overlay.export }), users, isRemote })
    }
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener)
  }

  private isInEachList(allows: (filter: string) => boolean): boolean {
    return this.exportLists.length > 0 && this.exportLists.every((filters) => filters.some(allows))
  }

  private read(): void {
    const { registry } = this
    // A site with a parent reaches the backbone through the root of its tree.
    const all = registry.count('grants') > 0 ? [] : [...registry.all('carriers')]
    this.carriers = new Map(all.filter(([name]) => !registry.get('removals', name)))
    const lists = [this.settings.overlay, ...this.carriers.values()].map((terms) => terms?.export)
    this.exportLists = lists.filter((filters) => filters !== undefined)
  }
}
