import type { Cancel, Clock } from '../../base/clock.ts'
import type { Average, Calibration } from '../../site/calibration.ts'
import type { Registry } from '../../site/registry/registry.ts'
import { SILENCE_DBM } from '../locator/radio-map.ts'
import { siteModelOf } from '../locator/site-model.ts'
import type { Gain } from './gain-fit.ts'

/** About fifty different spots near the radio. With more, one that is replaced would be followed too slowly. */
const MAX_GAIN_WEIGHT = 2
const MAX_DWELLS = 30
const MAX_LEVELS = 8
/** How much radios differ before anything is learned. A survey of spots has measured most of that. */
const SPREAD_DB = { modelled: 6, surveyed: 2.5 }

const REVIEW_MS = 30_000
/** All that has been learned is written within this. Only news is written sooner. */
const WRITE_ALL_MS = 3_600_000
const NEWS_DB = 3
/** Less than this is not worth a write. */
const MIN_NEWS = { gainWeight: 0.25, dwells: 2 }

export type Learned = Omit<Calibration, 'basis'>

const NOTHING: Learned = { gain: { value: 0, weight: 0 }, dwells: 0, levels: [] }

/**
 * What is known of each receiver: the site's record, and what this gateway has learned since it last added to that.
 * Every member adds to the same record. If two do so at once, one's share is lost, and later walks make up for it.
 */
export class Calibrations {
  readonly #registry: Registry
  readonly #clock: Clock
  readonly #unwritten = new Map<string, Calibration>()
  /** Asked for at each sighting. */
  readonly #gains = new Map<string, Gain>()
  #cancelReview: Cancel | undefined
  #cancelWriteAll: Cancel | undefined

  constructor(registry: Registry, clock: Clock) {
    this.#registry = registry
    this.#clock = clock
    registry.onChange(({ kind, name }) => {
      if (kind === 'calibrations') this.#gains.delete(name)
      else if (kind === 'receivers' || kind === 'survey' || kind === 'places') this.#gains.clear()
    })
  }

  of(receiver: string): Learned {
    return blend(this.#written(receiver), this.#ifValid(receiver, this.#unwritten.get(receiver)))
  }

  /** Drawn towards none while there is little to go by. */
  gainOf(receiver: string): Gain {
    const known = this.#gains.get(receiver)
    if (known) return known
    const { value, weight } = this.of(receiver).gain
    const isSurveyed = siteModelOf(this.#registry).surveyOf(receiver) === 'spots'
    const variance = 1 / (weight + 1 / (isSurveyed ? SPREAD_DB.surveyed : SPREAD_DB.modelled) ** 2)
    const gain = { db: value * weight * variance, variance }
    this.#gains.set(receiver, gain)
    return gain
  }

  add(receiver: string, learned: Partial<Learned>): void {
    const basis = siteModelOf(this.#registry).basisOf(receiver)
    if (basis === undefined) return
    const before = this.#ifValid(receiver, this.#unwritten.get(receiver))
    this.#unwritten.set(receiver, { basis, ...blend(before, { ...NOTHING, ...learned }) })
    this.#gains.delete(receiver)
    this.#cancelReview ??= this.#clock.after(REVIEW_MS, () => this.#writeNews())
    this.#cancelWriteAll ??= this.#clock.after(WRITE_ALL_MS, () => this.writeAll())
  }

  /** Leaves no timer running. */
  writeAll(): void {
    this.#cancelReview?.()
    this.#cancelWriteAll?.()
    this.#cancelReview = undefined
    this.#cancelWriteAll = undefined
    this.#write([...this.#unwritten.keys()])
  }

  #writeNews(): void {
    this.#cancelReview = undefined
    this.#write([...this.#unwritten.keys()].filter((name) => isNews(this.#written(name), this.of(name))))
  }

  #write(receivers: readonly string[]): void {
    if (receivers.length === 0) return
    const site = siteModelOf(this.#registry)
    const changes = receivers.flatMap((name) => {
      const basis = site.basisOf(name)
      return basis === undefined ? [] : { name, value: { basis, ...rounded(this.of(name)) } }
    })
    const gone = [...this.#registry.all('calibrations').keys()]
      .filter((name) => !this.#registry.get('receivers', name))
      .map((name) => ({ name, value: undefined }))
    for (const name of receivers) this.#unwritten.delete(name)
    this.#registry.changeTogether([...changes, ...gone].map((change) => ({ kind: 'calibrations', ...change })))
  }

  #written(receiver: string): Learned {
    return this.#ifValid(receiver, this.#registry.get('calibrations', receiver))
  }

  #ifValid(receiver: string, calibration: Calibration | undefined): Learned {
    return calibration && calibration.basis === siteModelOf(this.#registry).basisOf(receiver) ? calibration : NOTHING
  }
}

/** The evidence has grown by half, which soon ends, or the radio has changed. */
function isNews(written: Learned, now: Learned): boolean {
  const hasGrown = (before: number, after: number, least: number): boolean => after >= Math.max(least, 1.5 * before)
  return (
    hasGrown(written.gain.weight, now.gain.weight, MIN_NEWS.gainWeight) ||
    hasGrown(written.dwells, now.dwells, MIN_NEWS.dwells) ||
    (written.gain.weight > 0 && Math.abs(now.gain.value - written.gain.value) >= NEWS_DB)
  )
}

function blend(older: Learned, newer: Learned): Learned {
  const gain = averageOf(older.gain, newer.gain, MAX_GAIN_WEIGHT)
  if (newer.dwells === 0) return { gain, dwells: older.dwells, levels: older.levels }
  const [before, after] = [new Map(older.levels), new Map(newer.levels)]
  const levels = [...new Set([...before.keys(), ...after.keys()])].map((receiver): [string, number] => {
    const old = { value: before.get(receiver) ?? SILENCE_DBM, weight: older.dwells }
    return [
      receiver,
      averageOf(old, { value: after.get(receiver) ?? SILENCE_DBM, weight: newer.dwells }, MAX_DWELLS).value,
    ]
  })
  const dwells = Math.min(MAX_DWELLS, older.dwells + newer.dwells)
  return { gain, dwells, levels: levels.sort((a, b) => b[1] - a[1]).slice(0, MAX_LEVELS) }
}

function averageOf(older: Average, newer: Average, maxWeight: number): Average {
  if (newer.weight === 0) return older
  const weight = Math.min(maxWeight, older.weight + newer.weight)
  return { value: older.value + (newer.value - older.value) * Math.min(1, newer.weight / weight), weight }
}

function rounded({ gain, dwells, levels }: Learned): Learned {
  const round = (value: number): number => Math.round(value * 1000) / 1000 + 0
  return {
    gain: { value: round(gain.value), weight: round(gain.weight) },
    dwells,
    levels: levels.map(([receiver, dbm]) => [receiver, round(dbm)]),
  }
}
