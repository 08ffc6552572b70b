import type { Area, AreaParts } from './area.ts'
import { circleShape } from './globe-shape.ts'

export const nowhere: Area = { type: 'nowhere' }

const noParts: AreaParts = { places: [], touched: [], holders: [], onFloors: [], onGlobe: [] }

/** Covering compares each area with many others. */
const known = new WeakMap<Area, AreaParts>()

/** Any area in the one form that can express them all. */
export function partsOf(area: Area): AreaParts {
  let parts = known.get(area)
  if (!parts) {
    parts = split(area)
    known.set(area, parts)
  }
  return parts
}

function split(area: Area): AreaParts {
  switch (area.type) {
    case 'nowhere':
      return noParts
    case 'places':
      return { ...noParts, places: area.places }
    case 'circle':
      return { ...noParts, onGlobe: [{ ...circleShape(area, area.radiusM), exceptFloors: [] }] }
    case 'parts':
      return area
  }
}

/** The union, in the simplest form that says it. */
export function areaOf(pieces: readonly Partial<AreaParts>[]): Area {
  const names = (key: 'places' | 'touched' | 'holders'): string[] =>
    [...new Set(pieces.flatMap((piece) => piece[key] ?? []))].sort()
  const [places, touched, holders] = [names('places'), names('touched'), names('holders')]
  const onFloors = distinct(pieces.flatMap((piece) => piece.onFloors ?? []))
  const onGlobe = distinct(pieces.flatMap((piece) => piece.onGlobe ?? []))
  if (touched.length + holders.length + onFloors.length === 0) {
    const [only, second] = onGlobe
    if (!only) return places.length === 0 ? nowhere : { type: 'places', places }
    const [centre, corner] = only.rings.flat()
    if (centre && !corner && !second && places.length + only.exceptFloors.length === 0) {
      return { type: 'circle', lat: centre[0], lon: centre[1], radiusM: only.reachM }
    }
  }
  return { type: 'parts', places, touched, holders, onFloors, onGlobe }
}

function distinct<Patch>(patches: Patch[]): Patch[] {
  return patches.length < 2 ? patches : [...new Map(patches.map((patch) => [JSON.stringify(patch), patch])).values()]
}
