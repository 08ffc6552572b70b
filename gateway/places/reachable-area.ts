import type { Area } from './area.ts'
import { areaOf, partsOf } from './area-parts.ts'
import type { AreaSpec } from './area-spec.ts'
import { completeLocation } from './complete-location.ts'
import { type Location, placesOf } from './location.ts'
import { ploc } from './movement-graph.ts'
import type { PlaceTree } from './place-tree.ts'
import { atLocation, atPlaces, resolveArea } from './resolve-area.ts'
import { hasOwnCoordinates } from './surrounding-parts.ts'

/** Covers rounded coordinates, and what a flat plan differs from the globe. */
const slackM = 0.1
/** Of those that a fast mover could drive into, the nearest. */
const maxPlacesAhead = 256

/**
 * An area that holds all that `spec` can come to mean within `steps` moves from `location`, at no worse an accuracy. A
 * move is to the next place, or `stepM` metres. A jump beyond it costs a round trip, never a message.
 */
export function reachableArea(spec: AreaSpec, tree: PlaceTree, stated: Location, steps: number, stepM: number): Area {
  const here = resolveArea(spec, tree, stated)
  if (spec.position.type !== 'myLoc' || steps === 0) return here
  const location = completeLocation(stated, tree, () => undefined)
  const { place, x, lat, lon } = location
  const isMeasured = x !== undefined || place === undefined || hasOwnCoordinates(location, place, tree)
  const accuracyM = isMeasured ? (location.accuracy ?? 0) : 0
  const travelM = steps * stepM
  const { extent } = spec
  const widened = (byM: number): typeof extent =>
    extent?.type === 'distance' ? { type: 'distance', distanceM: extent.distanceM + byM } : extent

  const walked = placesOf(location).flatMap((from) => ploc(tree, from, steps))
  // On a floor plan there are walls, so only the movement graph leads on.
  const isInTheOpen = isMeasured && x === undefined && lat !== undefined && lon !== undefined
  const ahead = isInTheOpen ? tree.map.placesNear({ lat, lon }, travelM + accuracyM).slice(0, maxPlacesAhead) : []
  const reached = [...new Set([...walked, ...ahead.map(({ name }) => name)])]
  if (here.type === 'circle' && reached.length === 0) return { ...here, radiusM: here.radiusM + travelM }

  const isCarried = place !== undefined && tree.carrierOf(place) !== undefined
  return areaOf([
    partsOf(here),
    ...(isMeasured ? atLocation(location, widened(travelM + slackM), tree) : []),
    ...atPlaces(reached, widened(accuracyM + slackM), tree),
    { holders: isCarried ? reached : [] },
  ])
}
