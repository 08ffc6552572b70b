import type { Decoded, Quantities } from '../../../device-profiles/reading.ts'
import type { ReportDefinition } from '../../site/device-definition.ts'

const DEFAULT_EVERY_MS = 60_000
const MAX_QUANTITIES = 256
/** So that 0.3 - 0.1 counts as a change of 0.2. */
const ROUNDING_ERROR = 1e-9

/** Above each kind of sensor's usual jitter. Other numbers, such as counters, go out only when they are due. */
const MARKED_CHANGES = new Map(
  Object.entries({
    temperature: 0.5,
    humidity: 3,
    pressure: 1,
    battery: 5,
    voltage: 0.2,
    illuminance: 50,
    moisture: 3,
    co2: 100,
    pm25: 5,
    pm10: 10,
    speed: 1,
    heartRate: 5,
  }),
)

type Value = Quantities[string]

/** A quantity as it was last published, and how long ago its frame was heard. */
export type LastPublished = [quantity: string, value: Value, agoMs: number]

/** Decides which of a device's readings are worth publishing. Each quantity is judged alone, as frames may alternate. */
export class ReadingPacer {
  readonly #everyMs: number
  readonly #changes: Map<string, number>
  readonly #published = new Map<string, { value: Value; atMs: number }>()
  #latestMs = Number.NEGATIVE_INFINITY

  constructor(report: ReportDefinition = {}) {
    this.#everyMs = report.everyMs ?? DEFAULT_EVERY_MS
    this.#changes = new Map(Object.entries(report.change ?? {}))
  }

  /** A reading that is admitted counts as published. */
  admit({ profile, quantities }: Decoded, nowMs: number): boolean {
    const values = Object.entries(quantities).filter(([name]) => name !== 'button')
    const worthwhile = values.some(([name, value]) => {
      const last = this.#published.get(`${profile}/${name}`)
      return !last || nowMs - last.atMs >= this.#everyMs || this.#isMarked(name, last.value, value)
    })
    if (!worthwhile) return false
    if (this.#published.size > MAX_QUANTITIES) this.#published.clear()
    for (const [name, value] of values) this.#published.set(`${profile}/${name}`, { value, atMs: nowMs })
    this.#latestMs = nowMs
    return true
  }

  /** Whether a frame that was heard later has been published. */
  hasPassed(heardAtMs: number): boolean {
    return heardAtMs < this.#latestMs
  }

  lastPublished(nowMs: number): LastPublished[] {
    return [...this.#published].map(([quantity, { value, atMs }]) => [quantity, value, nowMs - atMs])
  }

  /** Takes what another gateway has published, so that a takeover does not repeat it. */
  learn(published: readonly LastPublished[], nowMs: number): void {
    if (this.#published.size > MAX_QUANTITIES) this.#published.clear()
    for (const [quantity, value, agoMs] of published) {
      const atMs = nowMs - agoMs
      if (atMs >= (this.#published.get(quantity)?.atMs ?? atMs)) this.#published.set(quantity, { value, atMs })
      this.#latestMs = Math.max(this.#latestMs, atMs)
    }
  }

  #isMarked(name: string, before: Value, now: Value): boolean {
    if (before === now) return false
    if (typeof before !== 'number' || typeof now !== 'number') return typeof now === 'boolean'
    const marked = this.#changes.get(name) ?? MARKED_CHANGES.get(name) ?? Number.POSITIVE_INFINITY
    return Math.abs(now - before) >= marked - ROUNDING_ERROR
  }
}
