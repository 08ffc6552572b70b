import { AnchoredPlan } from './anchor.ts'
import {
  type Coordinates,
  coordinatesOf,
  dot,
  earthCentredM,
  earthRadiusM,
  greatCircleDistanceM,
  type Vector,
} from './globe.ts'
import { encloses, type Rings } from './plane.ts'

export type LatLon = readonly [lat: number, lon: number]

/** A border, then its holes, with edges along great circles. One corner alone is a point. */
export type GlobeRings = ReadonlyArray<readonly LatLon[]>

/** All within `reachM` of the rings, so a circle is a point with a reach. */
export interface GlobeShape {
  readonly rings: GlobeRings
  readonly reachM: number
}

export interface Circle extends Coordinates {
  radiusM: number
}

interface Prepared {
  bounds: Circle
  plan: AnchoredPlan
  flat: Rings
  corners: Vector[][]
}

const prepared = new WeakMap<GlobeRings, Prepared>()

function prepare(rings: GlobeRings): Prepared {
  const known = prepared.get(rings)
  if (known) return known
  const corners = rings.map((ring) => ring.map(([lat, lon]) => ({ lat, lon })))
  const bounds = circleAround(corners.flat().map((corner) => ({ ...corner, radiusM: 0 })))
  const plan = new AnchoredPlan(bounds)
  const flat = corners.map((ring) => ring.map((corner) => plan.toPoint(corner)))
  const fresh = { bounds, plan, flat, corners: corners.map((ring) => ring.map(earthCentredM)) }
  prepared.set(rings, fresh)
  return fresh
}

export function circleShape({ lat, lon }: Coordinates, reachM: number): GlobeShape {
  return { rings: [[[lat, lon]]], reachM }
}

export function boundsOf({ rings, reachM }: GlobeShape): Circle {
  const { bounds } = prepare(rings)
  return { ...bounds, radiusM: bounds.radiusM + reachM }
}

/** The rings in metres, on a plan that touches the globe at their middle. */
export function flattened(rings: GlobeRings): Rings {
  return prepare(rings).flat
}

/** A circle that holds all of these, of which there is at least one. */
export function circleAround(circles: readonly Circle[]): Circle {
  if (circles.length === 1) return circles[0] as Circle
  const centres = circles.map(earthCentredM)
  const mean = (axis: 0 | 1 | 2): number => centres.reduce((sum, centre) => sum + centre[axis], 0)
  const centre = coordinatesOf([mean(0), mean(1), mean(2)])
  const radiusM = circles.reduce((most, each) => Math.max(most, greatCircleDistanceM(centre, each) + each.radiusM), 0)
  return { ...centre, radiusM }
}

/** Over the surface; 0 inside the rings. */
export function distanceFromRingsM(rings: GlobeRings, coordinates: Coordinates): number {
  const { bounds, plan, flat, corners } = prepare(rings)
  const fromCentreM = greatCircleDistanceM(bounds, coordinates)
  if (bounds.radiusM === 0) return fromCentreM
  if (fromCentreM <= bounds.radiusM && encloses(flat, plan.toPoint(coordinates))) return 0
  const position = earthCentredM(coordinates)
  let least = Math.PI
  for (const ring of corners) {
    let from = ring.at(-1) as Vector
    for (const to of ring) {
      least = Math.min(least, angleFromArc(from, to, position))
      from = to
    }
  }
  return least * earthRadiusM
}

/** Its start is left to the arc before it. */
function angleFromArc(from: Vector, to: Vector, position: Vector): number {
  // Crossing with the difference keeps the precision that two nearly parallel vectors would lose.
  const normal = cross(from, [to[0] - from[0], to[1] - from[1], to[2] - from[2]])
  if (dot(cross(from, position), normal) > 0 && dot(cross(position, to), normal) > 0) {
    return Math.asin(Math.min(1, Math.abs(dot(position, normal)) / (Math.hypot(...normal) * earthRadiusM)))
  }
  return Math.atan2(Math.hypot(...cross(position, to)), dot(position, to))
}

function cross(a: Vector, b: Vector): Vector {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
