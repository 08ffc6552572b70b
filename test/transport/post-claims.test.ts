import { expect, test } from 'vitest'
import { asReadAt, withClaims } from '../../gateway/log/claimed-places.ts'
import { entryOf } from '../../gateway/log/entry.ts'
import { Claim } from '../../gateway/places/place-claims.ts'
import { decodeRun } from '../../gateway/store/entry-codec.ts'
import { decodeValue } from '../../gateway/store/value-codec.ts'
import { decodePost, encodePost } from '../../gateway/transport/nats/bodies.ts'

const location = { place: 'home.hall' }
const draft = { topic: 'fire', payload: Buffer.from('x'), qos: 1, retain: false, publisher: 'p', location } as const
const entry = entryOf(draft, 'oak@1', 1, 0, 0)
const site = new Map([['home', Claim.own]])
const read = (body) =>
  asReadAt(
    decodePost(body, 0, () => true),
    site,
  ).location

test("a post's claims are outside its entry, where 0.1.0 passes over them", () => {
  const body = encodePost(withClaims(entry, site), 0)
  expect(decodeRun('oak@1', decodeValue(body).run)[0].extras).toBeUndefined()
  expect(read(body)).toBeUndefined()
})

test('a post of 0.1.0, which has no claims, keeps its place', () => {
  expect(read(encodePost(entry, 0))).toEqual(location)
})
