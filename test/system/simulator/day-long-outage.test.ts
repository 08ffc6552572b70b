import { expect, test } from 'vitest'
import { forgetful, site } from '../../simulator/roaming-site.ts'

test('a van that is cut off for a day catches up both ways, on topics that are new too', () => {
  const fleet = site({ mesh: ['depot', 'office'], uplinks: { van: 'depot' }, settings: forgetful })
  const desk = fleet.client('desk').connect('office').subscribe('probe/#')
  const driver = fleet.client('driver').connect('van').subscribe('job/#')
  fleet.run(5000).cut('van', 'depot')
  fleet.publish('van', 'probe/1', 'warm').publish('office', 'job/7', 'collect').run(3_600_000)
  fleet
    .crash('van')
    .start('van')
    .run(23 * 3_600_000)

  driver.connect('van')
  fleet.heal().settle()

  expect(desk.received).toEqual(['warm'])
  expect(driver.received).toEqual(['collect'])
})
