/** Where a receiver was at one moment, in WGS84 degrees. */
export interface Fix {
  /** ISO 8601, with the date as the receiver gave it (old firmware is 1,024 weeks early); null until it gives one. */
  time: string | null
  lat: number
  lon: number
  /** Metres: the receiver's own estimate of its error, or else one from the satellites' geometry. */
  accuracy?: number
  /** Metres a second. */
  speed?: number
  /** Degrees clockwise from true north. */
  course?: number
  /** Metres above sea level. */
  altitude?: number
  satellites?: number
}
