import type { Cancel, Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { isMeasured } from '../devices/decoding/sighting-payload.ts'
import type { Fix, Observation, PressSighting } from '../devices/observation.ts'
import { keyOfPress } from '../devices/presses/gesture.ts'
import { LatestValues } from '../overlay/mesh/latest-values.ts'
import type { Channel, Mesh, OwnerOf } from '../overlay/mesh/mesh.ts'
import type { Location } from '../places/location.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Calibrations } from './calibration/calibrations.ts'
import { HeardDevices } from './heard-devices.ts'
import { SNAPSHOT_MS } from './locator/snapshots.ts'
import { copyLocation, differsMarkedly, isNoBetter, LONG_AGO_MS, type Position, positionOfFix } from './position.ts'
import { strongestFirst } from './strongest-first.ts'
import { Watchers } from './watchers.ts'

const MAX_TRACKS = 100_000
/** How old the coordinates may be at a member that does not follow the device. */
const UNWATCHED_MS = 60_000

/** Times are monotonic. Only the owner's `heardAtMs` follows every sighting. */
export interface Track {
  /** Absent once the device is lost. */
  position?: Position | undefined
  heardAtMs: number
  movedAtMs: number
}

/** A track with its times counted from the moment of sending. One that is not `owned` is offered to the owner. */
interface SentTrack extends Track {
  owned: boolean
}

interface TracksOptions {
  registry: Registry
  clock: Clock
  logger: Logger
  mesh: Mesh
  isMobile(device: string): boolean
  /** `found` here, or `told` by another member. */
  onChange(device: string, how: 'found' | 'told'): void
  /** Another owner has been saying something else, across a partition. */
  onContradicted(device: string): void
}

/** Where each mobile device of the site is. Its owner works that out, and tells the other members. */
export class Tracks {
  readonly watchers: Watchers
  readonly calibrations: Calibrations
  readonly #ports: TracksOptions
  /** Those that have moved since every member was last told. */
  readonly #untold = new Set<string>()
  readonly #tracks = new Map<string, Track>()
  readonly #heard: HeardDevices
  readonly #latestValues: LatestValues<SentTrack>
  /** Given up by this member while it was cut off, which only its own subscribers were told. */
  readonly #lostApart = new Set<string>()
  readonly #doubts: Channel<string>
  /** Devices whose next sighting is news even if they stay, as it overrules a report made at that time. */
  readonly #outrankedAtMs = new Map<string, number>()
  /** Of the devices that say where they are and have a `silentAfter`. */
  readonly #expiries = new Map<string, Cancel>()

  constructor(options: TracksOptions) {
    const { registry, clock, logger, mesh } = options
    this.#ports = options
    this.#heard = new HeardDevices({ registry, clock, logger, onChange: (device) => this.#readRadios(device) })
    this.calibrations = this.#heard.calibrator.calibrations
    this.#latestValues = new LatestValues(mesh, clock, {
      channel: 'tracks',
      keys: () => this.names().filter((device) => mesh.owns(device)),
      read: (device): SentTrack | undefined => {
        const track = this.#tracks.get(device)
        return track && { ...shifted(track, -clock.monotonicMs()), owned: mesh.owns(device) }
      },
      onItem: (device, sent, from) => this.#hear(device, shifted(sent, clock.monotonicMs()), sent.owned, from),
    })
    this.#doubts = mesh.channel('track-doubts', (device) => mesh.owns(device) && options.onContradicted(device))
    this.watchers = new Watchers(
      mesh,
      clock,
      (device, member) => mesh.owns(device) && this.#latestValues.post(device, 'soon', [member]),
    )
    mesh.onOwnersChange((formerOwnerOf) => this.#changeHands(formerOwnerOf))
  }

  names(): string[] {
    return [...this.#tracks.keys()]
  }

  get(device: string): Readonly<Track> | undefined {
    return this.#tracks.get(device)
  }

  /** Takes observations of devices that this gateway owns, oldest first. Each device moves once at most. */
  observe(observations: readonly Observation[]): void {
    const sighted = new Set<string>()
    const isNew = (device: string): boolean => !this.#tracks.get(device)?.position
    for (const { device, atMs, heard, fix, decoded } of strongestFirst(observations, isNew)) {
      const held = this.#tracks.get(device)
      // What is sent again after a takeover must not undo a move.
      if (!this.#ports.isMobile(device) || (held && atMs < held.movedAtMs)) continue
      if (fix) this.#takeFix(device, fix, atMs)
      if (!heard || !isMeasured(heard.rssi)) continue
      const heardAtMs = Math.max(atMs, held?.heardAtMs ?? atMs)
      const sighting = { device, receiver: heard.receiver, rssi: heard.rssi, press: pressIn(decoded) }
      if (!this.#heard.sight(sighting, heardAtMs)) continue
      if (held) held.heardAtMs = heardAtMs
      else this.#tracks.set(device, { heardAtMs, movedAtMs: LONG_AGO_MS })
      sighted.add(device)
    }
    for (const device of sighted) this.#readRadios(device)
  }

  /** The place of a press, if radios that locate have heard it. The owner moves the device there. */
  press(device: string, copies: readonly PressSighting[]): string | undefined {
    const atMs = Math.min(...copies.map((copy) => copy.atMs))
    const track = this.#tracks.get(device) ?? { heardAtMs: atMs, movedAtMs: LONG_AGO_MS }
    const mayMove = this.#ports.mesh.owns(device) && track.movedAtMs < atMs + SNAPSHOT_MS
    const place = this.#heard.press(device, copies, mayMove)
    if (place === undefined || !mayMove) return place
    // Of a carrier's several devices, the one that is pressed is the one that is worn.
    track.movedAtMs = Math.max(track.movedAtMs, atMs)
    track.heardAtMs = Math.max(track.heardAtMs, atMs)
    this.#tracks.set(device, track)
    this.outrank(device, LONG_AGO_MS)
    this.#readRadios(device)
    return place
  }

  /** Takes what the disk says, unless a member has said better. */
  restore(device: string, position: Position | undefined, wallMs: number): void {
    const atMs = LONG_AGO_MS + wallMs
    const held = this.#tracks.get(device)
    if (held && (held.heardAtMs > LONG_AGO_MS / 2 || this.#ports.mesh.settled)) return
    this.#adopt(device, { position, heardAtMs: atMs, movedAtMs: atMs })
  }

  outrank(device: string, atMs: number): void {
    if (this.#ports.mesh.owns(device)) this.#outrankedAtMs.set(device, atMs)
  }

  /** The device is lost, as its place has been removed. */
  lose(device: string): void {
    const held = this.#tracks.get(device)
    if (held) this.#adopt(device, { ...held, position: undefined })
  }

  drop(device: string): void {
    this.#release(device)
    this.#tracks.delete(device)
    this.#lostApart.delete(device)
  }

  tellAll(device: string): void {
    this.#latestValues.post(device, 'soon')
  }

  receiverChanged(receiver: string): void {
    this.#heard.receiverChanged(receiver)
  }

  stop(): void {
    this.#heard.stop()
    for (const cancel of this.#expiries.values()) cancel()
  }

  #readRadios(device: string): void {
    const track = this.#tracks.get(device)
    const location = this.#heard.locationOf(device)
    if (!track || (!location && track.position?.source !== 'ble')) return
    const outranks = track.heardAtMs > (this.#outrankedAtMs.get(device) ?? Number.POSITIVE_INFINITY)
    const before = track.position?.source === 'ble' ? track.position.location : undefined
    const hasSettled = track.position?.awaitsCoordinates && !this.#heard.awaitsCoordinates(device)
    if (outranks || hasSettled || !location || !before || differsMarkedly(before, location)) {
      this.#found(device, track, location && this.#byRadios(device, location))
    }
  }

  #byRadios(device: string, location: Location): Position {
    const position: Position = { location: copyLocation(location), source: 'ble' }
    return this.#heard.awaitsCoordinates(device) ? { ...position, awaitsCoordinates: true } : position
  }

  /** Radios are the better judge for as long as they hear the device. */
  #takeFix(device: string, fix: Fix, atMs: number): void {
    const track = this.#tracks.get(device) ?? { heardAtMs: atMs, movedAtMs: atMs }
    if (track.position?.source === 'ble' || atMs < track.heardAtMs) return
    track.heardAtMs = atMs
    this.#tracks.set(device, track)
    this.#expireLater(device)
    if (track.position && isNoBetter(fix, track.position.location, atMs - track.movedAtMs)) return
    this.#found(device, track, positionOfFix(fix))
  }

  #expireLater(device: string): void {
    const { registry, clock } = this.#ports
    this.#expiries.get(device)?.()
    const silentAfterMs = registry.get('devices', device)?.silentAfterMs
    if (silentAfterMs === undefined) return
    const expire = (): void => {
      const track = this.#tracks.get(device)
      if (track?.position?.source === 'gps') this.#found(device, track, undefined)
    }
    this.#expiries.set(device, clock.after(silentAfterMs, expire))
  }

  #found(device: string, track: Track, position: Position | undefined): void {
    const before = track.position
    const moved = position?.source !== 'ble' || position.location.place !== before?.location.place
    if (moved) track.movedAtMs = track.heardAtMs
    track.position = position
    if (!position && this.#ports.mesh.inMinority) this.#lostApart.add(device)
    else this.#lostApart.delete(device)
    const outranked = this.#outrankedAtMs.delete(device)
    const isNews =
      outranked ||
      before?.awaitsCoordinates ||
      position?.source !== before?.source ||
      position?.location.place !== before?.location.place
    if (isNews) this.tellAll(device)
    else this.#tellFollowers(device, moved ? 'soon' : 'later')
    this.#ports.onChange(device, 'found')
  }

  /** A carrier may be at any gateway, and its messages are stamped with where its device is. */
  #tellFollowers(device: string, when: 'soon' | 'later'): void {
    const { registry, clock, mesh } = this.#ports
    const isCarried = registry.get('devices', device)?.carriedBy !== undefined
    this.#latestValues.post(device, when, isCarried ? undefined : this.watchers.of(device))
    if (isCarried || mesh.alone) return
    if (this.#untold.size === 0) {
      clock.after(UNWATCHED_MS, () => {
        for (const each of this.#untold) this.tellAll(each)
        this.#untold.clear()
      })
    }
    this.#untold.add(device)
  }

  #hear(device: string, track: Track, owned: boolean, from: string): void {
    const { mesh, onChange, onContradicted } = this.#ports
    const held = this.#tracks.get(device)
    const fresher = !held || track.heardAtMs > held.heardAtMs
    if (!mesh.owns(device)) {
      if (held && !(owned ? (mesh.ownerOf(device) ?? from) === from : fresher)) return
      this.#adopt(device, track)
      // The owner has seen no contradiction if this member met another first, and so no longer spoke as an owner.
      if (owned && this.#lostApart.delete(device) && track.position) this.#doubts.send(from, device)
      // The sender has not met the owner yet, who would otherwise never correct this.
      if (!owned) this.#latestValues.post(device, 'soon', [mesh.ownerOf(device) ?? []].flat())
      onChange(device, 'told')
      return
    }
    const agreed = held && held.position?.location.place === track.position?.location.place
    if (fresher && !(agreed && held.position?.source === 'ble')) {
      this.#adopt(device, track)
      this.#latestValues.post(device, 'soon')
      onChange(device, 'told')
    } else if (!owned) {
      this.#latestValues.post(device, 'soon', [from])
    }
    if (owned && held && !agreed) onContradicted(device)
  }

  /** Each member offers the new owner what it knows, and the one that heard the device last is believed. */
  #changeHands(formerOwnerOf: OwnerOf): void {
    const { mesh } = this.#ports
    for (const [device, track] of this.#tracks) {
      const owner = mesh.ownerOf(device) as string
      if (owner === formerOwnerOf(device)) continue
      this.#adopt(device, track)
      this.#latestValues.post(device, 'soon', owner === mesh.self ? undefined : [owner])
    }
  }

  /** An owner goes on from there as if it had just heard the device, so a takeover loses nothing. */
  #adopt(device: string, track: Track): void {
    if (this.#tracks.size >= MAX_TRACKS && !this.#tracks.has(device)) return
    this.#release(device)
    this.#tracks.set(device, track)
    const { position } = track
    if (!position || !this.#ports.mesh.owns(device)) return
    this.outrank(device, track.heardAtMs)
    // The coordinates that a member is told may be a minute old.
    if (position.source === 'ble' && position.location.x !== undefined)
      track.position = { ...position, awaitsCoordinates: true }
    if (position.source === 'ble') this.#heard.assume(device, position.location)
    else this.#expireLater(device)
  }

  #release(device: string): void {
    this.#heard.drop(device)
    this.#outrankedAtMs.delete(device)
    this.#expiries.get(device)?.()
    this.#expiries.delete(device)
  }
}

function pressIn(decoded: Observation['decoded']): string | undefined {
  const action = decoded?.quantities.button
  return typeof action === 'string'
    ? keyOfPress({ action, packetId: decoded?.packetId ?? decoded?.counter })
    : undefined
}

function shifted({ position, heardAtMs, movedAtMs }: Track, byMs: number): Track {
  return { position, heardAtMs: heardAtMs + byMs, movedAtMs: movedAtMs + byMs }
}
