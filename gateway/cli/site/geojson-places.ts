import { ConfigError } from '../../config/config-error.ts'
import type { LatLon } from '../../places/globe-shape.ts'
import type { PolygonDefinition } from '../../places/place-definition.ts'

type Json = Record<string, unknown>

interface GeoJsonPlaces {
  /** As site.yaml would have them, not yet checked. */
  places: Map<string, Json>
  warnings: string[]
}

const MAX_COLLECTION_DEPTH = 8
const COPIED_PROPERTIES = ['kind', 'label', 'doors']
const WGS84_NAMES = /CRS:?84$|EPSG:.*\b(4326|4979)$/i

class FeatureError extends Error {}

/** Reads the places of a Feature or FeatureCollection (RFC 7946). Throws `ConfigError`. */
export function readGeoJson(file: string, text: string): GeoJsonPlaces {
  const features = featuresIn(file, text)
  const places = new Map<string, Json>()
  const errors: string[] = []
  const warnings: string[] = []
  for (const [index, feature] of features.entries()) {
    const properties = propertiesOf(feature)
    const name = nameOf(feature, properties)
    const where = `${file}: feature ${index + 1}${name === undefined ? '' : ` (${JSON.stringify(name.slice(0, 80))})`}`
    try {
      if (feature.type !== 'Feature') throw new FeatureError('expected an object with "type": "Feature".')
      const shape = shapeOf(asObject(feature.geometry), properties.get('radius'))
      if (!shape) warnings.push(`${where}: left out, since it is neither a polygon nor a point with a "radius".`)
      else if (name === undefined) throw new FeatureError('has no name. Give it a "place" or "name" property.')
      else if (places.has(name)) throw new FeatureError('an earlier feature has that name. Rename one, or join them.')
      else places.set(name, { ...settingsOf(properties, name), ...shape })
    } catch (error) {
      if (!(error instanceof FeatureError)) throw error
      errors.push(`${where}: ${error.message}`)
    }
  }
  if (errors.length > 0) throw new ConfigError(errors)
  if (places.size === 0) throw new ConfigError([...warnings, `${file}: no feature is a place.`])
  return { places, warnings }
}

function featuresIn(file: string, text: string): Json[] {
  let root: Json
  try {
    root = asObject(JSON.parse(text))
  } catch (error) {
    throw new ConfigError(`${file}: not valid JSON: ${(error as Error).message.replace(/\p{Cc}/gu, ' ')}.`)
  }
  const system = asObject(asObject(root.crs).properties).name
  if (typeof system === 'string' && !WGS84_NAMES.test(system)) {
    throw new ConfigError(`${file}: the coordinates are in ${JSON.stringify(system)}. Save it as WGS84 (EPSG:4326).`)
  }
  if (root.type === 'Feature') return [root]
  if (root.type === 'FeatureCollection' && Array.isArray(root.features)) return root.features.map(asObject)
  throw new ConfigError(`${file}: expected a GeoJSON Feature or FeatureCollection, whose properties name the places.`)
}

/** By lower-case key. An empty cell of an attribute table is no value. */
function propertiesOf(feature: Json): Map<string, unknown> {
  return new Map(
    Object.entries(asObject(feature.properties))
      .map(([key, value]) => [key.trim().toLowerCase(), typeof value === 'string' ? value.trim() : value] as const)
      .filter(([, value]) => value !== null && value !== ''),
  )
}

function nameOf(feature: Json, properties: Map<string, unknown>): string | undefined {
  const name = properties.get('place') ?? properties.get('name') ?? properties.get('id') ?? feature.id
  return typeof name === 'string' || typeof name === 'number' ? String(name).normalize() : undefined
}

function settingsOf(properties: Map<string, unknown>, name: string): Json {
  const given = COPIED_PROPERTIES.map((key) => [key, properties.get(key.toLowerCase())])
  const label = properties.has('place') && properties.get('name') !== name ? properties.get('name') : undefined
  return Object.fromEntries([['label', label], ...given].filter(([, value]) => value !== undefined))
}

function shapeOf(geometry: Json, radius: unknown): Json | undefined {
  if (geometry.type === 'Point') {
    const [lat, lon] = cornerOf(geometry.coordinates)
    return radius === undefined ? undefined : { circle: { lat, lon, radius } }
  }
  const polygon = polygonsOf(geometry, 0)
  return polygon.length === 0 ? undefined : { polygon }
}

function polygonsOf({ type, coordinates, geometries }: Json, depth: number): PolygonDefinition[] {
  if (type === 'Polygon') return [polygonOf(coordinates)]
  if (type === 'MultiPolygon') return asList(coordinates).map(polygonOf)
  if (type === 'GeometryCollection' && depth < MAX_COLLECTION_DEPTH) {
    return asList(geometries).flatMap((each) => polygonsOf(asObject(each), depth + 1))
  }
  if (type === undefined || /^(Multi)?(Point|LineString)$/.test(String(type))) return []
  throw new FeatureError(`cannot read a geometry of type ${JSON.stringify(type).slice(0, 80)}.`)
}

function polygonOf(rings: unknown): PolygonDefinition {
  const [corners = [], ...holes] = asList(rings).map(ringOf)
  return holes.length === 0 ? { corners } : { corners, holes }
}

/** GeoJSON repeats the first corner at the end, and drawing tools repeat others. */
function ringOf(positions: unknown): LatLon[] {
  const corners = asList(positions).map(cornerOf)
  return corners.filter((corner, at) => String(corner) !== String(corners[(at + 1) % corners.length]))
}

function cornerOf(position: unknown): LatLon {
  const [lon = Number.NaN, lat = Number.NaN] = asList(position).map((value) =>
    typeof value === 'number' || (typeof value === 'string' && value.trim() !== '') ? Number(value) : Number.NaN,
  )
  const written = JSON.stringify(position).slice(0, 80)
  if (Number.isNaN(lon + lat)) throw new FeatureError(`expected a position as [longitude, latitude], not ${written}.`)
  if (Math.abs(lat) > 90 || Math.abs(lon) > 360) {
    const isSwapped = Math.abs(lon) <= 90 && Math.abs(lat) <= 180
    const advice = isSwapped ? 'GeoJSON has the longitude first: swap them.' : 'Save the file as WGS84 (EPSG:4326).'
    throw new FeatureError(`the position ${written} is not on the globe. ${advice}`)
  }
  // Web maps go on counting past the antimeridian.
  return [lat, Math.abs(lon) > 180 ? lon - Math.sign(lon) * 360 : lon]
}

function asList(value: unknown): unknown[] {
  if (Array.isArray(value)) return value
  throw new FeatureError(`expected a list in its geometry, not ${JSON.stringify(value ?? null).slice(0, 80)}.`)
}

function asObject(value: unknown): Json {
  return typeof value === 'object' && value !== null ? (value as Json) : {}
}
