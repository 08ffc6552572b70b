import { centroidOf } from './centroid.ts'
import { type FloorGrid, OUTSIDE } from './floor-grid.ts'
import type { RadioMap } from './radio-map.ts'
import type { Level } from './signals.ts'

/** The belief covers this many cells each way and follows the device, so its cost is the same on any floor. */
const WINDOW_CELLS = 24
const SHIFT_BEYOND_CELLS = 4
/** The variance that a second of walking, at 1.4 m/s, may add on an axis. */
const WALK_M2_A_S = 2
/** The most variance, in square cells, that one pass over neighbours can add. */
const MAX_SPREAD_A_PASS = 0.5
const MAX_PASSES = 8
/** The chance that a device is somewhere else altogether, which is how a wrong belief recovers. */
const JUMPS_A_S = 0.001
/** After this long unheard it could be anywhere in the window. */
const FORGET_AFTER_S = 60

/** How far a level usually is from the radio map. */
const NOISE_DB = { modelled: 6, surveyed: 4.5 }
/** Shadowing lasts, so levels are fresh evidence only this often. */
const INDEPENDENT_AFTER_S = 1
/** What all receivers gain or lose together: at first the badge is unknown, later only how it is worn. */
const GAIN_DB = { unknown: 6, learned: 1 }
const GAIN_MEMORY_S = 20
/** A receiver that has faded further may be dead, so it says nothing. */
const MAX_FADE_DB = 6
/** The error of the radio map itself, which no amount of listening averages out. */
const MAP_ERROR_M = { modelled: 2, surveyed: 1 }

const sums = new Float64Array(WINDOW_CELLS ** 2)
const squares = new Float64Array(WINDOW_CELLS ** 2)

export interface Estimate {
  x: number
  y: number
  /** Metres: the root of the mean square error. */
  accuracy: number
}

/** A Bayes filter over the cells of one floor, for one device. */
export class PositionFilter {
  readonly grid: FloorGrid
  readonly #columns: number
  readonly #rows: number
  readonly #belief: Float32Array
  #firstColumn = 0
  #firstRow = 0
  #gainDb = 0
  #heardS = 0
  #surveyed = false

  constructor(grid: FloorGrid) {
    this.grid = grid
    this.#columns = Math.min(WINDOW_CELLS, grid.columns)
    this.#rows = Math.min(WINDOW_CELLS, grid.rows)
    this.#belief = new Float32Array(this.#columns * this.#rows)
  }

  /** Returns whether any of the levels bore on this floor. */
  update(levels: readonly Level[], elapsedS: number): boolean {
    const heard: [RadioMap, number][] = []
    for (const { receiver, recentDbm, fadeDb } of levels) {
      const map = fadeDb <= MAX_FADE_DB ? this.grid.mapOf(receiver) : undefined
      if (map && recentDbm !== undefined) heard.push([map, recentDbm])
    }
    const loudest = heard[0]?.[0]
    if (!loudest) return false
    this.#surveyed = loudest.isSurveyed
    this.#follow(loudest)
    this.#spread(elapsedS)
    return this.#weigh(heard, elapsedS)
  }

