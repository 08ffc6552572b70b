/** WGS84 degrees. */
export interface Coordinates {
  lat: number
  lon: number
}

/** The mean radius. Taking the Earth for a sphere puts distances out by 0.6% at worst. */
export const earthRadiusM = 6_371_008.8
export const radiansPerDegree = Math.PI / 180

/** Metres from the Earth's centre along three axes, in which the poles and the antimeridian are nothing special. */
export function earthCentredM({ lat, lon }: Coordinates): [number, number, number] {
  const fromAxisM = earthRadiusM * Math.cos(lat * radiansPerDegree)
  return [
    fromAxisM * Math.cos(lon * radiansPerDegree),
    fromAxisM * Math.sin(lon * radiansPerDegree),
    earthRadiusM * Math.sin(lat * radiansPerDegree),
  ]
}

export function greatCircleDistanceM(from: Coordinates, to: Coordinates): number {
  const a = earthCentredM(from)
  const b = earthCentredM(to)
  const chordM = Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2])
  return 2 * earthRadiusM * Math.asin(Math.min(1, chordM / (2 * earthRadiusM)))
}

export type Vector = readonly [number, number, number]

/** The point of the surface in that direction from the Earth's centre. */
export function coordinatesOf([x, y, z]: Vector): Coordinates {
  return { lat: Math.atan2(z, Math.hypot(x, y)) / radiansPerDegree, lon: Math.atan2(y, x) / radiansPerDegree }
}

/** Unit vectors to the east, to the north and up. */
export function compassAt({ lat, lon }: Coordinates): [Vector, Vector, Vector] {
  const [sinLat, cosLat] = [Math.sin(lat * radiansPerDegree), Math.cos(lat * radiansPerDegree)]
  const [sinLon, cosLon] = [Math.sin(lon * radiansPerDegree), Math.cos(lon * radiansPerDegree)]
  return [
    [-sinLon, cosLon, 0],
    [-sinLat * cosLon, -sinLat * sinLon, cosLat],
    [cosLat * cosLon, cosLat * sinLon, sinLat],
  ]
}

export function dot(a: Vector, b: Vector): number {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
