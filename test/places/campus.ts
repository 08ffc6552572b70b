import { parseArea } from '../../gateway/places/area-spec.ts'
import { completeLocation } from '../../gateway/places/complete-location.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { resolveArea } from '../../gateway/places/resolve-area.ts'

export const box = (x, y, width, depth) => [
  [x, y],
  [x + width, y],
  [x + width, y + depth],
  [x, y + depth],
]

/** Metres in a degree of latitude. */
export const degreeM = 111_195.08

// y grows to the east, so x grows to the south.
const anchor = { lat: 51.5, lon: 0, bearing: 90 }

export const campus = new PlaceTree({
  'home.ground': { anchor },
  'home.ground.hall': { outline: box(0, 0, 4, 10) },
  'home.ground.lounge': { outline: box(4, 0, 8, 10) },
  'home.ground.bath': { outline: box(12.2, 0, 4, 10) },
  'home.ground.stairs': { outline: box(0, 10, 4, 3), doors: ['home.ground.hall', 'home.first.bed'] },
  'home.ground.cupboard': {},
  'home.first': { anchor, level: 1 },
  'home.first.bed': { outline: box(0, 0, 12, 10) },
  'home.first.bath': { outline: box(12, 0, 4, 10) },
  wet: { members: ['home.ground.bath', 'home.first.bath'] },
  depot: { kind: 'yard', circle: { lat: 51.51, lon: 0, radius: 200 } },
  'depot.bay': { kind: 'bay', polygon: [{ corners: box(51.51, 0, 0.0005, 0.0005) }] },
  atoll: {
    kind: 'yard',
    polygon: [
      {
        corners: [
          [-1, 179],
          [-1, -179],
          [1, -179],
          [1, 179],
        ],
        holes: [
          [
            [-0.1, 179.9],
            [-0.1, -179.9],
            [0.1, -179.9],
            [0.1, 179.9],
          ],
        ],
      },
    ],
  },
  pole: {
    kind: 'yard',
    polygon: [
      {
        corners: [
          [-89, 0],
          [-89, 90],
          [-89, 180],
          [-89, -90],
        ],
      },
    ],
  },
  van: { kind: 'vehicle', carriedBy: 'van-3' },
  'van.cab': {},
  'van.cargo': {},
  crate: { carriedBy: 'tag' },
})

export const area = (text, myLoc?) => resolveArea(parseArea(text), campus, myLoc)
export const completed = (location, objects = {}) => completeLocation(location, campus, (object) => objects[object])
