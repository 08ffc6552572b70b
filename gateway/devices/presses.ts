import { escapeLevel } from '../filters/topic.ts'
import type { Clock } from '../log/clock.ts'
import type { Journal } from '../log/journal.ts'
import type { Publish } from '../log/publication.ts'
import type { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { Mesh } from '../overlay/mesh.ts'
import type { Location } from '../places/location.ts'
import type { Registry } from '../site/registry.ts'
import type { FrameCounters } from './frame-counters.ts'
import type { PressSighting } from './observation.ts'
import type { PairedDevices } from './paired-devices.ts'
import { keyOfPress, windowMsOf } from './press-memory.ts'
import { type HeardPress, PressRelay } from './press-relay.ts'

/** Long enough for the other radios' copies, and for the tracker to have had their sightings. */
const GATHER_MS = { alone: 100, mesh: 350 }
/** A press that stays on air is reported again this often, so that the owner knows it to be the same. */
const RENEW_MS = 1000

export interface PressesOptions {
  mesh: Mesh
  registry: Registry
  clock: Clock
  journal: Pick<Journal, 'whenSettled'>
  publish: Publish
  /** There are no `copies` of a press that no radio heard. */
  locatePress(device: string, copies: readonly PressSighting[]): Location | undefined
}

/** Publishes each press once, however often it is repeated on air and however many radios hear it. */
export class Presses {
  readonly #ports: PressesOptions
  readonly #paired: PairedDevices
  readonly #counters: FrameCounters
  readonly #relay: PressRelay
  /** By device and press: its copies so far. */
  readonly #gathering = new Map<string, { copies: HeardPress[]; waiting: (() => void)[] }>()

  constructor(options: PressesOptions, paired: PairedDevices, counters: FrameCounters, warnings: ThrottledWarnings) {
    this.#ports = options
    this.#paired = paired
    this.#counters = counters
    this.#relay = new PressRelay({
      ...options,
      warnings,
      onPress: (press, done) => this.#own(press, done),
      onLogged: (press) => this.#isNew(press) && this.#note(press),
    })
  }

  /** From a radio of this gateway. */
  hear(press: HeardPress): void {
    const device = this.#paired.named(press.device)
    const key = `${press.receiver}/${keyOfPress(press)}`
    if (!device || press.atMs - (device.reportedAtMs.get(key) ?? -RENEW_MS) < RENEW_MS) return
    for (const [old, atMs] of device.reportedAtMs) if (press.atMs - atMs >= RENEW_MS) device.reportedAtMs.delete(old)
    device.reportedAtMs.set(key, press.atMs)
    this.#relay.take(press)
  }

  /** For a press that reaches the site only once, such as an MQTT device's. */
  publish(device: string, action: string, id: string, time: number, copies: readonly PressSighting[] = []): void {
    const { registry, publish, locatePress } = this.#ports
    const location = locatePress(device, copies)
    const place = location?.place ?? null
    const label = registry.get('devices', device)?.label ?? device
    const placeLabel = place === null ? null : registry.places.label(place)
    const body = { id, device, label, action, time: new Date(time).toISOString(), place, placeLabel }
    publish({ topic: `waypost/button/${escapeLevel(device)}`, body, qos: 1, urgent: true, publisher: device, location })
  }

  stop(): void {
    for (const key of [...this.#gathering.keys()]) this.#conclude(key)
    this.#relay.stop()
  }

  #own(press: HeardPress, done: () => void): void {
    const { mesh, clock, journal } = this.#ports
    const key = `${press.device}/${keyOfPress(press)}`
    if (this.#isNew(press) && !this.#gathering.has(key)) {
      this.#gathering.set(key, { copies: [], waiting: [] })
      clock.after(GATHER_MS[mesh.alone ? 'alone' : 'mesh'], () => this.#conclude(key))
    }
    const gathering = this.#gathering.get(key)
    gathering?.copies.push(press)
    if (gathering) gathering.waiting.push(done)
    else journal.whenSettled(done)
  }

  #isNew(press: HeardPress): boolean {
    const device = this.#paired.named(press.device)
    return device?.presses.hear(press, press.atMs) === true && this.#counters.admitsPress(device, press.counter)
  }

  #note({ device, counter }: HeardPress): void {
    const paired = this.#paired.named(device)
    if (paired) this.#counters.notePress(paired, counter)
  }

  #conclude(key: string): void {
    const { copies, waiting } = this.#gathering.get(key) ?? {}
    if (!copies || !waiting) return
    this.#gathering.delete(key)
    const first = copies.reduce((a, b) => (b.atMs < a.atMs ? b : a))
    // From the press alone, so that both sides of a partition nearly always give the same.
    const id = `${first.device}-${Math.floor(first.time / windowMsOf(first)).toString(36)}-${keyOfPress(first)}`
    this.#note(first)
    this.publish(first.device, first.action, id, first.time, copies)
    this.#ports.journal.whenSettled(() => {
      this.#relay.announceLogged(first)
      for (const done of waiting) done()
    })
  }
}
