import type { Average } from '../../site/calibration.ts'
import { centroidOf } from '../locator/centroid.ts'
import { type FloorGrid, OUTSIDE } from '../locator/floor-grid.ts'
import type { RadioMap } from '../locator/radio-map.ts'
import { median } from './median.ts'

/** The device is looked for this far each way from the centroid. */
const REACH_CELLS = 10
/** How far a level is from the radio map, however many sightings it is the mean of. */
const SHADOWING_DB = 3.5
const FADING_DB = 4
/** How much badges differ. */
const BADGE_DB = 6
/** Further off, the map has more walls to be wrong about, and a radio hears only the lucky packets. */
const NEAR_DBM = -75
const DOUBT_DB_A_DB = 0.6

export interface Gain {
  db: number
  /** In dB². */
  variance: number
}

export interface FitLevel {
  map: RadioMap
  /** Without the learned gain. */
  dbm: number
  sightings: number
  gain: Gain
}

interface Fit {
  x: number
  y: number
  /** What each of the levels says of its receiver's gain. */
  gains: Average[]
}

/** One step of expectation-maximisation: finds the device by the gains so far, and then the gains by the device. */
export function fitGains(grid: FloorGrid, levels: readonly FitLevel[]): Fit | undefined {
  const expected = expectation(grid, levels)
  if (!expected) return undefined
  const gains = levels.map((level, index): Average => {
    const mapDbm = expected.mapDbm[index] as number
    const doubtDb = DOUBT_DB_A_DB * Math.max(0, NEAR_DBM - mapDbm)
    return { value: level.dbm - mapDbm, weight: 1 / (varianceOf(level) + doubtDb ** 2) }
  })
  let [excessDb, weights] = [0, 0]
  for (const [index, { value, weight }] of gains.entries()) {
    excessDb += weight * (value - (levels[index] as FitLevel).gain.db)
    weights += weight
  }
  // What all radios share cannot be told from the badge's own power, so the middle radio is held at no gain.
  const badgeDb = excessDb / weights + median(levels.map(({ gain }) => gain.db))
  for (const gain of gains) gain.value -= badgeDb
  return { x: expected.x, y: expected.y, gains }
}

function varianceOf({ sightings }: FitLevel): number {
  return SHADOWING_DB ** 2 + FADING_DB ** 2 / sightings
}

/** The position and each map's level, averaged over the cells by how well each explains the levels. */
function expectation(
  grid: FloorGrid,
  levels: readonly FitLevel[],
): { x: number; y: number; mapDbm: number[] } | undefined {
  const corrected = levels.map(({ map, dbm, gain }): [RadioMap, number] => [map, dbm - gain.db])
  const precisions = levels.map((level) => 1 / (varianceOf(level) + level.gain.variance))
  const shared = 1 / precisions.reduce((sum, precision) => sum + precision, 1 / BADGE_DB ** 2)
  const pull = centroidOf(corrected, grid.cellM)
  const pullSharpness = levels[0]?.map.isSurveyed ? 0 : 1 / (2 * pull.variance)
  const [left, right] = spanAround(pull.column, grid.columns)
  const [bottom, top] = spanAround(pull.row, grid.rows)
  const [here, mapSums] = [new Float64Array(levels.length), new Float64Array(levels.length)]
  let [total, columns, rows] = [0, 0, 0]
  for (let row = bottom; row <= top; row++) {
    for (let column = left; column <= right; column++) {
      if (grid.owners[row * grid.columns + column] === OUTSIDE) continue
      let sum = 0
      let squares = 0
      for (let index = 0; index < here.length; index++) {
        const level = corrected[index] as [RadioMap, number]
        here[index] = level[0].dbmAt(column, row)
        const residual = level[1] - (here[index] as number)
        sum += (precisions[index] as number) * residual
        squares += (precisions[index] as number) * residual * residual
      }
      const pulled = pullSharpness * ((column - pull.column) ** 2 + (row - pull.row) ** 2)
      const mass = Math.exp((shared * sum * sum - squares) / 2 - pulled)
      total += mass
      columns += mass * column
      rows += mass * row
      for (let index = 0; index < here.length; index++)
        mapSums[index] = (mapSums[index] as number) + mass * (here[index] as number)
    }
  }
  if (!(total > 0)) return undefined
  return { x: grid.xOf(columns / total), y: grid.yOf(rows / total), mapDbm: [...mapSums].map((sum) => sum / total) }
}

function spanAround(middle: number, size: number): [first: number, last: number] {
  return [Math.max(0, Math.round(middle) - REACH_CELLS), Math.min(size - 1, Math.round(middle) + REACH_CELLS)]
}
