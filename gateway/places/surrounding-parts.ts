import type { AreaParts } from './area.ts'
import { degrees } from './complete-location.ts'
import { boundsOf, circleShape, type GlobeShape } from './globe-shape.ts'
import { type Location, placesOf } from './location.ts'
import type { PlaceTree } from './place-tree.ts'
import { discAround, type Rings } from './plane.ts'

/** A shorter distance stays on its floor. One this long is not meant to. */
const throughCeilingsM = 100
/** Of one area. Past it, each shape becomes the circle around it, which only widens the area. */
const maxCorners = 10_000

/** The places with all in them. A zone brings its members, and a message `$at` a zone reaches each of them. */
export function wholePlaces(names: readonly string[], tree: PlaceTree): Partial<AreaParts> {
  const held = names.flatMap((name) => [name, ...(tree.definition(name).members ?? [])])
  return { places: [...held, ...held.flatMap((name) => tree.zonesOverlapping(name))] }
}

/** All within a distance of the places' borders. Of a place with no shape, that is surely only the place itself. */
export function aroundPlaces(names: readonly string[], reachM: number, tree: PlaceTree): Partial<AreaParts>[] {
  const { map } = tree
  const shaped = [...new Set(names.flatMap((name) => map.shapedParts(name)))]
  const cornersOf = (name: string): number =>
    (tree.definition(name).outline?.length ?? 0) + map.globeShapes(name).flatMap(({ rings }) => rings.flat()).length
  const isCoarse = shaped.reduce((sum, name) => sum + cornersOf(name), 0) > maxCorners
  const pieces = shaped.flatMap((name) => {
    const { outline } = tree.definition(name)
    const floor = outline && map.floorOf(name)
    const shapes = map.globeShapes(name).map((shape) => (isCoarse ? circleOver(shape) : shape))
    const outside = shapes.map((shape) => onGlobe(shape, reachM, floor, tree))
    if (!outline || floor === undefined) return outside
    const { centre, radiusM } = discAround([outline])
    const inside = isCoarse
      ? onFloor(floor, [[centre]], radiusM + reachM, tree)
      : onFloor(floor, [outline], reachM, tree)
    return [inside, ...outside]
  })
  return [wholePlaces(names, tree), ...pieces]
}

/** All within a distance of wherever a completed location may be. */
export function aroundLocation(location: Location, distanceM: number, tree: PlaceTree): Partial<AreaParts>[] {
  const { place, x, y, lat, lon, accuracy = 0 } = location
  const { map } = tree
  const reachM = distanceM + accuracy
  const circle = (floor?: string): Partial<AreaParts>[] =>
    lat === undefined || lon === undefined ? [] : [onGlobe(circleShape({ lat, lon }, 0), reachM, floor, tree)]
  const isCarried = place !== undefined && tree.carrierOf(place) !== undefined
  if (x !== undefined && y !== undefined) {
    const { floor = '' } = location
    const unmapped = placesOf(location).filter((name) => map.shapedParts(name).length === 0)
    return [onFloor(floor, [[[x, y]]], reachM, tree), { touched: unmapped }, ...circle(floor)]
  }
  if (place === undefined) return circle()
  if (isCarried) {
    const indoors = placesOf(location).filter((name) => name === place || tree.definition(name).outline)
    return [...aroundPlaces(indoors, distanceM, tree), ...circle(location.floor)]
  }
  return hasOwnCoordinates(location, place, tree) ? circle() : aroundPlaces([place], distanceM, tree)
}

/** As opposed to those that it got from its place, whose border says more. */
export function hasOwnCoordinates({ lat, lon }: Location, place: string, { map }: PlaceTree): boolean {
  const extent = map.extentOf(place)
  return lat !== undefined && !(extent && degrees(extent.lat) === lat && degrees(extent.lon) === lon)
}

function onFloor(floor: string, rings: Rings, reachM: number, tree: PlaceTree): Partial<AreaParts> {
  const near = tree.map.outlinesNear(floor, rings, reachM)
  return {
    touched: [...near, ...near.flatMap((name) => tree.zonesHolding(name))],
    holders: floor === '' ? [] : [floor],
    onFloors: [{ floor, rings, reachM }],
  }
}

/** `floor` is the one that the shape is on, if any. There the plan decides, which is more exact. */
function onGlobe(shape: GlobeShape, reachM: number, floor: string | undefined, { map }: PlaceTree): Partial<AreaParts> {
  const isAnchored = floor !== undefined && map.planOf(floor) !== undefined
  const exceptFloors = isAnchored && reachM < throughCeilingsM ? map.floorsBeside(floor) : []
  return { onGlobe: [{ rings: shape.rings, reachM: shape.reachM + reachM, exceptFloors }] }
}

function circleOver(shape: GlobeShape): GlobeShape {
  const bounds = boundsOf(shape)
  return circleShape(bounds, bounds.radiusM)
}
