/** The usual ranging error of an unaided receiver. Times the dilution of precision, it estimates the accuracy. */
const RANGE_ERROR_M = 5
/** Receivers write 99.9 or so for a dilution that they do not know. */
const UNKNOWN_DILUTION = 99
/** Receivers may state their error less often than their position. */
const FIXES_PER_ESTIMATE = 5

/** From the horizontal dilution of precision. */
export function dilutedErrorM(dilution = 0): number | undefined {
  return dilution > 0 && dilution < UNKNOWN_DILUTION ? Number((dilution * RANGE_ERROR_M).toFixed(3)) : undefined
}

/** From the standard deviations of latitude and longitude. */
export function measuredErrorM(northM?: number, eastM?: number): number | undefined {
  if (northM === undefined || eastM === undefined) return undefined
  return Number(Math.hypot(northM, eastM).toFixed(3)) || undefined
}

/** Keeps what a receiver says of its error apart from its fixes, for the next few of them. */
export class Accuracy {
  #estimates: Partial<Record<'measured' | 'diluted', { metres: number | undefined; fix: number }>> = {}
  #fixes = 0

  note(kind: 'measured' | 'diluted', metres: number | undefined): void {
    this.#estimates[kind] = { metres, fix: this.#fixes }
  }

  /** `ownM` came with the position, from the dilution of precision. */
  ofNextFix(ownM?: number): number | undefined {
    const [measuredM, dilutedM] = [this.#estimates.measured, this.#estimates.diluted].map((estimate) =>
      estimate && this.#fixes - estimate.fix < FIXES_PER_ESTIMATE ? estimate.metres : undefined,
    )
    this.#fixes += 1
    return measuredM ?? ownM ?? dilutedM
  }
}
