import type { Sighting } from '../devices/devices.ts'
import type { Clock } from '../log/clock.ts'
import type { Logger } from '../log/logger.ts'
import type { Publish } from '../log/publication.ts'
import { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Location } from '../places/location.ts'
import type { Registry, RegistryRecord } from '../site/registry.ts'
import { Carriers } from './carriers.ts'
import { HeardDevices } from './heard-devices.ts'
import { LocationTopics } from './location-topics.ts'
import { copyLocation, type Position, sameLocation } from './position.ts'

export const MAX_SELF_REPORTS = 20_000

/** Puts what was restored before everything live, in the order of its wall times. */
const RESTORED_TURN = -Number.MAX_SAFE_INTEGER
const NEVER = Number.NEGATIVE_INFINITY

export interface Fix {
  lat: number
  lon: number
  accuracy?: number | undefined
  speed?: number | undefined
}

export interface Move {
  object: string
  /** The client ids and users whose `myLoc` may have changed with it. */
  carriers: string[]
  isGateway: boolean
}

export interface TrackerOptions {
  gateway: string
  registry: Registry
  clock: Clock
  logger: Logger
  publish: Publish
}

/** Freshness is counted in turns, one for each sighting or report, because clocks tie and jump. */
interface Sighted {
  heardTurn: number
  movedTurn: number
  /** Somebody was given a fresher self-report instead, so the next sighting moves them though the device stays. */
  outranked: boolean
}

interface SelfReport extends Position {
  turn: number
}

/** Knows where devices, clients and this gateway are, and publishes it. */
export class Tracker {
  readonly #gateway: string
  readonly #registry: Registry
  readonly #clock: Clock
  readonly #warnings: ThrottledWarnings
  readonly #topics: LocationTopics
  readonly #carriers = new Carriers()
  readonly #listeners: ((move: Move) => void)[] = []
  /** Of this gateway and the registry's devices. Each object stays the same until its location changes. */
  readonly #locations = new Map<string, Location>()
  readonly #sighted = new Map<string, Sighted>()
  /** By client id, stalest first. */
  readonly #reports = new Map<string, SelfReport>()
  readonly #heard: HeardDevices
  #fix: Fix | undefined
  #turn = 0
  #announcingSoon = false
  #stopped = false