  /** The probability of each outlined place in the window. */
  chances(): Map<string, number> {
    const { owners, places, columns } = this.grid
    const chances = new Map<string, number>()
    for (let row = 0, index = 0; row < this.#rows; row++) {
      const start = (this.#firstRow + row) * columns + this.#firstColumn
      let run = 0
      for (let column = 0; column < this.#columns; column++, index++) {
        const owner = owners[start + column] as number
        run += this.#belief[index] as number
        if (column + 1 < this.#columns && owners[start + column + 1] === owner) continue
        if (owner >= 0) chances.set(places[owner] as string, (chances.get(places[owner] as string) ?? 0) + run)
        run = 0
      }
    }
    return chances
  }

  /** The mean over the cells of `owner`, or over all. Its accuracy allows for being in none of them. */
  estimate(owner?: number): Estimate | undefined {
    const { grid } = this
    const all = { x: 0, y: 0, squares: 0 }
    const own = { x: 0, y: 0, mass: 0 }
    for (let row = 0, index = 0; row < this.#rows; row++) {
      const start = (this.#firstRow + row) * grid.columns + this.#firstColumn
      for (let column = 0; column < this.#columns; column++, index++) {
        const mass = this.#belief[index] as number
        all.x += mass * column
        all.y += mass * row
        all.squares += mass * (column * column + row * row)
        if (owner !== undefined && grid.owners[start + column] !== owner) continue
        own.x += mass * column
        own.y += mass * row
        own.mass += mass
      }
    }
    if (own.mass === 0) return undefined
    const [column, row] = [own.x / own.mass, own.y / own.mass]
    const spread = Math.max(0, all.squares - 2 * (column * all.x + row * all.y) + column * column + row * row)
    const mapErrorM = this.#surveyed ? MAP_ERROR_M.surveyed : MAP_ERROR_M.modelled
    return {
      x: grid.xOf(this.#firstColumn + column),
      y: grid.yOf(this.#firstRow + row),
      accuracy: Math.sqrt((spread + 1 / 6) * grid.cellM ** 2 + mapErrorM ** 2),
    }
  }

  /** Keeps the window on the device, and the loudest receiver in the window. */
  #follow(loudest: RadioMap): void {
    const { grid } = this
    if (grid.columns === this.#columns && grid.rows === this.#rows) return
    const at = this.estimate()
    const first = (now: number, size: number, limit: number, receiver: number, device: number): number => {
      const centred = device - (size >> 1)
      const wanted = Math.abs(centred - now) > SHIFT_BEYOND_CELLS ? centred : now
      return Math.max(0, receiver - size + 1, Math.min(limit - size, receiver, wanted))
    }
    const [column, row] = at ? [grid.columnOf(at.x), grid.rowOf(at.y)] : [loudest.column, loudest.row]
    const right = first(this.#firstColumn, this.#columns, grid.columns, loudest.column, column) - this.#firstColumn
    const up = first(this.#firstRow, this.#rows, grid.rows, loudest.row, row) - this.#firstRow
    if (right === 0 && up === 0) return
    this.#firstColumn += right
    this.#firstRow += up
    sums.set(this.#belief)
    for (let index = 0; index < this.#belief.length; index++) {
      const [oldColumn, oldRow] = [(index % this.#columns) + right, Math.floor(index / this.#columns) + up]
      const kept = oldColumn >= 0 && oldColumn < this.#columns && oldRow >= 0 && oldRow < this.#rows
      this.#belief[index] = kept ? (sums[oldRow * this.#columns + oldColumn] as number) : 0
    }
  }

  #spread(elapsedS: number): void {
    const { grid } = this
    const variance = Math.min(MAX_PASSES * MAX_SPREAD_A_PASS, (WALK_M2_A_S * elapsedS) / grid.cellM ** 2)
    const passes = Math.ceil(variance / MAX_SPREAD_A_PASS)
    for (let pass = 0; pass < passes; pass++) {
      this.#exchange(grid.alongRow, 1, 0, variance / passes / 2)
      this.#exchange(grid.acrossRows, 0, 1, variance / passes / 2)
    }
  }

  /** Each cell trades a `share` of its belief with the one to the `right` of it or `up` from it. */
  #exchange(ease: Float32Array, right: number, up: number, share: number): void {
    const belief = this.#belief
    const columns = this.#columns
    const stride = up * columns + right
    sums.set(belief)
    for (let row = 0; row < this.#rows - up; row++) {
      let cell = (this.#firstRow + row) * this.grid.columns + this.#firstColumn
      for (let index = row * columns, end = index + columns - right; index < end; index++, cell++) {
        const flow = share * (ease[cell] as number) * ((sums[index] as number) - (sums[index + stride] as number))
        belief[index] = (belief[index] as number) - flow
        belief[index + stride] = (belief[index + stride] as number) + flow
      }
    }
  }

  #weigh(heard: readonly [RadioMap, number][], elapsedS: number): boolean {
    const belief = this.#belief
    this.#sumResiduals(heard)
    const seconds = Math.min(elapsedS, INDEPENDENT_AFTER_S)
    const noiseDb = this.#surveyed ? NOISE_DB.surveyed : NOISE_DB.modelled
    const gainDb = Math.max(GAIN_DB.learned, GAIN_DB.unknown / Math.sqrt(1 + this.#heardS))
    // The gain is common to all receivers and normal, so it integrates out in closed form.
    const shared = 1 / (heard.length + (noiseDb / gainDb) ** 2)
    const sharpness = seconds / INDEPENDENT_AFTER_S / (2 * noiseDb ** 2)
    const jump = Math.min(1, JUMPS_A_S * elapsedS + (elapsedS / FORGET_AFTER_S) ** 2)
    const pull = this.#surveyed ? undefined : centroidOf(heard, this.grid.cellM)
    const pullSharpness = pull ? seconds / INDEPENDENT_AFTER_S / (2 * pull.variance) : 0
    const [pullColumn, pullRow] = [(pull?.column ?? 0) - this.#firstColumn, (pull?.row ?? 0) - this.#firstRow]
    let total = 0
    let residualDb = 0
    for (let row = 0, index = 0; row < this.#rows; row++) {
      const start = (this.#firstRow + row) * this.grid.columns + this.#firstColumn
      for (let column = 0; column < this.#columns; column++, index++) {
        if (this.grid.owners[start + column] === OUTSIDE) {
          squares[index] = 0
          continue
        }
        const sum = sums[index] as number
        const prior = (1 - jump) * (belief[index] as number) + jump / belief.length
        const misfit = sharpness * ((squares[index] as number) - shared * sum * sum)
        const mass = prior * Math.exp(-misfit - pullSharpness * ((column - pullColumn) ** 2 + (row - pullRow) ** 2))
        squares[index] = mass
        total += mass
        residualDb += (mass * sum) / heard.length
      }
    }
    if (!(total > 0)) return false
    for (let index = 0; index < belief.length; index++) belief[index] = (squares[index] as number) / total
    this.#heardS = Math.min(GAIN_MEMORY_S, this.#heardS + seconds)
    this.#gainDb += ((residualDb / total) * seconds) / (this.#heardS + INDEPENDENT_AFTER_S)
    return true
  }

  #sumResiduals(heard: readonly [RadioMap, number][]): void {
    sums.fill(0)
    squares.fill(0)
    const [lastColumn, lastRow] = [this.#firstColumn + this.#columns, this.#firstRow + this.#rows]
    for (const [map, dbm] of heard) {
      const levelDbm = dbm - this.#gainDb
      for (let row = this.#firstRow, index = 0; row < lastRow; row++) {
        for (let column = this.#firstColumn; column < lastColumn; column++, index++) {
          const residual = levelDbm - map.dbmAt(column, row)
          sums[index] = (sums[index] as number) + residual
          squares[index] = (squares[index] as number) + residual * residual
        }
      }
    }
  }
}
