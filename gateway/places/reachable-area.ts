import { type Area, type AreaSpec, resolveArea } from './area.ts'
import type { Location } from './location.ts'
import { ploc } from './movement-graph.ts'
import type { PlaceTree } from './place-tree.ts'

/**
 * An area that holds all that `spec` can come to mean within `steps` moves from `location`. A move is to the next place,
 * or `stepM` metres. It may be wrong either way: it only saves round trips.
 */
export function reachableArea(spec: AreaSpec, tree: PlaceTree, location: Location, steps: number, stepM: number): Area {
  const here = resolveArea(spec, tree, location)
  if (here.type === 'circle') return { ...here, radiusM: here.radiusM + steps * stepM }
  if (location.place === undefined) return here
  const areas = ploc(tree, location.place, steps).map((place) => resolveArea(spec, tree, { place }))
  const places = [...new Set(areas.flatMap((area) => (area.type === 'places' ? area.places : [])))].sort()
  return places.length === 0 ? here : { type: 'places', places }
}
