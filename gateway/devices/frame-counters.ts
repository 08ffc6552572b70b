import { createHash } from 'node:crypto'
import type { Journal } from '../log/journal.ts'
import type { StoredRecord } from '../log/store.ts'
import type { ThrottledWarnings } from '../log/throttled-warnings.ts'
import type { PairedDevice } from './paired-devices.ts'

const KIND = 'device-counters'
/** A device starts counting again with a new battery, and a pendant must work then. */
const RESTARTED_BELOW = 100
/** Presses may reach the owner out of order, by way of different radios. */
const PRESSES_REMEMBERED = 8

export interface Counters {
  /** Of the key or topic that they were counted under. */
  fingerprint: string
  reading?: number
  /** The highest, ascending. */
  presses: number[]
}

/** Refuses the recording of an encrypted frame, by the counter in it. The counters outlast restarts. */
export class FrameCounters {
  readonly #byDevice: Map<string, Counters>
  readonly #fingerprints = new WeakMap<PairedDevice, string>()

  constructor(
    private readonly journal: Pick<Journal, 'saveWithNext'>,
    records: readonly StoredRecord[],
    private readonly warnings: ThrottledWarnings,
  ) {
    const saved = records.filter(({ kind }) => kind === KIND)
    this.#byDevice = new Map(saved.map(({ key, value }) => [key, value as Counters]))
  }

  /** A device repeats its latest frame, so the same counter passes. */
  admitsReading(device: PairedDevice, counter: number | undefined): boolean {
    if (counter === undefined) return true
    const counters = this.#of(device)
    const { reading = 0 } = counters
    if (counter < reading && counter >= RESTARTED_BELOW) {
      // One radio may simply be a frame or two behind another.
      if (reading - counter > PRESSES_REMEMBERED) this.#warn(device)
      return false
    }
    if (counter < RESTARTED_BELOW && reading >= RESTARTED_BELOW) counters.presses = []
    counters.reading = counter
    this.#save(device.name)
    return true
  }

  admitsPress(device: PairedDevice, counter: number | undefined): boolean {
    if (counter === undefined) return true
    const counters = this.#of(device)
    const { presses } = counters
    const overtaken = counter > (presses[0] ?? counter) && !presses.includes(counter)
    if (counter <= (presses.at(-1) ?? -1) && !overtaken) {
      if (counter >= RESTARTED_BELOW) {
        this.#warn(device)
        return false
      }
      presses.length = 0
    }
    counters.presses = [...presses, counter].sort((a, b) => a - b).slice(-PRESSES_REMEMBERED)
    this.#save(device.name)
    return true
  }

  /** For a device that states its last press again and again, with the number of presses so far. */
  isFurtherPress(device: PairedDevice, pressCount: number): boolean {
    const counters = this.#of(device)
    if (counters.presses[0] === pressCount) return false
    counters.presses = [pressCount]
    this.#save(device.name)
    return true
  }

  latestReading(device: PairedDevice): number | undefined {
    return device.key && this.#of(device).reading
  }

  /** From the member that owns the device. */
  learnReading(device: PairedDevice, counter: number | undefined): void {
    if (counter === undefined) return
    this.#of(device).reading = counter
    this.#save(device.name)
  }

  forget(name: string): void {
    if (this.#byDevice.delete(name)) this.#save(name)
  }

  #of(device: PairedDevice): Counters {
    const { address, key, topic } = device.definition
    const fingerprint =
      this.#fingerprints.get(device) ?? createHash('sha256').update(`${address} ${key} ${topic}`).digest('base64')
    this.#fingerprints.set(device, fingerprint)
    const held = this.#byDevice.get(device.name)
    const counters = held?.fingerprint === fingerprint ? held : { fingerprint, presses: [] }
    this.#byDevice.set(device.name, counters)
    return counters
  }

  /** They move with every frame, so they only ride along with a write that is made anyway. */
  #save(name: string): void {
    this.journal.saveWithNext(KIND, name, () => this.#byDevice.get(name))
  }

  #warn({ name }: PairedDevice): void {
    const advice = 'If the device has been reset, unpair it and pair it again'
    this.warnings.warn(`replay ${name}`, `device "${name}" sent an old encrypted frame, which was ignored. ${advice}`)
  }
}
