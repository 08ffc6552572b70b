import type { Area, AreaParts } from './area.ts'
import { areaOf, nowhere } from './area-parts.ts'
import type { AreaSpec, Extent } from './area-spec.ts'
import { completeLocation } from './complete-location.ts'
import { type Location, placesOf } from './location.ts'
import { defaultKind, type PlaceTree } from './place-tree.ts'
import { aroundLocation, aroundPlaces, wholePlaces } from './surrounding-parts.ts'

/** Fixes an area. `myLoc` is where the followed object is; while that is unknown, the area is nowhere. */
export function resolveArea({ extent, position }: AreaSpec, places: PlaceTree, myLoc?: Location): Area {
  if (position.type === 'place') return areaOf(atPlaces(places.matching(position.pattern), extent, places))
  if (position.type === 'myLoc') return myLoc ? areaOf(atLocation(myLoc, extent, places)) : nowhere
  const { lat, lon } = position
  // Bare coordinates have no height, so a distance from them is on every floor.
  if (extent?.type === 'distance') return { type: 'circle', lat, lon, radiusM: extent.distanceM }
  return areaOf(atLocation({ lat, lon }, extent, places))
}

export function atPlaces(names: readonly string[], extent: Extent | undefined, tree: PlaceTree): Partial<AreaParts>[] {
  if (extent?.type === 'distance') return aroundPlaces(names, extent.distanceM, tree)
  return [wholePlaces(extent ? names.flatMap((name) => enclosing(name, extent.kind, tree)) : names, tree)]
}

export function atLocation(stated: Location, extent: Extent | undefined, tree: PlaceTree): Partial<AreaParts>[] {
  const location = completeLocation(stated, tree, () => undefined)
  if (extent?.type === 'distance') return aroundLocation(location, extent.distanceM, tree)
  const { place, alsoIn = [] } = location
  const found = atPlaces(placesOf(location), extent, tree)
  if (place === undefined || !extent || tree.carrierOf(place) === undefined) return found
  // An alarm for the whole yard is also for the van that stands in it.
  const holders = alsoIn.filter((name) => enclosing(name, extent.kind, tree).length === 0)
  return enclosing(place, extent.kind, tree).length > 0 ? [...found, { holders }] : found
}

function enclosing(name: string, kind: string, tree: PlaceTree): string[] {
  // A place that the site does not list is a leaf like any other, so room@myLoc works with no site file.
  const inTree = tree.enclosing(name, kind) ?? (kind === defaultKind && !tree.has(name) ? name : undefined)
  const zones = tree.zonesHolding(name).filter((zone) => tree.kind(zone) === kind)
  return inTree === undefined ? zones : [inTree, ...zones]
}
