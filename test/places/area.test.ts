import { expect, test } from 'vitest'
import { overlaps, sameArea } from '../../gateway/places/area.ts'
import { nowhere } from '../../gateway/places/area-parts.ts'
import { followed, parseArea } from '../../gateway/places/area-spec.ts'
import { checkArea } from '../../gateway/places/check-area.ts'
import { greatCircleDistanceM } from '../../gateway/places/globe.ts'
import { PlaceError } from '../../gateway/places/place-error.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { resolveArea } from '../../gateway/places/resolve-area.ts'

const places = new PlaceTree({
  'home.ground': { kind: 'floor' },
  'home.ground.hall': {},
  'home.ground.hallway': {},
  'home.first': { kind: 'floor' },
  'home.first.hall': {},
  depot: { kind: 'yard' },
})
const area = (text, myLoc?) => resolveArea(parseArea(text), places, myLoc)

test.each([
  ['home.ground', undefined, ['home.ground']],
  ['home.*.hall', undefined, ['home.first.hall', 'home.ground.hall']],
  ['floor@home.ground.*', undefined, ['home.ground']],
  ['room@myLoc', 'home.first.hall', ['home.first.hall']],
  ['room@myLoc', 'unlisted', ['unlisted']],
  ['floor@myLoc(badge-7)', 'home.first.hall', ['home.first']],
  ['5m@myLoc', 'home.first.hall', ['home.first.hall']],
])('%s from %s is %j', (text, place, expected) => {
  checkArea(parseArea(text), places)
  expect(area(text, { place })).toEqual({ type: 'places', places: expected })
})

test('an area around an unknown or unsuitable position is nowhere', () => {
  expect(area('room@myLoc')).toEqual(nowhere)
  expect(area('floor@myLoc', { place: 'depot' })).toEqual(nowhere)
  expect(area('room@myLoc', { lat: 1, lon: 1 })).toEqual(nowhere)
  expect(overlaps(nowhere, { place: 'depot', lat: 1, lon: 1 })).toBe(false)
})

test.each([
  [{ place: 'home.ground.hall' }, true],
  [{ place: 'home.ground' }, true],
  [{ place: 'home.ground.hall.cupboard' }, true],
  [{ place: 'home.ground.hallway' }, false],
  [{ place: 'home.first.hall' }, false],
  [{ lat: 0, lon: 0 }, false],
  [undefined, false],
])('a room overlaps %j: %s', (location, expected) => {
  expect(overlaps(area('home.ground.hall'), location)).toBe(expected)
})

test('a quarter of a meridian is about 10,000 km', () => {
  expect(greatCircleDistanceM({ lat: 0, lon: 30 }, { lat: 90, lon: 0 }) / 1000).toBeCloseTo(10_007.6, 0)
})

test('the accuracy of either side widens a circle', () => {
  const north556M = { lat: 51.505, lon: -0.12 }
  expect(overlaps(area('500m@51.5,-0.12'), north556M)).toBe(false)
  expect(overlaps(area('0.6km@51.5,-0.12'), north556M)).toBe(true)
  expect(overlaps(area('500m@51.5,-0.12'), { ...north556M, accuracy: 60 })).toBe(true)
  expect(overlaps(area('500m@myLoc', { lat: 51.5, lon: -0.12, accuracy: 60 }), north556M)).toBe(true)
})

test('a circle reaches across the antimeridian', () => {
  expect(overlaps(area('300m@0,179.999'), { lat: 0, lon: -179.999 })).toBe(true)
})

test('only myLoc is followed', () => {
  const specs = ['room@myLoc', '5m@myLoc(badge-7)', 'home'].map(parseArea)
  expect(specs.map(followed)).toEqual([{}, { object: 'badge-7' }, undefined])
})

test('areas are the same when they cover the same', () => {
  expect(sameArea(area('floor@home.ground.hall'), area('home.ground'))).toBe(true)
  expect(sameArea(area('home.first'), area('home.*'))).toBe(false)
  expect(sameArea(area('5m@1,1'), area('5m@1,1'))).toBe(true)
  expect(sameArea(area('5m@1,1'), area('6m@1,1'))).toBe(false)
  expect(sameArea(nowhere, area('home'))).toBe(false)
})

test.each([
  ['myLoc', 'needs an extent'],
  ['51.5,0', 'needs an extent'],
  ['5@myLoc', 'neither a distance'],
  ['room@', 'empty'],
  ['room@myLoc()', 'must name an object'],
  ['home.gr*', 'whole level'],
  ['home.grund', 'no place "home.grund". Did you mean "home.ground"?'],
  ['depot.*', 'no place "depot.*"'],
  ['flor@myLoc', 'Did you mean "floor"?'],
  ['floor@depot', 'not in any floor'],
  ['room@1,1', '"1,1" is not in any room'],
])('the area %s is refused', (text, cause) => {
  const check = () => checkArea(parseArea(text), places)
  expect(check).toThrow(PlaceError)
  expect(check).toThrow(cause)
})
