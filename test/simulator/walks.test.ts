import { expect, test } from 'vitest'
import { playWalk } from '../../simulator/walk.ts'
import { checkWalk } from '../../simulator/walk-checker.ts'

test('the oracle finds an alarm from the wrong room', () => {
  const walk = playWalk(1)
  const { name } = walk.alarms.find(({ name }) => walk.site.client('handset').received.includes(name))
  const alarms = walk.alarms.map((alarm) => (alarm.name === name ? { ...alarm, room: 'cellar' } : alarm))
  expect(checkWalk({ ...walk, alarms }).faults).toContain(`stray: ${name} came from cellar`)
})
