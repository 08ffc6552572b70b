import type { Area, FloorPatch } from '../../places/area.ts'
import { partsOf } from '../../places/area-parts.ts'
import { boundsOf, type GlobeShape } from '../../places/globe-shape.ts'
import { lineageOf } from '../../places/place-name.ts'
import { boxAround } from '../../places/plane.ts'
import type { Constraint, Region } from './axis.ts'
import {
  type Axis,
  enclosingPlaceAxis,
  exactPlaceAxis,
  floorAxis,
  globeAxes,
  globeRange,
  planAxes,
  toBound,
} from './axis.ts'

/** Regions that between them hold every message that overlaps the area. */
export function areaRegions(area: Area): readonly Region[] {
  const { places, touched, holders, onFloors, onGlobe } = partsOf(area)
  const named = [...places, ...touched]
  // A message overlaps a place when it is within it, or is exactly at one of the places around it.
  const around = new Set([...named.flatMap((place) => lineageOf(place).slice(1)), ...holders.flatMap(lineageOf)])
  return [
    ...named.map((place) => [at(enclosingPlaceAxis(place.split('.').length), place)]),
    ...[...around].map((place) => [at(exactPlaceAxis, place)]),
    ...onFloors.map(floorRegion),
    ...onGlobe.map(globeRegion),
  ]
}

function at(axis: Axis, name: string): Constraint {
  return { axis, range: [toBound(name), toBound(name)] }
}

function floorRegion({ floor, rings, reachM }: FloorPatch): Region {
  const [west, east, south, north] = boxAround(rings, reachM)
  return [at(floorAxis, floor), { axis: planAxes.x, range: [west, east] }, { axis: planAxes.y, range: [south, north] }]
}

function globeRegion(shape: GlobeShape): Region {
  const bounds = boundsOf(shape)
  return globeAxes.map((axis, direction) => ({ axis, range: globeRange(direction, bounds, bounds.radiusM) }))
}
