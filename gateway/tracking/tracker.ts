import type { Cancel, Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { isMeasured } from '../devices/decoding/sighting-payload.ts'
import type { Fix, Observation, PressSighting } from '../devices/observation.ts'
import { unescapeLevel } from '../filters/topic.ts'
import { LatestValues } from '../overlay/mesh/latest-values.ts'
import { Mesh } from '../overlay/mesh/mesh.ts'
import type { Location } from '../places/location.ts'
import type { Identity } from '../sessions/identity.ts'
import type { Registry, RegistryRecord } from '../site/registry/registry.ts'
import { LOCATION_PREFIX } from '../site/users/access.ts'
import { type LocatingAdvice, locatingAdvice } from './calibration/advice.ts'
import { LocationPublisher } from './location-publisher.ts'
import { LocationTopics, type TopicPorts } from './location-topics.ts'
import { Locations, type Move } from './locations.ts'
import { copyLocation, type Position, restorable } from './position.ts'
import { Positions } from './position-fusion.ts'
import { type SelfReport, SelfReports } from './self-reports.ts'
import { Tracks } from './tracks.ts'

interface TrackerOptions extends TopicPorts {
  gateway: string
  registry: Registry
  logger: Logger
  /** By default the gateway is alone. */
  mesh?: Mesh
}

/** Knows where the site's devices, clients and gateways are, and publishes it for those that this gateway owns. */
export class Tracker {
  readonly reports: SelfReports
  readonly #registry: Registry
  readonly #clock: Clock
  readonly #mesh: Mesh
  readonly #tracks: Tracks
  readonly #positions: Positions
  readonly #locations: Locations
  readonly #topics: LocationTopics
  readonly #announcer: LocationPublisher
  /** `null` says that the gateway has had none since it started. */
  readonly #fixes: LatestValues<Fix | null>
  #placesChanged = false
  #namesChanged = false
  #stopped = false

  constructor(options: TrackerOptions) {
    const { gateway, registry, clock, logger, mesh = Mesh.alone(gateway) } = options
    this.#registry = registry
    this.#clock = clock
    this.#mesh = mesh
    this.#topics = new LocationTopics(options)
    const warnings = new ThrottledWarnings(logger, clock)
    this.reports = new SelfReports({ gateway, clock, warnings, onChange: (report) => this.#followReport(report) })
    this.#tracks = new Tracks({
      registry,
      clock,
      logger,
      mesh,
      isMobile: (device) => positions.isMobile(device),
      onChange: (device, how) => {
        const before = this.locate(device)?.place
        this.#update(device, how === 'found' ? 'now' : 'later')
        // Coordinates alone may have taken it into another place.
        if (how === 'found' && this.locate(device)?.place !== before) this.#tracks.tellAll(device)
      },
      onContradicted: (device) => {
        this.#topics.doubt(device)
        this.#announcer.reviewLater(device)
      },
    })
    const positions = new Positions(registry, mesh, this.#tracks, this.reports)
    this.#positions = positions
    const locations = new Locations(gateway, registry, positions, this.reports)
    this.#locations = locations
    this.#announcer = new LocationPublisher({ mesh, clock, topics: this.#topics, positions, locations })
    this.#fixes = new LatestValues(mesh, clock, {
      channel: 'fixes',
      keys: () => [gateway],
      read: () => positions.fixes.get(gateway) ?? null,
      onItem: (member, fix) => this.#takeFix(member, fix),
    })
    for (const object of [gateway, ...registry.all('devices').keys()]) locations.refresh(object)
    this.#announcer.reviewAllSoon()
    if (registry.get('devices', gateway))
      logger.warn(`device "${gateway}" has this gateway's name, so it is not tracked. Rename it.`)
    registry.onChange((record) => this.#follow(record))
  }

  /** Takes observations of devices that this gateway owns, oldest first. */
  observe(observations: readonly Observation[]): void {
    if (!this.#stopped) this.#tracks.observe(observations)
  }

  /** From this gateway's GPS receiver. */
  fix({ lat, lon, accuracy, speed }: Fix): void {
    if (this.#stopped) return
    this.#fixes.post(this.#mesh.self, 'later')
    this.#takeFix(this.#mesh.self, { lat, lon, accuracy, speed })
  }

  /** What a client says of itself. It takes effect here at once. */
  report(client: Identity, { location, source, speed, takenAt }: Position): void {
    if (!this.#stopped) this.reports.offer(client, { location: copyLocation(location), source, speed, takenAt })
  }

  /** Keeps `locate` up to date with the object's every step. Call the result once. */
  watch(object: string): Cancel {
    return this.#tracks.watchers.watch(object)
  }

  isSiteObject(object: string): boolean {
    return this.#positions.isSiteObject(object)
  }

  /** Where another site says that an object is. */
  hearFromAfar(object: string, location: Location | undefined): void {
    if (this.#stopped) return
    for (const moved of this.#locations.setDistant(object, location)) this.#announcer.announce(moved)
  }

  /** The client whose report is on `waypost/location/<id>`. */
  reporterAs(id: string): Identity | undefined {
    return this.#positions.reportAs(id)
  }

  /**
   * Takes the site's retained `waypost/location/<object>`: from the disk at a start, or as a member has written it.
   * `user` has the session of that id, if there is one.
   */
  restore(object: string, payload: Uint8Array, user?: string): void {
    const {
      location = {},
      source,
      lost,
      wallMs = 0,
      awaitsCoordinates: awaited,
    } = this.#topics.restore(object, payload) ?? {}
    const awaitsCoordinates = (source === 'ble' && location.x !== undefined) || awaited
    const position =
      source && !lost && this.#placeExists(location.place)
        ? { location: restorable(location, source), source, awaitsCoordinates }
        : undefined
    const isClient = !this.#positions.isSiteObject(object)
    if (isClient && this.#restoring)
      this.reports.restore({ id: object, user }, source === 'self' ? position : undefined, wallMs)
    // The registry may come after its retained messages, so any name may turn out to be a device's.
    const isTrack = source === 'ble' || (source === 'gps' && this.#positions.isMobile(object))
    const carried = this.#positions.party(object).length > 1 && source === 'gps'
    if (isTrack && !carried && !this.#positions.isGateway(object)) this.#tracks.restore(object, position, wallMs)
    this.#update(object, 'later')
  }

  /** Those retained messages have been erased, and must not be said again. */
  forgetTopics(topics: readonly string[]): void {
    for (const topic of topics.filter((each) => each.startsWith(LOCATION_PREFIX)))
      this.#topics.restore(unescapeLevel(topic.slice(LOCATION_PREFIX.length)), new Uint8Array(0))
  }

  /** Where a device, a gateway or a client is. */
  locate(object: string): Location | undefined {
    return this.#locations.locate(object)
  }

  /** Where an object is, or else where it was when it was lost. */
  lastLocation(object: string): Location | undefined {
    const last = this.#topics.lastLocation(object)
    return this.locate(object) ?? (last && this.complete(last))
  }

  /** Where a press was made, which moves a mobile device there. No radio has `copies` of an MQTT device's press. */
  locatePress(device: string, copies: readonly PressSighting[]): Location | undefined {
    const place = this.#positions.isMobile(device) && !this.#stopped ? this.#tracks.press(device, copies) : undefined
    const now = this.locate(device)
    if (place !== undefined) return now?.place === place ? now : this.complete({ place })
    return now ?? this.#guessAtPress(device, copies)
  }

  /** A client's `myLoc`. The same object for as long as it is unchanged. */
  whereIs(client: Identity): Location | undefined {
    return this.#locations.whereIs(client)
  }

  /** By its badge or its own report alone, and so the same at every member. */
  locateClient(client: Identity): Location | undefined {
    return this.#locations.ofClient(client)
  }

  /** When the client said where it is, if `locateClient` goes by that and not by a badge. */
  reportedMs(client: Identity): number | undefined {
    return this.#positions.deviceFor(client) === undefined ? this.reports.of(client)?.atMs : undefined
  }

  /** Adds what the site's places say about a location. Those that the tracker gives out have it. */
  complete(location: Location): Location {
    return this.#locations.complete(location)
  }

  /** `listener` runs whenever `locate` or `whereIs` may have changed, before the location is published. */
  onMove(listener: (move: Move) => void): void {
    this.#locations.onMove(listener)
  }

  /** What the installer could do for better locations. */
  advice(): LocatingAdvice[] {
    return locatingAdvice(this.#registry, this.#tracks.calibrations)
  }

  /** How much better than the others a radio has been found to hear, after its offset. */
  learnedGainDb(receiver: string): number {
    return this.#tracks.calibrations.gainOf(receiver).db
  }

  stop(): void {
    this.#stopped = true
    this.reports.flush()
    this.#tracks.stop()
    this.#announcer.stop()
  }

  /** Only at the start are reports read from retained messages. Later, the members' tables are newer. */
  get #restoring(): boolean {
    return !this.#mesh.settled || this.#mesh.linked().length === 0
  }

  /** For a device that is nowhere now, and that no radio which locates has heard. */
  #guessAtPress(device: string, copies: readonly PressSighting[]): Location | undefined {
    const { carriers } = this.#positions
    const carrier = carriers.carrierOf(device)
    const standIn = carrier === undefined ? undefined : this.#positions.standInFor(carrier)
    const last = [device, ...carriers.carriedBy(carrier)].map((each) => this.lastLocation(each))
    const now = typeof standIn === 'string' ? this.locate(standIn) : standIn && this.locateClient(standIn)
    const known = [now, ...last]
    const [loudest] = copies.filter(({ rssi }) => isMeasured(rssi)).sort((a, b) => b.rssi - a.rssi)
    return (
      known.find((location) => location && this.#placeExists(location.place)) ??
      this.#locateReceiver((loudest ?? copies[0])?.receiver ?? this.#mesh.self)
    )
  }

  /** Where a radio is, whether it is a gateway's own or another. */
  #locateReceiver(receiver: string): Location | undefined {
    const place = this.#registry.get('receivers', receiver)?.place
    return place === undefined
      ? this.locate(this.#positions.isGateway(receiver) ? receiver : this.#mesh.self)
      : this.complete({ place })
  }

  #update(object: string, announce: 'now' | 'later'): void {
    for (const affected of this.#locations.refresh(object)) {
      if (announce === 'now') this.#announcer.announce(affected)
      else if (this.#mesh.owns(object)) this.#announcer.reviewLater(affected)
      // What travels with the object may have another owner, and has no other cue.
      else if (affected !== object || this.#positions.isGateway(object)) this.#announcer.announce(affected)
    }
  }

  #takeFix(gateway: string, fix: Fix | null): void {
    if (fix) this.#positions.fixes.set(gateway, fix)
    else this.#positions.fixes.delete(gateway)
    this.#update(gateway, fix ? 'now' : 'later')
  }

  #followReport(report: SelfReport): void {
    if (this.#stopped) return
    const { carriers, names } = this.#positions
    const devices = report.position ? names.of(report).flatMap((name) => [...carriers.carriedBy(name)]) : []
    for (const device of devices) this.#tracks.outrank(device, report.atMs)
    this.#refreshClient(report)
  }

  #refreshClient(client: Identity): void {
    for (const affected of this.#locations.refreshClient(client)) this.#announcer.announce(affected)
  }

  /** For when an id may have come to mean another client. Later, since an import changes many entries. */
  #reviewReportsSoon(): void {
    if (this.#namesChanged) return
    this.#namesChanged = true
    this.#clock.soon(() => {
      this.#namesChanged = false
      if (!this.#stopped) for (const report of this.reports.all()) this.#refreshClient(report)
    })
  }

  #follow({ kind, name }: RegistryRecord): void {
    if (this.#stopped) return
    if (kind === 'users' || kind === 'devices' || kind === 'places') this.#reviewReportsSoon()
    if (kind === 'devices') this.#followDevice(name)
    else if (kind === 'places') this.#followPlace(name)
    else if (kind === 'receivers') this.#tracks.receiverChanged(name)
    if (kind === 'receivers' && this.#positions.isGateway(name)) this.#update(name, 'now')
  }

  #followDevice(name: string): void {
    const { carriers } = this.#positions
    const previous = carriers.carrierOf(name)
    const carrier = this.#registry.get('devices', name)?.carriedBy
    carriers.assign(name, carrier)
    if (!this.#positions.isMobile(name)) this.#tracks.drop(name)
    if (carrier !== undefined) this.#tracks.outrank(name, this.#clock.monotonicMs())
    this.#update(name, 'now')
    if (previous === undefined || previous === carrier) return
    if (this.#positions.isGateway(previous)) this.#update(previous, 'now')
    this.#locations.notify({ object: name, carriers: [previous], isGateway: false })
  }

  #followPlace(name: string): void {
    if (!this.#registry.get('places', name)) this.#leaveRemovedPlaces()
    // Later, since an import changes many.
    if (this.#placesChanged) return
    this.#placesChanged = true
    this.#clock.soon(() => {
      this.#placesChanged = false
      if (!this.#stopped) for (const object of this.#locations.refreshAll()) this.#announcer.announce(object)
    })
  }

  #leaveRemovedPlaces(): void {
    for (const device of this.#tracks.names()) {
      if (this.#placeExists(this.#tracks.get(device)?.position?.location.place)) continue
      this.#tracks.lose(device)
      this.#update(device, 'now')
    }
    for (const report of this.reports.all()) {
      if (!this.#placeExists(report.position?.location.place)) this.reports.drop(report)
    }
  }

  #placeExists(place: string | undefined): boolean {
    return place === undefined || this.#registry.places.has(place)
  }
}