  constructor({ gateway, registry, clock, logger, publish }: TrackerOptions) {
    this.#gateway = gateway
    this.#registry = registry
    this.#clock = clock
    this.#warnings = new ThrottledWarnings(logger, clock)
    this.#heard = new HeardDevices({ registry, clock, logger, onChange: (device) => this.#update(device) })
    this.#topics = new LocationTopics(clock, publish)
    for (const [name, { carriedBy }] of registry.all('devices')) this.#carriers.assign(name, carriedBy)
    for (const object of [gateway, ...registry.all('devices').keys()]) this.#relocate(object)
    if (this.#locations.size > 0) this.#announceAllSoon()
    if (registry.get('devices', gateway))
      logger.warn(`device "${gateway}" has this gateway's name, so it is not tracked. Rename it.`)
    registry.onChange((record) => this.#follow(record))
  }

  sight(sighting: Sighting): void {
    const { device } = sighting
    if (this.#stopped || !this.#isMobile(device)) return
    const before = this.#ownPlace(device)
    if (!this.#heard.sight(sighting, this.#clock.monotonicMs())) return
    const sighted = this.#track(device)
    sighted.heardTurn = ++this.#turn
    const moved = this.#ownPlace(device) !== before
    if (moved) sighted.movedTurn = sighted.heardTurn
    if (!moved && !sighted.outranked) return
    sighted.outranked = false
    this.#update(device, { notifyAnyway: true })
  }

  /** A GPS fix: this gateway's own, or one that a client sent. */
  fix(object: string, fix: Fix): void {
    if (this.#stopped) return
    if (object === this.#gateway) {
      this.#fix = fix
      this.#update(object)
    } else {
      this.#takeReport(object, { location: copyLocation(fix), source: 'gps', speed: fix.speed })
    }
  }

  report(clientId: string, location: Location): void {
    if (!this.#stopped) this.#takeReport(clientId, { location: copyLocation(location), source: 'self' })
  }

  /** Drops what a client said about itself, when its session ends. */
  forget(clientId: string): void {
    if (this.#stopped || !this.#reports.delete(clientId)) return
    this.#notify({ object: clientId, carriers: [clientId], isGateway: false })
    this.#announce(clientId)
  }

  /** Takes a retained `waypost/location/<object>` from before a restart. Call it in the same turn as the constructor. */
  restore(object: string, payload: Uint8Array): void {
    const restored = this.#topics.restore(object, payload)
    if (!restored) return
    this.#announceAllSoon()
    const { location, source, lost, wallMs } = restored
    const turn = RESTORED_TURN + wallMs
    if (lost || !this.#placeExists(location.place)) return
    if (source === 'self' && !this.#reports.has(object) && this.#reports.size < MAX_SELF_REPORTS) {
      this.#reports.set(object, { location, source, turn })
      this.#notify({ object, carriers: [object], isGateway: false })
    } else if (source === 'ble' && location.place !== undefined && this.#isMobile(object)) {
      Object.assign(this.#track(object), { heardTurn: turn, movedTurn: turn })
      this.#heard.assume(object, location)
      this.#move(object, true)
    }
  }

  /** Where a device, this gateway or a client is. */
  locate(object: string): Location | undefined {
    return this.#isSiteObject(object) ? this.#locations.get(object) : this.#ownLocation(object, undefined)
  }

  /** A client's `myLoc`. The same object for as long as it is unchanged. */
  whereIs(client: { id: string; user?: string | undefined }): Location | undefined {
    return this.#ownLocation(client.id, client.user) ?? this.#locations.get(this.#gateway)
  }

  /** `listener` runs whenever `locate` or `whereIs` may have changed, before the location is published. */
  onMove(listener: (move: Move) => void): void {
    this.#listeners.push(listener)
  }

  stop(): void {
    this.#stopped = true
    this.#heard.stop()
  }

  #ownLocation(clientId: string, user: string | undefined): Location | undefined {
    const report = this.#reports.get(clientId)
    const device = this.#lastToMove(user, this.#lastToMove(clientId))
    if (device === undefined) return report?.location
    const sighted = this.#sighted.get(device)
    if (!report || report.turn < (sighted?.heardTurn ?? NEVER)) return this.#locations.get(device)
    if (sighted) sighted.outranked = true
    return report.location
  }

  /** Of a carrier's several devices, the one left on a desk is heard as often as the one worn, but does not move. */
  #lastToMove(carrier: string | undefined, rival?: string): string | undefined {
    let chosen = rival
    for (const device of this.#carriers.carriedBy(carrier)) {
      if (this.#ownPlace(device) === undefined) continue
      if (chosen === undefined || this.#movedTurn(device) > this.#movedTurn(chosen)) chosen = device
    }
    return chosen
  }

  #movedTurn(device: string): number {
    return this.#sighted.get(device)?.movedTurn ?? NEVER
  }

  #ownPlace(device: string): string | undefined {
    return this.#registry.get('devices', device)?.place ?? this.#heard.locationOf(device)?.place
  }

  #gatewayPosition(): Position | undefined {
    const badge = this.#lastToMove(this.#gateway)
    const place = badge === undefined ? this.#registry.get('receivers', this.#gateway)?.place : this.#ownPlace(badge)
    if (this.#fix) return { location: copyLocation({ ...this.#fix, place }), source: 'gps', speed: this.#fix.speed }
    return place === undefined ? undefined : { location: { place }, source: badge === undefined ? 'fixed' : 'ble' }
  }

  #positionOf(object: string): Position | undefined {
    if (object === this.#gateway) return this.#gatewayPosition()
    // A client that takes a device's name cannot speak for it.
    if (!this.#isSiteObject(object)) return this.#reports.get(object)
    const place = this.#ownPlace(object)
    if (!this.#isMobile(object)) return { location: { place }, source: 'fixed' }
    if (this.#carriers.carrierOf(object) !== this.#gateway) {
      return place === undefined ? undefined : { location: { place }, source: 'ble' }
    }
    const carrier = this.#gatewayPosition()
    return carrier && { location: carrier.location, source: place === undefined ? 'carrier' : 'ble' }
  }

  #update(object: string, { notifyAnyway = false }: { notifyAnyway?: boolean } = {}): void {
    for (const affected of this.#move(object, notifyAnyway)) this.#announce(affected)
  }

  /** Brings `object`, and all that travels with it, up to date. Gives their names. */
  #move(object: string, notifyAnyway: boolean): Set<string> {
    const withGateway = object === this.#gateway || this.#carriers.carrierOf(object) === this.#gateway
    const affected = new Set(withGateway ? [this.#gateway, ...this.#carriers.carriedBy(this.#gateway)] : [object])
    const moved = [...affected].filter((name) => this.#relocate(name) || (notifyAnyway && name === object))
    for (const name of moved) {
      const carrier = this.#carriers.carrierOf(name)
      this.#notify({
        object: name,
        carriers: carrier === undefined ? [] : [carrier],
        isGateway: name === this.#gateway,
      })
    }
    return affected
  }

  /** Whether the location has changed. */
  #relocate(object: string): boolean {
    const location = this.#isSiteObject(object) ? this.#positionOf(object)?.location : undefined
    if (sameLocation(location, this.#locations.get(object))) return false
    if (location) this.#locations.set(object, location)
    else this.#locations.delete(object)
    return true
  }

  #announce(object: string): void {
    const position = this.#positionOf(object)
    if (position) this.#topics.announce(object, position)
    else if (this.#isMobile(object)) this.#topics.announceLost(object)
    else this.#topics.clear(object)
  }

  /** Waits for `restore`, so that a restart publishes only what has changed. */
  #announceAllSoon(): void {
    if (this.#announcingSoon) return
    this.#announcingSoon = true
    this.#clock.soon(() => {
      this.#announcingSoon = false
      if (this.#stopped) return
      for (const object of new Set([...this.#locations.keys(), ...this.#topics.objects()])) this.#announce(object)
    })
  }

  #notify(move: Move): void {
    for (const listener of this.#listeners) listener(move)
  }

  #takeReport(clientId: string, position: Position): void {
    const before = this.#reports.get(clientId)?.location
    const location = before && sameLocation(before, position.location) ? before : position.location
    this.#reports.delete(clientId)
    this.#reports.set(clientId, { ...position, location, turn: ++this.#turn })
    if (this.#reports.size > MAX_SELF_REPORTS) {
      const [stalest = clientId] = this.#reports.keys()
      this.#warnings.warn(
        'reports',
        `over ${MAX_SELF_REPORTS} clients have said where they are; forgetting "${stalest}"`,
      )
      this.forget(stalest)
    }
    this.#notify({ object: clientId, carriers: [clientId], isGateway: false })
    this.#announce(clientId)
  }

  #track(name: string): Sighted {
    const known = this.#sighted.get(name)
    if (known) return known
    const sighted = { heardTurn: NEVER, movedTurn: NEVER, outranked: false }
    this.#sighted.set(name, sighted)
    return sighted
  }

  #untrack(name: string): void {
    this.#heard.drop(name)
    this.#sighted.delete(name)
  }

  #follow({ kind, name }: RegistryRecord): void {
    if (this.#stopped) return
    if (kind === 'devices') this.#followDevice(name)
    else if (kind === 'receivers') this.#followReceiver(name)
    else if (kind === 'places' && !this.#registry.get('places', name)) this.#leaveRemovedPlaces()
  }

  #followDevice(name: string): void {
    const previous = this.#carriers.carrierOf(name)
    const carrier = this.#registry.get('devices', name)?.carriedBy
    this.#carriers.assign(name, carrier)
    if (!this.#isMobile(name)) this.#untrack(name)
    this.#update(name, { notifyAnyway: true })
    if (previous === undefined || previous === carrier) return
    if (previous === this.#gateway) this.#update(previous)
    this.#notify({ object: name, carriers: [previous], isGateway: false })
  }

  #followReceiver(name: string): void {
    this.#heard.receiverChanged(name)
    if (name === this.#gateway) this.#update(name)
  }

  #leaveRemovedPlaces(): void {
    for (const name of this.#heard.names()) {
      if (this.#placeExists(this.#heard.locationOf(name)?.place)) continue
      this.#untrack(name)
      this.#update(name)
    }
    for (const [clientId, { location }] of this.#reports) if (!this.#placeExists(location.place)) this.forget(clientId)
  }

  #placeExists(place: string | undefined): boolean {
    return place === undefined || this.#registry.places.has(place)
  }

  #isSiteObject(object: string): boolean {
    return object === this.#gateway || this.#registry.get('devices', object) !== undefined
  }

  #isMobile(object: string): boolean {
    const definition = this.#registry.get('devices', object)
    return definition !== undefined && definition.place === undefined && object !== this.#gateway
  }
}
