import type { AreaSpec, Extent } from './area-spec.ts'
import { greatCircleDistanceM } from './globe.ts'
import type { Location } from './location.ts'
import { nearestName } from './nearest-name.ts'
import { PlaceError } from './place-error.ts'
import { isWithin } from './place-name.ts'
import { defaultKind, type PlaceTree } from './place-tree.ts'

export { type AreaSpec, followed, parseArea } from './area-spec.ts'

/** A fixed region. It is plain JSON and needs no place tree, so it means the same wherever it is stored or sent. */
export type Area =
  | { readonly type: 'nowhere' }
  | { readonly type: 'places' /** Sorted. */; readonly places: readonly string[] }
  | { readonly type: 'circle'; readonly lat: number; readonly lon: number; readonly radiusM: number }

export const nowhere: Area = { type: 'nowhere' }

/** Throws a `PlaceError` if the area can match nothing at this site, wherever anybody moves. */
export function checkArea({ extent, position }: AreaSpec, places: PlaceTree): void {
  if (extent?.type === 'kind') checkKind(extent.kind, places)
  if (extent?.type === 'kind' && position.type === 'coordinates') {
    throw new PlaceError(`finding the ${extent.kind} at lat,lon is not supported yet; name a place, or give a distance`)
  }
  if (position.type !== 'place') return
  if (extent?.type === 'distance') {
    throw new PlaceError('a distance from a place is not supported yet; use a kind of place, such as floor@<place>')
  }
  const named = placesNamedBy(position.pattern, places)
  if (named.length === 0) {
    throw new PlaceError(`no place "${position.pattern}"${didYouMean(places.suggest(position.pattern))}`)
  }
  if (extent && !named.some((name) => places.enclosing(name, extent.kind))) {
    throw new PlaceError(`"${position.pattern}" is not in any ${extent.kind}`)
  }
}

/** Fixes an area. `myLoc` is where the followed object is; while that is unknown, the area is nowhere. */
export function resolveArea({ extent, position }: AreaSpec, places: PlaceTree, myLoc?: Location): Area {
  switch (position.type) {
    case 'place':
      return aroundPlaces(placesNamedBy(position.pattern, places), extent, places)
    case 'coordinates':
      return aroundLocation(position, extent, places)
    case 'myLoc':
      return myLoc ? aroundLocation(myLoc, extent, places) : nowhere
  }
}

/** Places overlap when one holds the other; coordinates, when their accuracy reaches the circle. */
export function overlaps(area: Area, location: Location | undefined): boolean {
  if (!location) return false
  const { place, lat, lon, accuracy = 0 } = location
  switch (area.type) {
    case 'nowhere':
      return false
    case 'places':
      return place !== undefined && area.places.some((name) => isWithin(place, name) || isWithin(name, place))
    case 'circle':
      if (lat === undefined || lon === undefined) return false
      return greatCircleDistanceM(area, { lat, lon }) <= area.radiusM + accuracy
  }
}

export function sameArea(a: Area | undefined, b: Area | undefined): boolean {
  if (a?.type === 'places' && b?.type === 'places') {
    return a.places.length === b.places.length && a.places.every((name, index) => name === b.places[index])
  }
  if (a?.type === 'circle' && b?.type === 'circle') return a.lat === b.lat && a.lon === b.lon && a.radiusM === b.radiusM
  return a?.type === b?.type
}

function aroundLocation(
  { place, lat, lon, accuracy = 0 }: Location,
  extent: Extent | undefined,
  tree: PlaceTree,
): Area {
  if (extent?.type === 'distance' && lat !== undefined && lon !== undefined) {
    return { type: 'circle', lat, lon, radiusM: extent.distanceM + accuracy }
  }
  return place === undefined ? nowhere : aroundPlaces([place], extent, tree)
}

function aroundPlaces(names: string[], extent: Extent | undefined, tree: PlaceTree): Area {
  // Without an outline, all that is surely within a distance of a place is the place itself.
  const widened = extent?.type === 'kind' ? names.flatMap((name) => enclosing(name, extent.kind, tree) ?? []) : names
  return widened.length === 0 ? nowhere : { type: 'places', places: [...new Set(widened)].sort() }
}

function enclosing(name: string, kind: string, tree: PlaceTree): string | undefined {
  // A place that the site does not list is a leaf like any other, so room@myLoc works with no site file.
  return tree.enclosing(name, kind) ?? (kind === defaultKind && !tree.has(name) ? name : undefined)
}

function placesNamedBy(pattern: string, tree: PlaceTree): string[] {
  if (!pattern.includes('*')) return tree.has(pattern) ? [pattern] : []
  const wanted = pattern.split('.')
  return tree.names().filter((name) => {
    const levels = name.split('.')
    return levels.length === wanted.length && wanted.every((level, depth) => level === '*' || level === levels[depth])
  })
}

function checkKind(kind: string, tree: PlaceTree): void {
  const kinds = new Set([defaultKind, ...tree.names().flatMap((name) => tree.kind(name) ?? [])])
  if (!kinds.has(kind)) throw new PlaceError(`no place is of kind "${kind}"${didYouMean(nearestName(kind, kinds))}`)
}

function didYouMean(suggestion: string | undefined): string {
  return suggestion === undefined ? '' : `. Did you mean "${suggestion}"?`
}
