import type { Registry } from '../../site/registry/registry.ts'
import { isMeasured } from '../decoding/sighting-payload.ts'
import type { PressSighting } from '../observation.ts'

/**
 * How long a press waits for the other radios' copies. `least` covers another gateway's, and a proxy's batch. `most` is
 * for radios that are slower than that, and for a further advertisement when the room is in doubt.
 */
export const GATHER_MS = { oneRadio: 100, least: 180, most: 350 }
/** A radio is prompt if it reports within this of the first. The rest of `GATHER_MS.least` is for its jitter. */
const PROMPT_MS = 150
/** One advertisement settles the room if no other place's radio comes within this of the loudest. */
const CLEAR_LEAD_DB = 10
/** A device that is heard this loudly is beside that radio. */
const BESIDE_DBM = -55
/** The place of a device that was heard this lately does not rest on the press alone. */
const TRACKED_MS = 2500
/** A radio that has missed this many in a row is out of range. */
const ENOUGH_ADVERTISEMENTS = 3
/** A radio gains one for each prompt report. One that was surely late takes a long time to be trusted again. */
const SCORE = { least: -32, trusted: 3, most: 8 }

type Copy = Pick<PressSighting, 'device' | 'receiver' | 'rssi' | 'atMs'>

/** The reports of a device since it was last silent. */
interface Burst {
  /** When the burst before it ended. */
  silentFromMs: number
  fromMs: number
  toMs: number
  /** By radio, the earliest first. */
  counts: Map<string, number>
  /** The most that one radio has heard. */
  advertisements: number
  /** False if the burst before it was a single advertisement. */
  mayRepeat: boolean
}

/** Learns which radios report promptly, and so can tell when a press need wait for no more copies. */
export class Gathering {
  readonly #registry: Registry
  readonly #bursts = new Map<string, Burst>()
  /** Only of listed receivers, so the registry bounds it. */
  readonly #scores = new Map<string, number>()

  constructor(registry: Registry) {
    this.#registry = registry
    registry.onChange(({ kind, name }) => {
      if (kind === 'devices') this.#bursts.delete(name)
      else if (kind === 'receivers') this.#scores.delete(name)
    })
  }

  /** Takes each sighting at the device's owner. `atMs` includes the time that it took to get there. */
  note(device: string, receiver: string, atMs: number): void {
    const burst = this.#bursts.get(device)
    if (!this.#registry.get('receivers', receiver)) return
    if (!burst || atMs - burst.toMs > GATHER_MS.most) {
      const silentFromMs = burst?.toMs ?? Number.NEGATIVE_INFINITY
      const [counts, mayRepeat] = [new Map([[receiver, 1]]), burst?.advertisements !== 1]
      this.#bursts.set(device, { silentFromMs, fromMs: atMs, toMs: atMs, counts, advertisements: 1, mayRepeat })
      return
    }
    const count = (burst.counts.get(receiver) ?? 0) + 1
    const lagMs = atMs - burst.fromMs
    burst.counts.set(receiver, count)
    burst.advertisements = Math.max(burst.advertisements, count)
    burst.toMs = Math.max(burst.toMs, atMs)
    if (count > 1 || lagMs > GATHER_MS.most) return
    // Only now, since a radio that alone hears something may have been late with it.
    if (burst.counts.size === 2) this.#score(burst.counts.keys().next().value as string, 1)
    if (lagMs <= PROMPT_MS) this.#score(receiver, 1)
    // It may only have missed the first advertisement.
    else if (burst.advertisements > 1 || burst.mayRepeat) this.#score(receiver, -1)
    else this.#scores.set(receiver, SCORE.least)
  }

  /** For when reports may have come to take another way. */
  distrustAll(): void {
    for (const [receiver, score] of this.#scores) if (score > 0) this.#scores.delete(receiver)
  }

  /** Whether these copies, the first from each radio, leave no reason to wait beyond `GATHER_MS.least`. */
  isEnough(copies: readonly Copy[]): boolean {
    const [first] = copies
    // A fixed device has its place whoever hears it.
    if (!first || this.#registry.get('devices', first.device)?.place !== undefined) return true
    const heard = copies
      .flatMap(({ receiver, rssi }) => {
        const dbm = this.#dbmOf(receiver, rssi)
        return dbm === undefined ? [] : { dbm, place: this.#registry.get('receivers', receiver)?.place }
      })
      .sort((a, b) => b.dbm - a.dbm)
    const [loudest] = heard
    const rival = heard.find(({ place }) => place !== loudest?.place)
    if (loudest && rival && loudest.dbm - rival.dbm < CLEAR_LEAD_DB) return false
    const isBeside = loudest !== undefined && loudest.dbm >= BESIDE_DBM
    // However prompt it is, the room's own radio may have lost a packet.
    const whenFaint = this.#hadSecondChance(first) ? SCORE.trusted : Number.POSITIVE_INFINITY
    const excusingScore = isBeside ? 0 : whenFaint
    return [...this.#registry.all('receivers')].every(([name, { place, ignore }]) => {
      if (place === undefined || ignore || copies.some(({ receiver }) => receiver === name)) return true
      return (this.#scores.get(name) ?? 0) >= excusingScore
    })
  }

  /** Whether every radio has had another chance to hear the device: just before the press, or at its repeats. */
  #hadSecondChance({ device, atMs }: Copy): boolean {
    const burst = this.#bursts.get(device)
    if (!burst) return false
    const isOfPress = burst.fromMs > atMs - GATHER_MS.most
    if (isOfPress && burst.advertisements >= ENOUGH_ADVERTISEMENTS) return true
    return atMs - (isOfPress ? burst.silentFromMs : burst.toMs) <= TRACKED_MS
  }

  #score(receiver: string, change: number): void {
    this.#scores.set(receiver, Math.max(SCORE.least, Math.min(SCORE.most, (this.#scores.get(receiver) ?? 0) + change)))
  }

  /** None from a radio that does not locate. */
  #dbmOf(receiver: string, rssi: number): number | undefined {
    const { place, ignore, offset = 0 } = this.#registry.get('receivers', receiver) ?? {}
    return place === undefined || ignore || !isMeasured(rssi) ? undefined : rssi + offset
  }
}
