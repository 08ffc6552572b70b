// The tables of section 6.3 in Zeidler's thesis on Rebeca, on its square of four places.
import { expect, test } from 'vitest'
import { ploc } from '../../gateway/places/movement-graph.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { simulate } from '../../simulator/simulation.ts'
import { routingTable } from './routing-table.ts'

const places = { a: { doors: ['b', 'c'] }, b: {}, c: {}, d: { doors: ['b', 'c'] } }
const DWELL_MS = 100

test('table 6.1: the possible locations after 0 to 3 steps', () => {
  const row = (steps) => [...'abcd'].map((place) => ploc(new PlaceTree(places), place, steps).join(''))
  expect([0, 1, 2, 3].map(row)).toEqual([
    ['a', 'b', 'c', 'd'],
    ['abc', 'abd', 'acd', 'bcd'],
    ['abcd', 'abcd', 'abcd', 'abcd'],
    ['abcd', 'abcd', 'abcd', 'abcd'],
  ])
})

/** After a walk at a steady pace: the places in the client's filter, and in the routing table at each further hop. */
function filtersAfter(path, delaysMs) {
  const hops = delaysMs.map((_, index) => `b${index + 1}`)
  const site = simulate({
    uplinks: Object.fromEntries(hops.map((parent, index) => [`b${index}`, parent])),
    delayBetween: (child) => delaysMs[Number(child.slice(1))] / 2,
    settings: { site: { places, receivers: {}, devices: {}, rules: {} } },
  })
  site.publish(hops.at(-1), 'news/hello', '').settle()
  const consumer = site.client('consumer').connect('b0').subscribe('$near/room@myLoc/news/#')
  site.settle().waits = false
  for (const place of path) {
    consumer.publish('$me/location', JSON.stringify({ place }))
    site.run(DWELL_MS)
  }
  site.settle()

  const placesOf = (filters) => [...new Set(filters.flatMap(({ area }) => area.places))].sort().join('')
  const own = site.gateway('b0').core.sessions.get('consumer').feed.spans
  const tables = hops.map((hop, index) => routingTable(site, hop, `b${index}`))
  return [placesOf([...own].map(({ filter }) => filter)), ...tables.map(placesOf)]
}

const lap = 'abdc'

test.each([
  ['a', ['a', 'abc', 'abcd', 'abcd']],
  ['ab', ['b', 'abd', 'abcd', 'abcd']],
  ['abd', ['d', 'bcd', 'abcd', 'abcd']],
])('table 6.2: where each link takes as long as a stay, the filters after the walk %s', (walk, filters) => {
  expect(filtersAfter(lap.repeat(3) + walk, [105, 105, 105])).toEqual(filters)
})

test.each([
  ['a', ['a', 'abc', 'abc', 'abcd']],
  ['ab', ['b', 'abd', 'abd', 'abcd']],
  ['ac', ['c', 'acd', 'acd', 'abcd']],
  ['abd', ['d', 'bcd', 'bcd', 'abcd']],
])('table 6.4: with links of 120, 50, 50 and 20 ms, the filters after the walk %s', (walk, filters) => {
  expect(filtersAfter(lap.repeat(3) + walk, [120, 50, 50, 20]).slice(0, 4)).toEqual(filters)
})

test('table 6.3: on fast links, every hop allows for the next place only', () => {
  expect(filtersAfter(`${lap}a`, [4, 4, 4])).toEqual(['a', 'abc', 'abc', 'abc'])
})
