/** What a receiver that hears nothing is taken to hear: about where BLE radios give out. */
export const SILENCE_DBM = -100

/** A common badge at one metre. What a device differs by is learned as it is tracked. */
const DBM_AT_1_M = -60
/** Free space. Indoors, reflections make up for clutter within a room, and walls are counted apart. */
const DB_A_DECADE = 20
const WALL_DB = 5
/** Where no outline says where the walls are, one is assumed this often. */
const WALL_EVERY_M = 8
const BADGE_HEIGHT_M = 1.2
const RECEIVER_HEIGHT_M = 2
/** Nearer than this, the body and the antennas' patterns matter more than distance. */
const NEAREST_M = 1
/** Beyond this many cells from the receiver, the value at the map's edge stands in. */
const REACH_CELLS = 40

/** Shadowing is alike over about this distance, and its correlation falls off exponentially. */
const SHADOW_LENGTH_M = 4
/** The variance of fading at a surveyed spot, which says nothing of its surroundings, against that of shadowing. */
const FADING_RATIO = 1
/** The same for what all of a receiver's spots share: its own gain. */
const GAIN_RATIO = 2
const MAX_SPOTS = 128
const SOLVER_SWEEPS = 60

export interface Antenna {
  place: string
  x: number
  y: number
  z?: number | undefined
}

export interface SurveyedSpot {
  place: string
  x: number
  y: number
  dbmByReceiver: Map<string, number>
}

/** A floor in square cells, each of which belongs to a place. */
interface Grid {
  readonly cellM: number
  readonly columns: number
  readonly rows: number
  readonly owners: Int32Array
  xOf(column: number): number
  yOf(row: number): number
  columnOf(x: number): number
  rowOf(y: number): number
  ownerFor(place: string): number
}

/** What one receiver is expected to hear from each cell: path loss, corrected by kriging where there is a survey. */
export class RadioMap {
  readonly column: number
  readonly row: number
  readonly isSurveyed: boolean
  readonly #grid: Grid
  readonly #antenna: Antenna
  readonly #firstColumn: number
  readonly #firstRow: number
  readonly #columns: number
  readonly #rows: number
  readonly #dbm: Float32Array

  constructor(grid: Grid, receiver: string, antenna: Antenna, survey: readonly SurveyedSpot[]) {
    this.#grid = grid
    this.#antenna = antenna
    this.column = grid.columnOf(antenna.x)
    this.row = grid.rowOf(antenna.y)
    this.#firstColumn = Math.max(0, this.column - REACH_CELLS)
    this.#firstRow = Math.max(0, this.row - REACH_CELLS)
    this.#columns = Math.min(grid.columns, this.column + REACH_CELLS + 1) - this.#firstColumn
    this.#rows = Math.min(grid.rows, this.row + REACH_CELLS + 1) - this.#firstRow

    const spots = survey
      .filter(({ dbmByReceiver }) => dbmByReceiver.has(receiver))
      .sort((a, b) => metresBetween(a, antenna) - metresBetween(b, antenna))
      .slice(0, MAX_SPOTS)
    this.isSurveyed = spots.length > 0
    const surprisesDb = spots.map((spot) => (spot.dbmByReceiver.get(receiver) ?? 0) - this.#pathDbm(spot))
    const correctionDb = krige(spots, surprisesDb)
    this.#dbm = Float32Array.from({ length: this.#columns * this.#rows }, (_, index) => {
      const x = grid.xOf(this.#firstColumn + (index % this.#columns))
      const y = grid.yOf(this.#firstRow + Math.floor(index / this.#columns))
      return Math.max(SILENCE_DBM, this.#pathDbm({ x, y }) + correctionDb({ x, y }))
    })
  }

  dbmAt(column: number, row: number): number {
    const across = Math.max(0, Math.min(this.#columns - 1, column - this.#firstColumn))
    const up = Math.max(0, Math.min(this.#rows - 1, row - this.#firstRow))
    return this.#dbm[up * this.#columns + across] as number
  }

  #pathDbm(point: Point): number {
    const heightM = (this.#antenna.z ?? RECEIVER_HEIGHT_M) - BADGE_HEIGHT_M
    const rangeM = Math.max(NEAREST_M, Math.hypot(metresBetween(point, this.#antenna), heightM))
    return DBM_AT_1_M - DB_A_DECADE * Math.log10(rangeM) - WALL_DB * this.#wallsTo(point)
  }

  #wallsTo({ x, y }: Point): number {
    const grid = this.#grid
    const from = this.#antenna
    const rangeM = metresBetween({ x, y }, from)
    const steps = Math.min(2 * REACH_CELLS, Math.ceil(rangeM / grid.cellM))
    let owner = grid.ownerFor(from.place)
    let walls = 0
    for (let step = 1; step <= steps; step++) {
      const column = grid.columnOf(from.x + ((x - from.x) * step) / steps)
      const next = grid.owners[grid.rowOf(from.y + ((y - from.y) * step) / steps) * grid.columns + column] as number
      if (next !== owner) walls += 1
      else if (next < 0) walls += rangeM / steps / WALL_EVERY_M
      owner = next
    }
    return walls
  }
}

interface Point {
  x: number
  y: number
}

function metresBetween(a: Point, b: Point): number {
  return Math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)
}

/** The mean of a Gaussian process through `values`, solved by Gauss-Seidel sweeps. */
function krige(spots: readonly Point[], values: readonly number[]): (point: Point) => number {
  const likeness = (a: Point, b: Point): number => Math.exp(-metresBetween(a, b) / SHADOW_LENGTH_M)
  const gain = values.reduce((sum, value) => sum + value, 0) / (values.length + 1 / GAIN_RATIO)
  const matrix = spots.map((a) => spots.map((b) => likeness(a, b)))
  const weights = new Float64Array(spots.length)
  for (let sweep = 0; sweep < SOLVER_SWEEPS; sweep++) {
    for (const [i, row] of matrix.entries()) {
      const others = row.reduce((sum, alike, j) => (j === i ? sum : sum + alike * (weights[j] as number)), 0)
      weights[i] = ((values[i] as number) - gain - others) / (1 + FADING_RATIO)
    }
  }
  return (point) => spots.reduce((sum, spot, i) => sum + likeness(point, spot) * (weights[i] as number), gain)
}
