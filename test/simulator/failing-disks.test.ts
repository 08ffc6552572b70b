import { expect, test } from 'vitest'
import { type Simulation, simulate } from '../../simulator/simulation.ts'

const mesh = ['hall', 'lounge', 'stairs']

function connackWaitMs({ history }: Simulation): number {
  const lastMs = (type: string): number => history.findLast((each) => each.type === type)?.atMs ?? Number.NaN
  return lastMs('connack') - lastMs('connect')
}

test.each(['new', 'roaming'])('a disk that has just hung does not hold up the CONNACK of a %s session', (kind) => {
  const site = simulate({ mesh })
  const handset = site.client('handset')
  if (kind === 'roaming') handset.connect('lounge').subscribe('alarm/#')
  site.run(3000).hangDisk('hall', true)

  handset.connect('hall')

  expect(handset.connected).toBe(true)
  expect(handset.sessionPresent).toBe(kind === 'roaming')
  expect(connackWaitMs(site)).toBeLessThan(1000)
})
