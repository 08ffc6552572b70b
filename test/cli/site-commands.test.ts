import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { read, stoppedGateway } from './site-command.ts'

test('GeoJSON gives places their shapes, keeps their doors, and is exported as YAML', () => {
  const site = stoppedGateway()
  const yards = readFileSync('test/cli/fixtures/yards.geojson', 'utf8')
  site.import('places: { depot: { doors: [depot.shed], circle: { lat: 1, lon: 1, radius: 1 } }, depot.shed: {} }')
  expect(site.import(yards, '--prune').stderr).toContain('--prune would remove all else')
  expect(site.import(yards)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('feature 4 ("road"): left out'),
  })
  const { places } = read(site.export().stdout)
  expect(places.depot).toEqual({
    kind: 'yard',
    label: 'Dépôt',
    doors: ['depot.shed'],
    polygon: [
      {
        corners: [
          [51.5, -0.13],
          [51.5, -0.11],
          [51.51, -0.11],
          [51.51, -0.13],
        ],
        holes: [
          [
            [51.502, -0.125],
            [51.504, -0.12],
            [51.502, -0.12],
          ],
        ],
      },
    ],
  })
  expect(places.islands.polygon.map(({ corners }) => corners[1])).toEqual([
    [-17, -179],
    [-18, 178.5],
  ])
  expect(places.gate).toEqual({ circle: { lat: 51.5, lon: -0.1, radius: 25.5 } })
})
