import { completeLocation } from '../places/complete-location.ts'
import { type Location, sameLocation } from '../places/location.ts'
import type { Identity } from '../sessions/identity.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Position } from './position.ts'
import type { Positions } from './position-fusion.ts'
import type { SelfReports } from './self-reports.ts'

export interface Move {
  object: string
  /** The client ids and users whose `myLoc` may have changed with it. */
  carriers: string[]
  /** It is this gateway. */
  isGateway: boolean
}

/** `site` is gateways and devices, `reported` is by client id, and `distant` is what is watched in other sites. */
type Kind = 'site' | 'reported' | 'distant'

/** The completed locations that are given out, and who is told of them. Each stays the same object until it changes. */
export class Locations {
  readonly #site = new Map<string, Location>()
  readonly #reported = new Map<string, Location>()
  readonly #distant = new Map<string, Location>()
  readonly #byKind = { site: this.#site, reported: this.#reported, distant: this.#distant }
  readonly #statedAfar = new Map<string, Location>()
  readonly #listeners: ((move: Move) => void)[] = []

  constructor(
    private readonly gateway: string,
    private readonly registry: Registry,
    private readonly positions: Positions,
    private readonly reports: SelfReports,
  ) {}

  objects(): string[] {
    return [...this.#site.keys(), ...this.#reported.keys()]
  }

  locate(object: string): Location | undefined {
    const here = this.positions.isSiteObject(object) ? this.#site.get(object) : this.ofClient({ id: object })
    return here ?? this.#distant.get(object)
  }

  whereIs(client: Identity): Location | undefined {
    return this.ofClient(client) ?? this.#site.get(this.gateway)
  }

  /** Adds what the site's places say about it. */
  complete(location: Location): Location {
    return completeLocation(location, this.registry.places, (object) => this.#statedOf(object))
  }

  /** What the object's topic should say. */
  positionOf(object: string): Position | undefined {
    const position = this.positions.of(object)
    const location = (this.positions.isSiteObject(object) ? this.#site : this.#reported).get(object)
    return position && location && { ...position, location }
  }

  onMove(listener: (move: Move) => void): void {
    this.#listeners.push(listener)
  }

  notify(move: Move): void {
    for (const listener of this.#listeners) listener(move)
  }

  /** Brings a device or gateway, and all that travels with it, up to date. Gives their names. */
  refresh(object: string): string[] {
    const party = this.positions.party(object)
    // Being heard again may overrule a report, though the device stays where it is.
    const moved = party.filter((name) => this.#store('site', name) || (name === object && name !== this.gateway))
    return [...party, ...this.#spread(moved.map((name) => this.#moveOf('site', name)))]
  }

  refreshClient(clientId: string): string[] {
    this.#store('reported', clientId)
    return [clientId, ...this.#spread([this.#moveOf('reported', clientId)])]
  }

  setDistant(object: string, location: Location | undefined): string[] {
    if (location) this.#statedAfar.set(object, location)
    else this.#statedAfar.delete(object)
    return this.#store('distant', object) ? this.#spread([this.#moveOf('distant', object)]) : []
  }

  /** For when the places have changed. */
  refreshAll(): string[] {
    const moves = this.#storeEach(() => true)
    for (const move of moves) this.notify(move)
    return moves.map(({ object }) => object)
  }

  /** Moves what is in the places that those objects carry, and tells of it all. Gives the names of the former. */
  #spread(moves: Move[]): string[] {
    const { places } = this.registry
    const names = moves.flatMap(({ object, carriers }) => [object, ...carriers])
    // One pass is enough, as completing follows a chain of carriers by itself.
    const riders = names.some((name) => places.carriedBy(name).length > 0)
      ? this.#storeEach(({ place }) => place !== undefined && places.carrierOf(place) !== undefined)
      : []
    for (const move of [...moves, ...riders]) this.notify(move)
    return riders.map(({ object }) => object)
  }

  #storeEach(concerns: (location: Location) => boolean): Move[] {
    const moves: Move[] = []
    for (const kind of ['site', 'reported', 'distant'] as const) {
      for (const [name, location] of this.#byKind[kind]) {
        if (concerns(location) && this.#store(kind, name)) moves.push(this.#moveOf(kind, name))
      }
    }
    return moves
  }

  #moveOf(kind: Kind, object: string): Move {
    const carrier = { site: this.positions.carriers.carrierOf(object), reported: object, distant: undefined }[kind]
    return {
      object,
      carriers: carrier === undefined ? [] : [carrier],
      isGateway: kind === 'site' && object === this.gateway,
    }
  }

  #stated(kind: Kind, name: string): Location | undefined {
    if (kind === 'distant') return this.#statedAfar.get(name)
    if (kind === 'reported') return this.reports.of(name)?.position?.location
    return this.positions.isSiteObject(name) ? this.positions.of(name)?.location : undefined
  }

  /** As `locate`, before completing. */
  #statedOf(object: string): Location | undefined {
    const siteObject = this.positions.isSiteObject(object) ? object : this.positions.deviceFor(object, undefined)
    const here = siteObject === undefined ? this.#stated('reported', object) : this.#stated('site', siteObject)
    return here ?? this.#stated('distant', object)
  }

  ofClient({ id, user }: Identity): Location | undefined {
    const device = this.positions.deviceFor(id, user)
    return device === undefined ? this.#reported.get(id) : this.#site.get(device)
  }

  /** Whether the location has changed. */
  #store(kind: Kind, name: string): boolean {
    const locations = this.#byKind[kind]
    const stated = this.#stated(kind, name)
    const location = stated && this.complete(stated)
    if (sameLocation(location, locations.get(name))) return false
    if (location) locations.set(name, location)
    else locations.delete(name)
    return true
  }
}
