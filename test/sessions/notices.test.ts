import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

test('counts of one cause add up, and a gap of unknown size is told apart from them', () => {
  const home = simulate({ mesh: ['hall'] })
  const handset = home.client('handset').connect('hall')
  const session = home.gateway('hall').core.sessions.get('handset')
  for (const count of [1, 0, 2, 0]) session.gap({ cause: 'missing', count })

  handset.subscribe('$me/notices')
  home.settle()

  expect(handset.received.map((payload) => JSON.parse(payload).count)).toEqual([3, undefined])
})
