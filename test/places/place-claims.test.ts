import { expect, test } from 'vitest'
import { Claim, claimIn, seenFromHere } from '../../gateway/places/place-claims.ts'

const globe = { lat: 52, lon: 0.1, accuracy: 4 }
const theirs = claimIn(['home', 'elm', 'ash'].map((root) => [root, Claim.own]))
const ours = claimIn([
  ['home', Claim.own],
  ['elm', Claim.listed],
  ['ash', Claim.described],
])

test.each([
  [{ place: 'home.hall', floor: 'home', x: 1, y: 2, ...globe }, globe],
  [{ place: 'home.hall' }, undefined],
  [{ place: 'home.van', alsoIn: ['elm.yard', 'home.yard'] }, { alsoIn: ['elm.yard'] }],
  [{ x: 1, y: 2 }, undefined],
  [
    { place: 'elm.hall', x: 1, y: 2 },
    { place: 'elm.hall', floor: 'elm', x: 1, y: 2 },
  ],
  [
    { place: 'ash.hall', x: 1, y: 2 },
    { place: 'ash.hall', x: 1, y: 2 },
  ],
])("another site's %j reads here as %j", (location, expected) => {
  expect(seenFromHere(location, theirs, ours)).toEqual(expected)
})
