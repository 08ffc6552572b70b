/** A running average that forgets: its weight has a limit, beyond which new values push old ones out. */
export interface Average {
  value: number
  weight: number
}

/** What the site has learned of one receiver from the badges that go about. It names no badge and no time. */
export interface Calibration {
  /** Stands for the receiver's settings and survey. What was learned under others is void. */
  basis: number
  /** How many dB better it hears than its radio map says. The weight is the inverse of a variance in dB². */
  gain: Average
  /** The number of recent dwells at which it was the loudest. */
  dwells: number
  /** The mean dBm of those dwells at it and at the radios round it, loudest first. */
  levels: [receiver: string, dbm: number][]
}
