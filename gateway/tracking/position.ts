import type { Location } from '../places/location.ts'

export type Source = 'ble' | 'gps' | 'fixed' | 'self' | 'carrier'

/** A location and how it is known. */
export interface Position {
  location: Location
  source: Source
  /** Metres a second. */
  speed?: number | undefined
}

const LOCATION_FIELDS = ['place', 'x', 'y', 'lat', 'lon', 'accuracy'] as const

export function sameLocation(a: Location | undefined, b: Location | undefined): boolean {
  return LOCATION_FIELDS.every((field) => a?.[field] === b?.[field])
}

/** A copy without other fields or undefined ones. */
export function copyLocation(location: Location): Location {
  return Object.fromEntries(
    LOCATION_FIELDS.map((field) => [field, location[field]]).filter(([, value]) => value !== undefined),
  )
}
