import {
  type Coordinates,
  compassAt,
  coordinatesOf,
  dot,
  earthCentredM,
  earthRadiusM,
  radiansPerDegree,
  type Vector,
} from './globe.ts'
import type { Point } from './plane.ts'

/** Where a plan's origin is, and which way its y axis points, in degrees clockwise from north. */
export interface Anchor extends Coordinates {
  bearing?: number | undefined
}

/**
 * A flat plan that touches the globe at its anchor. The projection is gnomonic: great circles become straight lines,
 * and the poles and the antimeridian are nothing special.
 */
export class AnchoredPlan {
  readonly #x: Vector
  readonly #y: Vector
  readonly #up: Vector

  constructor(anchor: Anchor) {
    const [east, north, up] = compassAt(anchor)
    const bearing = (anchor.bearing ?? 0) * radiansPerDegree
    this.#x = mix(east, Math.cos(bearing), north, -Math.sin(bearing))
    this.#y = mix(east, Math.sin(bearing), north, Math.cos(bearing))
    this.#up = up
  }

  toCoordinates([x, y]: Point): Coordinates {
    return coordinatesOf(mix(mix(this.#x, x, this.#y, y), 1, this.#up, earthRadiusM))
  }

  /** Meaningful on the anchor's half of the globe. */
  toPoint(coordinates: Coordinates): Point {
    const position = earthCentredM(coordinates)
    const scale = earthRadiusM / dot(position, this.#up)
    return [dot(position, this.#x) * scale, dot(position, this.#y) * scale]
  }
}

function mix(a: Vector, ofA: number, b: Vector, ofB: number): Vector {
  return [a[0] * ofA + b[0] * ofB, a[1] * ofA + b[1] * ofB, a[2] * ofA + b[2] * ofB]
}
