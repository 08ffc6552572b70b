import { type Coordinates, greatCircleDistanceM } from './globe.ts'
import { boundsOf, distanceFromRingsM, type GlobeShape } from './globe-shape.ts'
import { type Location, sameNames } from './location.ts'
import { isWithin } from './place-name.ts'
import { distanceFromM, type Rings } from './plane.ts'

/** All within `reachM` of a shape on one floor's plan. */
export interface FloorPatch {
  readonly floor: string
  readonly rings: Rings
  readonly reachM: number
}

export interface GlobePatch extends GlobeShape {
  /** What is on these floors is not matched by its WGS84 coordinates, which say nothing of height. */
  readonly exceptFloors: readonly string[]
}

/** A location overlaps the whole when it overlaps any part. Names are sorted. */
export interface AreaParts {
  /** With all that is in them. */
  readonly places: readonly string[]
  /** Places that are partly inside. They decide for a location that has no x and y. */
  readonly touched: readonly string[]
  /** Places around the area. They match what is at them as a whole, but not what is elsewhere in them. */
  readonly holders: readonly string[]
  readonly onFloors: readonly FloorPatch[]
  readonly onGlobe: readonly GlobePatch[]
}

/** A fixed region. It is plain JSON and needs no place tree, so it means the same wherever it is stored or sent. */
export type Area =
  | { readonly type: 'nowhere' }
  | { readonly type: 'places' /** Sorted. */; readonly places: readonly string[] }
  | { readonly type: 'circle'; readonly lat: number; readonly lon: number; readonly radiusM: number }
  | ({ readonly type: 'parts' } & AreaParts)

/** Places overlap when one holds the other; coordinates, when their accuracy reaches the area. */
export function overlaps(area: Area, location: Location | undefined): boolean {
  if (!location) return false
  switch (area.type) {
    case 'nowhere':
      return false
    case 'places':
      return overlapsPlaces(area.places, location)
    case 'circle':
      return hasCoordinates(location) && greatCircleDistanceM(area, location) <= area.radiusM + (location.accuracy ?? 0)
    case 'parts':
      return overlapsPlaces(area.places, location) || overlapsIndoors(area, location) || overlapsGlobe(area, location)
  }
}

export function sameArea(a: Area | undefined, b: Area | undefined): boolean {
  if (a?.type === 'places' && b?.type === 'places') return sameNames(a.places, b.places)
  if (a?.type === 'circle' && b?.type === 'circle') return a.lat === b.lat && a.lon === b.lon && a.radiusM === b.radiusM
  if (a?.type === 'parts' && b?.type === 'parts') return spelledOut(a) === spelledOut(b)
  return a?.type === b?.type
}

/** Without keys, whose order a store or a link may change. */
function spelledOut({ places, touched, holders, onFloors, onGlobe }: AreaParts): string {
  const indoors = onFloors.map(({ floor, rings, reachM }) => [floor, rings, reachM])
  const outdoors = onGlobe.map(({ exceptFloors, rings, reachM }) => [exceptFloors, rings, reachM])
  return JSON.stringify([places, touched, holders, indoors, outdoors])
}

function overlapsPlaces(names: readonly string[], { place, alsoIn }: Location): boolean {
  const meets = (own: string): boolean => names.some((name) => isWithin(own, name) || isWithin(name, own))
  return (place !== undefined && meets(place)) || (alsoIn?.some(meets) ?? false)
}

function overlapsIndoors({ touched, holders, onFloors }: AreaParts, location: Location): boolean {
  const { place, floor = '', x, y, accuracy = 0 } = location
  if (x !== undefined && y !== undefined) {
    return onFloors.some((each) => each.floor === floor && distanceFromM(each.rings, [x, y]) <= each.reachM + accuracy)
  }
  return overlapsPlaces(touched, location) || (place !== undefined && holders.some((name) => isWithin(name, place)))
}

function overlapsGlobe({ onGlobe }: AreaParts, location: Location): boolean {
  if (!hasCoordinates(location)) return false
  const { floor = location.place, accuracy = 0 } = location
  return onGlobe.some((patch) => {
    if (floor !== undefined && patch.exceptFloors.some((name) => isWithin(floor, name))) return false
    const bounds = boundsOf(patch)
    if (greatCircleDistanceM(bounds, location) > bounds.radiusM + accuracy) return false
    return distanceFromRingsM(patch.rings, location) <= patch.reachM + accuracy
  })
}

function hasCoordinates(location: Location): location is Location & Coordinates {
  return location.lat !== undefined && location.lon !== undefined
}
