import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

test('a webhook that fails leaves health with its rule', () => {
  const it = { when: { topic: 'press' }, webhook: 'http://pager.example/secret' }
  const site = simulate({
    mesh: ['hall'],
    settings: { site: { places: {}, receivers: {}, devices: {}, rules: { it } } },
  })
  const { core } = site.gateway('hall')
  site.webhooks.failing = true
  site.publish('hall', 'press', '1').run(1000)
  expect(core.health.figures().webhookProblems).toEqual(['The webhook at pager.example failed: it answered 503'])

  core.registry.remove('rules', 'it')
  site.run(1000)
  expect(core.health.figures().webhookProblems).toBeUndefined()
})
