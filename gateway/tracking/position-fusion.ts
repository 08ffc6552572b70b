import type { Fix } from '../devices/observation.ts'
import type { Mesh } from '../overlay/mesh/mesh.ts'
import type { Location } from '../places/location.ts'
import type { Registry } from '../site/registry/registry.ts'
import { Carriers } from './carriers.ts'
import { copyLocation, type Position } from './position.ts'
import type { SelfReports } from './self-reports.ts'
import type { Tracks } from './tracks.ts'

const NEVER = Number.NEGATIVE_INFINITY

/** Fuses tracks, fixes, reports and the registry into each object's position. Every member comes to the same result. */
export class Positions {
  readonly carriers = new Carriers()
  /** By gateway. */
  readonly fixes = new Map<string, Fix>()

  constructor(
    private readonly registry: Registry,
    private readonly mesh: Mesh,
    private readonly tracks: Tracks,
    private readonly reports: SelfReports,
  ) {
    for (const [name, { carriedBy }] of registry.all('devices')) this.carriers.assign(name, carriedBy)
  }

  isGateway(object: string): boolean {
    return this.mesh.isMember(object) || this.registry.get('gateways', object) !== undefined
  }

  /** A client that takes the name of one cannot speak for it. */
  isSiteObject(object: string): boolean {
    return this.registry.get('devices', object) !== undefined || this.isGateway(object)
  }

  isMobile(object: string): boolean {
    const definition = this.registry.get('devices', object)
    return definition !== undefined && definition.place === undefined && !this.isGateway(object)
  }

  of(object: string): Position | undefined {
    if (this.isGateway(object)) return this.#ofGateway(object)
    if (!this.isSiteObject(object)) return this.reports.of(object)?.position
    const own = this.#ofDevice(object)
    const gateway = this.#gatewayCarrying(object)
    if (gateway === undefined || !this.isMobile(object)) return own
    const carrier = this.#ofGateway(gateway)
    return (
      carrier && {
        location: carrier.location,
        source: own?.source ?? 'carrier',
        awaitsCoordinates: carrier.awaitsCoordinates,
      }
    )
  }

  /** The client or device that says where a carrier is: a user may have several clients, and its freshest counts. */
  standInFor(carrier: string): string | undefined {
    if (this.isSiteObject(carrier)) return carrier
    const reports = this.reports.all().filter(({ id, user, position }) => position && [id, user].includes(carrier))
    const [freshest] = reports.sort((a, b) => b.atMs - a.atMs)
    return this.deviceFor(freshest?.id ?? carrier, carrier) ?? freshest?.id
  }

  /** The object, and all that travels with it. */
  party(object: string): string[] {
    const gateway = this.isGateway(object) ? object : this.#gatewayCarrying(object)
    return gateway === undefined ? [object] : [gateway, ...this.carriers.carriedBy(gateway)]
  }

  /** The carried device that says where a client is, unless its own report is fresher. */
  deviceFor(clientId: string, user: string | undefined): string | undefined {
    const device = this.#lastToMove(user, this.#lastToMove(clientId))
    if (device === undefined) return undefined
    const report = this.reports.of(clientId)
    return !report || report.atMs < (this.tracks.get(device)?.heardAtMs ?? NEVER) ? device : undefined
  }

  #gatewayCarrying(device: string): string | undefined {
    const carrier = this.carriers.carrierOf(device)
    return carrier !== undefined && this.isGateway(carrier) ? carrier : undefined
  }

  /** Of a carrier's several devices, the one left on a desk is heard as often as the one worn, but does not move. */
  #lastToMove(carrier: string | undefined, rival?: string): string | undefined {
    const movedAtMs = (device: string): number => this.tracks.get(device)?.movedAtMs ?? NEVER
    let chosen = rival
    for (const device of this.carriers.carriedBy(carrier)) {
      if (this.#ofDevice(device) && (chosen === undefined || movedAtMs(device) > movedAtMs(chosen))) chosen = device
    }
    return chosen
  }

  #ofDevice(device: string): Position | undefined {
    const place = this.registry.get('devices', device)?.place
    return place === undefined ? this.tracks.get(device)?.position : { location: { place }, source: 'fixed' }
  }

  #ofGateway(gateway: string): Position | undefined {
    const badge = this.#lastToMove(gateway)
    const carried = badge === undefined ? undefined : this.#ofDevice(badge)
    const place = this.registry.get('receivers', gateway)?.place
    const fixed: Location | undefined = place === undefined ? undefined : { place }
    const fix = this.fixes.get(gateway)
    if (!fix) return carried ?? (fixed && { location: fixed, source: 'fixed' })
    const location = copyLocation({ ...fix, place: carried?.location.place ?? place })
    return { location, source: 'gps', speed: fix.speed, fix }
  }
}
