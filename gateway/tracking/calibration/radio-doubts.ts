import type { Registry } from '../../site/registry/registry.ts'
import { type Receiver, type SiteModel, siteModelOf } from '../locator/site-model.ts'
import type { Calibrations, Learned } from './calibrations.ts'
import { KNOWN_GAIN_WEIGHT } from './calibrator.ts'
import { dbmAt, gainByDwellsDb } from './dwell-gain.ts'
import { median } from './median.ts'

const MIN_DWELLS = 8
/** More than devices that have not been seen to move can give. */
const MIN_GAIN_WEIGHT = 2 * KNOWN_GAIN_WEIGHT
/** Sound radios of mixed makes differ from their neighbours by less. Dwells show only part of a gain. */
const ODD_GAIN_DB = { fitted: 10, byDwells: 8 }
/** Two rooms are alike if their radios' leads over each other, each in its own room, average less. */
const ALIKE_DB = 5
/** A radio's neighbours are the nearest so many on the plan, and one must be among the loudest so many round it. */
const NEIGHBOURS = { onPlan: 3, heard: 3 }
/** A radio within this of another hears about as well. */
const AS_WELL_DB = 10

export type RadioDoubt =
  | { kind: 'loud' | 'deaf'; receiver: string; db: number; isCorrected: boolean }
  | { kind: 'misplaced'; receiver: string; heardWith: string[] }
  | { kind: 'alike'; receiver: string; other: string }
  /** Either nobody goes there, or the radio is at fault. */
  | { kind: 'unvisited'; receiver: string }

interface Radio extends Receiver, Learned {
  name: string
  floor: string
}

/** What the calibrations show to be wrong with the site's radios, by name. */
export function findRadioDoubts(registry: Registry, calibrations: Calibrations): RadioDoubt[] {
  const site = siteModelOf(registry)
  const radios = new Map<string, Radio>()
  for (const name of [...registry.all('receivers').keys()].sort()) {
    const receiver = site.receiver(name)
    if (!receiver) continue
    const floor = registry.places.map.floorOf(receiver.place)
    radios.set(name, { ...receiver, ...calibrations.of(name), name, floor })
  }
  const doubts = new RadioDoubts(site, calibrations, radios)
  return [...radios.values()].flatMap((radio) => doubts.about(radio))
}

class RadioDoubts {
  readonly #all: Radio[]
  readonly #misplaced: Set<string>

  constructor(
    private readonly site: SiteModel,
    private readonly calibrations: Calibrations,
    private readonly radios: ReadonlyMap<string, Radio>,
  ) {
    this.#all = [...radios.values()]
    this.#misplaced = new Set(this.#all.filter((radio) => this.#isMisplaced(radio)).map(({ name }) => name))
  }

