import type { RadioMap } from './radio-map.ts'
import { amplitudeOf } from './signals.ts'

/** A badge may be this far from a receiver that drowns out all others. */
const MIN_ERROR_M = 2

/** In cells. */
interface Centroid {
  column: number
  row: number
  variance: number
}

/**
 * The mean of the receivers' positions, weighted by the power that each hears. It errs towards the middle of a floor,
 * whereas fitting an unsurveyed map errs towards the edges, where any mismatch is cheapest. Together they cancel.
 */
export function centroidOf(heard: readonly [RadioMap, number][], cellM: number): Centroid {
  let [total, column, row, squares] = [0, 0, 0, 0]
  for (const [map, dbm] of heard) {
    const power = amplitudeOf(dbm) ** 2
    total += power
    column += power * map.column
    row += power * map.row
    squares += power * (map.column ** 2 + map.row ** 2)
  }
  const spread = squares / total - (column / total) ** 2 - (row / total) ** 2
  return { column: column / total, row: row / total, variance: spread / 4 + (MIN_ERROR_M / cellM) ** 2 }
}
