import { boundsOf, flattened, type GlobeRings } from '../places/globe-shape.ts'
import { maxCornersOfPlace, type PlaceDefinition } from '../places/place-definition.ts'
import type { PlaceTree } from '../places/place-tree.ts'
import { distanceFromM, type Point, selfCrossing, surfaceM2 } from '../places/plane.ts'
import type { Problem } from './problem.ts'
import type { SiteDefinition } from './site-definition.ts'

const MAX_POLYGON_RADIUS_KM = 2000
const LEAST_SURFACE_M2 = 1e-4
const SHAPES = ['outline', 'circle', 'polygon'] as const

/** Checks the places' shapes, zones and carriers. */
export function* findPlaceProblems(site: SiteDefinition, tree: PlaceTree): Iterable<Problem> {
  for (const [name, place] of Object.entries(site.places)) {
    const problems = [...shapeProblems(place), ...zoneProblems(name, tree), ...carrierProblems(name, site, tree)]
    for (const { path, message } of problems) yield { path: ['places', name, ...path], message }
  }
}

function* shapeProblems(place: PlaceDefinition): Iterable<Problem> {
  const [first, second] = SHAPES.filter((key) => place[key])
  if (second) yield { path: [second], message: `a place has one shape. Remove this or "${first}".` }
  if (place.outline) yield* ringProblems(place.outline, ['outline'])
  const parts = (place.polygon ?? []).map(({ corners, holes = [] }) => [corners, ...holes])
  if (parts.flat(2).length > maxCornersOfPlace) {
    yield { path: ['polygon'], message: `a place may have at most ${maxCornersOfPlace} corners. Simplify it.` }
    return
  }
  for (const [index, rings] of parts.entries()) yield* polygonProblems(rings, ['polygon', index])
}

function* polygonProblems(rings: GlobeRings, path: PropertyKey[]): Iterable<Problem> {
  if (boundsOf({ rings, reachM: 0 }).radiusM > MAX_POLYGON_RADIUS_KM * 1000) {
    const advice = 'Look for a corner with lat and lon swapped, or a lost sign.'
    yield { path, message: `a corner is more than ${MAX_POLYGON_RADIUS_KM} km from the middle. ${advice}` }
    return
  }
  const [border = [], ...holes] = flattened(rings)
  yield* ringProblems(border, [...path, 'corners'])
  for (const [index, hole] of holes.entries()) {
    yield* ringProblems(hole, [...path, 'holes', index])
    if (hole.every((corner) => distanceFromM([border], corner) < 1)) continue
    yield { path: [...path, 'holes', index], message: 'the hole is not inside its polygon.' }
  }
}

function* ringProblems(ring: readonly Point[], path: PropertyKey[]): Iterable<Problem> {
  const crossing = selfCrossing(ring)
  if (crossing) {
    const edges = `the edges from corners ${crossing[0] + 1} and ${crossing[1] + 1}`
    yield { path, message: `the border crosses itself, at ${edges}. List the corners in order around the place.` }
  } else if (surfaceM2(ring) < LEAST_SURFACE_M2) {
    yield { path, message: 'the corners enclose nothing. Check that they are in order and not on one line.' }
  }
}

function* zoneProblems(name: string, tree: PlaceTree): Iterable<Problem> {
  const place = tree.definition(name)
  if (!place.members) return
  if (place.members.length === 0) yield { path: ['members'], message: 'a zone needs at least one member.' }
  for (const key of [...SHAPES, 'anchor', 'carriedBy'] as const) {
    if (place[key]) yield { path: [key], message: `a zone is where its members are. Remove "${key}" or "members".` }
  }
  const [child] = tree.children(name)
  if (child) yield { path: ['members'], message: `a zone has only members, but "${child}" is inside it. Rename one.` }
  for (const [index, member] of place.members.entries()) {
    if (!tree.definition(member).members) continue
    yield { path: ['members', index], message: `"${member}" is a zone itself. List its members instead.` }
  }
}

function* carrierProblems(name: string, { devices }: SiteDefinition, tree: PlaceTree): Iterable<Problem> {
  const place = tree.definition(name)
  const carrier = tree.carrierOf(name)
  if (carrier === undefined) return
  for (const key of ['circle', 'polygon', 'anchor'] as const) {
    if (place[key]) yield { path: [key], message: `the place moves with "${carrier}", so it has no fixed ${key}.` }
  }
  if (place.carriedBy === undefined) return
  // Each object is with what carries it, or else with what carries the place that it is fixed in.
  const chain: string[] = []
  for (let object: string | undefined = carrier; object !== undefined; ) {
    if (chain.includes(object)) {
      const circle = [name, ...chain, object].join(' → ')
      yield { path: ['carriedBy'], message: `the carriers go round in a circle: ${circle}. One must move by itself.` }
      return
    }
    chain.push(object)
    const device: SiteDefinition['devices'][string] | undefined = Object.hasOwn(devices, object)
      ? devices[object]
      : undefined
    object = device?.place === undefined ? device?.carriedBy : tree.carrierOf(device.place)
  }
}
