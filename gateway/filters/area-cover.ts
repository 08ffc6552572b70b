import type { Area, FloorPatch, GlobePatch } from '../places/area.ts'
import { partsOf } from '../places/area-parts.ts'
import { boundsOf, distanceFromRingsM } from '../places/globe-shape.ts'
import { isWithin } from '../places/place-name.ts'
import { discAround, distanceFromM, type Rings } from '../places/plane.ts'

/** Rounding must never make a cover narrower than what it stands for. */
const roundingSlackM = 0.001

/** Whether all that overlaps `narrow` overlaps `wide`. It may say no when it cannot tell. No area means anywhere. */
export function areaCovers(wide: Area | undefined, narrow: Area | undefined): boolean {
  if (!wide) return true
  if (!narrow) return false
  const [outer, inner] = [partsOf(wide), partsOf(narrow)]
  const isIn = (names: readonly string[], place: string): boolean => names.some((name) => isWithin(place, name))
  const isNamed = (place: string): boolean => isIn(outer.places, place) || isIn(outer.touched, place)
  const holdsAny = (holder: string): boolean =>
    [outer.holders, outer.places, outer.touched].some((names) => names.some((name) => isWithin(name, holder)))
  return (
    inner.places.every((place) => isIn(outer.places, place)) &&
    inner.touched.every(isNamed) &&
    inner.holders.every((holder) => isNamed(holder) || holdsAny(holder)) &&
    inner.onFloors.every((patch) => outer.onFloors.some((other) => floorPatchCovers(other, patch))) &&
    inner.onGlobe.every((patch) => outer.onGlobe.some((other) => globePatchCovers(other, patch)))
  )
}

function floorPatchCovers(wide: FloorPatch, narrow: FloorPatch): boolean {
  if (wide.floor !== narrow.floor) return false
  if (sameRings(wide.rings, narrow.rings)) return narrow.reachM <= wide.reachM
  const { centre, radiusM } = discAround(narrow.rings)
  return distanceFromM(wide.rings, centre) + radiusM + narrow.reachM + roundingSlackM < wide.reachM
}

function globePatchCovers(wide: GlobePatch, narrow: GlobePatch): boolean {
  if (!wide.exceptFloors.every((floor) => narrow.exceptFloors.includes(floor))) return false
  if (sameRings(wide.rings, narrow.rings)) return narrow.reachM <= wide.reachM
  const bounds = boundsOf(narrow)
  return distanceFromRingsM(wide.rings, bounds) + bounds.radiusM + roundingSlackM < wide.reachM
}

function sameRings(a: Rings, b: Rings): boolean {
  const sameRing = (ring: Rings[number], other: Rings[number] = []): boolean =>
    ring.length === other.length && ring.every(([x, y], at) => x === other[at]?.[0] && y === other[at]?.[1])
  return a.length === b.length && a.every((ring, at) => sameRing(ring, b[at]))
}
