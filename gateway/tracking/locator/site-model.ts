import { hashText } from '../../base/text-hash.ts'
import type { PlaceDefinition, PlaceTree } from '../../places/place-tree.ts'
import type { ReceiverDefinition } from '../../site/receiver-definition.ts'
import type { Registry } from '../../site/registry/registry.ts'
import type { SurveyPoint } from '../../site/survey-point.ts'
import { FloorGrid, type FloorPlan } from './floor-grid.ts'

/** Two receivers cannot tell a point from its mirror image, but the stated accuracy then says so. */
const MIN_RECEIVERS_FOR_COORDINATES = 2
/** A fingerprint is looked up by this many of its loudest receivers. */
const KEY_RECEIVERS = 3
const MAX_FINGERPRINTS_A_RECEIVER = 32

export interface Fingerprint {
  place: string
  /** With offsets. */
  dbmByReceiver: Map<string, number>
  loudest: [receiver: string, dbm: number][]
  /** The loudest, if it is in the same place. */
  ownReceiver: string | undefined
}

export type Receiver = ReceiverDefinition & { place: string }

const models = new WeakMap<Registry, { current?: SiteModel | undefined }>()

/** The model of what `registry` holds now. All of a gateway's devices share it. */
export function siteModelOf(registry: Registry): SiteModel {
  let slot = models.get(registry)
  if (!slot) {
    const created: { current?: SiteModel | undefined } = {}
    registry.onChange(({ kind }) => {
      if (kind === 'places' || kind === 'receivers' || kind === 'survey') created.current = undefined
    })
    models.set(registry, created)
    slot = created
  }
  slot.current ??= new SiteModel(registry)
  return slot.current
}

/** What the locator knows of a site, indexed so that no look-up grows with the building. */
export class SiteModel {
  readonly #tree: PlaceTree
  readonly #receivers = new Map<string, Receiver>()
  readonly #doors = new Map<string, Set<string>>()
  readonly #fingerprints = new Map<string, Fingerprint[]>()
  readonly #surveyedWhole = new Set<string>()
  /** By receiver: the number of surveyed spots that it heard, and the time of the latest. */
  readonly #spots = new Map<string, [count: number, wallMs: number]>()
  readonly #inWholeSurvey = new Set<string>()
  readonly #bases = new Map<string, number>()
  readonly #plans = new Map<string, FloorPlan>()
  readonly #grids = new Map<FloorPlan, FloorGrid>()
  readonly #planByPlace = new Map<string, FloorPlan>()

