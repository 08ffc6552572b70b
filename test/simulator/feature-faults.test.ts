import { expect, test } from 'vitest'
import { evidenceOf } from '../../simulator/run-seed.ts'
import { simulate } from '../../simulator/simulation.ts'

test('a version that the expiry of its session did not know of expires too', () => {
  const site = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } })
  const options = { expiryMs: 3000 }
  const handset = site.client('handset').connect('van', options).subscribe('alarm/#')
  site.cut('van', 'depot')
  handset.connect('van', options).disconnect()
  handset.connect('depot', options).connect('depot', options).disconnect()
  // The van hears who the owner is and retires its version, but its offer is lost.
  site.tap = (message) => (message.type === 'offer' ? { ...message, client: { id: 'nobody' } } : undefined)
  site.heal().settle()
  expect(evidenceOf(site).sessions).toEqual([])
})
