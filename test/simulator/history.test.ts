import { expect, test } from 'vitest'
import { HistoryReader } from '../../gateway/services/archive/history-reader.ts'
import { simulate } from '../../simulator/simulation.ts'

test('history shows a confined topic to the operator and to members, and to no other user', async () => {
  const site = simulate({ mesh: ['hall'] }).run(2000)
  const { core } = site.gateway('hall')
  site.publish('hall', 'chart/1', 'x').publish('hall', 'menu', 'y').run(1000)
  for (const name of ['nurse', 'cook']) core.registry.set('users', name, { role: 'handset', passwordHash: '' })
  core.registry.set('scopes', 'ward', { members: ['nurse'], confine: ['chart/#'] })
  const reader = new HistoryReader(core, { keepers: () => [] })

  async function topicsFor(user) {
    let page = null
    void reader.first({ filter: '#' }, user).then((first) => {
      page = first
    })
    while (!page) await new Promise(setImmediate).then(() => site.run(1))
    return page.messages.map(({ topic }) => topic).filter((topic) => !topic.startsWith('waypost/'))
  }
  expect(await topicsFor(undefined)).toEqual(['chart/1', 'menu'])
  expect(await topicsFor('nurse')).toEqual(['chart/1', 'menu'])
  expect(await topicsFor('cook')).toEqual(['menu'])
})