  about(radio: Radio): RadioDoubt[] {
    const { name: receiver } = radio
    const heard = this.#heardWith(radio)
    if (this.#misplaced.has(receiver))
      return [{ kind: 'misplaced', receiver, heardWith: heard.slice(0, 2).map(({ name }) => name) }]
    const odd = this.#oddGain(radio)
    if (odd) return [odd]
    if (this.#isUnvisited(radio)) return [{ kind: 'unvisited', receiver }]
    return heard
      .filter((other) => this.#areAlike(radio, other) && (receiver < other.name || other.dwells < MIN_DWELLS))
      .map(({ name: other }) => ({ kind: 'alike', receiver, other }))
  }

  #heardWith(radio: Radio): Radio[] {
    return radio.levels.flatMap(([name]) => (name === radio.name ? [] : (this.radios.get(name) ?? [])))
  }

  /** The few that hear its dwells best. The rooms above and below may be among them, and then more are taken. */
  #nearestByEar(radio: Radio): Radio[] {
    const heard = this.#heardWith(radio)
    const onFloor = heard.filter(({ floor }) => floor === radio.floor).slice(0, NEIGHBOURS.heard)
    const isAsLoud = ({ name }: Radio): boolean =>
      dbmAt(radio, heard[0]?.name ?? name) - dbmAt(radio, name) < AS_WELL_DB
    return heard.filter((other, rank) => rank < NEIGHBOURS.heard || (onFloor.includes(other) && isAsLoud(other)))
  }

  #isMisplaced(radio: Radio): boolean {
    const heard = this.#nearestByEar(radio)
    if (radio.dwells < MIN_DWELLS || heard.length < 2) return false
    const missing = this.#nearerOnPlan(radio, heard)
    // A corridor's radio may hear the others along it better than the rooms behind its walls, but those rooms hear it.
    return missing.length >= NEIGHBOURS.onPlan && !missing.some((other) => this.#nearestByEar(other).includes(radio))
  }

  /** The radios that the site puts nearer to it than any of `heard`. One that has had no dwell may be dead. */
  #nearerOnPlan(radio: Radio, heard: readonly Radio[]): Radio[] {
    const others = this.#all.filter((other) => other !== radio && other.floor === radio.floor && other.dwells > 0)
    const heardOnFloor = heard.filter(({ floor }) => floor === radio.floor)
    if (![radio, ...others, ...heardOnFloor].every(({ x, y }) => x !== undefined && y !== undefined)) {
      const isNear = this.#nearByDoors(radio)
      return heardOnFloor.some(isNear) ? [] : others.filter(isNear)
    }
    const squareTo = ({ x = 0, y = 0 }: Radio): number => (x - (radio.x ?? 0)) ** 2 + (y - (radio.y ?? 0)) ** 2
    const nearestHeard = Math.min(...heardOnFloor.map(squareTo))
    const nearer = others.filter((other) => squareTo(other) < nearestHeard)
    return nearer.sort((a, b) => squareTo(a) - squareTo(b)).slice(0, NEIGHBOURS.onPlan)
  }

  /** Within two doors, as rooms on one corridor are. Where no doors are listed, the whole floor is near. */
  #nearByDoors({ place }: Radio): (other: Radio) => boolean {
    const doors = this.site.doorsOf(place)
    const near = new Set([place, ...doors].flatMap((each) => [each, ...this.site.doorsOf(each)]))
    return (other) => doors.length === 0 || near.has(other.place) || this.site.doorsOf(other.place).length === 0
  }

  #oddGain(radio: Radio): RadioDoubt | undefined {
    const { name: receiver } = radio
    const isFitted = radio.gain.weight >= MIN_GAIN_WEIGHT
    const db = isFitted ? this.calibrations.gainOf(receiver).db : this.#gainByDwellsDb(radio)
    if (Math.abs(db) < (isFitted ? ODD_GAIN_DB.fitted : ODD_GAIN_DB.byDwells)) return undefined
    const isCorrected = isFitted && this.site.surveyOf(receiver) !== 'places'
    return { kind: db > 0 ? 'loud' : 'deaf', receiver, db: Math.round(Math.abs(db)), isCorrected }
  }

  #gainByDwellsDb({ name }: Radio): number {
    return gainByDwellsDb(name, (other) => {
      const radio = this.radios.get(other)
      return radio && radio.dwells >= MIN_DWELLS && !this.#misplaced.has(other) ? radio : undefined
    })
  }

  /** The radios round it have had many dwells. */
  #isUnvisited(radio: Radio): boolean {
    if (radio.dwells > 0 || !this.#isAlone(radio)) return false
    const around = this.#all.filter((other) => other !== radio && other.levels.some(([name]) => name === radio.name))
    return around.length > 0 && median(around.map(({ dwells }) => dwells)) >= 2 * MIN_DWELLS
  }

  #areAlike(radio: Radio, other: Radio): boolean {
    const isSurveyed = ({ name, place }: Radio): boolean =>
      this.site.isSurveyedWhole(place) || this.site.surveyOf(name) === 'spots'
    const leadDb = (one: Radio, over: Radio): number => dbmAt(one, one.name) - dbmAt(one, over.name)
    const backDb = other.dwells < MIN_DWELLS ? leadDb(radio, other) : leadDb(other, radio)
    if (radio.dwells < MIN_DWELLS || (leadDb(radio, other) + backDb) / 2 >= ALIKE_DB) return false
    return this.#isAlone(radio) && this.#isAlone(other) && !(isSurveyed(radio) && isSurveyed(other))
  }

  #isAlone(radio: Radio): boolean {
    return this.#all.every((other) => other === radio || other.place !== radio.place)
  }
}