  constructor(registry: Registry) {
    this.#tree = registry.places
    for (const [name, { place, ...receiver }] of sorted(registry.all('receivers'))) {
      if (place === undefined || receiver.ignore) continue
      this.#receivers.set(name, { place, ...receiver })
      const { x, y, z } = receiver
      if (x !== undefined && y !== undefined) this.#planOf(place).receivers.set(name, { place, x, y, z })
    }
    for (const [name, place] of sorted(registry.all('places'))) this.#addPlace(name, place)
    for (const [, point] of sorted(registry.all('survey'))) this.#addPoint(point)
    for (const [receiver, fingerprints] of this.#fingerprints) thin(fingerprints, receiver)
  }

  /** Only those that locate. */
  receiver(name: string): Receiver | undefined {
    return this.#receivers.get(name)
  }

  /** The finer kind of survey that the receiver has heard, if any. */
  surveyOf(receiver: string): 'spots' | 'places' | undefined {
    return this.#spots.has(receiver) ? 'spots' : this.#inWholeSurvey.has(receiver) ? 'places' : undefined
  }

  /** Changes with whatever makes it another radio, or changes what it is expected to hear. */
  basisOf(name: string): number | undefined {
    const receiver = this.#receivers.get(name)
    if (!receiver || this.#bases.has(name)) return this.#bases.get(name)
    const { place, x, y, z, offset = 0, profile } = receiver
    const basis = hashText(JSON.stringify([place, x, y, z, offset, profile, this.#spots.get(name)]))
    this.#bases.set(name, basis)
    return basis
  }

  fingerprintsNear(receiver: string): readonly Fingerprint[] {
    return this.#fingerprints.get(receiver) ?? []
  }

  /** Whether it was surveyed as a whole, without coordinates. */
  isSurveyedWhole(place: string): boolean {
    return this.#surveyedWhole.has(place)
  }

  doorsOf(place: string): string[] {
    return [...(this.#doors.get(place) ?? [])]
  }

  /** A place for which no door is listed is taken to be open to all. */
  readonly canWalk = (from: string, to: string): boolean => {
    return !this.#doors.has(to) || (this.#doors.get(from)?.has(to) ?? true)
  }

  /** The grid of the floor that holds `place`, if enough receivers there have coordinates. */
  gridOf(place: string): FloorGrid | undefined {
    const plan = this.#planOf(place)
    if (plan.receivers.size < MIN_RECEIVERS_FOR_COORDINATES) return undefined
    const grid = this.#grids.get(plan) ?? new FloorGrid(plan, this.canWalk)
    this.#grids.set(plan, grid)
    return grid
  }

  #planOf(place: string): FloorPlan {
    const known = this.#planByPlace.get(place)
    if (known) return known
    const floor = this.#tree.map.floorOf(place)
    const plan = this.#plans.get(floor) ?? { receivers: new Map(), outlines: new Map(), points: [] }
    this.#plans.set(floor, plan)
    this.#planByPlace.set(place, plan)
    return plan
  }

  #addPlace(name: string, { outline, doors = [] }: PlaceDefinition): void {
    if (outline && this.#tree.kind(name) !== 'zone') this.#planOf(name).outlines.set(name, outline)
    for (const other of doors) {
      this.#doors.set(name, (this.#doors.get(name) ?? new Set<string>()).add(other))
      this.#doors.set(other, (this.#doors.get(other) ?? new Set<string>()).add(name))
    }
  }

  #addPoint({ place, x, y, wallMs, levels }: SurveyPoint): void {
    const heard = levels
      .filter(([name]) => this.#receivers.has(name))
      .map(([name, dbm]): [string, number] => [name, dbm + (this.#receivers.get(name)?.offset ?? 0)])
      .sort((a, b) => b[1] - a[1])
    if (!this.#tree.has(place) || heard.length === 0) return
    const ownReceiver = heard.slice(0, 1).find(([name]) => this.#receivers.get(name)?.place === place)?.[0]
    const fingerprint = { place, ownReceiver, dbmByReceiver: new Map(heard), loudest: heard.slice(0, KEY_RECEIVERS) }
    for (const [name] of fingerprint.loudest) {
      const near = this.#fingerprints.get(name) ?? []
      near.push(fingerprint)
      this.#fingerprints.set(name, near)
    }
    if (x === undefined || y === undefined) {
      this.#surveyedWhole.add(place)
      for (const [name] of heard) this.#inWholeSurvey.add(name)
      return
    }
    this.#planOf(place).points.push({ place, x, y, dbmByReceiver: fingerprint.dbmByReceiver })
    for (const [name] of heard) {
      const [count, latestMs] = this.#spots.get(name) ?? [0, wallMs]
      this.#spots.set(name, [count + 1, Math.max(latestMs, wallMs)])
    }
  }
}

/** Gateways receive records in different orders, and must build the same model. */
function sorted<Value>(records: Map<string, Value>): [string, Value][] {
  return [...records].sort(([a], [b]) => (a < b ? -1 : 1))
}

/** Keeps the loudest, taking from each place in turn so that a densely surveyed one crowds out no other. */
function thin(fingerprints: Fingerprint[], receiver: string): void {
  fingerprints.sort((a, b) => (b.dbmByReceiver.get(receiver) ?? 0) - (a.dbmByReceiver.get(receiver) ?? 0))
  const counts = new Map<string, number>()
  const ranks = new Map<Fingerprint, number>()
  for (const fingerprint of fingerprints) {
    const rank = counts.get(fingerprint.place) ?? 0
    counts.set(fingerprint.place, rank + 1)
    ranks.set(fingerprint, rank)
  }
  fingerprints.sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0)).splice(MAX_FINGERPRINTS_A_RECEIVER)
}
