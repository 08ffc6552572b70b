/** Where something is: a place in the tree, coordinates, or both. */
export interface Location {
  place?: string
  /** Places that it overlaps outside the branch of `place`: where its van stands, or what its accuracy reaches. */
  alsoIn?: readonly string[]
  /** The place whose plan `x` and `y` are on. Absent where the whole site is one plan. */
  floor?: string
  /** Metres on the floor. */
  x?: number
  y?: number
  /** WGS84 degrees. */
  lat?: number
  lon?: number
  /** Metres. */
  accuracy?: number
}

/** This keeps a location far below the 64 KiB that the store has for one. */
export const maxAlsoIn = 32

const plainFields = ['place', 'floor', 'x', 'y', 'lat', 'lon', 'accuracy'] as const
export const locationFields = [...plainFields, 'alsoIn'] as const

export function sameLocation(a: Location | undefined, b: Location | undefined): boolean {
  return plainFields.every((field) => a?.[field] === b?.[field]) && sameNames(a?.alsoIn, b?.alsoIn)
}

export function sameNames(a: readonly string[] = [], b: readonly string[] = []): boolean {
  return a.length === b.length && a.every((name, index) => name === b[index])
}

/** `place`, then `alsoIn`. */
export function placesOf({ place, alsoIn = [] }: Location): readonly string[] {
  return place === undefined ? alsoIn : [place, ...alsoIn]
}
