import { expect, test } from 'vitest'
import { trackedSite } from './tracked-site.ts'

const yard = { kind: 'yard', circle: { lat: 51, lon: 0, radius: 200 } }

test('reports and $at get the place at their coordinates, and the coordinates of their place', () => {
  const { site, listen } = trackedSite({ places: { yard } })
  const story = listen('c', 'waypost/location/phone')
  const byPlace = site.client('by place').connect('b').subscribe('$near/yard/alarm')
  const byDistance = site.client('by distance').connect('b').subscribe('$near/1km@51,0/alarm')
  site.client('phone').connect('a').publish('$me/location', '{"lat":51.0001,"lon":0}').publish('alarm', 'mine')
  site.publish('a', '$at/51,0/alarm', 'point').publish('a', '$at/yard/alarm', 'place').settle()
  expect(story()).toMatchObject([{ place: 'yard', lat: 51.0001 }])
  for (const { received } of [byPlace, byDistance]) expect(received).toEqual(['mine', 'point', 'place'])
})

test.each(['b', 'van'])('what is in a place moves with its carrier, gateway %s', (carrier) => {
  const { site, listen } = trackedSite({
    uplinks: { van: 'a' },
    places: { yard, trailer: { carriedBy: carrier }, 'trailer.cooler': {} },
    devices: { probe: { address: 'a4:c1:38:00:00:02', place: 'trailer.cooler' } },
  })
  const drive = (lat) => {
    site.gateway(carrier).core.tracker.fix({ lat, lon: 0 })
    site.run(2000)
  }
  site.client('mate').connect('a').publish('$me/location', '{"place":"trailer"}')
  const story = listen('c', 'waypost/location/probe')
  const readings = listen('c', '$near/yard/waypost/reading/probe')
  drive(52)
  site.advertise('a4:c1:38:00:00:02', { a: -60 }, '0616d2fc401101').run(1000)
  drive(51)
  site.advertise('a4:c1:38:00:00:02', { a: -60 }, '0616d2fc401100').run(1000)
  expect(readings()).toMatchObject([{ open: false }])
  expect(story().at(-1)).toMatchObject({ place: 'trailer.cooler', lat: 51, alsoIn: expect.arrayContaining(['yard']) })
  expect(site.gateway('c').core.tracker.locate('mate')).toMatchObject({ place: 'trailer', lat: 51 })
})
