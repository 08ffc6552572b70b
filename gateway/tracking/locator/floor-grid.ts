import { boxAround, encloses, type Point } from '../../places/plane.ts'
import { type Antenna, RadioMap, type SurveyedSpot } from './radio-map.ts'

/** Finer cells would cost more and gain nothing, since errors are metres. */
const CELL_M = 1
/** A larger floor gets larger cells. */
const MAX_CELLS_A_SIDE = 512
/** Without an outline, a place is taken to reach this far beyond its floor's receivers. */
const UNOUTLINED_MARGIN_M = 3
/** How easily a device passes between the cells of two places, against 1 within a place. */
const THROUGH_DOOR = 0.3
const THROUGH_WALL = 0.01

export const OUTSIDE = -1
/** A cell that may be walked on, in a place that has no outline. */
export const UNNAMED = -2

type Outline = readonly Point[]

export interface FloorPlan {
  receivers: Map<string, Antenna>
  /** Parents come before the places inside them. */
  outlines: Map<string, Outline>
  points: SurveyedSpot[]
}

/** One floor in square cells, row by row: whose each is, how they join, and what the receivers hear from each. */
export class FloorGrid {
  readonly cellM: number
  readonly columns: number
  readonly rows: number
  /** The places with cells of their own. */
  readonly places: string[] = []
  /** An index into `places`, `OUTSIDE` or `UNNAMED`. */
  readonly owners: Int32Array
  /** The ease of passing to the next cell in the row, and to that in the next row. */
  readonly alongRow: Float32Array
  readonly acrossRows: Float32Array
  readonly #plan: FloorPlan
  readonly #originX: number
  readonly #originY: number
  readonly #indexes = new Map<string, number>()
  readonly #maps = new Map<string, RadioMap>()

  constructor(plan: FloorPlan, canWalk: (from: string, to: string) => boolean) {
    this.#plan = plan
    const spots = [...plan.receivers.values(), ...plan.points]
    const loose = spots.some(({ place }) => !plan.outlines.has(place))
    const looseBox = rectangle(boxAround([spots.map(({ x, y }): Point => [x, y])], UNOUTLINED_MARGIN_M))
    const outlines = [...plan.outlines].filter(([place]) => !this.#holdsAnother(place) || this.#hasReceiver(place))
    const corners = [...(loose ? looseBox : []), ...[...plan.outlines.values()].flat()]
    const [left, right, bottom, top] = boxAround([corners])
    this.cellM = Math.max(CELL_M, (right - left) / MAX_CELLS_A_SIDE, (top - bottom) / MAX_CELLS_A_SIDE)
    this.columns = Math.max(1, Math.ceil((right - left) / this.cellM))
    this.rows = Math.max(1, Math.ceil((top - bottom) / this.cellM))
    this.#originX = (left + right - (this.columns - 1) * this.cellM) / 2
    this.#originY = (bottom + top - (this.rows - 1) * this.cellM) / 2

    this.owners = new Int32Array(this.columns * this.rows).fill(OUTSIDE)
    const enclosures = [...plan.outlines].filter(([place]) => this.#holdsAnother(place))
    if (loose && enclosures.length === 0) this.#paint(looseBox, UNNAMED)
    if (loose) for (const [, outline] of enclosures) this.#paint(outline, UNNAMED)
    for (const [place, outline] of outlines) {
      if (this.#paint(outline, this.places.length) > 0) this.#indexes.set(place, this.places.push(place) - 1)
    }
    this.alongRow = Float32Array.from(this.owners, (_, cell) => this.#ease(cell, cell + 1, canWalk))
    this.acrossRows = Float32Array.from(this.owners, (_, cell) => this.#ease(cell, cell + this.columns, canWalk))
  }

  xOf(column: number): number {
    return this.#originX + column * this.cellM
  }

  yOf(row: number): number {
    return this.#originY + row * this.cellM
  }

  columnOf(x: number): number {
    return Math.max(0, Math.min(this.columns - 1, Math.round((x - this.#originX) / this.cellM)))
  }

  rowOf(y: number): number {
    return Math.max(0, Math.min(this.rows - 1, Math.round((y - this.#originY) / this.cellM)))
  }

  /** What `owners` holds for the cells where a device in `place` may be. */
  ownerFor(place: string): number {
    return this.#indexes.get(place) ?? UNNAMED
  }

  /** `undefined` for a receiver on another floor, or without coordinates. */
  mapOf(receiver: string): RadioMap | undefined {
    const known = this.#maps.get(receiver)
    const antenna = this.#plan.receivers.get(receiver)
    if (known || !antenna) return known
    const map = new RadioMap(this, receiver, antenna, this.#plan.points)
    this.#maps.set(receiver, map)
    return map
  }

  #holdsAnother(place: string): boolean {
    const inner = `${place}.`
    for (const other of this.#plan.outlines.keys()) if (other.startsWith(inner)) return true
    return [...this.#plan.receivers.values()].some((receiver) => receiver.place.startsWith(inner))
  }

  #hasReceiver(place: string): boolean {
    return [...this.#plan.receivers.values()].some((receiver) => receiver.place === place)
  }

  /** Gives the number of cells whose centres `outline` holds. */
  #paint(outline: Outline, owner: number): number {
    const [left, right, bottom, top] = boxAround([outline])
    let count = 0
    for (let row = this.rowOf(bottom); row <= this.rowOf(top); row++) {
      for (let column = this.columnOf(left); column <= this.columnOf(right); column++) {
        if (!encloses([outline], [this.xOf(column), this.yOf(row)])) continue
        this.owners[row * this.columns + column] = owner
        count += 1
      }
    }
    return count
  }

  #ease(cell: number, next: number, canWalk: (from: string, to: string) => boolean): number {
    const [here = OUTSIDE, there = OUTSIDE] = [this.owners[cell], this.owners[next]]
    if (here === OUTSIDE || there === OUTSIDE) return 0
    if (here === there) return 1
    const [from, to] = [this.places[here], this.places[there]]
    return from === undefined || to === undefined || canWalk(from, to) ? THROUGH_DOOR : THROUGH_WALL
  }
}

function rectangle([left, right, bottom, top]: readonly [number, number, number, number]): Outline {
  return [
    [left, bottom],
    [right, bottom],
    [right, top],
    [left, top],
  ]
}
