import type { Clock } from '../../base/clock.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { FloorGrid } from '../locator/floor-grid.ts'
import { type SiteModel, siteModelOf } from '../locator/site-model.ts'
import { Calibrations, type Learned } from './calibrations.ts'
import { gainByDwellsDb } from './dwell-gain.ts'
import { Dwells } from './dwells.ts'
import { fitGains } from './gain-fit.ts'
import { LevelSums, type MeanLevel } from './level-sums.ts'

/** A walker goes about two metres. */
const SAMPLE_MS = 1500
/** Two levels fit some spot whatever the gains. */
const MIN_RECEIVERS = 3
const MAX_RECEIVERS = 12
/** A device is learned from for this long after it is seen to move. */
const SAMPLES_A_MOVE = 20
/** One that has only just been heard may be lying still, so it counts only for radios of which little is known. */
const FIRST_SAMPLES = 60
export const KNOWN_GAIN_WEIGHT = 0.5
/** Spots this close share their shadowing, so a second sample adds little. */
const ALIKE_M = 2
const SPOTS_KEPT = 128
const MIN_DWELLS_TO_HANDICAP = 3

interface Teacher {
  sums: LevelSums
  sinceMs: number
  dwells: Dwells
  samplesLeft: number
  hasMoved: boolean
}

interface Spot {
  grid: FloorGrid
  x: number
  y: number
}

/** Learns how each receiver hears from the sightings of the devices that this gateway tracks. */
export class Calibrator {
  readonly calibrations: Calibrations
  readonly #registry: Registry
  readonly #teachers = new Map<string, Teacher>()
  /** Of the latest samples. */
  readonly #spots: Spot[] = []
  readonly #handicapsDb = new Map<string, number>()

  constructor(registry: Registry, clock: Clock) {
    this.#registry = registry
    this.calibrations = new Calibrations(registry, clock)
    registry.onChange(({ kind }) => (kind === 'calibrations' || kind === 'receivers') && this.#handicapsDb.clear())
  }

  /** What to take off the receiver's signal strengths. The fingerprints of whole places allow for it already. */
  correctionDb(receiver: string): number {
    const { db } = this.calibrations.gainOf(receiver)
    return db !== 0 && siteModelOf(this.#registry).surveyOf(receiver) === 'places' ? 0 : db
  }

  /** `dbm` includes the receiver's offset, and not its correction. */
  hear(device: string, receiver: string, dbm: number, atMs: number): void {
    let teacher = this.#teachers.get(device)
    if (!teacher) {
      const sums = new LevelSums()
      teacher = { sums, sinceMs: atMs, dwells: new Dwells(), samplesLeft: FIRST_SAMPLES, hasMoved: false }
      this.#teachers.set(device, teacher)
    }
    if (atMs - teacher.sinceMs >= SAMPLE_MS) {
      this.#learnFrom(teacher)
      teacher.sums = new LevelSums()
      teacher.sinceMs = atMs
    }
    teacher.sums.add(receiver, dbm)
  }

  drop(device: string): void {
    this.#teachers.delete(device)
  }

  #learnFrom(teacher: Teacher): void {
    const site = siteModelOf(this.#registry)
    const levels = teacher.sums.means().filter(({ receiver }) => site.receiver(receiver))
    const move = teacher.dwells.add(
      levels.map(({ receiver, dbm, sightings }) => ({ receiver, dbm: dbm - this.correctionDb(receiver), sightings })),
      (receiver) => this.#handicapDb(receiver),
    )
    if (move) {
      teacher.hasMoved = true
      teacher.samplesLeft = Math.max(teacher.samplesLeft, SAMPLES_A_MOVE)
      if (move.dwell) this.#noteDwell(move.dwell)
    }
    if (teacher.samplesLeft === 0) return
    teacher.samplesLeft -= 1
    this.#noteGains(site, levels.slice(0, MAX_RECEIVERS), teacher.hasMoved)
  }

  #noteDwell(dwell: readonly MeanLevel[]): void {
    const levels = dwell.map(({ receiver, dbm }): [string, number] => [receiver, dbm])
    this.calibrations.add((dwell[0] as MeanLevel).receiver, { dwells: 1, levels })
    this.#handicapsDb.clear()
  }

  /** A loud radio would take its neighbours' dwells, which hides how loud it is. Favouring a faint one could run away. */
  #handicapDb(receiver: string): number {
    const learnedOf = (name: string): Learned | undefined => {
      const learned = this.calibrations.of(name)
      return learned.dwells >= MIN_DWELLS_TO_HANDICAP ? learned : undefined
    }
    const db = this.#handicapsDb.get(receiver) ?? Math.max(0, gainByDwellsDb(receiver, learnedOf))
    this.#handicapsDb.set(receiver, db)
    return db
  }

  #noteGains(site: SiteModel, levels: readonly MeanLevel[], hasMoved: boolean): void {
    const { calibrations } = this
    const place = levels[0] && site.receiver(levels[0].receiver)?.place
    const grid = place === undefined ? undefined : site.gridOf(place)
    const mapped = levels.flatMap((level) => {
      const map = grid?.mapOf(level.receiver)
      return map ? { ...level, map, gain: calibrations.gainOf(level.receiver) } : []
    })
    const fit = grid && mapped.length >= MIN_RECEIVERS ? fitGains(grid, mapped) : undefined
    if (!grid || !fit) return
    const novelty = this.#noveltyOf({ grid, x: fit.x, y: fit.y })
    for (const [index, { value, weight }] of fit.gains.entries()) {
      const { receiver } = mapped[index] as MeanLevel
      if (hasMoved || calibrations.of(receiver).gain.weight < KNOWN_GAIN_WEIGHT)
        calibrations.add(receiver, { gain: { value, weight: weight * novelty } })
    }
  }

  /** 1 for a new spot, and less for each recent sample from near it. */
  #noveltyOf(spot: Spot): number {
    let crowd = 1
    for (const { grid, x, y } of this.#spots)
      if (grid === spot.grid) crowd += Math.exp(-Math.sqrt((x - spot.x) ** 2 + (y - spot.y) ** 2) / ALIKE_M)
    if (this.#spots.push(spot) > SPOTS_KEPT) this.#spots.shift()
    return 1 / crowd
  }
}
