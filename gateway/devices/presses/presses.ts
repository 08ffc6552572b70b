import { pressesIn } from '../../../device-profiles/ble.ts'
import type { Decoded } from '../../../device-profiles/reading.ts'
import type { Clock } from '../../base/clock.ts'
import type { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import { escapeLevel } from '../../filters/topic.ts'
import type { Journal } from '../../log/journal.ts'
import type { Publish } from '../../log/publication.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import type { Mesh } from '../../overlay/mesh/mesh.ts'
import type { Location } from '../../places/location.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { FrameCounters } from '../decoding/frame-counters.ts'
import { countedFrame } from '../decoding/frame-history.ts'
import type { PressSighting } from '../observation.ts'
import type { PairedDevice, PairedDevices } from '../paired-devices.ts'
import { SiteTime } from '../site-time.ts'
import { GATHER_MS, type Gathering } from './gathering.ts'
import { endOf, type GestureFrame, HOLD_WAIT_MS, keyOfPress } from './gesture.ts'
import { LatestPresses, type LatestPressesOptions } from './latest-presses.ts'
import { PressCounts } from './press-counts.ts'
import { type HeardPress, idOfPress, type KnownPress } from './press-memory.ts'
import { PressRelay } from './press-relay.ts'

/** How often a press that waits is looked at, to see whether its copies have come and its gesture has ended. */
export const CHECK_MS = 50
/** A press that stays on air is reported again this often, so that the owner knows it to be the same. */
const RENEW_MS = 1000
/** An older press may have been answered and forgotten, so it could ring again. */
const PASS_ON_MS = 60_000

export interface PressesOptions extends LatestPressesOptions {
  mesh: Mesh
  registry: Registry
  clock: Clock
  journal: Pick<Journal, 'problem' | 'whenSettled' | 'save' | 'saveWithNext'>
  publish: Publish
  uniqueName(): string
  /** There are no `copies` of a press that no radio heard. */
  locatePress(device: string, copies: readonly PressSighting[]): Location | undefined
}

type Radio = Pick<PressSighting, 'receiver' | 'rssi' | 'atMs'>

/** The sightings that are on their way to the tracker. */
interface Sightings {
  /** How long a new owner has yet to wait for those that the radios send again. */
  warmUpLeftMs(device: string): number
  hurry(): void
  flush(device: string): void
}

interface PressParts {
  paired: PairedDevices
  counters: FrameCounters
  sightings: Sightings
  gathering: Gathering
  warnings: ThrottledWarnings
}

/** Publishes each press once, however often it is repeated on air and however many radios hear it. */
export class Presses {
  readonly #ports: PressesOptions
  readonly #paired: PairedDevices
  readonly #counters: FrameCounters
  readonly #sightings: Sightings
  readonly #gathering: Gathering
  readonly #relay: PressRelay
  readonly #time: SiteTime
  readonly #latest: LatestPresses
  readonly #counts = new PressCounts()
  /** Presses whose copies are still being gathered, each with the callbacks that wait for it to be on disk. */
  readonly #open = new Map<KnownPress, (() => void)[]>()
  /** Published in memory only, while no member had a working disk. */
  readonly #unsaved = new Set<KnownPress>()
  #stopped = false

  constructor(options: PressesOptions, parts: PressParts, records: StoredRecords) {
    this.#ports = options
    this.#paired = parts.paired
    this.#counters = parts.counters
    this.#sightings = parts.sightings
    this.#gathering = parts.gathering
    this.#time = new SiteTime(options)
    this.#latest = new LatestPresses(options, parts.paired, records)
    this.#relay = new PressRelay({
      ...options,
      warnings: parts.warnings,
      onPress: (copy, done) => this.#own(copy, done),
      onNews: (copy) => this.#learn(copy),
    })
    options.mesh.onOwnersChange(() => this.#passOnUnsaved())
    options.registry.onChange(({ kind, name, value }) => kind === 'devices' && !value && this.#latest.forget(name))
  }

  /** Takes every frame that a radio of this gateway hears. */
  hear(device: PairedDevice, decoded: Decoded, radio: Radio): void {
    const { counter, packetId = counter } = decoded
    for (const { action, input, isHeld } of pressesIn(decoded)) {
      const counted = counter === undefined ? undefined : countedFrame(counter, [decoded, input])
      // The owner counts the repeats, of which only the first is a copy.
      this.#sightings.hurry()
      this.#hearCopy(device, radio, { action, packetId, input: input?.toString(), isHeld, counted })
    }
  }

  /** Takes every frame at the device's owner, which alone has them all and so can tell when a count rises. */
  hearCount(device: PairedDevice, { quantities: { pressCount, button } }: Decoded, radio: Radio): void {
    if (typeof pressCount !== 'number' || button !== undefined) return
    if (this.#counts.hasRisen(device, pressCount, radio.atMs))
      this.#hearCopy(device, radio, { action: 'press', packetId: pressCount })
  }

  /** For a press that reaches the site only once, such as an MQTT device's. */
  publishAtOnce(device: string, action: string, input: string | undefined): void {
    const { clock, uniqueName } = this.#ports
    const time = clock.wallMs()
    // With the time, since a disk that cannot be written gives the same names after a restart.
    this.#publish({ device, action, input, time }, `${uniqueName()}/${time.toString(36)}`, [])
  }

  /** Publishes what no owner has confirmed. If one does so too, the id shows that it is the same press. */
  stop(): void {
    this.#time.stop()
    for (const copy of this.#relay.stop()) this.#own(copy, () => {})
    for (const press of [...this.#open.keys()]) this.#conclude(press)
    this.#stopped = true
  }

  #hearCopy(device: PairedDevice, { receiver, rssi, atMs }: Radio, frame: Omit<GestureFrame, 'atMs'>): void {
    const heard = { ...frame, device: device.name, receiver, rssi, atMs, time: this.#ports.clock.wallMs() }
    const key = `${heard.receiver}/${keyOfPress(heard)}`
    if (heard.atMs - (device.reportedAtMs.get(key) ?? Number.NEGATIVE_INFINITY) < RENEW_MS) return
    for (const [old, atMs] of device.reportedAtMs) if (heard.atMs - atMs >= RENEW_MS) device.reportedAtMs.delete(old)
    device.reportedAtMs.set(key, heard.atMs)
    const own = { ...heard, id: idOfPress(heard.device, heard, this.#time.now()) }
    const { press, isNewFrame } = this.#remember(device, own)
    const copy = { ...heard, id: press.id, isLogged: press.state === 'logged' }
    if (isNewFrame || press.copies.includes(own)) this.#relay.announce(copy)
    this.#relay.take(copy)
  }

  #own(copy: HeardPress, done: () => void): void {
    if (this.#stopped) return
    const { journal, mesh } = this.#ports
    const device = this.#paired.named(copy.device)
    // A new member owns devices before it has been told of them. Unconfirmed, the press is offered again.
    if (!device && mesh.syncing) return
    const press = device && this.#remember(device, copy).press
    // A genuine frame may have joined a replayed one.
    if (device && (press?.state === 'heard' || press?.state === 'refused')) {
      press.state = this.#counters.admitsPress(device, copy.counted) ? 'gathering' : 'refused'
      if (press.state === 'gathering') {
        this.#open.set(press, [])
        this.#gather(press, copy.device)
      }
    }
    const waiting = press && this.#open.get(press)
    if (waiting) waiting.push(done)
    else if (press?.state === 'published') journal.whenSettled(done)
    else done()
  }

  #remember(device: PairedDevice, copy: HeardPress): { press: KnownPress; isNewFrame: boolean } {
    const { press, isNewFrame } = device.presses.hear(copy)
    this.#latest.noteHeard(device, press, copy)
    // The end of a long press comes after its message, and must not ring when it is replayed.
    if (isNewFrame && (press.state === 'published' || press.state === 'logged'))
      this.#counters.notePress(device, copy.counted)
    return { press, isNewFrame }
  }

  #gather(press: KnownPress, device: string): void {
    const { mesh, registry, clock } = this.#ports
    const hasOneRadio = mesh.alone && registry.count('receivers') <= 1
    const leastMs = hasOneRadio ? GATHER_MS.oneRadio : Math.max(GATHER_MS.least, this.#sightings.warmUpLeftMs(device))
    const mostMs = hasOneRadio ? 0 : GATHER_MS.most
    const startMs = clock.monotonicMs()
    const check = (): void => {
      if (!this.#open.has(press)) return
      const waitedMs = clock.monotonicMs() - startMs
      if (waitedMs < mostMs) this.#sightings.flush(device)
      const isDown = !endOf(press.frames) && waitedMs < HOLD_WAIT_MS
      if (waitedMs < mostMs && !this.#gathering.isEnough(press.copies))
        clock.after(Math.min(CHECK_MS, Math.ceil(mostMs - waitedMs)), check)
      else if (isDown) clock.after(CHECK_MS, check)
      else this.#conclude(press)
    }
    clock.after(leastMs, check)
  }

  #learn(copy: HeardPress): void {
    const device = this.#paired.named(copy.device)
    if (!device) return
    const { press } = this.#remember(device, copy)
    if (copy.isLogged) this.#noteCounters(device, press)
  }

  #noteCounters(device: PairedDevice, { frames }: KnownPress): void {
    for (const { counted } of frames) this.#counters.notePress(device, counted)
  }

  #conclude(press: KnownPress): void {
    const waiting = this.#open.get(press)
    if (!waiting) return
    this.#open.delete(press)
    const first = press.copies.reduce((a, b) => (b.atMs < a.atMs ? b : a))
    // A former owner may have said meanwhile that it has logged it.
    if (press.state === 'gathering') {
      press.state = 'published'
      const device = this.#paired.named(first.device)
      if (device) this.#noteCounters(device, press)
      this.#sightings.flush(first.device)
      this.#publish({ ...first, action: (endOf(press.frames) ?? first).action }, press.id, press.copies)
      if (device) this.#latest.notePublished(device, press, first)
    }
    const { journal, mesh, clock } = this.#ports
    journal.whenSettled(() => {
      // It is in memory only, so it is left to the member that takes over to publish too, under the same id.
      if (journal.problem !== undefined && mesh.linked().some((member) => mesh.isFit(member))) {
        press.state = 'heard'
        return
      }
      if (journal.problem !== undefined && !this.#stopped) {
        this.#unsaved.add(press)
        clock.after(PASS_ON_MS, () => this.#unsaved.delete(press))
      }
      press.state = 'logged'
      this.#relay.announce({ ...first, id: press.id, isLogged: true })
      for (const done of waiting) done()
    })
  }

  /** A member that returns cannot fetch from a hung disk, so it publishes the press too, under the same id. */
  #passOnUnsaved(): void {
    const { journal, mesh } = this.#ports
    if (journal.problem === undefined || this.#stopped) this.#unsaved.clear()
    for (const press of this.#unsaved) {
      const copies = press.copies.filter(({ device }) => !mesh.owns(device))
      if (copies.length > 0) this.#unsaved.delete(press)
      for (const copy of copies)
        this.#relay.take({ ...copy, ...endOf(press.frames), atMs: copy.atMs, id: press.id, isLogged: false })
    }
  }

  #publish(
    press: Pick<HeardPress, 'device' | 'action' | 'input' | 'time'>,
    id: string,
    copies: readonly PressSighting[],
  ): void {
    const { registry, publish, locatePress } = this.#ports
    const { device, action, input, time } = press
    const location = locatePress(device, copies)
    const place = location?.place ?? null
    const label = registry.get('devices', device)?.label ?? device
    const placeLabel = place === null ? null : registry.places.label(place)
    const body = { id, device, label, action, input, time: new Date(time).toISOString(), place, placeLabel }
    publish({ topic: `waypost/button/${escapeLevel(device)}`, body, qos: 1, urgent: true, publisher: device, location })
  }
}
