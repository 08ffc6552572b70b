const KEEP_MS = 10_000
/** Of any age, so that a slow tag's last few advertisements are among them. */
const MIN_KEPT = 32
const MAX_KEPT = 256
const TRIM_EVERY = 16

export interface Heard {
  receiver: string
  /** With the receiver's offset. */
  dbm: number
  atMs: number
  /** Of a frame that tells of a press: the same for each repeat of it. */
  press?: string | undefined
}

/** One device's latest sightings as they came, for a judgement that cannot wait for the averages to follow. */
export class RecentSightings {
  #sightings: Heard[] = []
  #added = 0

  /** Oldest first. */
  all(): Heard[] {
    return this.#sightings.toSorted((a, b) => a.atMs - b.atMs)
  }

  add(sighting: Heard): void {
    const sightings = this.#sightings
    sightings.push(sighting)
    if (++this.#added % TRIM_EVERY !== 0) return
    const stale = sightings.findIndex(({ atMs }) => sighting.atMs - atMs <= KEEP_MS)
    sightings.splice(0, Math.max(sightings.length - MAX_KEPT, Math.min(stale, sightings.length - MIN_KEPT)))
  }

  forget(receiver: string): void {
    this.#sightings = this.#sightings.filter((sighting) => sighting.receiver !== receiver)
  }
}
