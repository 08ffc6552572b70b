import { expect, test } from 'vitest'
import { nearestName } from '../../gateway/places/nearest-name.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'

const places = new PlaceTree({
  'home.ground': { kind: 'floor' },
  'home.ground.hall': {},
  'home.ground.lounge': { label: 'Garden lounge' },
  depot: { kind: 'yard' },
})

test('parents are implied', () => {
  expect(places.names()).toEqual(['depot', 'home', 'home.ground', 'home.ground.hall', 'home.ground.lounge'])
  expect(places.has('constructor')).toBe(false)
})

test('only a leaf is a room by default', () => {
  expect(places.names().map((name) => places.kind(name))).toEqual(['yard', undefined, 'floor', 'room', 'room'])
  expect(places.kind('attic')).toBeUndefined()
})

test('a label falls back to the last level', () => {
  expect(places.label('home.ground.lounge')).toBe('Garden lounge')
  expect(places.label('home.ground.hall')).toBe('hall')
})

test('the enclosing place is found from the place itself outwards', () => {
  expect(places.enclosing('home.ground.hall', 'room')).toBe('home.ground.hall')
  expect(places.enclosing('home.ground.unlisted', 'floor')).toBe('home.ground')
  expect(places.enclosing('home.ground', 'room')).toBeUndefined()
})

test('a misspelt or shortened name gets a suggestion', () => {
  expect(places.suggest('home.ground.lounje')).toBe('home.ground.lounge')
  expect(places.suggest('hall')).toBe('home.ground.hall')
  expect(places.suggest('garage')).toBeUndefined()
})

test.each([
  ['nmae', 'name'],
  ['DATA', 'data'],
  ['bufers', 'buffers'],
  ['buffer', 'buffer'],
  ['xyz', undefined],
])('the nearest name to %s is %s', (typed, meant) => {
  expect(nearestName(typed, ['data', 'name', 'buffers', 'buffer'])).toBe(meant)
})
