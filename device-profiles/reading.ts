/** Values by name. A name has one unit whatever the device: `temperature` is always °C. */
export type Quantities = Record<string, number | boolean | string>

/** The values of the quantity `button`, which is an event and no state. */
export type Press = 'press' | 'double' | 'long'

export interface Decoded {
  profile: string
  quantities: Quantities
}

/** The input claims to be in a known format and is not. The message names the cause. */
export class DecodeError extends Error {
  override name = 'DecodeError'
}

/** What a profile reads: `undefined` where the device marks a value as unavailable. */
export type RawQuantities = Record<string, Quantities[string] | undefined>

const DECIMAL_PLACES = 6

/** Leaves out what is unavailable, and rounds off the binary noise of scaling (25.060000000000002). */
export function toQuantities(raw: RawQuantities): Quantities {
  const quantities: Quantities = {}
  for (const [name, value] of Object.entries(raw)) {
    if (value === undefined) continue
    // Adding zero turns -0 into 0.
    quantities[name] = typeof value === 'number' ? Number(value.toFixed(DECIMAL_PLACES)) + 0 : value
  }
  return quantities
}
