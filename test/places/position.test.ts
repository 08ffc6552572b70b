import { expect, test } from 'vitest'
import { PlaceError } from '../../gateway/places/place-error.ts'
import { parsePosition, readLocationReport } from '../../gateway/places/position.ts'

test('a position is any well-formed place name, or coordinates', () => {
  expect(parsePosition('home.ground.lounje')).toEqual({ place: 'home.ground.lounje' })
  expect(parsePosition('51.5,-0.12')).toEqual({ lat: 51.5, lon: -0.12 })
})

test.each([
  ['', 'empty'],
  ['home..hall', 'empty level'],
  ['home.*', 'may not contain "*"'],
  ['a'.repeat(257), 'at most 256'],
  ['91,0', '"lat" must be'],
  ['0,-180.5', '"lon" must be'],
  ['51.5,', 'not lat,lon'],
])('the position %j is refused', (text, cause) => {
  expect(() => parsePosition(text)).toThrow(PlaceError)
  expect(() => parsePosition(text)).toThrow(cause)
})

test('a report keeps only what a location has', () => {
  expect(readLocationReport({ place: 'hall', battery: 3 })).toEqual({ place: 'hall' })
  expect(readLocationReport({ place: null, lat: 0, lon: 0, accuracy: 5 })).toEqual({ lat: 0, lon: 0, accuracy: 5 })
})

test.each([
  [null, 'JSON object'],
  [{}, 'JSON object'],
  [{ place: 7 }, '"place" must be a string'],
  [{ lat: 1 }, '"lon" must be'],
  [{ lat: '1', lon: 1 }, '"lat" must be'],
  [{ lat: 1, lon: 1, accuracy: -1 }, '"accuracy" must be'],
])('the report %j is refused', (json, cause) => {
  expect(() => readLocationReport(json)).toThrow(cause)
})
