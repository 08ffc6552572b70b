/** Where something is: a place in the tree, coordinates, or both. */
export interface Location {
  place?: string
  /** Metres on the floor that holds `place`. */
  x?: number
  y?: number
  /** WGS84 degrees. */
  lat?: number
  lon?: number
  /** Metres. */
  accuracy?: number
}
